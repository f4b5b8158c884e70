"""The five image encoders of ML-Agents, layer for layer, so that its checkpoints fit."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.export.graph import Graph
from sparring.networks.layers import Linear, to_array
from sparring.settings.behavior import SMALLEST_SIDES, NetworkSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge import SensorSpec

_STACKS = {  # channels, kernel and stride of each convolution
    "simple": ((16, 8, 4), (32, 4, 2)),
    "nature_cnn": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "match3": ((35, 3, 1), (144, 3, 1)),
    "fully_connected": (),
}
_RESNET_CHANNELS = 16, 32, 32
_DENSE_GAIN = 1.41
_LEAK = 0.01


class Convolution(nn.Module):
    """Square, and initialised as torch does."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, padding: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._kernel, self._stride, self._padding = kernel, stride, padding
        bound = 1 / np.sqrt(inputs * kernel**2)
        weights = rng.uniform(-bound, bound, (outputs, inputs, kernel, kernel))
        self.weight = nn.Parameter(torch.tensor(weights, dtype=torch.float32))
        self.bias = nn.Parameter(torch.tensor(rng.uniform(-bound, bound, outputs), dtype=torch.float32))

    def forward(self, images: Tensor) -> Tensor:
        """[B, inputs, H, W] to [B, outputs, h, w]."""
        return functional.conv2d(images, self.weight, self.bias, self._stride, self._padding)

    def export(self, graph: Graph, images: str) -> str:
        """Add the same to a graph."""
        return graph.node(
            "Conv",
            images,
            graph.constant(to_array(self.weight)),
            graph.constant(to_array(self.bias)),
            kernel_shape=[self._kernel] * 2,
            strides=[self._stride] * 2,
            pads=[self._padding] * 4,
        )


class ConvolutionStack(nn.Module):
    """Leaky convolutions, and one dense layer."""

    def __init__(
        self, shape: tuple[int, ...], kind: str, border: int, width: int, rng: np.random.Generator
    ) -> None:
        """The image gets a `border` of so many zeros."""
        super().__init__()
        channels, sides = shape[0], np.array(shape[1:])
        self._layers = []
        for outputs, kernel, stride in _STACKS[kind]:
            self._layers.append(Convolution(channels, outputs, kernel, stride, border, rng))
            channels, sides, border = outputs, (sides + 2 * border - kernel) // stride + 1, 0
        self.layers = nn.ModuleList(self._layers)
        self.dense = Linear.kaiming(channels * int(sides.prod()), width, rng, _DENSE_GAIN)

    def forward(self, images: Tensor) -> Tensor:
        """[B, C, H, W] to [B, width]."""
        for layer in self._layers:
            images = functional.leaky_relu(layer.forward(images), _LEAK, inplace=True)
        return functional.leaky_relu(self.dense.forward(images.flatten(1)), _LEAK)

    def export(self, graph: Graph, images: str) -> str:
        """Add the same to a graph."""
        for layer in self._layers:
            images = graph.node("LeakyRelu", layer.export(graph, images), alpha=_LEAK)
        flat = graph.reshape(images, self.dense.weight.shape[1])
        return graph.node("LeakyRelu", self.dense.export(graph, flat), alpha=_LEAK)


class ResNet(nn.Module):
    """IMPALA's (Espeholt et al., 2018): three stages of a convolution, pooling and two residual blocks."""

    def __init__(self, shape: tuple[int, ...], width: int, rng: np.random.Generator) -> None:
        super().__init__()
        channels, sides = shape[0], np.array(shape[1:])
        self._stages = []
        for outputs in _RESNET_CHANNELS:
            self._stages.append([Convolution(n, outputs, 3, 1, 1, rng) for n in (channels, *[outputs] * 4)])
            channels, sides = outputs, (sides - 3) // 2 + 1
        self.dense = Linear.kaiming(channels * int(sides.prod()), width, rng, _DENSE_GAIN)
        self.stages = nn.ModuleList(map(nn.ModuleList, self._stages))

    def forward(self, images: Tensor) -> Tensor:
        """[B, C, H, W] to [B, width]."""
        images = images.contiguous(memory_format=torch.channels_last)  # which speeds up only this encoder
        for entry, *blocks in self._stages:
            images = functional.max_pool2d(entry.forward(images), 3, 2)
            for first, second in blocks[:2], blocks[2:]:
                images = images + second.forward(functional.silu(first.forward(functional.silu(images))))
        return self.dense.forward(functional.silu(images).flatten(1)).relu()

    def export(self, graph: Graph, images: str) -> str:
        """Add the same to a graph."""
        for entry, *blocks in self._stages:
            images = graph.node("MaxPool", entry.export(graph, images), kernel_shape=[3, 3], strides=[2, 2])
            for first, second in blocks[:2], blocks[2:]:
                change = second.export(graph, graph.swish(first.export(graph, graph.swish(images))))
                images = graph.node("Add", images, change)
        flat = graph.reshape(graph.swish(images), self.dense.weight.shape[1])
        return graph.node("Relu", self.dense.export(graph, flat))


def image_encoder(
    sensor: SensorSpec, settings: NetworkSettings, rng: np.random.Generator
) -> ConvolutionStack | ResNet:
    """Return the encoder that `vis_encode_type` names."""
    (kind, border), side = settings.image_encoder(sensor.shape), min(sensor.shape[1:])
    if side < SMALLEST_SIDES[kind]:
        fitting = ", ".join(name for name, least in SMALLEST_SIDES.items() if least <= side)
        raise UnsuitedError(
            f"vis_encode_type {kind} needs {SMALLEST_SIDES[kind]} pixels a side, and the sensor is {sensor}. "
            f"Set vis_encode_type to one of: {fitting}. A reward signal has its own, in its network_settings."
        )
    if kind == "resnet":
        return ResNet(sensor.shape, settings.hidden_units, rng)
    return ConvolutionStack(sensor.shape, kind, border, settings.hidden_units, rng)
