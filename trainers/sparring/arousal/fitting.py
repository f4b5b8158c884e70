"""Fitting the supervised model, and the two baselines that it has to beat."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
from scipy.optimize import nnls

from sparring.arousal.pace_model import PaceModel, measure
from sparring.export.model import ModelFormat, export_model
from sparring_bridge import SparringError
from sparring_bridge.arousal.features import Feature, windows
from sparring_bridge.arousal.model import LEAST_SPAN, RANGE_KEY, ArousalRange
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.motion.labelled import Clip

Predictor: TypeAlias = Callable[[Floats], Floats]
"""From observations [W, 100] to arousal [W]."""

_STRIDE = 5  # a window every 0.1 s
_PENALTIES = (
    math.inf,
    1.0,
    0.1,
    0.01,
)  # on all measures but the first; the simplest comes first, and wins ties
_HUBER_WIDTHS = (math.inf, 0.15)
_INNER_FOLDS, _INNER_SHUFFLES = 5, 4
_REWEIGHTINGS = 15
_RANGE_PERCENTILES = 5, 95


def clip_windows(clip: Clip) -> Floats:
    """Return a clip's observations [W, 100]."""
    return windows(clip.speeds, _STRIDE)


def held_out_takes(clips: Sequence[Clip], folds: int, rng: np.random.Generator) -> Iterator[Bools]:
    """Deal the takes into folds. Yield, for each, which clips it holds."""
    takes, take_of_clip = np.unique([clip.take for clip in clips], return_inverse=True)
    fold_of_clip = (rng.permutation(len(takes)) % folds)[take_of_clip]
    return (fold_of_clip == fold for fold in range(min(folds, len(takes))))


def fit_constant(clips: Sequence[Clip]) -> Predictor:
    """Always answer the median label."""
    median = np.median([clip.label for clip in clips])
    return lambda observations: np.full(len(observations), median)


def fit_linear(clips: Sequence[Clip]) -> Predictor:
    """Fit a line to each window's mean logarithm of speed, by least squares."""
    paces = [measure(clip_windows(clip))[:, 0] for clip in clips]
    labels = np.repeat([clip.label for clip in clips], list(map(len, paces)))
    inputs = np.column_stack([np.concatenate(paces), np.ones(len(labels))])
    slope, intercept = np.linalg.lstsq(inputs, labels, rcond=None)[0]
    return lambda observations: slope * measure(observations)[:, 0] + intercept


def fit_pace_model(clips: Sequence[Clip], feature: Feature) -> PaceModel:
    """Fit whole clips, since a label rates a clip and not each second of it.

    How far to trust the further measures, and how much to discount odd labels, is chosen by cross-validation
    within these clips.
    """
    inputs = np.array([measure(clip_windows(clip)).mean(axis=0) for clip in clips])
    labels, rng = np.array([clip.label for clip in clips]), np.random.default_rng(0)
    splits = [held for _ in range(_INNER_SHUFFLES) for held in held_out_takes(clips, _INNER_FOLDS, rng)]

    def inner_error(recipe: tuple[float, float]) -> float:
        total = 0.0
        for held in (held for held in splits if not held.all()):
            weights, bias = _regress(inputs[~held], labels[~held], *recipe)
            total += np.abs((inputs[held] @ weights + bias).clip(-1, 1) - labels[held]).sum()
        return total

    best = min(itertools.product(_PENALTIES, _HUBER_WIDTHS), key=inner_error)
    model = PaceModel(feature, *_regress(inputs, labels, *best))
    # Below the calmest second of the clips lies only tracker jitter, which a logarithm would magnify.
    model.rest = min(float(model.predict(clip_windows(clip)).min()) for clip in clips)
    return model


def _regress(inputs: Floats, labels: Floats, penalty: float, huber_width: float) -> tuple[Floats, float]:
    """Return non-negative weights [8] and a bias, by ridge regression with Huber's loss."""
    used = 1 if math.isinf(penalty) else inputs.shape[1]
    spreads = np.maximum(inputs.std(axis=0)[:used], 0.01)
    scaled, trust, weights = inputs[:, :used] / spreads, np.ones(len(labels)), np.zeros(inputs.shape[1])
    ridge = np.eye(used)[1:] * (math.sqrt(penalty) if used > 1 else 0)
    for _ in range(1 if math.isinf(huber_width) else _REWEIGHTINGS):
        shares = trust / trust.sum()
        roots = np.sqrt(shares)
        system = np.vstack([(scaled - shares @ scaled) * roots[:, None], ridge])
        targets = np.concatenate([(labels - shares @ labels) * roots, np.zeros(used - 1)])
        weights[:used] = nnls(system, targets, maxiter=1000)[0] / spreads
        errors = labels - inputs @ weights
        bias = float(shares @ errors)
        trust = 1 / np.maximum(np.abs(errors - bias) / huber_width, 1)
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
