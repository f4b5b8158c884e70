"""A critic of a whole group."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from sparring.networks.attention import HEADS, SelfAttention, embedding
from sparring.networks.encoder import Encoder
from sparring.networks.layers import Linear, Mlp
from sparring.networks.lstm import Lstm
from sparring.settings import NetworkSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge import BehaviorSpec


class GroupCritic(nn.Module):
    """Gives a *value* from all members' observations, and a *baseline* that knows the mates' actions too.

    What the baseline cannot foresee is the agent's own doing.
    """

    def __init__(
        self, spec: BehaviorSpec, settings: NetworkSettings, signals: int, rng: np.random.Generator
    ) -> None:
        super().__init__()
        width, self._actions = settings.hidden_units, spec.actions.continuous + spec.actions.choices
        if width % HEADS:
            raise UnsuitedError(
                f"hidden_units is {width}. Make it a multiple of {HEADS}, the attention's heads."
            )
        self.most_members = nn.Parameter(torch.ones(1), requires_grad=False)
        self.encoder = Encoder(spec, settings, rng)
        self.seen = embedding(self.encoder.width, width, rng)
        self.seen_acting = embedding(self.encoder.width + self._actions, width, rng)
        self.attention = SelfAttention(width, rng)
        self.mlp = Mlp(width, width, settings.num_layers, rng, math.sqrt(0.125 / width))
        self.lstm = Lstm(width, settings.memory.memory_size, rng) if settings.memory else None
        self.value = Linear.heads((self.lstm.width if self.lstm else width) + 1, 1, signals, rng)

    def encode(self, features: Tensor, mates: Tensor) -> Tensor:
        """From [B, inputs] and mates as `Groups` gives them, return [2, B, width]: for value and baseline."""
        others, actions, present = mates.split([features.shape[1], self._actions, 1], dim=2)
        members = torch.cat([features[:, None], others], dim=1)
        encoded = self.encoder.forward(members.flatten(0, 1)).unflatten(0, members.shape[:2])
        seen = self.seen.forward(encoded)
        acting = torch.cat(
            [seen[:, :1], self.seen_acting.forward(torch.cat([encoded[:, 1:], actions], dim=2))], dim=1
        )
        present = torch.cat([torch.ones_like(features[:, :1]), present[..., 0]], dim=1)
        summary = self.attention.forward(torch.cat([seen, acting]), present.repeat(2, 1))
        return self.mlp.forward(summary).unflatten(0, (2, -1))

    def forward(self, hidden: Tensor, mates: Tensor) -> Tensor:
        """From [2, B, width], after any LSTM, return [2, B, signals]. A mean hides how many there are."""
        members = 2 * (1 + mates[..., -1].sum(dim=1, keepdim=True)) / self.most_members - 1
        return self.value.forward(torch.cat([hidden, members.expand(2, -1, -1)], dim=2))
