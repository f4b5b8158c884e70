"""A layer whose weights depend on the goal (Ha et al., 2016)."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.export.graph import Graph
from sparring.networks.layers import Linear, Mlp, export_layer_norm, layer_norm, to_array


class HyperLayer(nn.Module):
    """A small network turns each agent's goal into the weights of one swish layer."""

    def __init__(self, inputs: int, goals: int, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._shape = inputs, width
        self.bias = nn.Parameter(torch.zeros(width))
        self.goal_encoder = Mlp(goals, width, 2, rng)
        bound = 1 / np.sqrt(width * inputs)
        self.weight_generator = Linear(rng.uniform(-bound, bound, (inputs * width, width)))

    def forward(self, values: Tensor, goals: Tensor) -> Tensor:
        """[B, inputs] and [B, goals] to [B, width]."""
        weights = self.weight_generator.forward(layer_norm(self.goal_encoder.forward(goals))).unflatten(
            1, self._shape
        )
        return functional.silu(torch.bmm(values[:, None], weights)[:, 0] + self.bias)

    def export(self, graph: Graph, values: str, goals: str) -> str:
        """Add the same to a graph."""
        inputs, width = self._shape
        weights = self.weight_generator.export(
            graph, export_layer_norm(graph, self.goal_encoder.export(graph, goals))
        )
        # Not MatMul, which Barracuda's CPU device gets wrong once the number of agents has changed.
        terms = graph.node("Mul", graph.reshape(weights, inputs, width), graph.reshape(values, inputs, 1))
        product = graph.node("ReduceSum", terms, axes=[1], keepdims=0)
        return graph.swish(graph.node("Add", product, graph.constant(to_array(self.bias))))
