"""How the numbers of a genome, one flat vector, are a network's weights."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparring.export.graph import Graph
from sparring_bridge.arrays import Floats, Ints

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "sigmoid": lambda sums: 0.5 + 0.5 * np.tanh(0.5 * sums),  # this form cannot overflow
    "tanh": np.tanh,
    "relu": lambda sums: np.maximum(sums, 0),
}


@dataclass(frozen=True)
class Topology:
    """Layer by layer and neuron by neuron, a genome holds the bias and then a weight for each input."""

    inputs: int
    hidden_layers: int
    hidden_units: int
    outputs: int
    activation: str
    """Of the hidden neurons."""

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's neurons, and the genes of each."""
        sizes = [self.inputs, *[self.hidden_units] * self.hidden_layers, self.outputs]
        return [(neurons, before + 1) for before, neurons in itertools.pairwise(sizes)]

    @property
    def neurons(self) -> int:
        """Hidden and output neurons together."""
        return sum(neurons for neurons, _ in self.shapes)

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return sum(neurons * each for neurons, each in self.shapes)

    @cached_property
    def neuron_of_gene(self) -> Ints:
        """[genes], counting through all layers."""
        sizes = [each for neurons, each in self.shapes for _ in range(neurons)]
        return np.repeat(np.arange(self.neurons), sizes)

    def layers(self, genomes: Floats) -> list[Floats]:
        """Return views of [..., genes] as each layer's [..., neurons, 1 + inputs]."""
        views, start = [], 0
        for neurons, each in self.shapes:
            views.append(
                genomes[..., start : start + neurons * each].reshape(*genomes.shape[:-1], neurons, each)
            )
            start += neurons * each
        return views

    def forward(self, genomes: Floats, features: Floats) -> Floats:
        """Return the output neurons' sums [N, outputs], before any activation.

        `features` is [N, inputs], and `genomes` is [genes], or [N, genes] with one for each row.
        """
        values = features
        for index, layer in enumerate(self.layers(genomes)):
            values = ACTIVATIONS[self.activation](values) if index else values
            values = np.einsum("...oi,...i->...o", layer[..., 1:], values) + layer[..., 0]
        return values

    def export(self, graph: Graph, genome: Floats, features: str) -> str:
        """Add the same to a graph."""
        values = features
        for index, layer in enumerate(self.layers(genome)):
            values = graph.node(self.activation.capitalize(), values) if index else values
            values = graph.affine(values, layer[:, 1:], layer[:, 0])
        return values
