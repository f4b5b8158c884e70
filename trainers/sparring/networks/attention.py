"""Encoding a set of entities, of any number and in any order, as one vector (Baker et al., 2019)."""

from __future__ import annotations

import math

import numpy as np
from torch import Tensor, nn

from sparring.export.graph import Graph
from sparring.networks.layers import Linear, Mlp, export_layer_norm, layer_norm

HEADS = 4
_MASKED = -1e6
_EPSILON = 1e-7  # keeps the mean of no entities finite


def _small_gain(inputs: int, width: int) -> float:
    """Return T-Fixup's gain for initial weights, which lets attention train with no warm-up."""
    return math.sqrt(0.125 * inputs / width)


def embedding(inputs: int, width: int, rng: np.random.Generator) -> Mlp:
    """Return the layer that takes one kind of entity to the attention's width."""
    return Mlp(inputs, width, 1, rng, _small_gain(inputs, width))


class SelfAttention(nn.Module):
    """One residual layer of self-attention, and the mean over the entities that are there."""

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._width = width
        self.query, self.key, self.value, self.out = (
            Linear.kaiming(width, width, rng, _small_gain(width, width)) for _ in range(4)
        )

    def forward(self, entities: Tensor, present: Tensor) -> Tensor:
        """[B, E, width] and [B, E] of 0 or 1, to [B, width]."""
        entities = layer_norm(entities)
        queries, keys, values = (
            layer.forward(entities).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        scores = queries @ keys.transpose(2, 3) / math.sqrt(self._width)
        weights = (scores + ((1 - present) * _MASKED)[:, None, None]).softmax(dim=3)
        results = layer_norm(self.out.forward((weights @ values).transpose(1, 2).flatten(2)) + entities)
        shares = present / (present.sum(dim=1, keepdim=True) + _EPSILON)
        return (results * shares[..., None]).sum(dim=1)

    def export(self, graph: Graph, entities: str, present: str, count: int) -> str:
        """Add the same to a graph. `entities` is [B x count, width], since engines take Gemm on rank 2."""
        width, node = self._width, graph.node
        entities = export_layer_norm(graph, entities)

        def by_head(layer: Linear) -> str:
            split = graph.reshape(layer.export(graph, entities), count, HEADS, width // HEADS)
            return node("Transpose", split, perm=[0, 2, 1, 3])

        scores = node("MatMul", by_head(self.query), node("Transpose", by_head(self.key), perm=[0, 1, 3, 2]))
        absence = node("Mul", node("Add", present, graph.constant(-1)), graph.constant(-_MASKED))
        scores = node("Div", scores, graph.constant(math.sqrt(width)))
        scores = node("Add", scores, graph.reshape(absence, 1, 1, count))
        weights = graph.reshape(node("Softmax", graph.reshape(scores, count), axis=1), HEADS, count, count)
        mixed = node("Transpose", node("MatMul", weights, by_head(self.value)), perm=[0, 2, 1, 3])
        results = node("Add", self.out.export(graph, graph.reshape(mixed, width)), entities)
        results = graph.reshape(export_layer_norm(graph, results), count, width)
        shares = node("Div", present, graph.affine(present, np.ones((1, count)), [_EPSILON]))
        return node("ReduceSum", node("Mul", results, graph.reshape(shares, count, 1)), axes=[1], keepdims=0)
