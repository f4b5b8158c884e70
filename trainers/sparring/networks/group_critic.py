"""The centralised critic of MA-POCA, which sees a whole group."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sparring.networks.attention import HEADS, SelfAttention, embedding
from sparring.networks.encoder import make_encoder
from sparring.networks.layers import Linear, Mlp
from sparring.networks.lstm import Lstm
from sparring.settings import NetworkSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge import BehaviorSpec


class GroupmateInputs(NamedTuple):
    """The other agents in the group of each of B agents, padded with zeros to M of them."""

    features: Tensor  # [B, M, inputs]
    actions: Tensor  # [B, M, continuous + choices]
    present: Tensor  # [B, M], 1 or 0


class GroupCritic(nn.Module):
    """Gives a *value* from all members' observations, and a *baseline* that also knows the others' actions.

    What the baseline cannot foresee is the agent's own doing.
    """

    def __init__(
        self, spec: BehaviorSpec, settings: NetworkSettings, signals: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        width, actions = settings.hidden_units, spec.actions.continuous + spec.actions.choices
        if width % HEADS:
            raise UnsuitedError(
                f"hidden_units is {width}. Make it a multiple of {HEADS}, the attention's heads."
            )
        self.max_agents = nn.Parameter(torch.ones(1), requires_grad=False)
        self.encoder = make_encoder(spec, settings, rng)
        self.obs_embedding = embedding(self.encoder.width, width, rng)
        self.obs_action_embedding = embedding(self.encoder.width + actions, width, rng)
        self.attention = SelfAttention(width, rng)
        self.mlp = Mlp(width, width, settings.num_layers, rng, math.sqrt(0.125 / width))
        self.lstm = Lstm(width, settings.memory.memory_size, rng) if settings.memory else None
        self.value_heads = Linear.xavier((self.lstm.width if self.lstm else width) + 1, 1, rng, heads=signals)

    def encode(self, features: Tensor, groupmates: GroupmateInputs) -> Tensor:
        """From the agents' own [B, inputs], return [2, B, width]: for the value, and for the baseline."""
        members = torch.cat([features[:, None], groupmates.features], dim=1)
        encoded = self.encoder.forward(members.flatten(0, 1)).unflatten(0, members.shape[:2])
        observed = self.obs_embedding.forward(encoded)
        others = self.obs_action_embedding.forward(torch.cat([encoded[:, 1:], groupmates.actions], dim=2))
        with_actions = torch.cat([observed[:, :1], others], dim=1)
        present = torch.cat([torch.ones_like(features[:, :1]), groupmates.present], dim=1)
        summary = self.attention.forward(torch.cat([observed, with_actions]), present.repeat(2, 1))
        return self.mlp.forward(summary).unflatten(0, (2, -1))

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        """From [2, B, width], after any LSTM, return [2, B, signals].

        Attention averages over the group, which hides its size, so that is one more input.
        """
        size = 2 * (1 + present.sum(dim=1, keepdim=True)) / self.max_agents - 1
        return self.value_heads.forward(torch.cat([hidden, size.expand(2, -1, -1)], dim=2))
