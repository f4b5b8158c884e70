"""Who won, and whether one agent's gain is another's loss. Unity does not say who played whom."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sparring.rollout.episodes import Episodes
from sparring_bridge import BehaviorKey
from sparring_bridge.arrays import Floats

Ended: TypeAlias = dict[BehaviorKey, list[Episodes]]
"""The episodes that one message ended, for each team of each behavior."""
PATIENCE = 4  # messages for which a result waits for the other side's
_LEAST_MESSAGES, _MOST_MESSAGES = 30, 200


class Result(NamedTuple):
    """How a match ended for one side."""

    key: BehaviorKey
    score: float
    """1 for a win, 0.5 for a draw and 0 for a loss."""
    serial: int
    """Of the episode of one of the side's agents."""
    is_timeout: bool = False


class _Side(NamedTuple):
    key: BehaviorKey
    last_reward: float
    points: float  # the sign of its return, where that breaks a tie
    serial: int
    message: int


class Matches:
    """Decides matches by comparing the sides' last rewards. A group is one side, and ends with its last."""

    def __init__(self, *, by_points: bool = False) -> None:
        """With `by_points`, returns of opposite signs decide a tie, and a match that ran out of time."""
        self._by_points = by_points
        self._waiting: list[_Side] = []
        self._messages = 0

    def add(self, ended: Ended) -> Iterator[Result]:
        """Take a message's ended episodes, if any. Yield the results that are now known."""
        self._messages += 1
        for key, parts in ended.items():
            for part in parts:
                rows = np.flatnonzero(~part.outlived).tolist()
                for row in {part.groups[row] or (0, row): row for row in rows}.values():
                    is_timeout, serial = bool(part.interrupted[row]), int(part.serials[row])
                    if is_timeout and not self._by_points:
                        yield Result(key, 0.5, serial, is_timeout=True)
                        continue
                    points = self._by_points * float(np.sign(part.returns[row] + part.group_returns[row]))
                    last_reward = 0.0 if is_timeout else float(part.last_rewards[row])
                    self._waiting.append(_Side(key, last_reward, points, serial, self._messages))
        teams = {side.key.team for side in self._waiting}
        if len(teams) > 1:
            sides, self._waiting = sorted(self._waiting, key=lambda side: side[1:3]), []
            for team in sorted(teams):
                yield from _compare(sides, team)
        while self._waiting and self._messages - self._waiting[0].message >= PATIENCE:
            alone = self._waiting.pop(0)  # its opponent plays on, so only its own reward can tell
            yield Result(alone.key, _score(alone, alone._replace(last_reward=0, points=0)), alone.serial)


def _compare(sides: Sequence[_Side], team: int) -> Iterator[Result]:
    """Of matches that end together, a team's worst is taken to be its opponents' best, and so on."""
    own = [side for side in sides if side.key.team == team]
    others = [side for side in reversed(sides) if side.key.team != team]
    for rank, side in enumerate(own):
        other = others[int((rank + 0.5) * len(others) / len(own))]
        yield Result(side.key, _score(side, other), side.serial)


def _score(own: _Side, other: _Side) -> float:
    if not math.isclose(own.last_reward, other.last_reward, rel_tol=1e-5, abs_tol=1e-8):
        return float(own.last_reward > other.last_reward)
    return float(own.points > 0) if own.points * other.points < 0 else 0.5


class ZeroSumTest:
    """Looks at the first episodes, while play is still varied, for returns that cancel out."""

    def __init__(self) -> None:
        self._messages: list[dict[BehaviorKey, Floats]] = []

    @property
    def is_over(self) -> bool:
        """Whether it has seen all that it needs."""
        return len(self._messages) >= _MOST_MESSAGES

    def add(self, ended: Ended) -> set[str]:
        """Take a message's ended episodes. Return the behaviors that are now known to be zero-sum."""
        self._messages.append(
            {
                key: np.concatenate([p.returns + p.group_returns for p in parts])
                for key, parts in ended.items()
            }
        )
        if (count := len(self._messages)) < _LEAST_MESSAGES or count % 10:
            return set()
        keys = {key for message in self._messages for key in message}
        # For independent agents, the total of a message varies as much as its parts do.
        totals, parts = np.zeros(count), defaultdict[str, float](float)
        for key in keys:
            returns = [message.get(key, np.zeros(0)) for message in self._messages]
            joined = np.concatenate(returns)
            totals += [each.sum() - len(each) * joined.mean() for each in returns]
            parts[key.name] += float(joined.var()) * len(joined) * (np.ptp(joined) > 1e-6)
        has_teams = len({key.team for key in keys}) > 1
        share = math.exp(-4.5 * math.sqrt(2 / count)) if has_teams else 1e-3  # 4.5 standard errors below 1
        return {name for name, own in parts.items() if totals @ totals < share * own}
