"""The network that estimates the return still to come."""

from __future__ import annotations

import numpy as np
from torch import Tensor, nn

from sparring.export.graph import Graph
from sparring.networks.body import NetworkBody
from sparring.networks.layers import Linear
from sparring.networks.lstm import RecurrentState


class Critic(nn.Module):
    """A body, and a value head for each reward signal."""

    def __init__(
        self, body: NetworkBody, rng: np.random.Generator, outputs: int = 1, signals: int = 1
    ) -> None:
        """A head has one output for a state's value, or one for each discrete action's."""
        super().__init__()
        self.body = body
        self.value_heads = Linear.xavier(body.width, outputs, rng, heads=signals)

    def forward(
        self, features: Tensor, state: RecurrentState | None = None, extras: Tensor | None = None
    ) -> Tensor:
        """[B, inputs] to [B, signals x outputs]."""
        return self.value_heads.forward(self.body.forward(features, state, extras))

    def export(self, graph: Graph, features: str) -> str:
        """Add the same to an ONNX graph."""
        return self.value_heads.export(graph, self.body.export(graph, features)[0])
