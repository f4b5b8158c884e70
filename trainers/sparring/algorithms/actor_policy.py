"""The policy of the policy-gradient learners: it samples from an actor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.interface import Decision, Resources
from sparring.algorithms.vector_policy import VectorPolicy, join_vectors
from sparring.export.graph import ActionNodes, Graph
from sparring.networks.actor import Actor, to_game_units
from sparring.networks.distribution import Distribution
from sparring.networks.layers import to_array
from sparring.networks.state import State, load_module, module_state, part_of
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats


class ActorPolicy(VectorPolicy):
    """Records the raw `continuous` and `discrete` actions, and their `log_probabilities`."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        network = settings.network_settings
        super().__init__(spec, normalize=network.normalize)
        self.samples = not network.deterministic
        self.actor = Actor(self.inputs, spec.actions, network, resources.rng).to(resources.device)
        self._rng, self._device = resources.rng, resources.device

    def tensor(self, values: Array) -> Tensor:
        """Put an array on the policy's device."""
        return torch.from_numpy(values).to(self._device)

    def features(self, observations: Sequence[Floats]) -> Tensor:
        """Return the networks' input, [N, inputs]."""
        return self.tensor(self.scale(join_vectors(observations)))

    @torch.inference_mode()
    def _distribution(self, observations: Sequence[Floats], allowed: Bools) -> Distribution:
        return self.actor.forward(self.features(observations), self.tensor(allowed), [])

    def act(self, steps: Steps) -> Decision:
        """Sample, with noise from NumPy, so that one seed serves every device."""
        shape, rng = (steps.size, self.spec.actions.continuous), self._rng if self.samples else None
        noise = rng.standard_normal(shape, np.float32) if rng else np.zeros(shape, np.float32)
        raw, discrete, log_probabilities, entropy = self._distribution(
            steps.observations, steps.allowed
        ).sample(noise, rng)
        record = {"continuous": raw, "discrete": discrete, "log_probabilities": log_probabilities}
        return Decision(Actions(to_game_units(raw), discrete), record, {"Policy/Entropy": entropy})

    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return continuous actions for this noise, and the chance of each choice."""
        distribution = self._distribution(observations, allowed)
        chances = np.exp(np.concatenate([noise[:, :0], *map(to_array, distribution.branches)], axis=1))
        return to_game_units(distribution.sample(noise, None).continuous), chances

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the actor."""
        return self.actor.export(graph, self.export_scale(graph, vectors), masks, samples=self.samples)

    def weights(self) -> dict[str, State]:
        """Return the actor's."""
        return {"actor": module_state(self.actor)}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the actor's."""
        load_module(self.actor, part_of(state, "actor"))
