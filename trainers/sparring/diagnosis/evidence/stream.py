"""Turning a behavior's messages into evidence. They wait in a list, so that each costs almost nothing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sparring.diagnosis.evidence.episodes import Entries, EpisodeLog
from sparring.diagnosis.evidence.features import Features
from sparring.diagnosis.evidence.ranges import Ranges
from sparring.diagnosis.evidence.resets import ResetLog
from sparring.diagnosis.evidence.sample import Sample, Sampler
from sparring.diagnosis.setup import Setup
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Floats, Ints
from sparring_bridge.core.steps import Agents

BRIEF_PATIENCE = 200  # decisions
_BATCH_VALUES, _FIRST_BATCH_ROWS, _BATCH_ROWS = 2**20, 2048, 8192


class Evidence:
    """All that the checks know of one behavior."""

    def __init__(self, spec: BehaviorSpec, setup: Setup, on_sample: Callable[[Sample], None]) -> None:
        self.spec, self.setup, self._on_sample = spec, setup, on_sample
        self.features, self.ranges, self.episodes = Features(spec), Ranges(spec), EpisodeLog()
        self.resets, self._sampler = ResetLog(self.features.width), Sampler(self.features.width)
        self.sample: Sample | None = None
        """The latest."""
        self.decisions = self.time = self._messages = 0
        """`time` counts entries, which include the ends of episodes."""
        self.was_allowed = np.zeros(spec.actions.choices, np.bool_)
        """The choices that the masks have ever left open."""
        self.is_over = False
        self._steps: list[Steps] = []
        self._actions: list[Actions] = []
        self._most_rows = min(_BATCH_VALUES // max(1, sum(each.size for each in spec.sensors)), _BATCH_ROWS)
        self._room = min(self._most_rows, _FIRST_BATCH_ROWS)

    def add(self, steps: Steps, actions: Actions) -> bool:
        """Take a message's entries, all finite, and their answer. Return whether it is time to `digest`."""
        self._steps.append(steps)
        self._actions.append(actions)
        self._room -= len(steps.ids)
        return self._room <= 0

    def abandon(self, agents: Agents) -> None:
        """Forget the open episodes of some agents."""
        self.digest()
        self.episodes.abandon(agents)

    def expect_changes(self) -> None:
        """Look as closely as at the start, since the user may have edited the game."""
        self._sampler.restart(self.time)

    def digest(self) -> None:
        """Work the waiting messages into the statistics."""
        messages, answers, self._steps, self._actions = self._steps, self._actions, [], []
        self._room, sizes = self._most_rows, [len(each.ids) for each in messages]
        if not any(sizes):
            return
        steps = Steps.join(messages)
        order = np.argsort(steps.ids, kind="stable")
        rewards = (steps.rewards.astype(np.float64) + steps.group_rewards)[order]
        agents = steps.ids[order]
        ages, endings = self.episodes.add(
            Entries(agents, self.time + order, rewards, steps.done[order], steps.interrupted[order])
        )
        # Old packages send zeros with an episode's end, which would hide that a value is constant.
        self.ranges.add([each[~steps.done] if steps.done.any() else each for each in steps.observations])
        if not self.was_allowed.all():
            self.was_allowed |= steps.allowed[~steps.done].any(axis=0)

        # Agents with neighbouring ids tend to share a training area, so the lowest ids are followed.
        firsts = np.append(np.flatnonzero(agents[1:] != agents[:-1]) + 1, len(agents))
        followed = slice(firsts[min(self._sampler.most_agents, len(firsts)) - 1])
        rows, agents, ages, endings = order[followed], agents[followed], ages[followed], endings[followed]

        def features_of(chosen: Ints | slice) -> Floats:
            return self.features.of(steps.observations, rows[chosen])

        self.resets.add(agents, ages, endings, features_of)
        if self._sampler.is_taking(self.time):
            numbers = np.repeat(self._messages + np.arange(len(sizes)), sizes)[rows]
            continuous, discrete = (
                _for_all_rows(np.concatenate(a), steps)[rows] for a in zip(*answers, strict=True)
            )
            results = endings, rewards[followed], features_of(slice(None))
            choices = continuous, discrete, steps.allowed[rows]
            self._sampler.add(Sample(agents, ages, numbers, steps.group_ids[rows], *results, *choices))
        self.time, self._messages = self.time + steps.size, self._messages + len(sizes)
        self.decisions += steps.decision_count
        if self._sampler.is_full:
            self._close_sample()

    def has_waited(self, decisions: int) -> bool:
        """Whether enough play has passed to say that something never happens.

        `decisions` are enough in a run that goes on. Once no more will come, fewer must do.
        """
        return self.decisions >= (BRIEF_PATIENCE if self.setup.is_brief else decisions // (1 + self.is_over))

    def finish(self) -> None:
        """Use what there is of the open sample, unless that is a scrap beside the last one."""
        self.digest()
        self.is_over = True
        if self._sampler.rows > (len(self.sample.agents) // 2 if self.sample else 0):
            self._close_sample()

    def _close_sample(self) -> None:
        self.sample = self._sampler.pop(self.time)
        if (asking := self.sample.endings == 0).any():
            self.features.learn_layout(self.sample.features[asking], self.sample.follows[asking])
        self._on_sample(self.sample)


def _for_all_rows(actions: Array, steps: Steps) -> Array:
    whole = np.zeros((steps.size, actions.shape[1]), actions.dtype)
    whole[~steps.done] = actions
    return whole
