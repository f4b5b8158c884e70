"""One evolved network as a policy."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sparring.algorithms.genetic.topology import Topology
from sparring.export.graph import ActionNodes, Graph
from sparring.networks.state import State
from sparring.policies.base import Resources
from sparring.policies.vector_policy import GreedyPolicy
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import GeneticSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge import ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Array, Floats

MAX_GENES = 2**26
"""Of a whole population."""


def _choice_map(actions: ActionSpec) -> Floats:
    """Return [choices, outputs], which turns the output neurons' sums into scores."""
    has_neuron = [size != 2 or choice == 1 for size in actions.branches for choice in range(size)]
    among_choices = np.eye(actions.choices, dtype=np.float32)[:, np.array(has_neuron, np.bool_)]
    return np.pad(among_choices, [(0, 0), (actions.continuous, 0)])


class GenomePolicy(GreedyPolicy):
    """A continuous action is the tanh of an output neuron, and each choice has a neuron for its score.

    A branch of two has one neuron alone, as in Gravity Run: it takes choice 1 when its sigmoid is above 0.5.
    """

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        own, network = settings.hyperparameters, settings.network_settings
        assert isinstance(own, GeneticSettings)
        super().__init__(spec, normalize=network.normalize)
        self._choice_map = _choice_map(spec.actions)
        outputs = self._choice_map.shape[1]
        self.topology = Topology(
            self.inputs, network.num_layers, network.hidden_units, outputs, own.activation
        )
        if self.topology.genes * own.population_size > MAX_GENES:
            raise UnsuitedError(
                f"{own.population_size:,} networks of {self.topology.genes:,} weights are over the limit of "
                f"{MAX_GENES:,} in all. Evolution suits small networks: lower hidden_units, or use ppo."
            )
        self.genome: Floats = np.zeros(self.topology.genes, np.float32)

    def outputs(self, features: Floats, genomes: Floats | None = None) -> tuple[Floats, Floats]:
        """With `genomes` [N, genes], each row is answered by its own network, all in one pass."""
        sums = self.topology.forward(self.genome if genomes is None else genomes, features)
        return np.tanh(sums[:, : self.spec.actions.continuous]), sums @ self._choice_map.T

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the network."""
        sums, nodes = (
            self.topology.export(graph, self.genome, self.export_normalize(graph, vectors)),
            ActionNodes(),
        )
        if width := self.spec.actions.continuous:
            own = graph.node("Slice", sums, axes=[1], starts=[0], ends=[width])
            nodes = nodes._replace(greedy=graph.node("Tanh", own))
        if self.spec.actions.branches:
            nodes = nodes._replace(logits=graph.mask(graph.affine(sums, self._choice_map), masks))
        return nodes

    def weights(self) -> dict[str, State]:
        """Return the `genome` [genes]."""
        return {"champion": {"genome": self.genome.copy()}}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the genome."""
        self.genome = state["champion.genome"].copy()
