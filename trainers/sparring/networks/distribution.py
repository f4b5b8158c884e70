"""The distribution of a stochastic policy's actions."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sparring.networks.layers import to_array
from sparring_bridge.arrays import Floats, Ints

_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
_MINUS_LOG_ROOT_TAU = torch.tensor(-_LOG_ROOT_TAU)  # torch would wrap a float anew in each call


class Sample(NamedTuple):
    """One action for each of B agents."""

    continuous: Floats  # [B, continuous], before clipping
    discrete: Ints  # [B, branches]
    log_probabilities: Floats  # [B, continuous + branches]
    entropy: float
    """The agents' mean. As in ML-Agents, it is averaged over the Gaussians and summed over the branches."""


class Gradients(NamedTuple):
    """Of a loss, by a distribution's parameters."""

    mean: Tensor | None  # [B, continuous]
    log_deviation: Tensor | None  # [continuous]
    logits: Tensor | None  # [B, choices]


class NumpyDistribution(NamedTuple):
    """A `Distribution` in NumPy, whose calls cost a fraction of torch's on a step's few agents."""

    mean: Floats | None
    log_deviation: Floats
    branches: list[Floats]

    def sample(self, noise: Floats, rng: np.random.Generator | None) -> Sample:
        """Turn normal `noise` [B, continuous] into actions. Draw choices, or without `rng` take the best."""
        continuous, parts, entropy = noise, [], 0.0
        chosen = np.empty((len(noise), len(self.branches)), np.int64)
        if self.mean is not None:
            continuous = self.mean + np.exp(self.log_deviation) * noise
            parts.append(-0.5 * noise * noise - (self.log_deviation + _LOG_ROOT_TAU))
            entropy += float(self.log_deviation.sum()) / self.log_deviation.size + 0.5 + _LOG_ROOT_TAU
        for index, branch in enumerate(self.branches):
            scores = branch if rng is None else branch + rng.gumbel(size=branch.shape)
            chosen[:, index] = scores.argmax(axis=1)
            parts.append(branch[np.arange(len(branch)), chosen[:, index], None])
            entropy -= float((np.exp(branch) * branch).sum()) / len(branch)
        log_probabilities = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return Sample(continuous, chosen, log_probabilities, entropy)


class Distribution(NamedTuple):
    """Independent Gaussians and categorical branches, for B agents."""

    mean: Tensor | None  # [B, continuous]
    log_deviation: Tensor  # [continuous], or [B, continuous] for actions that are squashed
    branches: list[Tensor]  # each [B, choices], as log-probabilities

    def odds(self) -> NumpyDistribution:
        """Return the same, to sample from."""
        mean = None if self.mean is None else to_array(self.mean)
        return NumpyDistribution(
            mean, to_array(self.log_deviation), [to_array(each) for each in self.branches]
        )

    def log_probabilities(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """Return [B, continuous + branches]. ML-Agents keeps the dimensions apart, and clips each alone."""
        parts = [branch.gather(1, discrete[:, index, None]) for index, branch in enumerate(self.branches)]
        if self.mean is not None:
            noise = continuous.sub(self.mean).div_(self.log_deviation.exp())
            peak = torch.sub(_MINUS_LOG_ROOT_TAU, self.log_deviation)
            parts.insert(0, torch.addcmul(peak, noise, noise, value=-0.5))
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def squashed(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return tanh of the sample for this noise, and its log-probability [B, 1], both differentiable."""
        assert self.mean is not None
        raw = torch.addcmul(self.mean, self.log_deviation.exp(), noise)
        log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
        parts = (-0.5 * noise.square() - _LOG_ROOT_TAU) - self.log_deviation - log_slope
        return raw.tanh(), parts.sum(dim=1, keepdim=True)

    def gradients(
        self, continuous: Tensor, discrete: Tensor, weights: Tensor, entropy_weight: float
    ) -> Gradients:
        """Differentiate sum(`weights` x `log_probabilities`) + `entropy_weight` x the entropy."""
        by_mean = by_log_deviation = None
        width = continuous.shape[1]
        if self.mean is not None:
            own_weights = weights[:, :width] if self.branches else weights
            offsets = continuous - self.mean
            by_mean = (own_weights * offsets).div_(self.log_deviation.exp().square_())
            by_log_deviation = offsets.mul_(by_mean).sub_(own_weights).sum(dim=0).add_(entropy_weight / width)
        by_logits = []
        for index, branch in enumerate(self.branches):
            chances, own_weights = branch.exp(), weights[:, width + index, None]
            above_average = branch - (chances * branch).sum(dim=1, keepdim=True)
            by_branch = chances.mul_(above_average.mul_(-entropy_weight / len(branch)).sub_(own_weights))
            by_logits.append(by_branch.scatter_add_(1, discrete[:, index, None], own_weights))
        return Gradients(by_mean, by_log_deviation, torch.cat(by_logits, dim=1) if by_logits else None)
