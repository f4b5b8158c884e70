"""The network that estimates the return still to come."""

from __future__ import annotations

import numpy as np
from torch import Tensor, nn

from sparring.export.graph import Graph
from sparring.networks.layers import Linear, Mlp, Tape
from sparring.settings import NetworkSettings


class Critic(nn.Module):
    """Has the actor's shape, and shares no weights with it."""

    def __init__(
        self, inputs: int, settings: NetworkSettings, rng: np.random.Generator, outputs: int = 1
    ) -> None:
        """It has one output for a state's value, or one for each choice's."""
        super().__init__()
        self.body = Mlp(inputs, settings.hidden_units, settings.num_layers, rng)
        self.value = Linear.xavier(settings.hidden_units, outputs, rng)

    def forward(self, features: Tensor, tape: Tape) -> Tensor:
        """[B, inputs] to [B, outputs]."""
        return self.value.forward(self.body.forward(features, tape), tape)

    def learn(self, gradient: Tensor, tape: Tape) -> None:
        """Overwrite the parameters' gradients, given that of the values."""
        self.body.learn(self.value.backward(gradient, tape), tape)

    def export(self, graph: Graph, features: str) -> str:
        """Add the same to a graph."""
        return self.value.export(graph, self.body.export(graph, features))
