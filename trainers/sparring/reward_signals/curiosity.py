"""A reward for what the agent could not foresee (Pathak et al., 2017)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from sparring.networks.body import Body
from sparring.networks.layers import Linear, Mlp
from sparring.policies.base import Resources
from sparring.reward_signals.base import Signal, Transitions
from sparring.settings.behavior import CuriositySignal
from sparring_bridge import BehaviorSpec

_WIDTH = 256
_FORWARD_WEIGHT, _INVERSE_WEIGHT = 2.0, 8.0


class Curiosity(Signal):
    """Foresees an encoding that is trained to tell which action was taken, and so leaves out mere noise."""

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        rng, actions = resources.rng, spec.actions
        self.body = Body(spec, self._network, rng)
        self.inverse = Mlp(2 * self.body.width, _WIDTH, 1, rng)
        self.continuous = Linear.heads(_WIDTH, actions.continuous, 1, rng) if actions.continuous else None
        self.choices = Linear.heads(_WIDTH, actions.choices, 1, rng) if actions.choices else None
        self.foresight = nn.Sequential(
            Mlp(self.body.width + actions.continuous + actions.choices, _WIDTH, 1, rng),
            Linear.heads(_WIDTH, self.body.width, 1, rng),
        )
        self._finish()

    def _surprise(self, moves: Transitions) -> tuple[Tensor, Tensor]:
        """Return half the squared error [N] of the foresight, and both encodings side by side."""
        before, after = (
            self.body.forward(self._scaled(each)) for each in (moves.features, moves.next_features)
        )
        foreseen = self.foresight(torch.cat([before, self._tensor(moves.actions)], dim=1))
        return 0.5 * (after - foreseen).square().sum(dim=1), torch.cat([before, after], dim=1)

    def rewards(self, moves: Transitions) -> Tensor:
        """A step is worth at most 1 after `strength`, and nothing before the first update."""
        limit = 1 / abs(self._settings.strength) if self._settings.strength and self.optimizer.steps else 0
        return self._surprise(moves)[0].clamp(max=limit)

    def loss(self, moves: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """Weigh the errors of foresight and of hindsight."""
        surprise, encodings = self._surprise(moves)
        hidden, actions = self.inverse.forward(encodings), self._spec.actions
        continuous, chosen = self._tensor(moves.actions).split([actions.continuous, actions.choices], dim=1)
        errors = torch.zeros_like(surprise)
        if self.continuous:
            errors = errors + (self.continuous.forward(hidden) - continuous).square().sum(dim=1)
        if self.choices:
            branches = self.choices.forward(hidden).split(list(actions.branches), dim=1)
            errors = errors - (torch.cat([each.log_softmax(dim=1) for each in branches], dim=1) * chosen).sum(
                dim=1
            )
        forward, inverse = surprise.mean(), errors.mean()
        stats = {"Losses/Curiosity Forward Loss": forward, "Losses/Curiosity Inverse Loss": inverse}
        return _FORWARD_WEIGHT * forward + _INVERSE_WEIGHT * inverse, stats
