"""What randomness is worth to the actor."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from sparring.algorithms.auto.schedule import Schedule
from sparring_bridge import ActionSpec

_FIRST_ALPHA = 0.01
_RATE, _FULL_RATE_GAP = 0.01, 0.25


class EntropyCoefficients(nn.Module):
    """SAC's alpha: one for the continuous actions, and one for the choices."""

    log_alpha: Tensor

    def __init__(self, actions: ActionSpec) -> None:
        super().__init__()
        self._actions = actions
        self.register_buffer("log_alpha", torch.full((2,), math.log(_FIRST_ALPHA)))

    def tune(self, entropies: Tensor, action_masks: Tensor, schedule: Schedule) -> None:
        """Raise each while its mean entropy, of [2], is below the target, and lower it while it is above."""
        actions, gaps = self._actions, -entropies.detach()
        gaps[0] = schedule.continuous_entropy + gaps[0] / max(1, actions.continuous)
        for branch in actions.branch_slices:
            gaps[1] += (
                schedule.discrete_entropy * action_masks[:, branch].sum(dim=1).clamp(min=1).log().mean()
            )
        gaps[1] /= max(1, len(actions.branches))
        self.log_alpha += _RATE * (gaps / _FULL_RATE_GAP).clamp(-1, 1)
        self.log_alpha.clamp_(
            math.log(schedule.min_alpha), math.log(max(schedule.max_alpha, schedule.min_alpha))
        )
