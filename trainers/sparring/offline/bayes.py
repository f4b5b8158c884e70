"""Naive Bayes, over categories and Gaussians."""

from __future__ import annotations

import itertools

import numpy as np

from sparring.export.graph import Graph
from sparring.offline.classic import ClassicModel, scikit_learn
from sparring.offline.data import MAX_CATEGORIES, Dataset, chunks
from sparring.settings.offline import OfflineSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge.arrays import Array, Floats, Ints

_LEVELS = 16  # a value is learned as a choice among so many ranges, and answered by their weighted mean
_NEVER = -1e7  # the score of a choice that was never taken; a masked one's is lower
_VARIANCE_FLOOR = 1e-3  # of a column's own, so that one which a choice holds constant cannot veto all else


class NaiveBayes(ClassicModel):
    """Its log-probabilities are linear in indicators of categories, and in quantities and their squares.

    Words, and observations with two values, are always categories: a Gaussian would drown the others out.
    """

    def __init__(self, dataset: Dataset, settings: OfflineSettings, rng: np.random.Generator) -> None:
        super().__init__(dataset)
        _, features, (continuous, discrete), *_ = dataset.examples
        self._inputs = features.shape[1]
        self._categories: list[tuple[int, float]] = []  # a column and a value, for each indicator
        self._quantities: list[int] = []
        self._codes = self._sort_columns(dataset, has_gaussians=settings.model == "gaussian_bayes")
        self._mean = np.array([features[:, column].mean() for column in self._quantities])
        self._scale = np.array([features[:, column].std() for column in self._quantities])
        levels = [
            np.searchsorted(np.quantile(each, np.arange(1, _LEVELS) / _LEVELS), each) for each in continuous.T
        ]
        self._layers = [self._fit(features, labels) for labels in (*levels, *discrete.T)]
        self._taken = [np.unique(labels) for labels in discrete.T]
        self._level_means = [
            np.array([values[level == n].mean() for n in np.unique(level)])
            for values, level in zip(continuous.T, levels, strict=True)
        ]

    def _sort_columns(self, dataset: Dataset, *, has_gaussians: bool) -> list[Array]:
        """Return each categorical observation's codes. The columns of one set of words are one again."""
        features, codes = dataset.examples.features, []
        for name, members in itertools.groupby(
            enumerate(dataset.inputs), lambda pair: pair[1].partition("=")[0]
        ):
            first, *others = columns = [column for column, _ in members]
            seen, code = np.unique(
                features[:, columns].argmax(axis=1) if others else features[:, first], return_inverse=True
            )
            if has_gaussians and not others and len(seen) > 2:
                self._quantities.append(first)
                continue
            if len(seen) > MAX_CATEGORIES:
                raise UnsuitedError(f"{name} has {len(seen):,} different values. Use model: gaussian_bayes.")
            self._categories += [(columns[each], 1.0) if others else (first, each) for each in seen]
            codes.append(code.astype(np.uint8))
        return codes

    def _fit(self, features: Floats, labels: Ints) -> tuple[Floats, Floats]:
        """Return weights [classes, terms] and biases [classes]. Fitting in chunks saves memory."""
        bayes, weights = scikit_learn("naive_bayes"), []
        classes, counts = np.unique(labels, return_counts=True)
        biases = np.log(counts / len(labels))
        if self._codes:
            fitted = bayes.CategoricalNB(min_categories=[int(code.max()) + 1 for code in self._codes])
            for rows in chunks(len(labels)):
                codes = np.column_stack([code[rows] for code in self._codes])
                fitted.partial_fit(codes, labels[rows], classes)
            weights += fitted.feature_log_prob_
        if self._quantities:
            fitted = bayes.GaussianNB(var_smoothing=0)
            for rows in chunks(len(labels)):
                scaled = (features[rows, self._quantities] - self._mean) / self._scale
                fitted.partial_fit(scaled, labels[rows], classes)
            means, variances = fitted.theta_, fitted.var_ + _VARIANCE_FLOOR
            weights += [means / variances, -0.5 / variances]
            biases -= 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        return np.concatenate(weights, axis=1), biases

    def _terms(self, graph: Graph, vectors: str) -> str:
        terms = []
        if self._categories:
            columns, values = map(np.array, zip(*self._categories, strict=True))
            offsets = graph.affine(vectors, np.equal.outer(columns, range(self._inputs)), -values)
            terms.append(graph.is_zero(graph.node("Abs", offsets)))
        if self._quantities:
            centred = graph.affine(
                vectors, np.equal.outer(self._quantities, range(self._inputs)), -self._mean
            )
            scaled = graph.node("Div", centred, graph.constant(self._scale))
            terms += [scaled, graph.node("Mul", scaled, scaled)]
        return graph.join(terms)

    def outputs(self, graph: Graph, vectors: str) -> str:
        """Score each class."""
        terms = self._terms(graph, vectors)
        scores = (graph.affine(terms, *layer) for layer in self._layers)
        parts = [
            graph.affine(graph.node("Softmax", next(scores), axis=1), means[None])
            for means in self._level_means
        ]
        for own, size, taken in zip(scores, self.spec.actions.branches, self._taken, strict=True):
            places = np.equal.outer(range(size), taken)
            gaps = graph.node("Clip", graph.gaps_to_best(own, len(taken)), min=0.0, max=-_NEVER / 2)
            parts.append(graph.affine(gaps, -1.0 * places, _NEVER * ~places.any(axis=1)))
        return graph.join(parts)
