"""Running a plain actor on a few agents in NumPy, where torch's calls would cost more than the arithmetic."""

from __future__ import annotations

import numpy as np

from sparring.export.graph import FORBIDDEN
from sparring.networks.actor import Actor
from sparring.networks.distribution import NumpyDistribution
from sparring.networks.layers import Linear, to_array
from sparring_bridge import ActionSpec
from sparring_bridge.arrays import Bools, Floats

_MOST_WORK = 2**18  # multiply-adds in one product. Above it NumPy wakes threads, which would fight torch's.


def _views(layer: Linear) -> tuple[Floats, Floats]:
    return to_array(layer.weight).T, to_array(layer.bias)


class NumpyActor:
    """Shares the actor's memory, so follows its updates. Make it after the optimiser, which moves it."""

    def __init__(self, actor: Actor, actions: ActionSpec) -> None:
        is_suited = actor.body.plain_layers and not actor.squashes and actor.log_deviation.is_cpu
        self._layers = [_views(layer) for layer in actor.body.plain_layers] if is_suited else []
        self.most_rows = min((_MOST_WORK // weights.size for weights, _ in self._layers), default=0)
        self._mean, self._logits = (_views(head) if head else None for head in (actor.mean, actor.logits))
        self._log_deviation, self._branches = to_array(actor.log_deviation), actions.branch_slices

    def forward(self, values: Floats, allowed: Bools) -> NumpyDistribution:
        """Do as the actor does with [B, inputs] and [B, choices]."""
        for weights, bias in self._layers:
            values = values @ weights
            values += bias
            values *= 0.5
            values += values * np.tanh(values)  # swish, in a form that cannot overflow
        mean = values @ self._mean[0] + self._mean[1] if self._mean else None
        branches = []
        if self._logits:
            logits = np.where(allowed, values @ self._logits[0] + self._logits[1], np.float32(FORBIDDEN))
            for columns in self._branches:
                shifted = logits[:, columns] - logits[:, columns].max(axis=1, keepdims=True)
                branches.append(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))
        return NumpyDistribution(mean, self._log_deviation, branches)
