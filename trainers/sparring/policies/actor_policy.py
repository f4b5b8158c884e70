"""The policy of the policy-gradient learners: it samples from an actor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sparring.export.graph import ActionNodes, Graph
from sparring.networks.actor import Actor
from sparring.networks.distribution import ActionDistribution
from sparring.networks.fast_paths import NumpyActor
from sparring.networks.layers import to_array
from sparring.networks.state import State, load_module, module_state, part_of
from sparring.policies.base import Decision, Resources
from sparring.policies.vector_policy import VectorPolicy
from sparring.rollout.features import join_sensors
from sparring.rollout.observations import Observations
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.core.memories import Memories
from sparring_bridge.core.steps import Agents


class ActorPolicy(VectorPolicy):
    """Its outputs are the raw `continuous` and `discrete` actions, their `log_probs`, and any `memory`."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        network, config = settings.network_settings, settings.hyperparameters
        super().__init__(spec, normalize=network.normalize)
        self.samples = config.is_stochastic and not network.deterministic
        self.memory_size = network.memory.memory_size if network.memory else 0
        self.sequence_length = network.memory.sequence_length if network.memory else 1
        self.actor = Actor(
            spec, network, resources.rng, tanh_squash=config.tanh_squash, layer_norm=config.layer_norm
        ).to(resources.device)
        self._rng, self._device = resources.rng, resources.device
        self._memories = Memories(self.memory_size)

    @cached_property
    def _numpy_actor(self) -> NumpyActor:
        return NumpyActor(self.actor)

    def tensor(self, values: Array) -> Tensor:
        """Put an array on the policy's device."""
        return torch.from_numpy(values).to(self._device)

    def features(self, observations: Observations) -> Tensor:
        """Return stored observations as the networks' input, [N, inputs]."""
        return self.tensor(self.normalize(observations.features()))

    def actions(self, outputs: Mapping[str, Array]) -> Actions:
        """Return what the game was sent for the decisions with these outputs."""
        return Actions(self.actor.to_game_units(outputs["continuous"]), outputs["discrete"])

    def _step(self, features: Floats, memory: Floats | None) -> tuple[Floats, Floats | None]:
        """Return the actor's input, and the memory as it is before any LSTM has run."""
        return self.normalize(features), memory

    def _distribution(
        self, features: Floats, action_masks: Bools, memory: Floats | None
    ) -> tuple[ActionDistribution, Floats | None]:
        """Run the actor for one step. Return any next memory too."""
        body = self.actor.body
        hidden = body.encode(self.tensor(features))
        if body.lstm and memory is not None:
            state = body.lstm.step(hidden, self.tensor(memory))
            hidden, memory = state[:, : body.width], to_array(state)
        return self.actor.distribution(hidden, self.tensor(action_masks)), memory

    def respond(self, steps: Steps) -> Decision:
        """Answer the agents that ask, and clear the memories of those whose episodes ended."""
        if self.memory_size and not steps.decision_count:
            self._memories.recall(steps)
        return self.act(steps) if self.memory_size and steps.decision_count else super().respond(steps)

    def draw_noise(self, count: int) -> tuple[Floats, Floats]:
        """Return normal noise [count, continuous] and Gumbel noise [count, choices], or zeros if greedy.

        It comes from NumPy, so that one seed gives the same on every device.
        """
        normal = np.zeros((count, self.spec.actions.continuous), np.float32)
        gumbel = np.zeros((count, self.spec.actions.choices), np.float32)
        if self.samples:
            self._rng.standard_normal(dtype=np.float32, out=normal)
        if self.samples and gumbel.size:
            gumbel[:] = self._rng.gumbel(size=gumbel.shape)
        return normal, gumbel

    def act(self, steps: Steps) -> Decision:
        """Sample actions."""
        return self.act_with(steps, *self.draw_noise(steps.decision_count))

    def act_with(self, steps: Steps, normal: Floats, gumbel: Floats) -> Decision:
        """Turn noise into actions, for the entries that ask."""
        asking = steps.decisions()
        memory = self._memories.recall(steps) if self.memory_size else None
        outputs: dict[str, Array] = {"memory": memory} if memory is not None and self.actor.body.lstm else {}
        features, memory = self._step(join_sensors(asking.observations), memory)
        if self._numpy_actor.applies:
            *sample, entropy = self._numpy_actor.sample(features, asking.allowed, normal, gumbel)
        else:
            with torch.inference_mode():
                distribution, memory = self._distribution(features, asking.allowed, memory)
                actions = distribution.sample(self.tensor(normal), self.tensor(gumbel))
                sample = list(map(to_array, (*actions, distribution.log_probs(*actions))))
                entropy = distribution.entropy().item()
        if memory is not None:
            self._memories.keep(steps, memory)
        outputs.update(zip(("continuous", "discrete", "log_probs"), sample, strict=True))
        return Decision(self.actions(outputs), outputs, {"Policy/Entropy": entropy})

    def abandon(self, agents: Agents) -> None:
        """Clear the memories of these agents."""
        self._memories.forget(agents)

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw observations, and any memory."""
        memory = (
            [rng.uniform(-1, 1, (count, self.memory_size)).astype(np.float32)] if self.memory_size else []
        )
        return [*super().typical_observations(count, rng), *memory]

    @torch.inference_mode()
    def _run(self, inputs: Sequence[Floats], allowed: Bools) -> tuple[ActionDistribution, Floats | None]:
        features = join_sensors(inputs[: len(self.spec.sensors)])
        features, memory = self._step(features, inputs[-1] if self.memory_size else None)
        return self._distribution(features, allowed, memory)

    @torch.inference_mode()
    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return continuous actions for this noise, and the probability of each choice."""
        distribution, _ = self._run(observations, allowed)
        raw, _ = distribution.sample(self.tensor(noise), self.tensor(np.zeros(allowed.shape, np.float32)))
        probabilities = np.exp(np.hstack([noise[:, :0], *map(to_array, distribution.branches)]))
        return self.actor.to_game_units(to_array(raw)), probabilities

    def next_memory(self, observations: Sequence[Floats], allowed: Bools) -> Floats | None:
        """Return [B, memory_size]."""
        return self._run(observations, allowed)[1]

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the actor."""
        return self.actor.export(graph, self.export_normalize(graph, vectors), masks, samples=self.samples)

    def weights(self) -> dict[str, State]:
        """Return the actor's."""
        return {"actor": module_state(self.actor)}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the actor's."""
        load_module(self.actor, part_of(state, "actor"))
