"""Adam, over all parameters as one vector."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from sparring.networks.layers import to_array
from sparring_bridge.arrays import Array

_BETAS = 0.9, 0.999
_EPSILON = 1e-8
IS_FUSED = torch.__version__ >= "2.4"
"""Whether one pass over memory does it all. Users of mlagents, and of Intel Macs, have older releases."""
_FUSED_OPTIONS: dict[str, Any] = {
    "beta1": _BETAS[0],
    "beta2": _BETAS[1],
    "eps": _EPSILON,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}


class FlatAdam:
    """Takes the same steps as `torch.optim.Adam` with its defaults.

    At the sizes of ML-Agents' networks an update is mostly call overhead, which one vector cuts to a few
    calls. Move the networks to their device first: the parameters and their gradients become views.
    """

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        parameters = list(parameters)
        self.values = nn.utils.parameters_to_vector(parameters).detach()
        nn.utils.vector_to_parameters(self.values, parameters)
        self._gradient = torch.zeros_like(self.values)
        self._parts: dict[object, list[torch.Tensor]] = {}
        for parameter, part in zip(
            parameters, self._gradient.split([p.numel() for p in parameters]), strict=True
        ):
            parameter.grad = part.view_as(parameter)
        self._mean, self._mean_square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self.steps, self._step_count = 0, self.values.new_zeros(())

    def step(self, learning_rate: float) -> None:
        """Move against the gradients that the parameters hold."""
        self.steps += 1
        self.move(slice(None), self.steps, learning_rate)

    def move(self, part: slice, step: int, learning_rate: float) -> None:
        """Take the step of this number for some of the values. Each moves independently of all others."""
        if (key := (part.start, part.stop)) not in self._parts:
            self._parts[key] = [
                each[part] for each in (self.values, self._gradient, self._mean, self._mean_square)
            ]
        values, gradient, mean, mean_square = self._parts[key]
        if IS_FUSED:  # called directly, because torch.optim takes seconds to load torch's compiler
            tensors, count = ([values], [gradient], [mean], [mean_square]), [self._step_count.fill_(step)]
            torch._fused_adam_(*tensors, [], count, lr=learning_rate, **_FUSED_OPTIONS)
            return
        mean.lerp_(gradient, 1 - _BETAS[0])
        mean_square.lerp_(gradient.square(), 1 - _BETAS[1])
        scale = math.sqrt(1 - _BETAS[1] ** step)
        spread = mean_square.sqrt().add_(_EPSILON * scale)
        values.addcdiv_(mean, spread, value=-learning_rate * scale / (1 - _BETAS[0] ** step))

    def descend(self, loss: torch.Tensor, learning_rate: float) -> None:
        """Take a step against a loss, by autograd."""
        self._gradient.zero_()
        loss.backward()
        self.step(learning_rate)

    def twin(self) -> FlatAdam:
        """Return an optimiser of the same parameters, with moments of its own."""
        twin = copy.copy(self)
        twin._mean, twin._mean_square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        twin.steps, twin._parts = 0, {}
        return twin

    def is_finite(self) -> bool:
        """Whether the parameters and the moments are free of NaN and infinity."""
        return bool(self.values.isfinite().all() and self._mean_square.isfinite().all())

    def state(self) -> dict[str, Array]:
        """Return the moments, in the parameters' order, and the count of steps."""
        moments = {"mean": self._mean, "mean_square": self._mean_square}
        return {
            "steps": np.array([self.steps], np.int64),
            **{k: to_array(v).copy() for k, v in moments.items()},
        }

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.steps = int(state["steps"][0])
        self._mean.copy_(torch.tensor(state["mean"]))
        self._mean_square.copy_(torch.tensor(state["mean_square"]))
