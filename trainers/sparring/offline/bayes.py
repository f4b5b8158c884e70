"""Naive Bayes, over categories or Gaussians."""

from __future__ import annotations

import itertools

import numpy as np

from sparring.export.graph import Graph
from sparring.offline.classic import ClassicModel, scikit_learn
from sparring.offline.data import MAX_CATEGORIES, Dataset
from sparring.settings.offline import OfflineSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge.arrays import Floats, Ints

_LEVELS = 16  # a value is learned as a choice among so many ranges, and answered by their weighted mean
_NEVER = -1e7  # the score of a choice that was never taken; a masked one's is lower
_VARIANCE_FLOOR = 1e-4  # of a column's own, so that one which a choice holds constant cannot veto all else


class NaiveBayes(ClassicModel):
    """Either kind's log-probabilities are linear in terms made from the observations."""

    def __init__(self, dataset: Dataset, settings: OfflineSettings, rng: np.random.Generator) -> None:
        super().__init__(dataset)
        _, features, (continuous, discrete), *_ = dataset.examples
        self._mean, self._scale = (
            features.mean(axis=0),
            np.where(np.ptp(features, axis=0), features.std(axis=0), 1),
        )
        self._categories: list[tuple[int, float]] = []  # a column and a value, for each term
        bayes = scikit_learn("naive_bayes")
        if settings.model == "categorical_bayes":
            inputs, make = self._codes(dataset), bayes.CategoricalNB
        else:
            inputs = (features - self._mean) / self._scale
            make = lambda: bayes.GaussianNB(var_smoothing=_VARIANCE_FLOOR)  # noqa: E731
        if not np.ptp(features, axis=0).any():
            raise UnsuitedError("no observation ever changes.")
        levels = [
            np.searchsorted(np.quantile(each, np.arange(1, _LEVELS) / _LEVELS), each) for each in continuous.T
        ]
        self.fitted = [make().fit(inputs, each) for each in (*levels, *discrete.T)]
        self._level_means = [
            np.array([values[level == n].mean() for n in np.unique(level)])
            for values, level in zip(continuous.T, levels, strict=True)
        ]

    def _codes(self, dataset: Dataset) -> Ints:
        """Return [N, observations]. The columns that one column of words became are one observation again."""
        features, codes = dataset.examples.features, []
        for name, members in itertools.groupby(
            enumerate(dataset.inputs), lambda pair: pair[1].partition("=")[0]
        ):
            columns = [column for column, _ in members]
            if len(columns) > 1:
                seen, code = np.unique(features[:, columns].argmax(axis=1), return_inverse=True)
                self._categories += [(columns[place], 1.0) for place in seen]
            else:
                seen, code = np.unique(features[:, columns[0]], return_inverse=True)
                self._categories += [(columns[0], value) for value in seen]
            if len(seen) > MAX_CATEGORIES:
                raise UnsuitedError(f"{name} has {len(seen):,} different values. Use model: gaussian_bayes.")
            codes.append(code)
        return np.column_stack(codes)

    def _terms(self, graph: Graph, vectors: str) -> str:
        if not self._categories:
            scaled = graph.node(
                "Div", graph.node("Sub", vectors, graph.constant(self._mean)), graph.constant(self._scale)
            )
            return graph.join([scaled, graph.node("Mul", scaled, scaled)])
        columns, values = map(np.array, zip(*self._categories, strict=True))
        offsets = graph.affine(vectors, np.equal.outer(columns, range(len(self._mean))), -values)
        differs = graph.is_above(graph.node("Abs", offsets), graph.constant(0))
        return graph.node("Add", graph.node("Mul", differs, graph.constant(-1)), graph.constant(1))

    def _linear(self, index: int) -> tuple[Floats, Floats]:
        """Return weights [classes, terms] and biases [classes]."""
        fitted = self.fitted[index]
        if self._categories:
            return np.concatenate(fitted.feature_log_prob_, axis=1), fitted.class_log_prior_
        means, variances = fitted.theta_, fitted.var_
        biases = np.log(fitted.class_prior_) - 0.5 * (means**2 / variances + np.log(variances)).sum(axis=1)
        return np.concatenate([means / variances, -0.5 / variances], axis=1), biases

    def outputs(self, graph: Graph, vectors: str) -> str:
        """Score each class."""
        terms, parts = self._terms(graph, vectors), []
        for index, means in enumerate(self._level_means):
            chances = graph.node("Softmax", graph.affine(terms, *self._linear(index)), axis=1)
            parts.append(graph.affine(chances, means[None]))
        for index, size in enumerate(self.spec.actions.branches, len(parts)):
            seen = np.equal.outer(range(size), self.fitted[index].classes_)
            scores = graph.affine(terms, *self._linear(index))
            lead = graph.node("Sub", scores, graph.node("ReduceMax", scores, axes=[1], keepdims=1))
            lead = graph.node("Clip", lead, min=_NEVER / 2, max=0.0)
            parts.append(graph.affine(lead, seen, _NEVER * ~seen.any(axis=1)))
        return graph.join(parts)
