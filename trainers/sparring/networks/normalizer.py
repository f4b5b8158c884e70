"""Scaling observations by their running mean and deviation."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sparring.export.graph import Graph
from sparring.rollout.observations import VALUES_AT_ONCE
from sparring_bridge.arrays import Array, Floats

_LIMIT = 5.0
_OUTLIER = 30.0  # deviations from the mean, with a deviation counted as at least 1
_PRECISION = 1e-6  # of float32; a slot that varies by less than this share of its mean is constant
_FEW_OBSERVATIONS = 1000  # of so many, the deviation says little
_OUTLIER_AMONG_NEW = 3.0  # widths of the range that holds three quarters of the new values
_CHANGES_TO_ACCEPT = 3  # calls in which a constant slot has differed; fewer may be glitches


class Normalizer:
    """As in ML-Agents, it starts from one imagined observation of mean 0 and variance 1.

    It has no gradient, so it lives in NumPy, where float64 sums stay exact on any device. Columns past its
    size belong to images and entities, which are not normalised.
    """

    def __init__(self, size: int) -> None:
        self.load_state({"count": np.ones(1), "mean": np.zeros(size), "squares": np.ones(size)})

    @property
    def count(self) -> float:
        """How many observations it has taken in."""
        return float(self._count.max())

    def state(self) -> dict[str, Array]:
        """Return the count [1], the mean [size] and the sum of squared deviations [size].

        The count is [size] too once a game has gained observations, which have been seen less often.
        """
        return {"count": self._count, "mean": self._mean, "squares": self._squares}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self._count, self._mean, self._squares = state["count"], state["mean"], state["squares"]
        self.mean: Floats = self._mean.astype(np.float32)
        self.deviation: Floats = np.sqrt(self._squares / self._count).astype(np.float32)

    def update(self, values: Floats) -> None:
        """Take in [N, size], by Welford's method.

        Unlike ML-Agents, it caps far outliers: one of them would flatten its slot for the rest of the run.
        Values that really have grown raise the deviation, and with it the cap, within a few calls.
        """
        size = len(self.mean)
        for start in range(0, len(values), rows := max(1, VALUES_AT_ONCE // size)):
            part = self._cap_outliers(values[start : start + rows, :size])
            count, from_old = self._count + len(part), part - self._mean
            mean = self._mean + from_old.sum(axis=0) / count
            squares = self._squares + (from_old * (part - mean)).sum(axis=0)
            self.load_state({"count": count, "mean": mean, "squares": squares})

    def _cap_outliers(self, values: Floats) -> Floats:
        if np.abs(values - self.mean).max() <= _OUTLIER:
            return values
        return self._cap(values, self.mean, _OUTLIER * np.maximum(self.deviation, 1))

    def _cap(self, values: Floats, mean: Floats, reach: Floats) -> Floats:
        low, high = mean - reach, mean + reach
        if (
            is_young := self._count <= _FEW_OBSERVATIONS
        ).any():  # so what is usual among the new ones counts too
            lower, upper = np.quantile(values, [0.125, 0.875], axis=0, method="nearest")
            reach = _OUTLIER_AMONG_NEW * (upper - lower)
            low = np.where(is_young, np.minimum(low, lower - reach), low)
            high = np.where(is_young, np.maximum(high, upper + reach), high)
        return values.clip(low, high)

    def __call__(self, values: Floats) -> Floats:
        """Return [N, size] in deviations from the mean, within ±5."""
        if values.shape[1] > (size := len(self.mean)):
            return np.concatenate([self(values[:, :size]), values[:, size:]], axis=1)
        scaled = values - self.mean
        scaled /= self.deviation
        return np.maximum(np.minimum(scaled, _LIMIT, out=scaled), -_LIMIT, out=scaled)

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to a graph."""
        centred = graph.node("Sub", values, graph.constant(self.mean))
        return graph.node(
            "Clip", graph.node("Div", centred, graph.constant(self.deviation)), min=-_LIMIT, max=_LIMIT
        )


class ScaleFreeNormalizer(Normalizer):
    """Gives the same result in any units: it imagines no first observation, and takes no size as usual."""

    def __init__(self, size: int) -> None:
        self.load_state({"count": np.zeros(1), "mean": np.zeros(size), "squares": np.zeros(size)})
        self._changes, self._least_change = np.zeros(size, np.int64), np.full(size, np.inf, np.float32)

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        with np.errstate(invalid="ignore"):  # before the first observation
            super().load_state(state)
        self._varies = self.deviation > _PRECISION * np.abs(self.mean)
        self.deviation = np.where(self._varies, self.deviation, np.maximum(np.abs(self.mean), 1))

    def _cap_outliers(self, values: Floats) -> Floats:
        """A slot that has been constant has no scale, so takes the smallest of its first few changes."""
        mean = self.mean if self._count.all() else np.where(self._count, self.mean, np.median(values, axis=0))
        change = np.abs(values - mean).max(axis=0)
        has_changed = change > _PRECISION * np.abs(mean)
        self._changes += has_changed
        np.minimum(self._least_change, change, out=self._least_change, where=has_changed)
        first_reach = np.where(self._changes >= _CHANGES_TO_ACCEPT, self._least_change, 0)
        return self._cap(values, mean, np.where(self._varies, _OUTLIER * self.deviation, first_reach))
