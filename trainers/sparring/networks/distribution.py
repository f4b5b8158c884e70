"""The distribution of a stochastic policy's actions."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class ActionDistribution(NamedTuple):
    """For B agents: a Gaussian for each continuous action, and a categorical for each discrete branch."""

    mean: Tensor | None  # [B, continuous]
    log_std: Tensor  # [continuous], or [B, continuous] if it depends on the observation
    branches: list[Tensor]  # each [B, choices], as log-probabilities

    def sample(self, normal: Tensor, gumbel: Tensor) -> tuple[Tensor, Tensor]:
        """Turn noise, [B, continuous] and [B, choices], into actions. Zeros give the most likely ones."""
        continuous = normal if self.mean is None else torch.addcmul(self.mean, self.log_std.exp(), normal)
        if not self.branches:
            return continuous, gumbel.long()
        noises = gumbel.split([branch.shape[1] for branch in self.branches], dim=1)
        choices = [
            (branch + noise).argmax(dim=1) for branch, noise in zip(self.branches, noises, strict=True)
        ]
        return continuous, torch.stack(choices, dim=1)

    def log_probs(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """Return [B, continuous + branches]. ML-Agents keeps the dimensions apart, and clips each alone."""
        parts = [branch.gather(1, discrete[:, index, None]) for index, branch in enumerate(self.branches)]
        if self.mean is not None:
            noise = (continuous - self.mean) / self.log_std.exp()
            parts.insert(0, torch.addcmul(-LOG_SQRT_2PI - self.log_std, noise, noise, value=-0.5))
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def branch_entropies(self) -> list[Tensor]:
        """Return [B, 1] for each branch."""
        return [-(branch.exp() * branch).sum(dim=1, keepdim=True) for branch in self.branches]

    def entropy(self) -> Tensor:
        """Return the agents' mean. As in ML-Agents, Gaussians are averaged and branches are summed."""
        parts = [each.mean() for each in self.branch_entropies()]
        if self.mean is not None:
            parts.append(self.log_std.mean() + (0.5 + LOG_SQRT_2PI))
        return sum(parts[1:], parts[0])

    def tanh_sample(self, normal: Tensor) -> tuple[Tensor, Tensor]:
        """Return tanh of the sample for this noise, and its log-probability [B, 1], both differentiable."""
        assert self.mean is not None
        raw = torch.addcmul(self.mean, self.log_std.exp(), normal)
        log_slope = 2 * (
            math.log(2) - raw - functional.softplus(-2 * raw)
        )  # log(1 - tanh²), without overflow
        log_probs = (-0.5 * normal.square() - LOG_SQRT_2PI) - self.log_std - log_slope
        return raw.tanh(), log_probs.sum(dim=1, keepdim=True)
