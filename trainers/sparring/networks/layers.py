"""Plain layers, initialised as ML-Agents does. A new layer needs `forward` and `export`, and nothing else."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.export.graph import Graph
from sparring_bridge.arrays import Array, Floats

VARIANCE_FLOOR = 1e-5
FIRST_BIAS_STD = 0.5
"""Before a `LayerNorm`. With no bias it would hide the size of the inputs, and keep only their direction."""


def to_array(tensor: Tensor) -> Array:
    """Return a tensor's values on the CPU. They may share its memory."""
    return tensor.numpy(force=True)


class Linear(nn.Module):
    """An affine map. Weights are drawn by NumPy, so that one seed gives the same network on every device."""

    def __init__(self, weights: Floats) -> None:
        """`weights` is [outputs, inputs]. The biases start at zero."""
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(weights, dtype=torch.float32))
        self.bias = nn.Parameter(torch.zeros(len(weights)))

    @classmethod
    def kaiming(cls, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> Linear:
        """Draw normal weights that keep the variance of the inputs, times `gain`."""
        return cls(rng.normal(0, gain / np.sqrt(inputs), (outputs, inputs)))

    @classmethod
    def xavier(cls, inputs: int, outputs: int, rng: np.random.Generator, heads: int = 1) -> Linear:
        """Draw Glorot's uniform weights, for so many `heads` of `outputs` each, side by side."""
        bound = np.sqrt(6 / (inputs + outputs))
        return cls(rng.uniform(-bound, bound, (heads * outputs, inputs)))

    def forward(self, values: Tensor) -> Tensor:
        """[B, inputs] to [B, outputs]."""
        return functional.linear(values, self.weight, self.bias)

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to an ONNX graph."""
        return graph.affine(values, to_array(self.weight), to_array(self.bias))


class Swish(nn.Module):
    """The activation of ML-Agents, also known as SiLU."""

    def forward(self, values: Tensor) -> Tensor:
        """Multiply values by their sigmoid."""
        return functional.silu(values)

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to an ONNX graph."""
        return graph.swish(values)


class LayerNorm(nn.Module):
    """Gives each row mean 0 and variance 1. It has no parameters: the next `Linear` can do their work."""

    def forward(self, values: Tensor) -> Tensor:
        """[B, width] to the same."""
        return layer_norm(values)

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to an ONNX graph."""
        return export_layer_norm(graph, values)


def hidden_layer(inputs: int, width: int, rng: np.random.Generator, gain: float) -> list[nn.Module]:
    """Return the modules of one hidden layer, in order."""
    return [Linear.kaiming(inputs, width, rng, gain), Swish()]


class Mlp(nn.Module):
    """Hidden layers of one width. As in ML-Agents, there is one even when none is asked for."""

    def __init__(
        self,
        inputs: int,
        width: int,
        layers: int,
        rng: np.random.Generator,
        gain: float = 1.0,
        *,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList()
        for size in [inputs, *[width] * (layers - 1)]:
            linear, *rest = hidden_layer(size, width, rng, gain)
            self.layers += [linear, LayerNorm(), *rest] if layer_norm else [linear, *rest]
        if layer_norm:
            first: Any = self.layers[0]
            first.bias.data += torch.tensor(rng.normal(0, FIRST_BIAS_STD, width), dtype=torch.float32)

    def forward(self, values: Tensor) -> Tensor:
        """[B, inputs] to [B, width]."""
        for layer in self.layers:
            values = layer.forward(values)
        return values

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to an ONNX graph."""
        for layer in self.layers:
            values = layer.export(graph, values)
        return values


def resized(weights: Tensor, start: int, old: int, new: int) -> nn.Parameter:
    """Return weights in which `new` zeros stand for the `old` values from `start` on, along axis 1."""
    zeros = weights.new_zeros(len(weights), new, *weights.shape[2:])
    values = torch.cat([weights[:, :start], zeros, weights[:, start + old :]], dim=1)
    return nn.Parameter(values.detach(), weights.requires_grad)


def layer_norm(values: Tensor) -> Tensor:
    """Give the last axis mean 0 and variance 1."""
    return functional.layer_norm(values, values.shape[-1:], eps=VARIANCE_FLOOR)


def export_layer_norm(graph: Graph, values: str) -> str:
    """Add the same to a graph, for [B, n]."""
    centred = graph.node("Sub", values, graph.node("ReduceMean", values, axes=[1], keepdims=1))
    variance = graph.node("ReduceMean", graph.node("Mul", centred, centred), axes=[1], keepdims=1)
    return graph.node(
        "Div", centred, graph.node("Sqrt", graph.node("Add", variance, graph.constant(VARIANCE_FLOOR)))
    )
