"""A reward for outcomes that the agent could not predict (Pathak et al., 2017)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sparring.networks.body import NetworkBody
from sparring.networks.layers import Linear, Mlp
from sparring.policies.base import Resources
from sparring.reward_signals.base import RewardProvider, Transitions
from sparring.settings.behavior import CuriositySignal
from sparring_bridge import BehaviorSpec

_WIDTH = 256
_FORWARD_WEIGHT, _INVERSE_WEIGHT = 2.0, 8.0


class Curiosity(RewardProvider):
    """Predicts the next state's encoding. An inverse model keeps mere noise out of that encoding."""

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        rng, actions = resources.rng, spec.actions
        self.body = NetworkBody(spec, self._network, rng)
        self.inverse_model = Mlp(2 * self.body.width, _WIDTH, 1, rng)
        self.continuous = Linear.xavier(_WIDTH, actions.continuous, rng) if actions.continuous else None
        self.choices = Linear.xavier(_WIDTH, actions.choices, rng) if actions.choices else None
        self.forward_model = nn.Sequential(
            Mlp(self.body.width + actions.continuous + actions.choices, _WIDTH, 1, rng),
            Linear.xavier(_WIDTH, self.body.width, rng),
        )
        self._make_optimizer()

    def _prediction_error(self, transitions: Transitions) -> tuple[Tensor, Tensor]:
        """Return half the squared error [N] of the forward model, and both encodings side by side."""
        before, after = (
            self.body.forward(self._normalized(each))
            for each in (transitions.observations.features(), transitions.next_observations.features())
        )
        predicted = self.forward_model(torch.cat([before, self._tensor(transitions.actions)], dim=1))
        return 0.5 * (after - predicted).square().sum(dim=1), torch.cat([before, after], dim=1)

    def rewards(self, transitions: Transitions) -> Tensor:
        """A step is worth at most 1 after `strength`, and nothing before the first update."""
        limit = 1 / abs(self._settings.strength) if self._settings.strength and self.optimizer.steps else 0
        return self._prediction_error(transitions)[0].clamp(max=limit)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """Weigh the errors of the forward and the inverse model, as ML-Agents does."""
        prediction_error, encodings = self._prediction_error(transitions)
        hidden, actions = self.inverse_model.forward(encodings), self._spec.actions
        continuous, chosen = self._tensor(transitions.actions).split(
            [actions.continuous, actions.choices], dim=1
        )
        errors = torch.zeros_like(prediction_error)
        if self.continuous:
            errors = errors + (self.continuous.forward(hidden) - continuous).square().sum(dim=1)
        if self.choices:
            branches = self.choices.forward(hidden).split(list(actions.branches), dim=1)
            errors = errors - (torch.cat([each.log_softmax(dim=1) for each in branches], dim=1) * chosen).sum(
                dim=1
            )
        forward, inverse = prediction_error.mean(), errors.mean()
        stats = {"Losses/Curiosity Forward Loss": forward, "Losses/Curiosity Inverse Loss": inverse}
        return _FORWARD_WEIGHT * forward + _INVERSE_WEIGHT * inverse, stats
