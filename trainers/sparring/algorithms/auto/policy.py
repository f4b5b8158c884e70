"""The policy of `auto`, and the noisier way in which it plays while it learns."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from sparring.networks.normalizer import ScaleFreeNormalizer
from sparring.networks.state import State
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Decider, Decision, Resources
from sparring.settings import BehaviorSettings
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.arrays import Array
from sparring_bridge.core.memories import Memories
from sparring_bridge.core.steps import Agents

TEMPERATURE = 0.25
_FIRST_LOG_STD = -0.5


class AutoPolicy(ActorPolicy):
    """Plays, and is exported, with a quarter of the noise that it explores with.

    That little noise still frees an agent from a loop. All of it stays where being hard to predict is part of
    winning: under a config's `self_play`, and in a league that cycles.
    """

    normalizer_type = ScaleFreeNormalizer

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self.mixes = settings.self_play is not None
        if self.actor.log_std_head:
            self.actor.log_std_head.bias.data += _FIRST_LOG_STD
        self.noise_correlation = 0.0
        """Between an agent's noise at one decision and at the next, while it explores."""

    @property
    def mixes(self) -> bool:
        """Whether it plays, and is exported, with all of its noise."""
        return self.actor.temperature == 1

    @mixes.setter
    def mixes(self, value: bool) -> None:
        self.actor.temperature = 1 if value else TEMPERATURE

    @cached_property
    def exploration_policy(self) -> Decider:
        """What acts while it learns."""
        return CorrelatedExploration(self, self._rng)

    def weights(self) -> dict[str, State]:
        """Return the actor's, and what its noise goes by."""
        noise = {"correlation": np.array([self.noise_correlation], float), "mixes": np.array([self.mixes])}
        return {**super().weights(), "noise": noise}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take what `weights` returned."""
        super().load_weights(state)
        self.noise_correlation = float(state["noise.correlation"][0])
        self.mixes = bool(state["noise.mixes"][0])


class CorrelatedExploration(Decider):
    """Lets noise last for several decisions. Noise that is drawn afresh for each jitters on the spot."""

    def __init__(self, policy: AutoPolicy, rng: np.random.Generator) -> None:
        self.policy, self.spec, self._rng = policy, policy.spec, rng
        self._noises = Memories(self.spec.actions.continuous + self.spec.actions.choices)

    def respond(self, steps: Steps) -> Decision:
        """Answer the agents that ask."""
        policy, correlation = self.policy, self.policy.noise_correlation
        if not steps.decision_count:
            self._noises.recall(steps)
            return policy.respond(steps)
        if policy.normalizer and not policy.normalizer.count:  # unscaled values could pin the first actions
            steps = steps._replace(observations=tuple(map(np.zeros_like, steps.observations)))
        normal, gumbel = policy.draw_noise(steps.decision_count)
        if correlation:
            before = self._noises.recall(steps)
            kept = np.float32(correlation) * before.any(axis=1, keepdims=True)  # an episode begins with none
            old_normal, old_gumbel = np.split(before, [normal.shape[1]], axis=1)
            normal = kept * old_normal + np.sqrt(1 - kept**2) * normal
            gumbel = np.where(self._rng.random(kept.shape) < kept, old_gumbel, gumbel)
            self._noises.keep(steps, np.hstack([normal, gumbel]))
        return policy.act_with(steps, normal / policy.actor.temperature, gumbel / policy.actor.temperature)

    def abandon(self, agents: Agents) -> None:
        """Forget the open episodes of these agents."""
        self._noises.forget(agents)
        self.policy.abandon(agents)
