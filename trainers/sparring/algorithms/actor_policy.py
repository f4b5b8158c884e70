"""The policy of the policy-gradient learners: it samples from an actor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from sparring.algorithms.interface import Decision, Policy, Resources
from sparring.export.graph import ActionNodes, Graph
from sparring.networks.actor import Actor, Distribution, to_game_units
from sparring.networks.layers import to_array
from sparring.networks.normalizer import Normalizer
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.onnx_model import choose


def join_vectors(observations: Sequence[Floats]) -> Floats:
    """Put vector sensors side by side, as [N, all their sizes]."""
    return observations[0] if len(observations) == 1 else np.concatenate(observations, axis=1)


class ActorPolicy(Policy):
    """Records the raw `continuous` and `discrete` actions, and their `log_probabilities`."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        network = settings.network_settings
        self.spec, self.samples = spec, not network.deterministic
        self.inputs = sum(sensor.size for sensor in spec.sensors)
        self.normalizer = Normalizer(self.inputs) if network.normalize else None
        self.actor = Actor(self.inputs, spec.actions, network, resources.rng).to(resources.device)
        self._rng, self._device = resources.rng, resources.device

    def tensor(self, values: Array) -> Tensor:
        """Put an array on the policy's device."""
        return torch.from_numpy(values).to(self._device)

    def features(self, observations: Sequence[Floats]) -> Tensor:
        """Return the networks' input, [N, inputs]."""
        vectors = join_vectors(observations)
        return self.tensor(self.normalizer(vectors) if self.normalizer else vectors)

    @torch.inference_mode()
    def act(self, steps: Steps) -> Decision:
        """Sample, with noise from NumPy, so that one seed serves every device."""
        distribution = self.actor(self.features(steps.observations), self.tensor(steps.allowed))
        shape = steps.size, self.spec.actions.continuous
        noise = self._rng.standard_normal(shape, np.float32) if self.samples else np.zeros(shape, np.float32)
        raw, logits = _draw(distribution, noise)
        discrete = np.empty((steps.size, 0), np.int64)
        if distribution.branches:
            discrete = choose(logits, self.spec.actions, self._rng if self.samples else None)
        log_probabilities = to_array(distribution.log_probabilities(self.tensor(raw), self.tensor(discrete)))
        record = {"continuous": raw, "discrete": discrete, "log_probabilities": log_probabilities}
        return Decision(
            Actions(to_game_units(raw), discrete), record, {"Policy/Entropy": distribution.entropy().item()}
        )

    @torch.inference_mode()
    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return continuous actions for this noise, and the chance of each choice."""
        raw, logits = _draw(self.actor(self.features(observations), self.tensor(allowed)), noise)
        return to_game_units(raw), np.exp(logits)

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the actor."""
        features = self.normalizer.export(graph, vectors) if self.normalizer else vectors
        return self.actor.export(graph, features, masks, samples=self.samples)

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw around what the normalizer has seen, with some values beyond its limit."""
        vectors = rng.standard_normal((count, self.inputs), np.float32)
        if self.normalizer:
            vectors = self.normalizer.mean + 3 * self.normalizer.deviation * vectors
        return np.split(vectors, np.cumsum([sensor.size for sensor in self.spec.sensors])[:-1], axis=1)

    def state(self) -> State:
        """Return the actor's weights and the normalizer's sums."""
        return nest(
            actor=module_state(self.actor), normalizer=self.normalizer.state() if self.normalizer else {}
        )

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        load_module(self.actor, part_of(state, "actor"))
        if self.normalizer:
            self.normalizer.load_state(part_of(state, "normalizer"))


def _draw(distribution: Distribution, noise: Floats) -> tuple[Floats, Floats]:
    """Return raw continuous actions [B, continuous] for this noise, and log-probabilities [B, choices]."""
    raw = logits = noise[:, :0]
    if distribution.mean is not None:
        raw = to_array(distribution.mean) + np.exp(to_array(distribution.log_deviation)) * noise
    if distribution.branches:
        logits = to_array(torch.cat(distribution.branches, dim=1))
    return raw, logits
