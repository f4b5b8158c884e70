"""A reward for observations that are new: random network distillation (Burda et al., 2018)."""

from __future__ import annotations

from torch import Tensor

from sparring.networks.body import Body
from sparring.policies.base import Resources
from sparring.reward_signals.base import Signal, Transitions
from sparring.settings.behavior import CuriositySignal
from sparring_bridge import BehaviorSpec


class Rnd(Signal):
    """One network learns to copy a fixed random one, and is still wrong where it has seldom been."""

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.target = Body(spec, self._network, resources.rng).requires_grad_(False)
        self.copy = Body(spec, self._network, resources.rng)
        self._finish()

    def rewards(self, moves: Transitions) -> Tensor:
        """The copy's squared error."""
        features = self._scaled(moves.features)
        return (self.copy.forward(features) - self.target.forward(features)).square().sum(dim=1)

    def loss(self, moves: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """The same."""
        loss = self.rewards(moves).mean()
        return loss, {"Losses/RND Loss": loss}
