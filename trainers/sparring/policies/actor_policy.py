"""The policy of the policy-gradient learners: it samples from an actor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sparring.export.graph import ActionNodes, Graph
from sparring.networks.actor import Actor
from sparring.networks.distribution import NumpyDistribution
from sparring.networks.layers import to_array
from sparring.networks.numpy_actor import NumpyActor
from sparring.networks.state import State, load_module, module_state, part_of
from sparring.policies.base import Decision, Resources
from sparring.policies.vector_policy import VectorPolicy
from sparring.rollout.features import join_sensors
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.core.memories import Memories


class ActorPolicy(VectorPolicy):
    """Records the raw `continuous` and `discrete` actions, their `log_probabilities`, and any `memory`."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        network, own = settings.network_settings, settings.hyperparameters
        super().__init__(spec, normalize=network.normalize)
        self.samples = own.samples and not network.deterministic
        self.memory_size = network.memory.memory_size if network.memory else 0
        self.sequence_length = network.memory.sequence_length if network.memory else 1
        self.actor = Actor(spec, network, resources.rng, squashes=own.squashes).to(resources.device)
        self._rng, self._device = resources.rng, resources.device
        self._memories = Memories(self.memory_size)

    @cached_property
    def _few_rows(self) -> NumpyActor:
        return NumpyActor(self.actor, self.spec.actions)

    def tensor(self, values: Array) -> Tensor:
        """Put an array on the policy's device."""
        return torch.from_numpy(values).to(self._device)

    def features(self, observations: Sequence[Floats]) -> Tensor:
        """Return the networks' input, [N, inputs]."""
        return self.tensor(self.scale(join_sensors(observations)))

    def actions(self, record: Mapping[str, Array]) -> Actions:
        """Return what the game was sent for the decisions of a record."""
        return Actions(self.actor.to_game_units(record["continuous"]), record["discrete"])

    @torch.inference_mode()
    def _think(self, inputs: Sequence[Floats], allowed: Bools) -> tuple[NumpyDistribution, Floats | None]:
        """Any memory is the last of `inputs`, and the second result."""
        body, memory = self.actor.body, None
        hidden = body.encode(self.features(inputs[: len(self.spec.sensors)]))
        if self.memory_size and body.lstm:
            state = body.lstm.step(hidden, self.tensor(inputs[-1]))
            hidden, memory = state[:, : body.width], to_array(state)
        return self.actor.forward(hidden, self.tensor(allowed)).odds(), memory

    def respond(self, steps: Steps) -> Decision:
        """Answer those that ask, and let the others' memories go."""
        if self.memory_size and not steps.decision_count:
            self._memories.recall(steps)
        return self.act(steps) if self.memory_size and steps.decision_count else super().respond(steps)

    def act(self, steps: Steps) -> Decision:
        """Sample, with noise from NumPy, so that one seed serves every device."""
        record: dict[str, Array] = {}
        asking = steps
        if self.memory_size:
            asking, record = steps.decisions(), {"memory": self._memories.recall(steps)}
        if asking.size <= self._few_rows.most_rows:
            odds = self._few_rows.forward(self.scale(join_sensors(asking.observations)), asking.allowed)
        else:
            odds, memory = self._think((*asking.observations, *record.values()), asking.allowed)
            if memory is not None:
                self._memories.keep(steps, memory)
        shape, rng = (asking.size, self.spec.actions.continuous), self._rng if self.samples else None
        noise = rng.standard_normal(shape, np.float32) if rng else np.zeros(shape, np.float32)
        raw, discrete, log_probabilities, entropy = odds.sample(noise, rng)
        record.update(continuous=raw, discrete=discrete, log_probabilities=log_probabilities)
        return Decision(self.actions(record), record, {"Policy/Entropy": entropy})

    def abandon(self, source: int) -> None:
        """Clear the memories of one environment's agents."""
        self._memories.forget(source)

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw observations, and any memory."""
        memory = (
            [rng.uniform(-1, 1, (count, self.memory_size)).astype(np.float32)] if self.memory_size else []
        )
        return [*super().typical_observations(count, rng), *memory]

    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return continuous actions for this noise, and the chance of each choice."""
        odds, _ = self._think(observations, allowed)
        chances = np.exp(np.concatenate([noise[:, :0], *odds.branches], axis=1))
        return self.actor.to_game_units(odds.sample(noise, None).continuous), chances

    def next_memory(self, observations: Sequence[Floats], allowed: Bools) -> Floats | None:
        """Return [B, memory_size]."""
        return self._think(observations, allowed)[1]

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the actor."""
        return self.actor.export(graph, self.export_scale(graph, vectors), masks, samples=self.samples)

    def weights(self) -> dict[str, State]:
        """Return the actor's."""
        return {"actor": module_state(self.actor)}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the actor's."""
        load_module(self.actor, part_of(state, "actor"))
