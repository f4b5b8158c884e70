"""Turning a behavior's messages into evidence. They wait in a list, so that each costs almost nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from sparring.diagnosis.evidence.episodes import EARLY_STEPS, OPEN, Entries, EpisodeLog
from sparring.diagnosis.evidence.features import Features
from sparring.diagnosis.evidence.ranges import Ranges
from sparring.diagnosis.evidence.resets import ResetLog
from sparring.diagnosis.evidence.sample import Sample, Sampler
from sparring.diagnosis.evidence.tables import by_agent, take
from sparring.diagnosis.setup import Setup
from sparring.rollout.episodes import EpisodeTracker
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Floats, Ints

_COLUMNS = 9  # of a message and its answer, besides the sensors
BRIEF_PATIENCE = 200  # decisions
_BATCH_VALUES, _FIRST_BATCH_ROWS, _BATCH_ROWS = 2**19, 2048, 8192
_LEAST_ROWS = 24  # that a message counts as. Over the wire, each that is held fragments some 30 KB of heap.


class Evidence:
    """All that the checks know of one behavior."""

    def __init__(self, spec: BehaviorSpec, setup: Setup, tracker: EpisodeTracker, longest: int = 0) -> None:
        """`longest` is the length of an episode that an earlier run has seen."""
        self.spec, self.setup = spec, setup
        self.features, self.ranges, self.episodes = Features(spec), Ranges(spec), EpisodeLog(tracker, longest)
        self.resets, self.sampler = ResetLog(self.features.width), Sampler(self.features.width)
        self.sample: Sample | None = None
        """The latest."""
        self.decisions = self._messages = 0
        self.was_allowed = np.zeros(spec.actions.choices, np.bool_)
        """The choices that the masks have ever left open."""
        self.is_over = False
        self._log = tracker.log = tracker.log or []
        self._logged = 0  # items of the log that belong to the waiting messages
        # One flat list, since thousands of tuples would keep Python's garbage collector busy.
        self._waiting: list[Array] = []
        self._most_rows = min(_BATCH_VALUES // max(1, sum(each.size for each in spec.sensors)), _BATCH_ROWS)
        self._room = min(self._most_rows, _FIRST_BATCH_ROWS)

    def add(self, steps: Steps, actions: Actions) -> bool:
        """Take finite entries that the tracker has just had, and their answer. Return whether to `digest`."""
        ids, observations, *columns = steps
        self._waiting += (ids, *columns, *actions, *observations)
        self._logged = len(self._log)
        self._room -= max(len(ids), _LEAST_ROWS)
        return self._room <= 0

    def digest(self) -> Sample | None:
        """Work the waiting messages into the statistics. Return the sample that this completes, if any."""
        if self._logged:
            self._digest(self._waiting, self._log[: self._logged])
        del self._log[: self._logged]
        self._waiting, self._logged, self._room = [], 0, self._most_rows
        is_no_scrap = self.sampler.rows > (len(self.sample.agents) // 2 if self.sample else 0)
        if not (self.sampler.is_full or (self.is_over and is_no_scrap)):
            return None
        self.sample = self.sampler.pop(self.decisions)
        if (asking := self.sample.endings == OPEN).any():
            self.features.learn_layout(self.sample.features[asking], self.sample.follows[asking])
        return self.sample

    def _digest(self, waiting: list[Array], log: list[Any]) -> None:
        """Joining many short arrays is most of the cost, so a column is joined only when it is needed."""
        stride = _COLUMNS + len(self.spec.sensors)
        columns = [waiting[start::stride] for start in range(stride)]
        ids, own, ends, interrupted, allowed, groups, shared, continuous, discrete = columns[:_COLUMNS]
        agents, done, *sensors = map(np.concatenate, (ids, ends, *columns[_COLUMNS:]))
        order = by_agent(agents)
        rewards = (np.concatenate(own).astype(np.float64) + np.concatenate(shared))[order]
        # The tracker takes a message in parts. That changes the order of the rows, but not of one agent's.
        ages = np.concatenate(log[1::3])[by_agent(np.concatenate(log[::3]))]
        endings = self.episodes.add_rewards(rewards, ages, done[order], np.concatenate(interrupted)[order])
        entries = Entries(agents[order], ages, rewards, endings)
        self.episodes.add_episodes(entries, [each for each in log[2::3] if each])
        # Old packages send zeros with an episode's end, which would hide that a value is constant.
        self.ranges.add([each.compress(~done, axis=0) for each in sensors])
        if not self.was_allowed.all():
            self.was_allowed |= np.concatenate(allowed)[~done].any(axis=0)

        # Agents with neighbouring ids tend to share a training area, so the lowest ids are followed.
        firsts = np.append(np.flatnonzero(np.diff(entries.agents)) + 1, len(agents))
        followed = slice(firsts[min(self.sampler.most_agents, len(firsts)) - 1])
        rows, entries = order[followed], take(entries, followed)

        def features_of(chosen: Ints | slice) -> Floats:
            return self.features.of(sensors, rows[chosen])

        def actions_of(parts: list[Array]) -> Array:
            whole = np.zeros((len(done), parts[0].shape[1]), parts[0].dtype)
            whole[~done] = np.concatenate(parts) if whole.size else 0
            return whole.take(rows, axis=0)

        self.resets.add(entries, features_of, is_early=self.decisions < EARLY_STEPS)
        if self.sampler.is_taking(self.decisions):
            numbers = np.repeat(self._messages + np.arange(len(ids)), list(map(len, ids)))[rows]
            masks = np.concatenate(allowed)[rows] if self.was_allowed.size else np.zeros((len(rows), 0), bool)
            choices = actions_of(continuous), actions_of(discrete), masks
            self.sampler.add(
                Sample(*entries, numbers, np.concatenate(groups)[rows], features_of(slice(None)), *choices)
            )
        self._messages += len(ids)
        self.decisions += int(np.count_nonzero(~done))

    def has_waited(self, decisions: int) -> bool:
        """Whether enough play has passed to say that something never happens.

        `decisions` are enough in a run that goes on. Once no more will come, fewer must do.
        """
        return self.decisions >= (BRIEF_PATIENCE if self.setup.is_brief else decisions // (1 + self.is_over))
