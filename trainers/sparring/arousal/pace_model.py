"""The supervised arousal model: a weighted sum of measures of pace.

Each measure grows when the hands speed up, and no weight is negative, so faster movement cannot read as
calmer. A hundred clips are too few for more: a free network memorises them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring.export.graph import ActionNodes, Exportable, Graph
from sparring_bridge.arousal.features import SAMPLES, WINDOW, Feature
from sparring_bridge.arrays import Bools, Floats

FLOOR = 0.001
"""Added to speeds before their logarithm. It is about a tracker's jitter."""
_SLOW, _FAST = 0.03, 0.15  # about the quartiles of acted movement

# Each [100, outputs]: products with these are sums that every Unity engine can import.
_EACH_HAND = np.tile(np.eye(2), (SAMPLES, 1)) / SAMPLES
_PAIRS = np.repeat(np.eye(SAMPLES), 2, axis=0) / 2
# From the mean of three samples to that of the next three. Single samples differ mostly by jitter, which
# depends on the frame rate.
_CHANGES = (
    np.sum([np.eye(WINDOW, k=-6 - lag) - np.eye(WINDOW, k=-lag) for lag in (0, 2, 4)], axis=0)[:, :-10] / 3
)

MEASURES = (
    "typical",
    "mean",
    "either hand",
    "slower hand",
    "faster hand",
    "not still",
    "bursts",
    "unevenness",
)


def measure(windows: Floats) -> Floats:
    """Return `MEASURES` [W, 8] for observations [W, 100]. All are logarithms of speeds."""
    logs = np.log(windows + FLOOR)
    hands = logs @ _EACH_HAND
    return np.column_stack(
        [
            logs.mean(axis=1),
            np.log(windows.mean(axis=1) + FLOOR),
            np.log(windows @ _PAIRS + FLOOR).mean(axis=1),
            hands.min(axis=1),
            hands.max(axis=1),
            np.minimum(logs, np.log(_SLOW)).mean(axis=1),
            np.maximum(logs, np.log(_FAST)).mean(axis=1),
            np.log(np.abs(windows @ _CHANGES).mean(axis=1) + FLOOR),
        ]
    )


def _export_measures(graph: Graph, windows: str) -> str:
    def log(values: str) -> str:
        return graph.node("Log", graph.node("Add", values, graph.constant(FLOOR)))

    def mean(values: str, width: int = WINDOW) -> str:
        return graph.affine(values, np.full((1, width), 1 / width))

    logs, changes = log(windows), _CHANGES.shape[1]
    left, right = (graph.affine(logs, hand[None]) for hand in _EACH_HAND.T)
    left_lead = graph.node("Relu", graph.affine(logs, (_EACH_HAND @ [1, -1])[None]))
    rises_and_falls = graph.node("Relu", graph.affine(windows, np.vstack([_CHANGES.T, -_CHANGES.T])))
    return graph.join(
        [
            mean(logs),
            log(mean(windows)),
            mean(log(graph.affine(windows, _PAIRS.T)), SAMPLES),
            graph.node("Sub", left, left_lead),
            graph.node("Add", right, left_lead),
            mean(graph.node("Clip", logs, min=-1e3, max=float(np.log(_SLOW)))),
            mean(graph.node("Clip", logs, min=float(np.log(_FAST)), max=1e3)),
            log(graph.affine(rises_and_falls, np.full((1, 2 * changes), 1 / changes))),
        ]
    )


class PaceModel(Exportable):
    """Weighs `MEASURES`."""

    def __init__(self, feature: Feature, weights: Floats, bias: float, rest: float = -1) -> None:
        """`rest` is the lowest answer."""
        self.spec, self.samples = feature.spec, False
        self.weights, self.bias, self.rest = weights, bias, rest

    def predict(self, windows: Floats) -> Floats:
        """Return [W] in [-1, 1] for observations [W, 100]."""
        return np.clip(measure(windows) @ self.weights + self.bias, self.rest, 1)

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the same to a graph."""
        total = graph.affine(_export_measures(graph, vectors), self.weights[None], [self.bias])
        return ActionNodes(greedy=graph.node("Clip", total, min=float(self.rest), max=1.0))

    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return the predictions [B, 1], and no choices."""
        return self.predict(observations[0])[:, None], noise[:, :0]

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw speeds from calm to agitated."""
        paces = np.geomspace(0.005, 0.3, count)[:, None] * np.tile(rng.uniform(0.3, 1, (count, 2)), SAMPLES)
        return [(paces * rng.exponential(size=(count, WINDOW))).astype(np.float32)]
