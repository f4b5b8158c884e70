"""Twin Q-networks whose outputs keep one size, whatever the size of the rewards."""

from __future__ import annotations

import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.networks.layers import FIRST_BIAS_STD, layer_norm, resized
from sparring.settings import NetworkSettings
from sparring_bridge import ActionSpec

TWINS = 2
_STATISTICS = "mean", "mean_square", "scale"  # of each head's targets
_ACTION_GAIN = 2  # gives actions about the spread of the normalised observations beside them
_SCALE_RATE = 0.025
_MOST_WEIGHT = 20  # of the last layer, which would explode if the scale fell for ever, as where rewards cease
_LEAST_VARIANCE = 1e-3  # as a share of the mean square, so that equal returns are not magnified to noise


class TwinCritics(nn.Module):
    """Gives each of H heads a Q-value: one for the continuous actions, plus an advantage for each choice.

    The last head is for novelty, and has a scale of its own. The others are rewards, and share theirs, so
    they can be added. Outputs are normalised as in PopArt (van Hasselt et al., 2016).
    """

    mean: Tensor
    mean_square: Tensor
    scale: Tensor
    count: Tensor
    uniform: Tensor

    def __init__(
        self, inputs: int, actions: ActionSpec, heads: int, network: NetworkSettings, rng: np.random.Generator
    ) -> None:
        super().__init__()
        sizes = [inputs + actions.continuous, *[network.hidden_units] * max(1, network.num_layers)]
        weights = [rng.normal(0, a**-0.5, (TWINS, a, b)) for a, b in itertools.pairwise(sizes)]
        weights.append(np.zeros((TWINS, sizes[-1], heads * (1 + actions.choices))))
        biases = [np.zeros((TWINS, 1, each.shape[2])) for each in weights]
        biases[0] += rng.normal(0, FIRST_BIAS_STD, biases[0].shape)
        self.weights, self.biases = (
            nn.ParameterList(torch.tensor(each, dtype=torch.float32) for each in arrays)
            for arrays in (weights, biases)
        )
        self._heads, self._actions = heads, actions
        for name in _STATISTICS:
            self.register_buffer(name, torch.zeros(heads))
        self.register_buffer("count", torch.zeros(1))
        chances = np.repeat(1 / np.array(actions.branches, np.float32), actions.branches or 0)
        self.register_buffer("uniform", torch.tensor(chances), persistent=False)

    def forward(self, states: Tensor, continuous: Tensor, choices: Tensor, only: int | None = None) -> Tensor:
        """Return normalised values [twins, B, H], given each choice's probability [B, choices].

        With `only`, run that twin alone, and let no gradient reach it.
        """
        return self.values(self.hidden(states, continuous, only), choices, only)

    def hidden(self, states: Tensor, continuous: Tensor, only: int | None = None) -> Tensor:
        """Return the last hidden layer [twins, B, hidden_units]."""
        hidden = torch.cat([states, _ACTION_GAIN * continuous], 1) if self._actions.continuous else states
        return self.hidden_of(hidden.expand(TWINS if only is None else 1, -1, -1), only)

    def hidden_of(self, hidden: Tensor, only: int | None = None) -> Tensor:
        """Do the same with each twin's own inputs, [twins, B, inputs + continuous]."""
        for depth in range(len(self.weights) - 1):
            hidden = functional.silu(layer_norm(self._linear(depth, hidden, only)))
        return hidden

    def values(self, hidden: Tensor, choices: Tensor, only: int | None = None) -> Tensor:
        """Finish `forward`."""
        values = self._linear(-1, hidden, only)
        if not self._actions.choices:
            return values
        weights = functional.pad(choices - self.uniform, (1, 0), value=1)
        return (values.unflatten(2, (self._heads, -1)) * weights[:, None]).sum(dim=3)

    def _linear(self, depth: int, inputs: Tensor, only: int | None) -> Tensor:
        weight, bias = self.weights[depth], self.biases[depth]
        if only is not None:
            weight, bias = weight.detach()[only, None], bias.detach()[only, None]
        return torch.baddbmm(bias, inputs, weight)

    def add_inputs(self, count: int) -> None:
        """Take so many more inputs, before the actions. They start with no effect."""
        first = self.weights[0]
        self.weights[0] = resized(first, first.shape[1] - self._actions.continuous, 0, count)

    def normalize(self, returns: Tensor) -> Tensor:
        """Turn [B, H] from the rewards' units into the outputs'. A head that has had no reward gives 0."""
        return torch.where(self.scale > 0, (returns - self.mean) / self.scale, 0)

    def denormalize(self, values: Tensor) -> Tensor:
        """Undo `normalize`."""
        return torch.addcmul(self.mean, values, self.scale)

    def head_axes(self) -> dict[str, int]:
        """Return the arrays that have a block for each head, and along which axis."""
        last = len(self.weights) - 1
        return {f"weights.{last}": 2, f"biases.{last}": 2} | dict.fromkeys(_STATISTICS, 0)

    def _variances(self) -> Tensor:
        return torch.maximum(self.mean_square - self.mean.square(), _LEAST_VARIANCE * self.mean_square)

    def share_of(self, heads: list[int]) -> Tensor:
        """Return how much of the rewards' variance these heads make up, or 0 if there has been none."""
        variances = self._variances()
        return torch.nan_to_num(variances[heads].sum() / variances[:-1].sum())

    @torch.no_grad()
    def start_over(self, heads: list[int], most: float) -> None:
        """Shrink these heads' values to a size of at `most`, and let the next targets alone set the scale.

        Values grow quickly, but those that are far too large would drown out the rewards for a long time.
        """
        factor = min(1, most / max(self.mean_square[heads].sum().sqrt().item(), 1e-30))
        for each in self._last_layer():
            each[:, :, heads] *= factor
        self.mean[heads] *= factor
        self.count.zero_()

    def _last_layer(self) -> list[Tensor]:
        """Return its weights and biases, as [twins, width or 1, H, 1 + choices]."""
        return [each[-1].unflatten(2, (self._heads, -1)) for each in (self.weights, self.biases)]

    @torch.no_grad()
    def rescale(self, targets: Tensor) -> None:
        """Follow the mean and spread of targets [B, H]. The last layer changes so that no Q-value does."""
        old_mean, old_scale = self.mean.clone(), self.scale.clone()
        rate = (1 / self.count.add_(1)).clamp(min=_SCALE_RATE)
        self.mean.lerp_(targets.mean(dim=0), rate)
        self.mean_square.lerp_(targets.square().mean(dim=0), rate)
        variance = self._variances()
        variance[:-1] = variance[:-1].sum()
        weight, bias = self._last_layer()
        floor = old_scale * (weight.abs().amax(dim=(0, 1, 3)) / _MOST_WEIGHT).clamp(max=1)
        floor[:-1] = floor[:-1].max()
        torch.maximum(variance.sqrt(), floor, out=self.scale)
        factor = torch.where(self.scale > 0, old_scale / self.scale, 0)[:, None]
        weight *= factor
        bias *= factor
        bias[..., 0] += self.normalize(old_mean)
