"""The network that acts."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import FORBIDDEN, ActionNodes, Graph
from sparring.networks.distribution import Distribution, Gradients
from sparring.networks.layers import Linear, Mlp, Tape, to_array
from sparring.settings import NetworkSettings
from sparring_bridge import ActionSpec
from sparring_bridge.arrays import Floats

ACTION_RANGE = 3.0
"""Continuous actions are clipped to this many units, and divided by it, before the game gets them."""


def to_game_units(raw: Floats) -> Floats:
    """Map a Gaussian's values into [-1, 1], which Unity does not do itself."""
    return np.minimum(np.maximum(raw, -ACTION_RANGE), ACTION_RANGE) / np.float32(ACTION_RANGE)


class Actor(nn.Module):
    """From features to a distribution, whose spread does not depend on the observation."""

    def __init__(
        self, inputs: int, actions: ActionSpec, settings: NetworkSettings, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._actions, width = actions, settings.hidden_units
        self.body = Mlp(inputs, width, settings.num_layers, rng)
        self.mean = Linear.kaiming(width, actions.continuous, rng, gain=0.2) if actions.continuous else None
        self.log_deviation = nn.Parameter(torch.zeros(actions.continuous))
        self.logits = Linear.kaiming(width, actions.choices, rng, gain=0.1) if actions.branches else None

    def forward(self, features: Tensor, allowed: Tensor, tape: Tape) -> Distribution:
        """`features` is [B, inputs], and `allowed` [B, choices] of bool."""
        hidden = self.body.forward(features, tape)
        mean = self.mean.forward(hidden, tape) if self.mean else None
        branches = []
        if self.logits:
            logits = torch.where(allowed, self.logits.forward(hidden, tape), FORBIDDEN)
            branches = [each.log_softmax(dim=1) for each in logits.split(list(self._actions.branches), dim=1)]
        return Distribution(mean, self.log_deviation, branches)

    def learn(self, gradients: Gradients, allowed: Tensor, tape: Tape) -> None:
        """Overwrite the parameters' gradients, given those of the distribution."""
        parts = []
        if gradients.logits is not None and self.logits:
            parts.append(self.logits.backward(gradients.logits * allowed, tape))
        if gradients.mean is not None and self.mean:
            parts.append(self.mean.backward(gradients.mean, tape))
            assert self.log_deviation.grad is not None and gradients.log_deviation is not None
            self.log_deviation.grad.copy_(gradients.log_deviation)
        self.body.learn(sum(parts[1:], parts[0]), tape)

    def export(self, graph: Graph, features: str, masks: str, *, samples: bool) -> ActionNodes:
        """Add the same to a graph, as far as actions in the game's units and masked logits."""
        hidden, nodes = self.body.export(graph, features), ActionNodes()

        def to_game(raw: str) -> str:
            clipped = graph.node("Clip", raw, min=-ACTION_RANGE, max=ACTION_RANGE)
            return graph.node("Div", clipped, graph.constant(ACTION_RANGE))

        if self.mean is not None:
            mean = self.mean.export(graph, hidden)
            nodes = nodes._replace(greedy=to_game(mean))
            if samples:
                deviation = graph.constant(to_array(self.log_deviation.exp()))
                spread = graph.node("Mul", graph.noise_like(mean, self._actions.continuous), deviation)
                nodes = nodes._replace(sampled=to_game(graph.node("Add", mean, spread)))
        if self.logits is not None:
            nodes = nodes._replace(logits=graph.mask(self.logits.export(graph, hidden), masks))
        return nodes
