"""The network that acts."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from sparring.export.graph import FORBIDDEN, ActionNodes, Graph
from sparring.networks.body import NetworkBody
from sparring.networks.distribution import ActionDistribution
from sparring.networks.layers import Linear, to_array
from sparring.networks.lstm import RecurrentState
from sparring.settings import NetworkSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Floats

ACTION_RANGE = 3.0
"""Without tanh, a continuous action is clipped to ± this and then divided by it, as in ML-Agents."""
MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0


class Actor(nn.Module):
    """A body, and the heads that turn its output into a distribution of actions."""

    temperature: float = 1
    """Multiplies the spread of continuous actions, and divides the logits of choices."""

    def __init__(
        self,
        spec: BehaviorSpec,
        settings: NetworkSettings,
        rng: np.random.Generator,
        *,
        tanh_squash: bool = False,
        layer_norm: bool = False,
    ) -> None:
        """With `tanh_squash`, as in SAC, samples pass through tanh and their spread depends on the state."""
        super().__init__()
        self.action_spec, self.tanh_squash, count = spec.actions, tanh_squash, spec.actions.continuous
        self.body = NetworkBody(spec, settings, rng, layer_norm=layer_norm)
        width = self.body.width
        self.mean = Linear.kaiming(width, count, rng, gain=0.2) if count else None
        self.log_std_head = Linear.kaiming(width, count, rng, gain=0.2) if count and tanh_squash else None
        self.log_std = nn.Parameter(torch.zeros(0 if tanh_squash else count))
        self.logits = Linear.kaiming(width, spec.actions.choices, rng, 0.1) if spec.actions.branches else None

    def forward(
        self, features: Tensor, action_masks: Tensor, state: RecurrentState | None = None
    ) -> ActionDistribution:
        """`features` is [B, inputs], and `action_masks` [B, choices] is True where a choice is allowed."""
        return self.distribution(self.body.forward(features, state), action_masks)

    def distribution(self, hidden: Tensor, action_masks: Tensor) -> ActionDistribution:
        """Run the heads on the body's output."""
        log_std: Tensor = self.log_std
        if self.log_std_head:
            log_std = self.log_std_head.forward(hidden).clamp(MIN_LOG_STD, MAX_LOG_STD)
        if self.temperature != 1:
            log_std = log_std + math.log(self.temperature)
        branches = []
        if self.logits:
            logits = self.logits.forward(hidden)
            logits = torch.where(
                action_masks, logits if self.temperature == 1 else logits / self.temperature, FORBIDDEN
            )
            branches = [each.log_softmax(dim=1) for each in logits.split(list(self.action_spec.branches), 1)]
        return ActionDistribution(self.mean.forward(hidden) if self.mean else None, log_std, branches)

    def to_game_units(self, raw: Floats) -> Floats:
        """Map a Gaussian's values into [-1, 1], which Unity does not do itself."""
        if self.tanh_squash:
            return np.tanh(raw)
        return np.minimum(np.maximum(raw, -ACTION_RANGE), ACTION_RANGE) / np.float32(ACTION_RANGE)

    def export(self, graph: Graph, features: str, masks: str, *, samples: bool) -> ActionNodes:
        """Add the same to an ONNX graph, as far as actions in the game's units and masked logits."""
        hidden, memory = self.body.export(graph, features)
        nodes = ActionNodes(memory=memory)

        def to_game_units(raw: str) -> str:
            if self.tanh_squash:
                return graph.node("Tanh", raw)
            clipped = graph.node("Clip", raw, min=-ACTION_RANGE, max=ACTION_RANGE)
            return graph.node("Div", clipped, graph.constant(ACTION_RANGE))

        if self.mean is not None:
            mean = self.mean.export(graph, hidden)
            nodes = nodes._replace(greedy=to_game_units(mean))
            if samples:
                if self.log_std_head:
                    log_std = self.log_std_head.export(graph, hidden)
                    std = graph.node("Exp", graph.node("Clip", log_std, min=MIN_LOG_STD, max=MAX_LOG_STD))
                else:
                    std = graph.constant(to_array(self.log_std.exp()))
                if self.temperature != 1:
                    std = graph.node("Mul", std, graph.constant(self.temperature))
                noise = graph.node("Mul", graph.noise_like(mean, self.action_spec.continuous), std)
                nodes = nodes._replace(sampled=to_game_units(graph.node("Add", mean, noise)))
        if self.logits is not None:
            weight, bias = (
                to_array(each) / self.temperature for each in (self.logits.weight, self.logits.bias)
            )
            nodes = nodes._replace(logits=graph.mask(graph.affine(hidden, weight, bias), masks))
        return nodes
