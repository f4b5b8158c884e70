"""A network that plays by itself, and learns what a teacher would have done in its place.

This is DAgger (Ross et al., 2011) with the teacher never at the controls, so the network also learns its way
out of the states that its own mistakes lead to.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.off_policy.base import OffPolicyLearner
from sparring.networks.actor import ACTION_RANGE
from sparring.networks.layers import Tape
from sparring.networks.state import State, nest, part_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.rollout.features import join_sensors
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import TaughtSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array


class Dagger(OffPolicyLearner):
    """Rewards play no part."""

    policy: ActorPolicy
    tags = ("Losses/Imitation Loss",)

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        assert isinstance(settings.hyperparameters, TaughtSettings)
        self.policy, self._teacher = ActorPolicy(spec, settings, resources), resources.teacher
        super().__init__(
            self.policy.actor, self.policy.actor.body.learning, settings.hyperparameters, resources
        )

    def rows(self, experience: Trajectories) -> Sequence[Array]:
        """Store the states with the teacher's answers, in the actor's own units."""
        assert self._teacher is not None
        continuous, discrete = self._teacher(experience.observations, experience.allowed)
        raw = ACTION_RANGE * np.clip(continuous, -1, 1, dtype=np.float32)
        return join_sensors(experience.observations), experience.allowed, raw, discrete.astype(np.int64)

    def prepare(self, columns: list[Array]) -> Sequence[Array]:
        """Normalise as of now."""
        return self.policy.scale(columns[0]), *columns[1:]

    def learn(self, batch: Sequence[Tensor], learning_rate: float) -> Sequence[Tensor]:
        """Take one step against the cross-entropy, which for continuous actions is a squared error."""
        features, allowed, *answers = batch
        tape: Tape = []
        actor = self.policy.actor
        distribution = actor.forward(actor.body.record(features, tape), allowed, tape)
        log_probabilities = distribution.log_probabilities(*answers)
        weights = torch.full_like(log_probabilities, -1 / log_probabilities.numel())
        gradients = distribution.gradients(answers[0], answers[1], weights, entropy_weight=0)
        if gradients.log_deviation is not None:
            gradients.log_deviation.zero_()  # never sampled, and its shrinking would drown the choices out
        actor.body.learn(actor.backward(gradients, allowed, tape), tape)
        self.optimizer.step(learning_rate)
        return (log_probabilities.neg_(),)

    def state(self) -> State:
        """Return the optimiser's moments."""
        return nest(optimizer=self.optimizer.state())

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.optimizer.load_state(part_of(state, "optimizer"))
