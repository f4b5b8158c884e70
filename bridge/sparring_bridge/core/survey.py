"""Playing a scene at random, and noting what it sends."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.environment import Environment, Tick
from sparring_bridge.core.findings import Finding
from sparring_bridge.core.specs import BehaviorKey, BehaviorSpec
from sparring_bridge.core.steps import Actions, Steps

POLL_SECONDS = 0.1
_MOST_LISTED = 8


def name_slots(chosen: Bools) -> str:
    """Name the True places of a flat mask, as in `values 0 to 3, 7`."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
    runs = [str(start) if stop == start + 1 else f"{start} to {stop - 1}" for start, stop in edges]
    listed = ", ".join(runs[:_MOST_LISTED]) + (" and more" if len(runs) > _MOST_LISTED else "")
    return f"{'value' if chosen.sum() == 1 else 'values'} {listed}"


class Spread:
    """The range that each slot of a sensor has covered. All arrays are [size]."""

    def __init__(self, size: int) -> None:
        self.low, self.high = np.full(size, math.inf), np.full(size, -math.inf)
        """The least and the greatest finite value of each slot."""
        self.non_finite, self.fractional = np.zeros((2, size), np.bool_)

    def add(self, values: Floats) -> None:
        """Take in [N, ...]."""
        values = values.reshape(len(values), len(self.low))
        finite = np.isfinite(values)
        self.low = np.minimum(self.low, values.min(axis=0, where=finite, initial=math.inf))
        self.high = np.maximum(self.high, values.max(axis=0, where=finite, initial=-math.inf))
        self.non_finite |= ~finite.all(axis=0)
        self.fractional |= ((values != np.floor(values)) & finite).any(axis=0)

    def span(self, chosen: Bools | slice = slice(None)) -> tuple[float, float] | None:
        """Return the least and the greatest of some of the values, if any was finite."""
        low, high = self.low[chosen].min(initial=math.inf), self.high[chosen].max(initial=-math.inf)
        return (float(low), float(high)) if low <= high else None


class SceneStats:
    """What one behavior has sent."""

    def __init__(self, name: str, spec: BehaviorSpec) -> None:
        self.name, self.spec = name, spec
        self.sensors = [Spread(sensor.size) for sensor in spec.sensors]
        self.rewards, self.group_rewards = Spread(1), Spread(1)
        self.teams: set[int] = set()
        self.turns = self.decisions = self.agents = 0
        """The messages in which it asked, the decisions asked for, and the most in one message."""
        self.lengths: Counter[tuple[int, bool]] = Counter()
        """Ended episodes, by their decisions and by whether a time limit cut them."""
        self.longest = 0
        """The most decisions of an episode, ended or not."""
        self.dead_ends: set[int] = set()
        """The branches in which some agent was allowed no choice."""
        self._open: dict[int, int] = {}

    def add(self, key: BehaviorKey, steps: Steps) -> None:
        """Take one message's entries."""
        self.teams.add(key.team)
        for spread, values in zip(self.sensors, steps.observations, strict=True):
            spread.add(values)
        self.rewards.add(steps.rewards)
        self.group_rewards.add(steps.group_rewards)
        self.turns += steps.decision_count > 0 and key.team == min(self.teams)
        self.decisions += steps.decision_count
        self.agents = max(self.agents, steps.decision_count)
        for index, branch in enumerate(self.spec.actions.branch_slices):
            if not steps.allowed[~steps.done, branch].any(axis=1).all():
                self.dead_ends.add(index)
        for agent, done, cut in zip(
            steps.ids.tolist(), steps.done.tolist(), steps.interrupted.tolist(), strict=True
        ):
            if not done:
                self._open[agent] = self._open.get(agent, 0) + 1
                self.longest = max(self.longest, self._open[agent])
            elif agent in self._open:
                self.lengths[self._open.pop(agent), cut] += 1

    def abandon(self) -> None:
        """Forget the open episodes."""
        self._open.clear()

    @property
    def episodes(self) -> int:
        """How many have ended."""
        return sum(self.lengths.values())

    @property
    def mean_length(self) -> float | None:
        """In decisions, of the episodes that ended."""
        total = sum(length * count for (length, _), count in self.lengths.items())
        return total / self.episodes if self.episodes else None

    @property
    def is_rewarded(self) -> bool:
        """Whether any reward has been other than 0."""
        return any(each.span() not in (None, (0, 0)) for each in (self.rewards, self.group_rewards))

    def faults(self) -> list[Finding]:
        """Return what no trainer can work with."""
        return [
            Finding(code, "error", problem, fix, behavior=self.name) for code, problem, fix in self._faults()
        ]

    def _faults(self) -> Iterator[tuple[str, str, str]]:
        for index, (sensor, spread) in enumerate(zip(self.spec.sensors, self.sensors, strict=True)):
            if spread.non_finite.any():
                problem = (
                    f"sensor {index}, {sensor}, sent NaN or infinity in {name_slots(spread.non_finite)}."
                )
                yield "wild-values", problem, "Look for a division by zero, or a body that flew off."
        if self.rewards.non_finite.any() or self.group_rewards.non_finite.any():
            yield "wild-values", "a reward was NaN or infinite.", "Check each AddReward and SetReward."
        for branch in sorted(self.dead_ends):
            fix = "Leave a choice in WriteDiscreteActionMask."
            yield "dead-action", f"all of branch {branch} was masked.", fix
        if not any(sensor.size for sensor in self.spec.sensors):
            fix = "Add a sensor, or set Behavior Parameters > Vector Observation."
            yield "blind-sensor", "it observes nothing.", fix
        if not (self.spec.actions.continuous or self.spec.actions.branches):
            yield "dead-action", "it has no actions.", "Set them in Behavior Parameters > Actions."


def survey(
    environment: Environment,
    turns: int,
    seed: int = 0,
    stopping: Callable[[], bool] = lambda: False,
    expected: Collection[str] = (),
    on_tick: Callable[[Tick, Mapping[BehaviorKey, Actions]], None] = lambda tick, answers: None,
    wants_more: Callable[[Collection[SceneStats]], bool] = lambda stats: False,
) -> dict[str, SceneStats]:
    """Play at random for `turns` steps of some behavior, or twice that while an `expected` one is missing.

    It goes on for as long as `wants_more`, given what all behaviors have sent.
    """
    rng, scene_stats = np.random.default_rng(seed), dict[str, SceneStats]()

    def is_enough() -> bool:
        wanted, all_seen = turns * (1 if scene_stats.keys() >= set(expected) else 2), scene_stats.values()
        return any(each.turns >= wanted for each in all_seen) and not wants_more(all_seen)

    while not is_enough() and not stopping():
        tick, answers = environment.receive(POLL_SECONDS), {}
        for stats in scene_stats.values() if tick.abandoned else ():
            stats.abandon()
        for key, steps in tick.steps.items():
            spec = environment.specs[key.name]
            if key.name not in scene_stats:
                scene_stats[key.name] = SceneStats(key.name, spec)
            scene_stats[key.name].add(key, steps)
            answers[key] = Actions.random(steps.decisions().allowed, spec.actions, rng)
        environment.send(answers)
        on_tick(tick, answers)
    return scene_stats
