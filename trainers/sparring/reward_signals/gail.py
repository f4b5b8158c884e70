"""A reward for passing as the demonstrator (Ho and Ermon, 2016), with VAIL (Peng et al., 2019)."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.networks.body import NetworkBody
from sparring.networks.layers import Linear
from sparring.policies.base import Resources
from sparring.reward_signals.base import RewardProvider, Transitions
from sparring.rollout.features import join_actions
from sparring.settings.behavior import CuriositySignal, GailSignal
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Bools, Floats

_PENALTY_WEIGHT = 10.0
_MOST_REWARD = 16.0
_CODE_SIZE, _INFORMATION_LIMIT, _BETA_RATE = 128, 0.5, 5e-4  # of VAIL's bottleneck


class Gail(RewardProvider):
    """A discriminator between the policy's steps and the demonstration's."""

    ignores_episode_ends = False

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        assert isinstance(settings, GailSignal)
        super().__init__(spec, settings, resources)
        self._uses_actions, rng = settings.use_actions, resources.rng
        self._inputs = sum(sensor.size for sensor in spec.sensors)
        if settings.use_vail:
            self.code_std = nn.Parameter(torch.ones(_CODE_SIZE))
            self.beta = nn.Parameter(torch.zeros(1), requires_grad=False)
        extras = spec.actions.continuous + spec.actions.choices + 1 if settings.use_actions else 0
        self.body = NetworkBody(spec, self._network, rng, extras)
        self.code = Linear.kaiming(self.body.width, _CODE_SIZE, rng, gain=0.1) if settings.use_vail else None
        self.estimator = Linear.xavier(_CODE_SIZE if self.code else self.body.width, 1, rng)
        self.estimator.weight.data *= 0.2
        self._make_optimizer()

    def _joined(self, features: Floats, actions: Floats, terminated: Bools) -> Tensor:
        """Return the discriminator's input."""
        extras = [self._tensor(actions), self._tensor(terminated[:, None])] if self._uses_actions else []
        return torch.cat([self._normalized(features), *extras], dim=1)

    def _policy_inputs(self, transitions: Transitions) -> Tensor:
        return self._joined(transitions.observations.features(), transitions.actions, transitions.terminated)

    def _discriminate(self, inputs: Tensor, *, is_noisy: bool) -> tuple[Tensor, Tensor]:
        """Return the logit [N] of being the demonstrator's, and the code that it was read from."""
        extras = inputs[:, self._inputs :] if self._uses_actions else None
        hidden = code = self.body.forward(inputs[:, : self._inputs], extras=extras)
        if self.code:
            hidden = code = self.code.forward(hidden)
            if is_noisy:
                noise = self._tensor(self._resources.rng.standard_normal(code.shape, np.float32))
                hidden = code + self.code_std * noise
        return self.estimator.forward(hidden)[:, 0], code

    def rewards(self, transitions: Transitions) -> Tensor:
        """-log(1 - the chance that it is the demonstrator's)."""
        return functional.softplus(
            self._discriminate(self._policy_inputs(transitions), is_noisy=False)[0]
        ).clamp(max=_MOST_REWARD)

    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """The cross-entropy, a gradient penalty that keeps the discriminator smooth, and VAIL's KL loss."""
        demos, rng = self._resources.demos["gail"], self._resources.rng
        rows = rng.integers(len(demos.features), size=len(transitions.actions))
        actions = join_actions(demos.actions.take(rows), self._spec.actions)
        expert = self._joined(demos.features[rows], actions, demos.ended[rows])
        policy = self._policy_inputs(transitions)
        logits, codes = self._discriminate(torch.cat([policy, expert]), is_noisy=True)
        policy_logits, expert_logits = logits.chunk(2)
        entropy = (functional.softplus(policy_logits) + functional.softplus(-expert_logits)).mean()

        between = torch.lerp(
            policy, expert, self._tensor(rng.random(policy.shape, np.float32))
        ).requires_grad_()
        chances = self._discriminate(between, is_noisy=True)[0].sigmoid()
        (slopes,) = torch.autograd.grad(chances.sum(), between, create_graph=True)
        penalty = _PENALTY_WEIGHT * ((slopes.square().sum(dim=1) + 1e-7).sqrt() - 1).square().mean()
        stats = {
            "Policy/GAIL Policy Estimate": policy_logits.sigmoid().mean(),
            "Policy/GAIL Expert Estimate": expert_logits.sigmoid().mean(),
            "Losses/GAIL Loss": entropy,
            "Policy/GAIL Grad Mag Loss": penalty,
        }
        if self.code is None:
            return entropy + penalty, stats
        variance = self.code_std.square()
        information = (codes.square() + variance - variance.log() - 1).sum(dim=1).mean()
        beta, excess = self.beta[0].clone(), information - _INFORMATION_LIMIT
        self.beta.add_(_BETA_RATE * excess.detach()).clamp_(min=0)
        return entropy + penalty + beta * excess, {
            **stats,
            "Policy/GAIL Beta": beta,
            "Losses/GAIL KL Loss": information,
        }
