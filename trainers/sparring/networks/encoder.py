"""Encoding sensors of any kind, joined in one row, as one vector."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import Graph
from sparring.networks.attention import SelfAttention, embedding
from sparring.networks.vision import ConvolutionStack, ResNet, image_encoder
from sparring.rollout.features import sensor_columns
from sparring.settings import NetworkSettings
from sparring.settings.registry import ENCODERS
from sparring_bridge import BehaviorSpec, SensorKind
from sparring_bridge.arrays import Ints

ATTENTION_WIDTH = 128


class Encoder(nn.Module, ABC):
    """The first part of every network. It is made as `Encoder(spec, network_settings, rng)`."""

    width: int
    """The size of its output."""
    appended = 0
    """How many of those are inputs that follow the sensors, and pass as they are."""
    goal_columns: Ints = np.zeros(0, np.int64)
    """The outputs that hold a goal, which `goal_conditioning_type: hyper` turns into weights."""

    @abstractmethod
    def forward(self, features: Tensor) -> Tensor:
        """[B, inputs], laid out as by `join_sensors`, to [B, width]."""

    @abstractmethod
    def export(self, graph: Graph, vectors: str) -> str:
        """Add the same to an ONNX graph. `vectors` is all vector sensors; the rest are in `graph.sensors`."""


def make_encoder(spec: BehaviorSpec, settings: NetworkSettings, rng: np.random.Generator) -> Encoder:
    """Return the encoder that the settings name."""
    return ENCODERS.load(settings.encoder)(spec, settings, rng)


class SensorEncoder(Encoder):
    """Vectors pass as they are, and each image through its own encoder. All entities share one attention."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, rng: np.random.Generator) -> None:
        super().__init__()
        self._sensors, self._columns = spec.sensors, sensor_columns(spec)
        self._entity_sensors = [
            i for i, sensor in enumerate(spec.sensors) if sensor.kind is SensorKind.ENTITIES
        ]
        self._images: dict[int, ConvolutionStack | ResNet] = {
            index: image_encoder(sensor, settings, rng)
            for index, sensor in enumerate(spec.sensors)
            if sensor.kind is SensorKind.IMAGE
        }
        sizes = {
            index: settings.hidden_units if index in self._images else sensor.size
            for index, sensor in enumerate(spec.sensors)
            if sensor.size and index not in self._entity_sensors
        }
        self._fixed, own_size = list(sizes), sum(sizes.values())
        self.goal_columns = np.repeat(
            [spec.sensors[i].is_goal for i in sizes], list(sizes.values())
        ).nonzero()[0]
        self.width = own_size + ATTENTION_WIDTH * bool(self._entity_sensors)
        self._is_identity = not self._images and not self._entity_sensors

        self._embeddings = {
            index: embedding(
                spec.sensors[index].shape[1] + ATTENTION_WIDTH * bool(sizes), ATTENTION_WIDTH, rng
            )
            for index in self._entity_sensors
        }
        layers: dict[int, nn.Module] = {**self._images, **self._embeddings}
        self.sensors = nn.ModuleDict({str(index): layers[index] for index in sorted(layers)})
        self.attention = SelfAttention(ATTENTION_WIDTH, rng) if self._entity_sensors else None
        self.self_embedding = (
            embedding(own_size, ATTENTION_WIDTH, rng) if self._entity_sensors and sizes else None
        )
        # Weights suit only the rule that they learned with, so one that is not ML-Agents' is saved with them.
        is_saved = bool(self.attention) and settings.entity_padding != NetworkSettings.entity_padding
        self.padding: Tensor
        self.register_buffer("padding", torch.tensor([settings.entity_padding]), persistent=is_saved)

    def forward(self, features: Tensor) -> Tensor:
        """[B, inputs] to [B, width]."""
        if self._is_identity:
            return features
        values = [
            features[:, c].unflatten(1, s.shape) for c, s in zip(self._columns, self._sensors, strict=True)
        ]
        for index, encoder in self._images.items():
            values[index] = encoder.forward(values[index])
        parts = [values[index] for index in self._fixed]
        if self.attention:
            lists = [values[index] for index in self._entity_sensors]
            present = torch.cat([each.square().sum(dim=2) > self.padding for each in lists], dim=1).float()
            if self.self_embedding:
                own = self.self_embedding.forward(torch.cat(parts, dim=1))[:, None]
                lists = [torch.cat([own.expand(-1, each.shape[1], -1), each], dim=2) for each in lists]
            embedded = [layer(each) for layer, each in zip(self._embeddings.values(), lists, strict=True)]
            parts.append(self.attention.forward(torch.cat(embedded, dim=1), present))
        if self.appended:
            parts.append(features[:, -self.appended :])
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def export(self, graph: Graph, vectors: str) -> str:
        """Add the same to a graph that has the joined vector sensors."""
        appended = [graph.appended_inputs] * bool(self.appended)
        if self._is_identity:
            return graph.join([vectors, *appended])
        parts = [
            self._images[index].export(graph, graph.sensors[index])
            if index in self._images
            else graph.columns(vectors, self._columns[index])
            for index in self._fixed
        ]
        if self.attention:
            own = (
                graph.reshape(self.self_embedding.export(graph, graph.join(parts)), 1, ATTENTION_WIDTH)
                if self.self_embedding
                else ""
            )
            embedded, present = zip(
                *(self._export_entities(graph, i, own) for i in self._entity_sensors), strict=True
            )
            count = sum(self._sensors[index].shape[0] for index in self._entity_sensors)
            entities = graph.reshape(graph.join(embedded), ATTENTION_WIDTH)
            parts.append(self.attention.export(graph, entities, graph.join(present), count))
        return graph.join(parts + appended)

    def _export_entities(self, graph: Graph, index: int, own: str) -> tuple[str, str]:
        """Return the embedded entities [B, count, width], and which are there [B, count]."""
        entities, (count, size) = graph.sensors[index], self._sensors[index].shape
        squares = graph.node("ReduceSum", graph.node("Mul", entities, entities), axes=[2], keepdims=0)
        if own:
            entities, size = (
                graph.node("Concat", graph.join([own] * count), entities, axis=2),
                size + ATTENTION_WIDTH,
            )
        embedded = self._embeddings[index].export(graph, graph.reshape(entities, size))
        return graph.reshape(embedded, count, ATTENTION_WIDTH), graph.is_above(
            squares, graph.constant(-self.padding.item())
        )
