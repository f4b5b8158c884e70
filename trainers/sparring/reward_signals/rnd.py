"""A reward for observations that are new: random network distillation (Burda et al., 2018)."""

from __future__ import annotations

from torch import Tensor

from sparring.networks.body import NetworkBody
from sparring.policies.base import Resources
from sparring.reward_signals.base import RewardProvider, Transitions
from sparring.settings.behavior import CuriositySignal
from sparring_bridge import BehaviorSpec


class Rnd(RewardProvider):
    """One network learns to predict a fixed random one, and is still wrong where it has seldom been."""

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.target = NetworkBody(spec, self._network, resources.rng).requires_grad_(False)
        self.predictor = NetworkBody(spec, self._network, resources.rng)
        self._make_optimizer()

    def rewards(self, transitions: Transitions) -> Tensor:
        """The predictor's squared error."""
        features = self._normalized(transitions.observations.features())
        return (self.predictor.forward(features) - self.target.forward(features)).square().sum(dim=1)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """The mean of that error."""
        loss = self.rewards(transitions).mean()
        return loss, {"Losses/RND Loss": loss}
