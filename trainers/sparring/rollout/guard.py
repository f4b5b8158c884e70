"""Keeping bad frames, those with a NaN, an infinite or a wild value, from all that learns or keeps score."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sparring.rollout.limits import INFINITE, ORDINARY, RATIO, Limits, Recurrence, typical_size
from sparring_bridge import Actions, BehaviorKey, BehaviorSpec, Environment, Steps, Tick
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.steps import SOURCE_SHIFT, choose, describe_agent, describe_values
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import NonFiniteError
from sparring_bridge.side_channel.built_in import Stat
from sparring_bridge.side_channel.samplers import Sampler

log = logging.getLogger(__name__)

_OCCASIONS_TO_ACCEPT = 3
_OCCASIONS_TO_STOP = 10
_EPISODES_TO_STOP, _FRAMES_TO_STOP = 3, 50  # of one agent, in a row
_PATIENCE = 1000  # messages
_STEPS_ON_TRUST = 10  # a stacked sensor repeats a wild first frame
_ADVICE = "Look in the game for a division by zero or a physics body that flew off."


@dataclass
class FaultyTick(Tick):
    """A tick in which the guard met a new kind of bad value."""

    faults: dict[str, list[str]] = field(default_factory=dict)
    """By behavior: who sent what, and what was done about it."""
    is_logged: bool = False


class GuardedEnvironment(Environment):
    """Takes bad entries out of each tick, and answers them itself, with a safe action.

    `Tick.dropped` names their agents, whose open episodes the caller must abandon. Such an agent plays on
    with its next sound entry, and is dropped again in place of its episode's end, which so is never scored.
    """

    def __init__(self, environment: Environment, *, logs_faults: bool = True) -> None:
        """Unless it `logs_faults`, the caller must report those of each `FaultyTick`."""
        self._logs_faults = logs_faults
        self._environment, self.specs = environment, environment.specs
        self._guards: dict[str, _BehaviorGuard] = {}
        self._stat_guard = _StatGuard()
        self._filtered: dict[BehaviorKey, tuple[Steps, Bools]] = {}  # whole messages, and the rows kept

    @property
    def package(self) -> UnityPackage | None:
        """The game's."""
        return self._environment.package

    @property
    def waiting_for(self) -> str:
        """The game's."""
        return self._environment.waiting_for

    def receive(self, timeout: float) -> Tick:
        """Return the game's tick, less what is bad. Raise `NonFiniteError` if NaN keeps coming."""
        tick = self._environment.receive(timeout)
        self.specs, self._filtered = self._environment.specs, {}
        for source in tick.abandoned:
            for guard in self._guards.values():
                guard.abandon(source)
        for key, steps in tick.steps.items():
            if key.name not in self._guards:
                self._guards[key.name] = _BehaviorGuard(key.name, self.specs[key.name])
            if steps.size and (kept := self._guards[key.name].check(steps, tick)) is not None:
                self._filtered[key] = steps, kept
        if self._filtered:
            sound = tick.steps | {key: steps.take(kept) for key, (steps, kept) in self._filtered.items()}
            tick.steps = {key: steps for key, steps in sound.items() if steps.size}
        self._stat_guard.check(tick)
        for guard in self._guards.values():
            if guard.faults:
                return self._with_faults(tick)
        return tick

    def _with_faults(self, tick: Tick) -> FaultyTick:
        faults = {name: guard.faults for name, guard in self._guards.items() if guard.faults}
        for name, own in faults.items():
            self._guards[name].faults = []
            for fault in own if self._logs_faults else ():
                log.warning("Behavior '%s': %s %s", name, fault, _ADVICE)
        return FaultyTick(**vars(tick), faults=faults, is_logged=self._logs_faults)

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Send the actions. A bad entry gets zeros, and each branch's first allowed choice."""
        for key, (steps, kept) in self._filtered.items():
            spec, asks = self.specs[key.name].actions, ~steps.done
            whole = Actions.zeros(steps.decision_count, spec)
            whole.discrete[:] = choose(steps.allowed[asks].astype(np.float32), spec, None)
            if key in actions:
                whole.continuous[kept[asks]], whole.discrete[kept[asks]] = actions[key]
            actions = {**actions, key: whole}
        self._environment.send(actions)

    def reset(self) -> None:
        """Reset the game."""
        self._environment.reset()

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Set it in the game."""
        self._environment.set_parameter(name, sampler)

    def hang_up(self) -> None:
        """Tell the game to quit."""
        self._environment.hang_up()

    def close(self) -> None:
        """End the game."""
        self._environment.close()


@dataclass
class _NaNStreak:
    """One agent's NaN or infinite values, since it last finished an episode without any."""

    frames: int = 0
    episodes: int = 0
    is_in_this_episode: bool = False


class _BehaviorGuard:
    """Checks one behavior's columns: each sensor, the rewards and the group rewards."""

    def __init__(self, name: str, spec: BehaviorSpec) -> None:
        self._name, self._spec = name, spec
        self.faults: list[str] = []
        self._limits = [*(Limits(sensor.shape) for sensor in spec.sensors), Limits(), Limits()]
        # A large reward may be the very goal of the game, however seldom it is won.
        self._wild = [Recurrence(forgets=index < len(spec.sensors)) for index in range(len(self._limits))]
        self._non_finite = Recurrence(forgets=True)
        self._messages = self._sound_episodes = 0
        self._has_endings = False
        self._spoiled: dict[int, int] = {}  # by agent: when a bad frame of its episode was last counted
        self._streaks: dict[int, _NaNStreak] = {}
        self._reported: set[int] = set()
        self._first: Steps | None = None
        self._on_trust: set[int] = set()
        self._steps_on_trust = _STEPS_ON_TRUST

    def check(self, steps: Steps, tick: Tick) -> Bools | None:
        """Return which rows to keep, or None for all. Note in `tick` whose episodes are dropped."""
        self._messages += 1
        if self._steps_on_trust:
            self._check_start(steps, tick)
        columns = (*steps.observations, steps.rewards, steps.group_rewards)
        suspects = [
            i for i, values in enumerate(columns) if not self._limits[i].check(values, self._messages)
        ]
        ended = int(np.count_nonzero(steps.done))
        self._has_endings |= ended > 0
        if not suspects and not (ended and (self._spoiled or self._streaks)):
            self._sound_episodes += ended
            return None
        is_suspect = np.zeros(steps.size, np.bool_)
        for index in suspects:
            is_suspect |= self._limits[index].exceeded(columns[index]).reshape(steps.size, -1).any(axis=1)
        kept, dropped = np.ones(steps.size, np.bool_), set()
        for row in np.flatnonzero(is_suspect | steps.done).tolist():
            agent = int(steps.ids[row])
            is_bad = is_suspect[row] and self._is_bad(agent, {i: columns[i][row : row + 1] for i in suspects})
            if is_bad:
                self._count(1, tick)
            if (steps.done[row] and not self._end_episode(agent)) or is_bad:
                kept[: row + 1] &= steps.ids[: row + 1] != agent  # the drop comes before the whole message
                dropped.add(agent)
        self._drop(dropped, tick)
        return kept if dropped else None

    def _count(self, frames: int, tick: Tick) -> None:
        tick.bad_frames[self._name] = tick.bad_frames.get(self._name, 0) + frames

    def _drop(self, agents: set[int], tick: Tick) -> None:
        if agents:
            tick.dropped[self._name] = tick.dropped.get(self._name, frozenset()) | agents

    def _check_start(self, steps: Steps, tick: Tick) -> None:
        """Trust the size of the first observations, unless the same agents soon send far smaller ones.

        Nothing has learned from them by then, unless an episode or `time_horizon` is shorter still.
        """
        first, agents = self._first or steps, set(steps.ids.tolist())
        is_repeat = not self._on_trust.isdisjoint(agents)
        for index, (before, now) in enumerate(zip(first.observations, steps.observations, strict=True)):
            size = typical_size(now)
            was_wild = is_repeat and RATIO * max(size, ORDINARY) <= typical_size(before) < INFINITE
            if size < INFINITE and (was_wild or first is steps):
                self._limits[index].start(size, self._messages)
            if was_wild:
                row = int(np.abs(before).reshape(first.size, -1).max(axis=1).argmax())
                self._report(int(first.ids[row]), {index: before[row : row + 1]})
                self._count(len(self._on_trust - self._spoiled.keys()), tick)
                self._spoiled |= dict.fromkeys(self._on_trust, self._messages)
                self._drop(self._on_trust, tick)
                self._steps_on_trust = 0
        self._steps_on_trust = max(self._steps_on_trust - is_repeat, 0)
        self._first, self._on_trust = first, self._on_trust | agents

    def _is_bad(self, agent: int, entry: Mapping[int, Floats]) -> bool:
        """Decide on one entry, given [1, *shape] for each column that may be bad."""
        faults = {
            index: values for index, values in entry.items() if self._limits[index].exceeded(values).any()
        }
        if not faults:
            return False
        # A body that has flown off is one occasion for its whole episode, unless that seems never to end.
        patience = _PATIENCE * (10 if self._has_endings else 1)
        is_news = self._messages - self._spoiled.get(agent, -patience) >= patience
        sizes = {index: typical_size(values) for index, values in faults.items()}
        source, now = agent >> SOURCE_SHIFT, (self._messages, self._sound_episodes)
        index = max(
            sizes, key=lambda index: sizes[index] >= INFINITE
        )  # else the first: it may cause the rest
        if sizes[index] >= INFINITE:
            streak = self._streaks.setdefault(agent, _NaNStreak())
            streak.frames, streak.is_in_this_episode = streak.frames + 1, True
            if (
                (is_news and self._non_finite.add(source, math.inf, *now) >= _OCCASIONS_TO_STOP)
                or (streak.episodes >= _EPISODES_TO_STOP - 1 and streak.frames >= _FRAMES_TO_STOP)
                or streak.frames >= patience
            ):
                sent = self._describe(agent, index, faults[index])
                raise NonFiniteError(
                    f"Behavior '{self._name}': {sent}, and NaN or infinite values keep coming. {_ADVICE}"
                )
        elif is_news and self._wild[index].add(source, sizes[index], *now) >= _OCCASIONS_TO_ACCEPT:
            sent = self._describe(agent, index, faults[index])
            self.faults.append(f"{sent}. Such values recur, so from now on they count as part of the game.")
            self._limits[index].accept(faults[index])
            return self._is_bad(agent, faults)
        if is_news:
            self._spoiled[agent] = self._messages
        self._report(agent, faults)
        for index, values in faults.items():
            self._limits[index].reject(values)
        return True

    def _end_episode(self, agent: int) -> bool:
        """Return whether the episode was sound."""
        if (streak := self._streaks.pop(agent, None)) and streak.is_in_this_episode:
            self._streaks[agent] = _NaNStreak(streak.frames, streak.episodes + 1)
        is_sound = self._spoiled.pop(agent, None) is None
        self._sound_episodes += is_sound
        return is_sound

    def _describe(self, agent: int, index: int, values: Floats) -> str:
        sent = describe_values(self._spec, index, values[0], self._limits[index].exceeded(values)[0])
        return f"{describe_agent(agent)} sent {sent}"

    def _report(self, agent: int, faults: Mapping[int, Floats]) -> None:
        if news := sorted(faults.keys() - self._reported):
            self._reported.update(news)
            sent = self._describe(agent, news[0], faults[news[0]])
            self.faults.append(
                f"{sent}. That episode is left out, and the run goes on; more of the same are only counted."
            )

    def abandon(self, source: int) -> None:
        """Forget the open episodes of one environment."""
        self._spoiled = {agent: at for agent, at in self._spoiled.items() if agent >> SOURCE_SHIFT != source}


class _StatGuard:
    """Checks the values from the game's `StatsRecorder`, each name by itself."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Limits, Recurrence]] = {}
        self._held: dict[str, tuple[int, list[Stat]]] = {}  # large first values, until a later one tells
        self._reported: set[str] = set()
        self._messages = 0

    def check(self, tick: Tick) -> None:
        """Take the bad values out of `tick.stats`."""
        self._messages += bool(tick.steps or tick.stats)
        if not tick.stats and not self._held:
            return
        stats, tick.stats = tick.stats, []
        for name in [name for name, (since, _) in self._held.items() if self._messages - since >= _PATIENCE]:
            self._begin(name, abs(self._held[name][1][0].value), tick)
        for stat in stats:
            size = abs(stat.value)
            if stat.name not in self._known and size < INFINITE:
                since, held = self._held.get(stat.name, (self._messages, []))
                if size >= RATIO * ORDINARY and since == self._messages:
                    self._held[stat.name] = since, [*held, stat]
                    continue
                self._begin(stat.name, size, tick)
            self._enter(stat, tick)

    def _begin(self, name: str, size: float, tick: Tick) -> None:
        self._known[name] = Limits(), Recurrence(forgets=False)
        self._known[name][0].start(size, self._messages)
        for stat in self._held.pop(name, (0, []))[1]:
            self._enter(stat, tick)

    def _enter(self, stat: Stat, tick: Tick) -> None:
        size = abs(stat.value)
        is_sound = size <= ORDINARY
        if not is_sound and size < INFINITE:
            (limits, recurrence), values = self._known[stat.name], np.array([size])
            is_sound = limits.check(values, self._messages)
            # Beside a bad frame, a wild stat is most likely of the same glitch.
            if not is_sound and not tick.bad_frames:
                is_sound = recurrence.add(0, size, self._messages, 0) >= _OCCASIONS_TO_ACCEPT
                if is_sound:
                    limits.accept(values)
        if is_sound:
            tick.stats.append(stat)
            return
        tick.bad_stats += 1
        if stat.name not in self._reported:
            self._reported.add(stat.name)
            log.warning("The game sent %g as its stat '%s'. That value is left out.", stat.value, stat.name)
