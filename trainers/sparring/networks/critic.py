"""The network that estimates the return still to come."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from sparring.export.graph import Graph
from sparring.networks.body import Body
from sparring.networks.layers import Linear, Network, Tape
from sparring.networks.lstm import RecurrentState


class Critic(Network):
    """A body, and values for each reward signal."""

    def __init__(self, body: Body, rng: np.random.Generator, outputs: int = 1, signals: int = 1) -> None:
        """A signal has one output for a state's value, or one for each choice's."""
        super().__init__()
        self.body = body
        self.value = Linear.heads(body.width, outputs, signals, rng)

    def forward(
        self, features: Tensor, past: RecurrentState | None = None, extras: Tensor | None = None
    ) -> Tensor:
        """[B, inputs] to [B, signals x outputs]."""
        return self.value.forward(self.body.forward(features, past, extras))

    def record(
        self, features: Tensor, tape: Tape, past: RecurrentState | None = None, extras: Tensor | None = None
    ) -> Tensor:
        """Do as `forward`, for `learn`."""
        return self.value.forward(self.body.record(features, tape, past, extras), tape)

    def learn(self, gradient: Tensor, tape: Tape) -> None:
        """Overwrite the parameters' gradients, given that of the values."""
        self.body.learn(self.value.backward(gradient, tape), tape)

    def export(self, graph: Graph, features: str) -> str:
        """Add the same to a graph."""
        return self.value.export(graph, self.body.export(graph, features)[0])
