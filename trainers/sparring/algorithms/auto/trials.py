"""Which episodes show what the model would score, and whether it would score more with its noise."""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Sequence

import numpy as np

from sparring.rollout.episodes import Episodes
from sparring_bridge.arrays import Array, Ints

_WINDOW, _FEWEST_OF_EACH = 128, 10
_TO_BEGIN, _TO_GO_ON = 3.0, 1.0  # the lead that noise needs, in standard errors


class Play(enum.IntEnum):
    """How an episode is played. 0 is none: the episode has begun earlier."""

    UNTRIED = 1
    """With noise, while no episode is played calmly."""
    NOISY = 2
    CALM = 3


class Trials:
    """Compares the returns of the latest calm and noisy episodes."""

    def __init__(self, *, noise_pays: bool = False) -> None:
        self.noise_pays = noise_pays
        self._plays: dict[int, int] = {}  # by agent
        self._latest: deque[tuple[bool, float]] = deque(maxlen=_WINDOW)

    def add(self, ended: Sequence[Episodes], agents: Ints, plays: Array) -> list[int]:
        """Take the episodes that a message ended, and the `Play` that each of its decisions begins.

        Return the serials of those episodes that were not played as the model would play them.
        """
        unlike_the_model = []
        for part in ended:
            columns = part.agents, part.serials, part.returns + part.group_returns
            for agent, serial, total in zip(*(each.tolist() for each in columns), strict=True):
                if (play := self._plays.pop(agent, Play.UNTRIED)) != Play.UNTRIED:
                    self._latest.append((play == Play.CALM, total))
                    unlike_the_model += [serial] * ((play == Play.CALM) == self.noise_pays)
        if np.count_nonzero(plays):
            self._plays.update(zip(agents[plays > 0].tolist(), plays[plays > 0].tolist(), strict=True))
        return unlike_the_model

    def judge(self) -> bool:
        """Return `noise_pays`, brought up to date."""
        is_calm, returns = np.array(list(self._latest)).reshape(-1, 2).T
        calm, noisy = returns[is_calm == 1], returns[is_calm == 0]
        if min(len(calm), len(noisy)) >= _FEWEST_OF_EACH:
            # A few calm episodes can all be alike by chance, so both get the spread of all.
            error = returns.std() * np.sqrt(1 / len(calm) + 1 / len(noisy))
            lead = noisy.mean() - calm.mean()
            self.noise_pays = bool(lead > (_TO_GO_ON if self.noise_pays else _TO_BEGIN) * error)
        return self.noise_pays
