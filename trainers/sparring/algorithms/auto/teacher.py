"""How closely `auto` follows a demonstration."""

from __future__ import annotations

import math

from torch import Tensor

from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings

# The weights of cloning, beside Q-values whose spread is 1.
_BESIDE_REWARDS, _WITHOUT_REWARDS = 0.2, 2.0


class Teacher:
    """Cloning is a term of the actor's loss, as in TD3+BC. Steps of its own would be undone at once.

    GAIL's demonstration is cloned too, as in Jena et al. (2020). The actor learns much faster than the
    discriminator, and would otherwise chase its mistakes.
    """

    def __init__(self, settings: BehaviorSettings, resources: Resources, cloning: BehavioralCloning) -> None:
        block, gail = settings.behavioral_cloning, settings.reward_signals.get("gail")
        self._cloning, self._demos = cloning, resources.demos
        self._strength = block.strength if block else 0
        self._steps = (block and block.steps) or math.inf
        self._batch_size = block and block.batch_size
        self._has_gail = bool(gail and gail.strength > 0)
        self.stays = self._has_gail or (self._strength > 0 and self._steps == math.inf)
        """Whether it leads for the whole run."""

    def guidance(self, step: int) -> float:
        """Return how far it leads at a step of the run, from 0 to 1."""
        return 1 if self._has_gail else (self._strength > 0) * max(0, 1 - step / self._steps)

    def loss(self, step: int, game_share: Tensor, batch_size: int) -> tuple[Tensor, Tensor]:
        """Return the weighted loss, and the plain one.

        `game_share` is how much of the Q-values' variance comes from the game's own rewards. The less they
        tell the agent, the closer it keeps to the teacher.
        """
        strength = self._strength * max(0, 1 - step / self._steps)
        demos = self._demos["gail" if self._has_gail and not strength else "behavioral_cloning"]
        error = self._cloning.random_loss(demos, self._batch_size or batch_size)
        weight = _BESIDE_REWARDS * strength + _WITHOUT_REWARDS * max(strength, self._has_gail) * (
            1 - game_share
        )
        return weight * error, error.detach()
