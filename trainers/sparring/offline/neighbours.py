"""k nearest neighbours."""

from __future__ import annotations

import numpy as np

from sparring.export.graph import Graph
from sparring.offline.classic import ClassicModel
from sparring.offline.data import Dataset
from sparring.rollout.features import join_actions
from sparring.settings.offline import OfflineSettings

_OUT_OF_REACH = -1e30


class Neighbours(ClassicModel):
    """Averages the answers of the nearest examples, in units of each column's deviation.

    Examples that are equally near count alike, so more than k can have a say.
    """

    def __init__(self, dataset: Dataset, settings: OfflineSettings, rng: np.random.Generator) -> None:
        super().__init__(dataset)
        _, features, actions, *_ = dataset.examples
        self._mean, self._scale = (
            features.mean(axis=0),
            np.where(np.ptp(features, axis=0), features.std(axis=0), 1),
        )
        points, places = np.unique(features, axis=0, return_inverse=True)
        answers = np.column_stack([join_actions(actions, self.spec.actions), np.ones(len(features))])
        sums = np.zeros((len(points), answers.shape[1]))
        np.add.at(sums, places.ravel(), answers)
        kept = rng.permutation(len(points))[: settings.max_examples]
        self._points, self._sums = (points[kept] - self._mean) / self._scale, sums[kept]
        self._count = settings.neighbours

    def outputs(self, graph: Graph, vectors: str) -> str:
        """Take the nearest that is left, k times. The oldest of Unity's engines has no TopK."""
        node, width = graph.node, self._sums.shape[1]
        scaled = node("Div", node("Sub", vectors, graph.constant(self._mean)), graph.constant(self._scale))
        nearness = graph.affine(scaled, 2 * self._points, -np.square(self._points).sum(axis=1))
        sums, zeros, totals = graph.constant(self._sums.T), graph.constant(np.zeros(width)), ""
        for _ in range(min(self._count, len(self._points))):
            is_nearest = graph.is_zero(graph.gaps_to_best(nearness, len(self._points)))
            nearness = node("Add", nearness, node("Mul", is_nearest, graph.constant(_OUT_OF_REACH)))
            votes = node("Gemm", is_nearest, sums, zeros, alpha=1.0, beta=1.0, transB=1)
            if totals:
                lacking = node("Mul", graph.columns(totals, slice(width - 1, width)), graph.constant(-1))
                needs_more = graph.widen(graph.is_above(lacking, graph.constant(self._count)), width)
                votes = node("Add", totals, node("Mul", votes, needs_more))
            totals = votes
        return node("Div", totals, graph.widen(graph.columns(totals, slice(width - 1, width)), width))
