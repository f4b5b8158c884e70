"""Judging a way of training by clips that it never saw, beside the baselines on the same folds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from sparring.arousal.fitting import Predictor, clip_windows, fit_constant, fit_linear
from sparring_bridge import SparringError
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.motion.labelled import Clip


def held_out_takes(clips: Sequence[Clip], folds: int, rng: np.random.Generator) -> Iterator[Bools]:
    """Deal the takes into folds. Yield, for each, which clips it holds."""
    takes, take_of_clip = np.unique([clip.take for clip in clips], return_inverse=True)
    fold_of_clip = (rng.permutation(len(takes)) % folds)[take_of_clip]
    return (fold_of_clip == fold for fold in range(folds))


def cross_validate(
    clips: Sequence[Clip],
    fit: Callable[[Sequence[Clip]], Predictor],
    folds: int = 5,
    shuffles: int = 5,
    seed: int = 0,
) -> dict[str, Any]:
    """A clip's prediction is the mean over its windows. The figures are means over the shuffles."""
    takes = len({clip.take for clip in clips})
    if not 2 <= folds <= takes:
        raise SparringError(
            f"{folds} folds cannot be made of {takes} takes. Use from 2 folds to one for each take."
        )
    if shuffles < 1 or seed < 0:
        raise SparringError("Ask for at least one shuffle, and a seed of 0 or more.")
    methods = {"model": fit, "constant": fit_constant, "linear": fit_linear}
    predictions = {name: np.zeros((shuffles, len(clips))) for name in methods}
    rng = np.random.default_rng(seed)
    for shuffle in range(shuffles):
        for held in held_out_takes(clips, folds, rng):
            training = [clips[index] for index in np.flatnonzero(~held).tolist()]
            for name, method in methods.items():
                predict = method(training)
                predictions[name][shuffle, held] = [
                    predict(clip_windows(clips[i])).mean() for i in np.flatnonzero(held).tolist()
                ]
    labels = np.array([clip.label for clip in clips])
    # A constant has no ranking. Pooled over folds it would seem to, by which labels each left out.
    scores = {name: _score(values, labels, ranks=name != "constant") for name, values in predictions.items()}
    return {
        **scores.pop("model"),
        "baselines": scores,
        "takes": takes,
        "folds": folds,
        "clips": [
            {"clip": clip.name, "take": clip.take, "label": clip.label, "prediction": float(prediction)}
            for clip, prediction in zip(clips, predictions["model"].mean(axis=0), strict=True)
        ],
    }


def _score(predictions: Floats, labels: Floats, *, ranks: bool) -> dict[str, Any]:
    """`predictions` is [shuffles, clips]."""
    ranks = ranks and bool(np.ptp(labels) and np.ptp(predictions, axis=1).all())
    errors = np.abs(predictions - labels).mean(axis=1).tolist()
    correlations = [float(spearmanr(row, labels)[0]) for row in predictions] if ranks else None
    return {
        "clip_spearman": float(np.mean(correlations)) if correlations else None,
        "clip_mae": float(np.mean(errors)),
        "by_shuffle": {"clip_spearman": correlations, "clip_mae": errors},
    }
