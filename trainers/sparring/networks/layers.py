"""Layers, initialised as ML-Agents does."""

from __future__ import annotations

import itertools
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.export.graph import Graph
from sparring_bridge.arrays import Array, Floats

_VARIANCE_FLOOR = 1e-5
_swish_gradient = torch.ops.aten.silu_backward.default
Tape: TypeAlias = list[Tensor]
"""What a forward pass leaves for its backward pass, which takes it off from the end."""


def to_array(tensor: Tensor) -> Array:
    """Return a tensor's values on the CPU. They may share its memory."""
    return tensor.numpy(force=True)


class Network(nn.Module):
    """A module whose parts are plain attributes too. Torch's own lookup costs as much as a small layer."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        self.__dict__[name] = value

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        """A move to another kind of device can replace the parameters."""
        super()._apply(*arguments, **options)
        self.__dict__.update(self._parameters)
        return self


class Linear(Network):
    """An affine map. Weights are drawn by NumPy, so that one seed serves every device."""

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
    def heads(cls, inputs: int, outputs: int, count: int, rng: np.random.Generator) -> Linear:
        """Draw Glorot's uniform weights, for `count` layers side by side."""
        bound = np.sqrt(6 / (inputs + outputs))
        return cls(rng.uniform(-bound, bound, (count * outputs, inputs)))

    def forward(self, values: Tensor, tape: Tape | None = None) -> Tensor:
        """[B, inputs] to [B, outputs]."""
        if tape is not None:
            tape.append(values)
        return functional.linear(values, self.weight, self.bias)

    def learn(self, gradient: Tensor, tape: Tape) -> None:
        """Overwrite the parameters' gradients, given that of the outputs."""
        torch.mm(gradient.t(), tape.pop(), out=self.weight.grad)
        torch.sum(gradient, dim=0, out=self.bias.grad)

    def backward(self, gradient: Tensor, tape: Tape) -> Tensor:
        """Do as `learn`, and return the gradient of the inputs."""
        self.learn(gradient, tape)
        return torch.mm(gradient, self.weight)

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to a graph."""
        return graph.affine(values, to_array(self.weight), to_array(self.bias))


class Mlp(Network):
    """Swish layers of one width. As in ML-Agents, there is one even when none is asked for."""

    def __init__(
        self, inputs: int, width: int, layers: int, rng: np.random.Generator, gain: float = 1.0
    ) -> None:
        super().__init__()
        sizes = [inputs, *[width] * max(1, layers)]
        self._layers = [Linear.kaiming(a, b, rng, gain) for a, b in itertools.pairwise(sizes)]
        self.layers = nn.ModuleList(self._layers)

    def forward(self, values: Tensor, tape: Tape | None = None) -> Tensor:
        """[B, inputs] to [B, width]."""
        for layer in self._layers:
            values = layer.forward(values, tape)
            if tape is not None:
                tape.append(values)
            values = functional.silu(values)
        return values

    def learn(self, gradient: Tensor, tape: Tape) -> None:
        """Overwrite the parameters' gradients, given that of the outputs."""
        for layer in self._layers[:0:-1]:
            gradient = layer.backward(_swish_gradient(gradient, tape.pop()), tape)
        self._layers[0].learn(_swish_gradient(gradient, tape.pop()), tape)

    def export(self, graph: Graph, values: str) -> str:
        """Add the same to a graph."""
        for layer in self._layers:
            values = graph.swish(layer.export(graph, values))
        return values


def layer_norm(values: Tensor) -> Tensor:
    """Give the last axis mean 0 and variance 1."""
    return functional.layer_norm(values, values.shape[-1:], eps=_VARIANCE_FLOOR)


def export_layer_norm(graph: Graph, values: str) -> str:
    """Add the same to a graph, for [B, n]."""
    centred = graph.node("Sub", values, graph.node("ReduceMean", values, axes=[1], keepdims=1))
    variance = graph.node("ReduceMean", graph.node("Mul", centred, centred), axes=[1], keepdims=1)
    return graph.node(
        "Div", centred, graph.node("Sqrt", graph.node("Add", variance, graph.constant(_VARIANCE_FLOOR)))
    )
