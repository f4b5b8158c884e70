"""Fitting the supervised model, and the two baselines that it has to beat."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.optimize import nnls

from sparring.arousal.pace_model import PaceModel, measure
from sparring.export import ModelFormat
from sparring.export.model import export_model
from sparring_bridge import SparringError
from sparring_bridge.arousal.features import Feature, windows
from sparring_bridge.arousal.model import LEAST_SPAN, RANGE_KEY, ArousalRange
from sparring_bridge.arrays import Floats
from sparring_bridge.motion.labelled import Clip

Predictor: TypeAlias = Callable[[Floats], Floats]
"""From observations [W, 100] to arousal [W]."""

_STRIDE = 5  # a window every 0.1 s
_LINEAR_FLOOR = 0.001
_PENALTY = 1.0  # on unevenness, which holds jitter: with less, the frame rate shows in the answer
_HUBER_WIDTH = 0.3
_REWEIGHTINGS = 15
_RANGE_PERCENTILES = 5, 95


def clip_windows(clip: Clip) -> Floats:
    """Return a clip's observations [W, 100]."""
    return windows(clip.speeds, _STRIDE)


def fit_constant(clips: Sequence[Clip]) -> Predictor:
    """Always answer the median label."""
    median = np.median([clip.label for clip in clips])
    return lambda observations: np.full(len(observations), median)


def fit_linear(clips: Sequence[Clip]) -> Predictor:
    """Fit a line to each window's mean logarithm of speed, by least squares."""

    def pace(observations: Floats) -> Floats:
        return np.log(observations + _LINEAR_FLOOR).mean(axis=1)

    paces = [pace(clip_windows(clip)) for clip in clips]
    labels = np.repeat([clip.label for clip in clips], list(map(len, paces)))
    inputs = np.column_stack([np.concatenate(paces), np.ones(len(labels))])
    slope, intercept = np.linalg.lstsq(inputs, labels, rcond=None)[0]
    return lambda observations: slope * pace(observations) + intercept


def fit_pace_model(clips: Sequence[Clip], feature: Feature) -> PaceModel:
    """Fit whole clips, since a label rates a clip and not each second of it."""
    inputs = np.array([measure(clip_windows(clip)).mean(axis=0) for clip in clips])
    model = PaceModel(feature, *_regress(inputs, np.array([clip.label for clip in clips])))
    # Below the calmest second of the clips lies only tracker jitter.
    model.rest = min(float(model.predict(clip_windows(clip)).min()) for clip in clips)
    return model


def _regress(inputs: Floats, labels: Floats) -> tuple[Floats, float]:
    """Return non-negative weights [2] and a bias, by ridge regression with Huber's loss for odd labels."""
    spreads = np.maximum(inputs.std(axis=0), 0.01)
    scaled, trust = inputs / spreads, np.ones(len(labels))
    for _ in range(_REWEIGHTINGS):
        shares = trust / trust.sum()
        roots = np.sqrt(shares)
        system = np.vstack([(scaled - shares @ scaled) * roots[:, None], [0, np.sqrt(_PENALTY)]])
        weights = nnls(system, np.append((labels - shares @ labels) * roots, 0))[0] / spreads
        errors = labels - inputs @ weights
        bias = float(shares @ errors)
        trust = 1 / np.maximum(np.abs(errors - bias) / _HUBER_WIDTH, 1)
    return weights, bias


def build_model(
    clips: Sequence[Clip], feature: Feature, model_format: ModelFormat
) -> tuple[bytes, ArousalRange]:
    """Return a model file, and the range that it records: nearly all that it predicts on these clips."""
    model = fit_pace_model(clips, feature)
    predictions = np.concatenate([model.predict(clip_windows(clip)) for clip in clips])
    span = ArousalRange(*np.percentile(predictions, _RANGE_PERCENTILES).round(3).tolist())
    if span.panic - span.calm < LEAST_SPAN:
        raise SparringError(
            f"The labels of these {len(clips)} clips hardly rise with the hands' speed, so a model would "
            "tell nothing. Add clearly calm and clearly agitated clips, and check that -1 is the calm end."
        )
    return export_model(model, model_format, {RANGE_KEY: json.dumps(span)}), span
