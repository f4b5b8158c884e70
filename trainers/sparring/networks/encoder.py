"""From joined sensors of any kind to one vector."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import Graph
from sparring.networks.attention import SelfAttention, embedding
from sparring.networks.vision import ConvolutionStack, ResNet, image_encoder
from sparring.rollout.features import sensor_columns
from sparring.settings import NetworkSettings
from sparring_bridge import BehaviorSpec, SensorKind

_ATTENTION_WIDTH = 128
_PADDING = 0.01  # an entity whose squares add up to less is not there


class Encoder(nn.Module):
    """Vectors pass as they are, and each image through its own encoder. All entities share one attention."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, rng: np.random.Generator) -> None:
        super().__init__()
        self._sensors, self._columns = spec.sensors, sensor_columns(spec)
        self._lists = [i for i, sensor in enumerate(spec.sensors) if sensor.kind is SensorKind.ENTITIES]
        self._images: dict[int, ConvolutionStack | ResNet] = {
            index: image_encoder(sensor, settings.vis_encode_type, settings.hidden_units, rng)
            for index, sensor in enumerate(spec.sensors)
            if sensor.kind is SensorKind.IMAGE
        }
        sizes = {
            index: settings.hidden_units if index in self._images else sensor.size
            for index, sensor in enumerate(spec.sensors)
            if sensor.size and index not in self._lists
        }
        self._fixed, own_size = list(sizes), sum(sizes.values())
        self.goal_columns = np.repeat(
            [spec.sensors[i].is_goal for i in sizes], list(sizes.values())
        ).nonzero()[0]
        """Of the result."""
        self.width = own_size + _ATTENTION_WIDTH * bool(self._lists)
        self.is_identity = not self._images and not self._lists

        self._embeddings = {
            index: embedding(
                spec.sensors[index].shape[1] + _ATTENTION_WIDTH * bool(sizes), _ATTENTION_WIDTH, rng
            )
            for index in self._lists
        }
        layers: dict[int, nn.Module] = {**self._images, **self._embeddings}
        self.sensors = nn.ModuleDict({str(index): layers[index] for index in sorted(layers)})
        self.attention = SelfAttention(_ATTENTION_WIDTH, rng) if self._lists else None
        self.own = embedding(own_size, _ATTENTION_WIDTH, rng) if self._lists and sizes else None

    def forward(self, features: Tensor) -> Tensor:
        """[B, inputs] to [B, width]."""
        if self.is_identity:
            return features
        values = [
            features[:, c].unflatten(1, s.shape) for c, s in zip(self._columns, self._sensors, strict=True)
        ]
        for index, encoder in self._images.items():  # convolutions are faster with channels last in memory
            values[index] = encoder.forward(values[index].contiguous(memory_format=torch.channels_last))
        parts = [values[index] for index in self._fixed]
        if self.attention:
            lists = [values[index] for index in self._lists]
            present = torch.cat([each.square().sum(dim=2) > _PADDING for each in lists], dim=1).float()
            if self.own:
                own = self.own.forward(torch.cat(parts, dim=1))[:, None]
                lists = [torch.cat([own.expand(-1, each.shape[1], -1), each], dim=2) for each in lists]
            embedded = [layer(each) for layer, each in zip(self._embeddings.values(), lists, strict=True)]
            parts.append(self.attention.forward(torch.cat(embedded, dim=1), present))
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def export(self, graph: Graph, vectors: str) -> str:
        """Add the same to a graph that has the joined vector sensors."""
        if self.is_identity:
            return vectors
        parts = [
            self._images[index].export(graph, graph.sensors[index])
            if index in self._images
            else graph.columns(vectors, self._columns[index])
            for index in self._fixed
        ]
        if self.attention:
            own = (
                graph.reshape(self.own.export(graph, graph.join(parts)), 1, _ATTENTION_WIDTH)
                if self.own
                else ""
            )
            embedded, present = zip(*(self._export_list(graph, i, own) for i in self._lists), strict=True)
            count = sum(self._sensors[index].shape[0] for index in self._lists)
            entities = graph.reshape(graph.join(embedded), _ATTENTION_WIDTH)
            parts.append(self.attention.export(graph, entities, graph.join(present), count))
        return graph.join(parts)

    def _export_list(self, graph: Graph, index: int, own: str) -> tuple[str, str]:
        """Return the embedded entities [B, count, width], and which are there [B, count]."""
        entities, (count, size) = graph.sensors[index], self._sensors[index].shape
        squares = graph.node("ReduceSum", graph.node("Mul", entities, entities), axes=[2], keepdims=0)
        if own:
            entities, size = (
                graph.node("Concat", graph.join([own] * count), entities, axis=2),
                size + _ATTENTION_WIDTH,
            )
        embedded = self._embeddings[index].export(graph, graph.reshape(entities, size))
        return graph.reshape(embedded, count, _ATTENTION_WIDTH), graph.is_above(
            squares, graph.constant(-_PADDING)
        )
