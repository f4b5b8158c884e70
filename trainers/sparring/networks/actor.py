"""The network that acts."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import FORBIDDEN, ActionNodes, Graph
from sparring.networks.body import Body
from sparring.networks.distribution import Distribution, Gradients
from sparring.networks.layers import Linear, Network, Tape, to_array
from sparring.settings import NetworkSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Floats

ACTION_RANGE = 3.0
"""Unless squashed, continuous actions are clipped to this many units and divided by it for the game."""
_LOG_DEVIATIONS = {"min": -20.0, "max": 2.0}


class Actor(Network):
    """A body, and the heads that make a distribution of its output."""

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        rng: np.random.Generator,
        *,
        squashes: bool = False,
    ) -> None:
        """One that `squashes` passes its Gaussians through tanh, and varies their spread by observation."""
        super().__init__()
        self._actions = actions = spec.actions
        self.squashes, count = squashes, actions.continuous
        self.body = Body(spec, settings, rng)
        width = self.body.width
        self.mean = Linear.kaiming(width, count, rng, gain=0.2) if count else None
        self.spread = Linear.kaiming(width, count, rng, gain=0.2) if count and squashes else None
        self.log_deviation = nn.Parameter(torch.zeros(0 if squashes else count))
        self.logits = Linear.kaiming(width, actions.choices, rng, gain=0.1) if actions.branches else None

    def forward(self, hidden: Tensor, allowed: Tensor, tape: Tape | None = None) -> Distribution:
        """`hidden` is the body's output, and `allowed` [B, choices] of bool."""
        mean = self.mean.forward(hidden, tape) if self.mean else None
        spread = self.spread.forward(hidden).clamp(*_LOG_DEVIATIONS.values()) if self.spread else None
        branches = []
        if self.logits:
            logits = torch.where(allowed, self.logits.forward(hidden, tape), FORBIDDEN)
            branches = [each.log_softmax(dim=1) for each in logits.split(list(self._actions.branches), dim=1)]
        return Distribution(mean, self.log_deviation if spread is None else spread, branches)

    def backward(self, gradients: Gradients, allowed: Tensor, tape: Tape) -> Tensor:
        """Overwrite the heads' gradients, given the distribution's, and return that of the body's output."""
        parts = []
        if gradients.logits is not None and self.logits:
            parts.append(self.logits.backward(gradients.logits * allowed, tape))
        if gradients.mean is not None and self.mean:
            parts.append(self.mean.backward(gradients.mean, tape))
            assert self.log_deviation.grad is not None and gradients.log_deviation is not None
            self.log_deviation.grad.copy_(gradients.log_deviation)
        return sum(parts[1:], parts[0])

    def to_game_units(self, raw: Floats) -> Floats:
        """Map a Gaussian's values into [-1, 1], which Unity does not do itself."""
        if self.squashes:
            return np.tanh(raw)
        return np.minimum(np.maximum(raw, -ACTION_RANGE), ACTION_RANGE) / np.float32(ACTION_RANGE)

    def export(self, graph: Graph, features: str, masks: str, *, samples: bool) -> ActionNodes:
        """Add the body and the heads to a graph, as far as actions in the game's units and masked logits."""
        hidden, memory = self.body.export(graph, features)
        nodes = ActionNodes(memory=memory)

        def to_game(raw: str) -> str:
            if self.squashes:
                return graph.node("Tanh", raw)
            clipped = graph.node("Clip", raw, min=-ACTION_RANGE, max=ACTION_RANGE)
            return graph.node("Div", clipped, graph.constant(ACTION_RANGE))

        if self.mean is not None:
            mean = self.mean.export(graph, hidden)
            nodes = nodes._replace(greedy=to_game(mean))
            if samples:
                deviation = (
                    graph.node(
                        "Exp", graph.node("Clip", self.spread.export(graph, hidden), **_LOG_DEVIATIONS)
                    )
                    if self.spread
                    else graph.constant(to_array(self.log_deviation.exp()))
                )
                spread = graph.node("Mul", graph.noise_like(mean, self._actions.continuous), deviation)
                nodes = nodes._replace(sampled=to_game(graph.node("Add", mean, spread)))
        if self.logits is not None:
            nodes = nodes._replace(logits=graph.mask(self.logits.export(graph, hidden), masks))
        return nodes
