"""Noticing whether a game has sudden events, such as a crash or a goal, or only a steady flow of reward."""

from __future__ import annotations

import numpy as np
from torch import Tensor, nn, zeros

from sparring_bridge.arrays import Floats, Ints

_SUDDEN = 8  # standard deviations from the mean of the rewards around it


class Events(nn.Module):
    """A module, so that checkpoints hold it."""

    count: Tensor
    latest_end: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in "count", "latest_end":
            self.register_buffer(name, zeros(1))

    def add(self, rewards: Floats, lengths: Ints) -> None:
        """Take some steps' rewards, and the lengths of the episodes that the game itself ended among them."""
        deviations = np.abs(rewards - rewards.mean(dtype=np.float64))
        sudden = deviations > _SUDDEN * np.sqrt(np.square(deviations).mean())
        self.count += len(lengths) + int(sudden.sum())
        self.latest_end.clamp_(min=int(lengths.max(initial=0)))
