"""The bases of policies that join their sensors into one row, and of those that never sample."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from sparring.export.graph import FORBIDDEN, Graph
from sparring.export.verify import softmax
from sparring.networks.normalizer import Normalizer
from sparring.networks.state import State, nest, part_of
from sparring.policies.base import Decision, Policy
from sparring.rollout.features import join_sensors, split_sensors, vector_size
from sparring.rollout.observations import Observations
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.core.steps import choose


class VectorPolicy(Policy):
    """Joins its sensors, and may normalise the vectors among them."""

    normalizer_type: ClassVar[type[Normalizer]] = Normalizer

    def __init__(self, spec: BehaviorSpec, *, normalize: bool) -> None:
        self.spec = spec
        self.inputs = sum(sensor.size for sensor in spec.sensors)
        self.normalizer = self.normalizer_type(vector_size(spec)) if normalize and vector_size(spec) else None

    def update_normalization(self, observations: Observations) -> None:
        """Add observations to the running mean and deviation, if it normalises."""
        if self.normalizer:
            for chunk in observations.chunks():
                self.normalizer.update(chunk.features(only_vectors=True))

    def normalize(self, vectors: Floats) -> Floats:
        """Turn joined sensors, [N, inputs], into the networks' input."""
        return self.normalizer(vectors) if self.normalizer else vectors

    def export_normalize(self, graph: Graph, vectors: str) -> str:
        """Add the same to a graph."""
        return self.normalizer.export(graph, vectors) if self.normalizer else vectors

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw around what the normalizer has seen, with some values beyond its limit."""
        vectors = rng.standard_normal((count, self.inputs), np.float32)
        if self.normalizer:
            own = vectors[:, : len(self.normalizer.mean)]
            own[:] = self.normalizer.mean + 3 * self.normalizer.deviation * own
        observations = split_sensors(vectors, self.spec)
        for entities in (values for values in observations if values.ndim == 3):
            entities[rng.random(entities.shape[:2]) < 0.3] = 0
        return observations

    @abstractmethod
    def weights(self) -> dict[str, State]:
        """Return a copy of each part but the normalizer, by its prefix in `state`."""

    @abstractmethod
    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take those parts out of what `state` returned."""

    def state(self) -> State:
        """Return the weights and the normalizer's sums."""
        return nest(**self.weights(), normalizer=self.normalizer.state() if self.normalizer else {})

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self.load_weights(state)
        if self.normalizer:
            self.normalizer.load_state(part_of(state, "normalizer"))


class GreedyPolicy(VectorPolicy):
    """Takes the allowed choice with the highest score, and of equal ones the first."""

    samples = False

    @abstractmethod
    def outputs(self, features: Floats) -> tuple[Floats, Floats]:
        """From [N, inputs], return [N, continuous] actions in the game's units, and [N, choices] scores."""

    def best_actions(self, outputs: tuple[Floats, Floats], allowed: Bools) -> Actions:
        """Turn `outputs` into actions."""
        continuous, scores = outputs
        return Actions(continuous, choose(np.where(allowed, scores, -np.inf), self.spec.actions, None))

    def act(self, steps: Steps) -> Decision:
        """Answer. A learner needs no outputs from it."""
        outputs = self.outputs(self.normalize(join_sensors(steps.observations)))
        return Decision(self.best_actions(outputs, steps.allowed), {}, {})

    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return the continuous actions, and chances that rank the choices as their scores do."""
        continuous, scores = self.outputs(self.normalize(join_sensors(observations)))
        # Scaled, so that the rounding of large scores does not pass for a difference.
        logits = np.where(allowed, scores / max(1, np.abs(scores).max(initial=0) / 100), FORBIDDEN)
        chances = [softmax(logits[:, branch]) for branch in self.spec.actions.branch_slices]
        return continuous, np.concatenate([scores[:, :0], *chances], axis=1)
