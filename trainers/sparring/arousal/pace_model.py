"""The supervised arousal model: a weighted sum of how fast the hands move, and how unevenly.

Both measures grow when all speeds are scaled up, and neither weight is negative, so a larger movement cannot
read as calmer. A hundred clips are too few for more: a free network memorises them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring.export.graph import ActionNodes, Exportable, Graph
from sparring_bridge.arousal.features import SAMPLES, WINDOW, Feature
from sparring_bridge.arrays import Bools, Floats

# Added before the logarithms, so that a resting hand and one that lies on a table are much alike.
_SPEED_FLOOR, _CHANGE_FLOOR = 0.02, 0.005
# [100, 98]: from each sample of a hand to its next. Changes over longer spans would miss fast shaking.
_CHANGES = (np.eye(WINDOW, k=-2) - np.eye(WINDOW))[:, :-2]


def measure(windows: Floats) -> Floats:
    """Return [W, 2] for observations [W, 100]: the mean logarithms of speed, and of its changes."""
    changes = np.abs(windows @ _CHANGES)
    return np.column_stack(
        [np.log(windows + _SPEED_FLOOR).mean(axis=1), np.log(changes + _CHANGE_FLOOR).mean(axis=1)]
    )


def _export_measures(graph: Graph, windows: str) -> str:
    def mean_log(values: str, floor: float, width: int) -> str:
        logs = graph.node("Log", graph.node("Add", values, graph.constant(floor)))
        return graph.affine(logs, np.full((1, width), 1 / width))

    changes = graph.node("Abs", graph.affine(windows, _CHANGES.T))
    return graph.join(
        [mean_log(windows, _SPEED_FLOOR, WINDOW), mean_log(changes, _CHANGE_FLOOR, _CHANGES.shape[1])]
    )


class PaceModel(Exportable):
    """Weighs the two measures."""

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
