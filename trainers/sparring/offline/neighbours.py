"""k nearest neighbours."""

from __future__ import annotations

import numpy as np

from sparring.export.graph import Graph
from sparring.offline.classic import ClassicModel
from sparring.offline.data import Dataset, chunks
from sparring.rollout.features import join_actions
from sparring.settings.offline import OfflineSettings

_OUT_OF_REACH = -1e30
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Neighbours(ClassicModel):
    """Averages the answers of the nearest examples, in units of each column's deviation.

    Examples that are equally near count alike, so more than k can have a say.
    """

    def __init__(self, dataset: Dataset, settings: OfflineSettings, rng: np.random.Generator) -> None:
        super().__init__(dataset)
        _, features, actions, *_ = dataset.examples
        self._mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        self._scale = np.array([each.std() if np.ptp(each) else 1 for each in features.T], np.float32)
        # Equal observations are found by a hash, since sorting the rows would copy them several times.
        hashes = np.zeros(len(features), np.uint64)
        for column in features.T:
            hashes = (hashes ^ (hashes >> 32) ^ (column + 0).view(np.uint32)) * _HASH_FACTOR
        kept = np.sort(rng.permutation(np.unique(hashes))[: settings.max_examples])
        points = np.zeros((len(kept), features.shape[1]), np.float32)
        self._sums = np.zeros((len(kept), self.spec.actions.continuous + self.spec.actions.choices + 1))
        for chunk in chunks(len(features)):
            places = np.searchsorted(kept, hashes[chunk]).clip(max=len(kept) - 1)
            is_kept = kept[places] == hashes[chunk]
            rows, places = chunk.start + np.flatnonzero(is_kept), places[is_kept]
            points[places] = features[rows]
            answers = join_actions(actions.take(rows), self.spec.actions)
            np.add.at(self._sums, places, np.column_stack([answers, np.ones(len(rows))]))
        self._points = (points - self._mean) / self._scale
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
