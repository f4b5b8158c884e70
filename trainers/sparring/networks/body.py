"""What `network_settings` describes: all of a network but its last layer."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import Graph
from sparring.networks.encoder import make_encoder
from sparring.networks.hyper import HyperLayer
from sparring.networks.layers import Mlp, resized
from sparring.networks.lstm import Lstm, RecurrentState
from sparring.settings import NetworkSettings
from sparring_bridge import BehaviorSpec


class NetworkBody(nn.Module):
    """An encoder, hidden layers of which the last may depend on a goal, and perhaps an LSTM."""

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        rng: np.random.Generator,
        extras: int = 0,
        *,
        layer_norm: bool = False,
    ) -> None:
        """`extras` is how many more inputs, such as actions, join the encoded observations."""
        super().__init__()
        self.encoder = make_encoder(spec, settings, rng)
        inputs, width, layers = self.encoder.width + extras, settings.hidden_units, settings.num_layers
        goals = len(self.encoder.goal_columns) if settings.goal_conditioning_type == "hyper" else 0
        self.mlp = None
        if layers > 1 or not goals:
            self.mlp = Mlp(inputs, width, layers - bool(goals), rng, layer_norm=layer_norm)
        self.hyper = HyperLayer(width if self.mlp else inputs, goals, width, rng) if goals else None
        self.lstm = Lstm(width, settings.memory.memory_size, rng) if settings.memory else None
        self.width = self.lstm.width if self.lstm else width

    def set_appended_inputs(self, count: int) -> None:
        """Take so many inputs after the sensors. They skip the encoder, and start with no effect."""
        assert self.mlp
        own = self.encoder.width - self.encoder.appended
        self.mlp.layers[0].weight = resized(self.mlp.layers[0].weight, own, self.encoder.appended, count)
        self.encoder.width, self.encoder.appended = own + count, count

    def encode(self, features: Tensor, extras: Tensor | None = None) -> Tensor:
        """Run [B, inputs] through all that comes before any LSTM."""
        return self.from_encoded(self.encoder.forward(features), extras)

    def from_encoded(self, encoded: Tensor, extras: Tensor | None = None) -> Tensor:
        """Do the rest of `encode`, on the encoder's output."""
        values = encoded if extras is None else torch.cat([encoded, extras], dim=1)
        if self.mlp:
            values = self.mlp.forward(values)
        return self.hyper.forward(values, encoded[:, self.encoder.goal_columns]) if self.hyper else values

    def forward(
        self, features: Tensor, state: RecurrentState | None = None, extras: Tensor | None = None
    ) -> Tensor:
        """[B, inputs] to [B, width]. A body with an LSTM needs the `state` that its sequences start from."""
        values = self.encode(features, extras)
        return values if state is None or self.lstm is None else self.lstm.forward(values, state)

    def export(self, graph: Graph, vectors: str) -> tuple[str, str]:
        """Add the same to an ONNX graph. Return the output and any next memory."""
        values = encoded = self.encoder.export(graph, vectors)
        if self.mlp:
            values = self.mlp.export(graph, values)
        if self.hyper:
            goals = graph.affine(
                encoded, np.equal.outer(self.encoder.goal_columns, range(self.encoder.width))
            )
            values = self.hyper.export(graph, values, goals)
        return self.lstm.export(graph, values) if self.lstm else (values, "")
