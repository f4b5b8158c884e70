"""What `network_settings` describes: all of a network but its last layer."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparring.export.graph import Graph
from sparring.networks.encoder import Encoder
from sparring.networks.hyper import HyperLayer
from sparring.networks.layers import Linear, Mlp, Network, Tape
from sparring.networks.lstm import Lstm, RecurrentState
from sparring.settings import NetworkSettings
from sparring_bridge import BehaviorSpec


class Body(Network):
    """An encoder, swish layers of which the last may follow a goal, and perhaps an LSTM."""

    def __init__(
        self, spec: BehaviorSpec, settings: NetworkSettings, rng: np.random.Generator, extras: int = 0
    ) -> None:
        """`extras` is how many more inputs, such as actions, join the encoded observations."""
        super().__init__()
        self.encoder = Encoder(spec, settings, rng)
        inputs, width, layers = self.encoder.width + extras, settings.hidden_units, settings.num_layers
        goals = len(self.encoder.goal_columns) if settings.goal_conditioning_type == "hyper" else 0
        self.mlp = None if goals and layers <= 1 else Mlp(inputs, width, layers - bool(goals), rng)
        self.hyper = HyperLayer(width if self.mlp else inputs, goals, width, rng) if goals else None
        self.lstm = Lstm(width, settings.memory.memory_size, rng) if settings.memory else None
        self.width = self.lstm.width if self.lstm else width
        self._plain = (
            (self.mlp,) if self.mlp and self.encoder.is_identity and not (goals or self.lstm) else ()
        )

    @property
    def plain_layers(self) -> list[Linear]:
        """Its swish layers, if it has nothing else."""
        return list(self._plain[0].layers) if self._plain else []  # type: ignore[arg-type]

    def encode(self, features: Tensor, extras: Tensor | None = None) -> Tensor:
        """Run [B, inputs] as far as any LSTM."""
        values = encoded = self.encoder.forward(features)
        if extras is not None:
            values = torch.cat([values, extras], dim=1)
        if self.mlp:
            values = self.mlp.forward(values)
        return self.hyper.forward(values, encoded[:, self.encoder.goal_columns]) if self.hyper else values

    def forward(
        self, features: Tensor, past: RecurrentState | None = None, extras: Tensor | None = None
    ) -> Tensor:
        """[B, inputs] to [B, width]. One with an LSTM needs `past`."""
        values = self.encode(features, extras)
        return values if past is None or self.lstm is None else self.lstm.forward(values, past)

    def learning(self) -> contextlib.AbstractContextManager[Any]:
        """Return the mode in which to call `record` and `learn`."""
        return torch.inference_mode() if self._plain else torch.no_grad()

    def record(
        self, features: Tensor, tape: Tape, past: RecurrentState | None = None, extras: Tensor | None = None
    ) -> Tensor:
        """Do as `forward`, for `learn`. Only a plain stack of layers is worth a written-out gradient."""
        if self._plain:
            return self._plain[0].forward(
                features if extras is None else torch.cat([features, extras], 1), tape
            )
        with torch.enable_grad():
            tape.append(self.forward(features, past, extras))
        return tape[-1].detach()

    def learn(self, gradient: Tensor, tape: Tape) -> None:
        """Overwrite the parameters' gradients, given that of the outputs."""
        if self._plain:
            self._plain[0].learn(gradient, tape)
        else:
            self.zero_grad(set_to_none=False)
            with torch.enable_grad():
                (tape.pop() * gradient).sum().backward()  # given the gradient itself, torch loads SymPy

    def export(self, graph: Graph, vectors: str) -> tuple[str, str]:
        """Add the same to a graph. Return the output and any next memory."""
        values = encoded = self.encoder.export(graph, vectors)
        if self.mlp:
            values = self.mlp.export(graph, values)
        if self.hyper:
            goals = graph.affine(
                encoded, np.equal.outer(self.encoder.goal_columns, range(self.encoder.width))
            )
            values = self.hyper.export(graph, values, goals)
        return self.lstm.export(graph, values) if self.lstm else (values, "")
