"""The network that acts, and the distribution that it gives."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import ActionNodes, Graph
from sparring.networks.layers import Linear, Mlp, to_array
from sparring.settings import NetworkSettings
from sparring_bridge import ActionSpec
from sparring_bridge.arrays import Floats

ACTION_RANGE = 3.0
"""Continuous actions are clipped to this many units, and divided by it, before the game gets them."""
_FORBIDDEN = -1e8  # finite, so that a branch with nothing allowed gives no NaN
_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


def to_game_units(raw: Floats) -> Floats:
    """Map a Gaussian's values into [-1, 1], which Unity does not do itself."""
    return np.minimum(np.maximum(raw, -ACTION_RANGE), ACTION_RANGE) / np.float32(ACTION_RANGE)


class Distribution(NamedTuple):
    """Independent Gaussians and categorical branches, for B agents."""

    mean: Tensor | None  # [B, continuous]
    log_deviation: Tensor  # [continuous]
    branches: list[Tensor]  # each [B, choices], as log-probabilities

    def log_probabilities(self, continuous: Tensor, discrete: Tensor) -> Tensor:
        """Return [B, continuous + branches]. ML-Agents keeps the dimensions apart, and clips each alone."""
        parts = [branch.gather(1, discrete[:, index, None]) for index, branch in enumerate(self.branches)]
        if self.mean is not None:
            deviations = (continuous - self.mean) * torch.exp(-self.log_deviation)
            parts.insert(
                0, torch.addcmul(-_LOG_ROOT_TAU - self.log_deviation, deviations, deviations, value=-0.5)
            )
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def entropy(self) -> Tensor:
        """Return the agents' mean: as in ML-Agents, averaged over the Gaussians and summed over branches."""
        parts = [-(branch.exp() * branch).sum(dim=1).mean() for branch in self.branches]
        if self.mean is not None:
            parts.append(self.log_deviation.mean() + (0.5 + _LOG_ROOT_TAU))
        return sum(parts[1:], parts[0])


class Actor(nn.Module):
    """From features to a distribution, whose spread does not depend on the observation."""

    def __init__(
        self, inputs: int, actions: ActionSpec, settings: NetworkSettings, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self._actions, width = actions, settings.hidden_units
        self.body = Mlp(inputs, width, settings.num_layers, rng)
        self.mean = Linear.kaiming(width, actions.continuous, rng, gain=0.2) if actions.continuous else None
        self.log_deviation = nn.Parameter(
            torch.zeros(actions.continuous), requires_grad=actions.continuous > 0
        )
        self.logits = Linear.kaiming(width, actions.choices, rng, gain=0.1) if actions.branches else None

    def forward(self, features: Tensor, allowed: Tensor) -> Distribution:
        """`features` is [B, inputs], and `allowed` [B, choices] of bool."""
        hidden = self.body(features)
        branches = []
        if self.logits is not None:
            logits = torch.where(allowed, self.logits(hidden), _FORBIDDEN)
            branches = [
                branch.log_softmax(dim=1) for branch in logits.split(list(self._actions.branches), dim=1)
            ]
        return Distribution(None if self.mean is None else self.mean(hidden), self.log_deviation, branches)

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
            kept = graph.node("Mul", self.logits.export(graph, hidden), masks)
            # 1 - x is written as the official exporter writes it, in case an engine swaps Sub's operands.
            forbidden = graph.node("Add", graph.node("Mul", masks, graph.constant(-1)), graph.constant(1))
            penalties = graph.node("Mul", forbidden, graph.constant(_FORBIDDEN))
            nodes = nodes._replace(logits=graph.node("Add", kept, penalties))
        return nodes
