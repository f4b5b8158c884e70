"""What every agent of a mock shows under random play, and so any faithful scene should too."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring_bridge import Actions
from sparring_bridge.arrays import Floats
from sparring_mock.batched import BatchedGame

AGENTS = 32
_MOST_TURNS = 600
_FEW_EPISODES = 3


class BaselineStats(NamedTuple):
    """Each holds for all of the mock's agents, in half the turns that the scene had."""

    spreads: list[Floats]  # per sensor, [size]: the least that each value varied for one agent
    top_reward: float | None
    """The greatest reward, if it was the same for all, and not 0."""
    is_rewarded: bool
    ends_episodes: bool


def baseline_stats_of(game: BatchedGame, scene_turns: int) -> BaselineStats:
    """Play a game that has not been started."""
    rng, ((key, steps),) = np.random.default_rng(0), game.start().items()
    lows = [each.reshape(game.agents, -1).copy() for each in steps.observations]
    highs = [each.copy() for each in lows]
    tops, paid, ends = np.zeros((3, game.agents))
    for _ in range(min(scene_turns // 2, _MOST_TURNS)):
        steps = game.step({key: Actions.random(steps.decisions().allowed, game.contract.actions, rng)})[key]
        for low, high, values in zip(lows, highs, steps.decisions().observations, strict=True):
            np.minimum(low, values.reshape(low.shape), out=low)
            np.maximum(high, values.reshape(low.shape), out=high)
        np.maximum.at(tops, steps.ids, steps.rewards)
        paid[steps.ids[steps.rewards != 0]] = 1
        ends[steps.ids[steps.done]] += 1
    spreads = [(high - low).min(axis=0) for low, high in zip(lows, highs, strict=True)]
    top_reward = float(tops[0]) if tops[0] > 0 and np.allclose(tops, tops[0]) else None
    return BaselineStats(spreads, top_reward, bool(paid.all()), bool(ends.min() >= _FEW_EPISODES))
