"""Adam, over all parameters as one vector."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from sparring.networks.layers import to_array
from sparring_bridge.arrays import Array

_BETAS = 0.9, 0.999
_EPSILON = 1e-8


class FlatAdam:
    """Takes the same steps as `torch.optim.Adam` with its defaults.

    At the sizes of ML-Agents' networks an update is mostly call overhead, which one vector cuts to a few
    calls. Move the networks to their device first: the parameters become views of that vector.
    """

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.values = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.values, self._parameters)
        self._mean, self._mean_square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self._steps = 0

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Move against the gradient of `loss`."""
        gradient = torch.cat([part.reshape(-1) for part in torch.autograd.grad(loss, self._parameters)])
        self._steps += 1
        self._mean.lerp_(gradient, 1 - _BETAS[0])
        self._mean_square.lerp_(gradient.square_(), 1 - _BETAS[1])
        scale = math.sqrt(1 - _BETAS[1] ** self._steps)
        spread = torch.sqrt(self._mean_square, out=gradient).add_(_EPSILON * scale)
        self.values.addcdiv_(
            self._mean, spread, value=-learning_rate * scale / (1 - _BETAS[0] ** self._steps)
        )

    def is_finite(self) -> bool:
        """Whether the parameters and the moments are free of NaN and infinity."""
        return bool(self.values.isfinite().all() and self._mean_square.isfinite().all())

    def state(self) -> dict[str, Array]:
        """Return the moments, in the parameters' order, and the count of steps."""
        moments = {"mean": self._mean, "mean_square": self._mean_square}
        return {
            "steps": np.array([self._steps], np.int64),
            **{k: to_array(v).copy() for k, v in moments.items()},
        }

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self._steps = int(state["steps"][0])
        self._mean.copy_(torch.tensor(state["mean"]))
        self._mean_square.copy_(torch.tensor(state["mean_square"]))
