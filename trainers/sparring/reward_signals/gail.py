"""A reward for passing as the demonstrator (Ho and Ermon, 2016), with VAIL (Peng et al., 2019)."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.networks.body import Body
from sparring.networks.layers import Linear
from sparring.policies.base import Resources
from sparring.reward_signals.base import Signal, Transitions
from sparring.rollout.features import join_actions
from sparring.settings.behavior import CuriositySignal, GailSignal
from sparring_bridge import BehaviorSpec

_PENALTY_WEIGHT = 10.0
_MOST_REWARD = 16.0
_CODE_SIZE, _INFORMATION_LIMIT, _BETA_RATE = 128, 0.5, 5e-4  # of VAIL's bottleneck


class Gail(Signal):
    """A discriminator between the policy's steps and the demonstration's."""

    outlives_episodes = False

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        assert isinstance(settings, GailSignal)
        super().__init__(spec, settings, resources)
        self._uses_actions, rng = settings.use_actions, resources.rng
        self._inputs = sum(sensor.size for sensor in spec.sensors)
        if settings.use_vail:
            self.code_deviation = nn.Parameter(torch.ones(_CODE_SIZE))
            self.beta = nn.Parameter(torch.zeros(1), requires_grad=False)
        extras = spec.actions.continuous + spec.actions.choices + 1 if settings.use_actions else 0
        self.body = Body(spec, self._network, rng, extras)
        self.code = Linear.kaiming(self.body.width, _CODE_SIZE, rng, gain=0.1) if settings.use_vail else None
        self.verdict = Linear.heads(_CODE_SIZE if self.code else self.body.width, 1, 1, rng)
        self.verdict.weight.data *= 0.2
        self._finish()

    def _joined(self, moves: Transitions) -> Tensor:
        features = self._scaled(moves.features)
        if not self._uses_actions:
            return features
        return torch.cat([features, self._tensor(moves.actions), self._tensor(moves.ended[:, None])], dim=1)

    def _judge(self, inputs: Tensor, *, is_noisy: bool) -> tuple[Tensor, Tensor]:
        """Return the logit [N] of being the demonstrator's, and the code that it was read from."""
        extras = inputs[:, self._inputs :] if self._uses_actions else None
        hidden = code = self.body.forward(inputs[:, : self._inputs], extras=extras)
        if self.code:
            hidden = code = self.code.forward(hidden)
            if is_noisy:
                noise = self._tensor(self._resources.rng.standard_normal(code.shape, np.float32))
                hidden = code + self.code_deviation * noise
        return self.verdict.forward(hidden)[:, 0], code

    def rewards(self, moves: Transitions) -> Tensor:
        """-log(1 - the chance that it is the demonstrator's)."""
        return functional.softplus(self._judge(self._joined(moves), is_noisy=False)[0]).clamp(
            max=_MOST_REWARD
        )

    def loss(self, moves: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """The cross-entropy, a penalty that keeps the verdict smooth, and any bottleneck's."""
        examples, rng = self._resources.demos["gail"], self._resources.rng
        rows = rng.integers(len(examples.features), size=len(moves.features))
        features, actions = (
            examples.features[rows],
            join_actions(examples.actions.take(rows), self._spec.actions),
        )
        own, shown = (
            self._joined(moves),
            self._joined(Transitions(features, actions, features, examples.ended[rows])),
        )
        logits, codes = self._judge(torch.cat([own, shown]), is_noisy=True)
        of_own, of_shown = logits.chunk(2)
        entropy = (functional.softplus(of_own) + functional.softplus(-of_shown)).mean()

        between = torch.lerp(own, shown, self._tensor(rng.random(own.shape, np.float32))).requires_grad_()
        chances = self._judge(between, is_noisy=True)[0].sigmoid()
        (slopes,) = torch.autograd.grad(chances.sum(), between, create_graph=True)
        penalty = _PENALTY_WEIGHT * ((slopes.square().sum(dim=1) + 1e-7).sqrt() - 1).square().mean()
        stats = {
            "Policy/GAIL Policy Estimate": of_own.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": of_shown.sigmoid().mean(),
            "Losses/GAIL Loss": entropy,
            "Policy/GAIL Grad Mag Loss": penalty,
        }
        if self.code is None:
            return entropy + penalty, stats
        variance = self.code_deviation.square()
        information = (codes.square() + variance - variance.log() - 1).sum(dim=1).mean()
        beta, excess = self.beta[0].clone(), information - _INFORMATION_LIMIT
        self.beta.add_(_BETA_RATE * excess.detach()).clamp_(min=0)
        return entropy + penalty + beta * excess, {
            **stats,
            "Policy/GAIL Beta": beta,
            "Losses/GAIL KL Loss": information,
        }
