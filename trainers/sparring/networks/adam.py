"""The optimizer, and the target networks that follow what it trains."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sparring.networks.layers import to_array
from sparring_bridge.arrays import Array

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_OPTIONS: dict[str, Any] = {"beta1": _BETA_1, "beta2": _BETA_2, "eps": _EPSILON, "weight_decay": 0.0}
_OPTIONS |= {"amsgrad": False, "maximize": False}
IS_FUSED = torch.__version__ >= "2.4" and hasattr(torch, "_fused_adam_")
"""Whether one call does it all. It is not public, but `torch.optim` takes seconds to import."""


def square_root(values: Tensor, out: Tensor) -> Tensor:
    """Do as `torch.sqrt`. That calls Intel's MKL, which takes several times as long on other makers' CPUs."""
    return torch.rsqrt(values, out=out).reciprocal_()


class Adam:
    """Takes the steps of `torch.optim.Adam` with its defaults, on all parameters as one vector.

    In networks as small as those of ML-Agents a step is mostly the cost of calls, and one vector needs few.
    Move the networks to their device first: the parameters and their gradients become views of that vector.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], max_grad_norm: float | None = None) -> None:
        self.parameters = [each for each in parameters if each.requires_grad and each.numel()]
        self._values = nn.utils.parameters_to_vector(self.parameters).detach()
        nn.utils.vector_to_parameters(self._values, self.parameters)
        self.gradient = torch.zeros_like(self._values)
        parts = self.gradient.split([each.numel() for each in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter)
        self._mean, self._mean_square = torch.zeros_like(self._values), torch.zeros_like(self._values)
        self.steps, self._count, self._max_grad_norm = 0, self._values.new_zeros(()), max_grad_norm

    def step(self, learning_rate: float) -> Tensor:
        """Move against the parameters' gradients, and zero them. Return their norm, before any clipping."""
        self.steps += 1
        norm = self._clip_gradient()
        if IS_FUSED:
            vectors = [self._values], [self.gradient], [self._mean], [self._mean_square]
            torch._fused_adam_(*vectors, [], [self._count.fill_(self.steps)], lr=learning_rate, **_OPTIONS)
        else:
            self._mean.lerp_(self.gradient, 1 - _BETA_1)
            self._mean_square.lerp_(self.gradient.square_(), 1 - _BETA_2)
            correction = math.sqrt(1 - _BETA_2**self.steps)
            spread = square_root(self._mean_square, out=self.gradient).add_(_EPSILON * correction)
            rate = learning_rate * correction / (1 - _BETA_1**self.steps)
            self._values.addcdiv_(self._mean, spread, value=-rate)
        self.gradient.zero_()
        return norm

    def _clip_gradient(self) -> Tensor:
        norm = torch.linalg.vector_norm(self.gradient)
        if self._max_grad_norm:
            self.gradient *= (self._max_grad_norm / (norm + 1e-6)).clamp(max=1)
        return norm

    def minimize(self, loss: Tensor, learning_rate: float) -> Tensor:
        """Take one step against a loss. Return the gradient's norm."""
        loss.backward(inputs=self.parameters)
        return self.step(learning_rate)

    def with_own_moments(self) -> Adam:
        """Return a second optimizer of the same parameters, for another loss."""
        other = copy.copy(self)
        other._mean, other._mean_square = torch.zeros_like(self._values), torch.zeros_like(self._values)
        other.steps = 0
        return other

    def is_finite(self) -> bool:
        """Whether the parameters and the moments are free of NaN and infinity."""
        return bool(self._values.isfinite().all() and self._mean_square.isfinite().all())

    def state(self) -> dict[str, Array]:
        """Return the moments, in the parameters' order, and the count of steps."""
        mean, mean_square = (to_array(each).copy() for each in (self._mean, self._mean_square))
        return {"steps": np.array([self.steps], np.int64), "mean": mean, "mean_square": mean_square}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.steps = int(state["steps"][0])
        self._mean.copy_(torch.tensor(state["mean"]))
        self._mean_square.copy_(torch.tensor(state["mean_square"]))


@torch.no_grad()
def polyak_update(target: Iterable[Tensor], source: Iterable[Tensor], tau: float) -> None:
    """Move a target network's parameters this share of the way to its source's."""
    for slow, fast in zip(target, source, strict=True):
        slow.lerp_(fast, tau)
