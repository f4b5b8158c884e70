"""A small record of what a game did in answer to one behavior's actions."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Array, Floats, Ints
from sparring_bridge.core.steps import Agents, is_among

GOES_ON, TERMINATED, INTERRUPTED = range(3)
PAYMENTS_KEPT = 8
"""Of each amount, from as many episodes."""
_MOST_FEATURES, _MOST_ACTIONS = 32, 24
_TRANSITIONS_KEPT = np.array([384, 1024, 384])  # by ending; those that go on, for each doubling of the age
_AGE_BITS, _MOST_DOUBLINGS = 4, 11
_AMOUNTS_PER_DOUBLING = 8
_MOST_VALUES_HELD = 128  # of one observation, while its message waits


def rank_in_group(groups: Array) -> Ints:
    """Return, for each value of [N], how many equal ones come before it."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _table(**columns: Array) -> Array:
    """Return a structured array, whose rows can be chosen and joined with all their columns."""
    layout = [(name, values.dtype, values.shape[1:]) for name, values in sorted(columns.items())]
    table = np.empty(len(columns["episode"]), layout)
    for name, values in columns.items():
        table[name] = values
    return table


class Record(NamedTuple):
    """Rows are kept by kind, so that ordinary steps never push out the rare ones."""

    transitions: Array
    """Columns: episode, age, ending, reward, features, continuous, discrete, next_features."""
    payments: Array
    """Columns: episode, age, ending, reward, `clock`, and `amount`, which rewards within 9% share."""
    clock: int
    """How many entries had been recorded at its end."""

    def after(self, earlier: Record | None, *, keep_first: bool = False) -> Record:
        """Return both, with the rows of the last episodes of each kind, or else of the first."""
        parts = [earlier, self] if earlier else [self]
        steps = np.concatenate([part.transitions for part in parts])
        paid = np.concatenate([part.payments for part in parts])
        rows = np.argsort(steps["episode"], kind="stable")[:: 1 if keep_first else -1]
        endings, doublings = steps["ending"][rows], np.frexp(steps["age"][rows])[1].clip(max=_MOST_DOUBLINGS)
        kinds = np.where(endings == GOES_ON, doublings, -endings)
        steps = steps[rows[rank_in_group(kinds) < _TRANSITIONS_KEPT[endings]]]
        rows = np.lexsort((paid["clock"] * (1 if keep_first else -1), paid["amount"]))
        rows = rows[np.sort(np.unique(paid["amount"][rows] << 40 | paid["episode"][rows], True)[1])]
        return Record(steps, paid[rows[rank_in_group(paid["amount"][rows]) < PAYMENTS_KEPT]], self.clock)

    def state(self) -> dict[str, Array]:
        """Return what `from_state` takes."""
        tables = {"transitions": self.transitions, "payments": self.payments}
        columns = {
            f"{key}.{name}": each[name] for key, each in tables.items() for name in each.dtype.names or ()
        }
        return columns | {"clock": np.array([self.clock])}

    @staticmethod
    def from_state(state: Mapping[str, Array]) -> Record:
        """Take what `state` returned."""
        transitions, payments = (
            _table(**{name.removeprefix(key): v for name, v in state.items() if name.startswith(key)})
            for key in ("transitions.", "payments.")
        )
        return Record(transitions, payments, int(state["clock"][0]))


def feature_slots(spec: BehaviorSpec) -> list[Ints]:
    """Return which values of each sensor are recorded. Small sensors come first: a script has filled them."""
    slots, room = {}, _MOST_FEATURES
    by_size = sorted(enumerate(spec.sensors), key=lambda pair: pair[1].size)
    for done, (index, sensor) in enumerate(by_size):
        count = min(sensor.size, room if done + 1 == len(by_size) else room * 3 // 4)
        slots[index], room = np.linspace(sensor.size - 1, 0, count).astype(np.int64)[::-1], room - count
    return [slots[index] for index in range(len(slots))]


class Recorder:
    """Turns messages into records. They wait in a list, so that each costs almost nothing."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self.clock = self.episodes = self.waiting_entries = 0
        self.waiting: list[tuple[Steps, Actions]] = []
        self._slots = feature_slots(spec)
        self._is_large = sum(sensor.size for sensor in spec.sensors) > _MOST_VALUES_HELD
        self._open = np.zeros((3, 0), np.int64)  # each open episode's agent, number and latest age

    def add(self, steps: Steps, actions: Actions) -> None:
        """Take a message's entries, and the answer to those that asked."""
        if self._is_large:
            steps = steps._replace(observations=(self._features(steps.observations),))
        self.waiting.append((steps, actions))
        self.waiting_entries += len(steps.ids)

    def abandon(self, agents: Agents) -> None:
        """Forget the open episodes of some agents. No message may be waiting."""
        self._open = self._open[:, [not is_among(agent, agents) for agent in self._open[0].tolist()]]

    def _features(self, observations: Sequence[Floats]) -> Floats:
        pairs = zip(observations, self._slots, strict=True)
        return np.hstack(
            [each.reshape(len(each), math.prod(each.shape[1:]))[:, slots] for each, slots in pairs]
        )

    def skip(self) -> tuple[Ints, Ints, Ints]:
        """Only follow the waiting entries' episodes. Return their rows by agent, their episodes and ages."""
        messages, self.waiting, self.waiting_entries = self.waiting, [], 0
        (agents, numbers, ages), carried = self._open, self._open.shape[1]
        ids = np.concatenate([agents, *[steps.ids for steps, _ in messages]])
        order = np.argsort(ids, kind="stable")
        done = np.concatenate([np.zeros(carried, np.bool_), *[steps.done for steps, _ in messages]])[order]
        ids = ids[order]
        ends = np.append((done | (ids != np.roll(ids, -1)))[:-1], True).nonzero()[0]
        lengths = np.diff(ends, prepend=-1)
        firsts = order[ends + 1 - lengths]
        is_new = firsts >= carried
        episodes, first_ages = np.empty(len(ends), np.int64), np.zeros(len(ends), np.int64)
        episodes[~is_new], first_ages[~is_new] = numbers[firsts[~is_new]], ages[firsts[~is_new]]
        episodes[is_new] = self.episodes + firsts[is_new].argsort().argsort()
        self.episodes += int(is_new.sum())
        self._open = np.stack([ids[ends], episodes, first_ages + lengths - 1])[:, ~done[ends]]
        ages = np.arange(len(ids)) + np.repeat(first_ages + lengths - 1 - ends, lengths)
        is_own = order >= carried
        return order[is_own] - carried, np.repeat(episodes, lengths)[is_own], ages[is_own]

    def take(self) -> Record:
        """Return the record of the waiting messages."""
        messages, answers = zip(*self.waiting, strict=True)
        steps, (rows, episodes, ages) = Steps.join(messages), self.skip()
        rewards = (steps.rewards + steps.group_rewards)[rows]
        endings = (steps.done * (TERMINATED + steps.interrupted))[rows]
        sizes = np.rint(_AMOUNTS_PER_DOUBLING * np.log2(np.abs(rewards).clip(1e-9))).astype(np.int64)
        amounts = (sizes * 3 + np.sign(rewards).astype(np.int64)) * 2 + (endings == TERMINATED)
        # An entry has the outcome of the action before it.
        outcomes = {"episode": episodes, "age": ages - 1, "ending": endings, "reward": rewards}
        paid = (ages > 0) & ((amounts != np.roll(amounts, 1)) | (np.roll(ages, 1) != ages - 1) | (ages == 1))
        columns = {**outcomes, "clock": self.clock + rows, "amount": amounts}
        payments = _table(**{name: values[paid] for name, values in columns.items()})

        # A long episode gives ever fewer rows, so that a record has many episodes, and their starts.
        is_chosen = (ages - 1) % (1 << (np.frexp(ages - 1)[1] - _AGE_BITS).clip(0)) == 0
        follows = np.append(False, episodes[1:] == episodes[:-1])
        chosen = (follows & (is_chosen | (endings != GOES_ON))).nonzero()[0]
        features = steps.observations[0] if self._is_large else self._features(steps.observations)
        answered = (np.cumsum(~steps.done) - 1)[rows[chosen - 1]]
        continuous, discrete = (
            np.concatenate(a)[answered, :_MOST_ACTIONS] for a in zip(*answers, strict=True)
        )
        transitions = _table(
            **{name: values[chosen] for name, values in outcomes.items()},
            features=features[rows[chosen - 1]].astype(np.float32),
            continuous=continuous.astype(np.float32),
            discrete=discrete.astype(np.int32),
            next_features=features[rows[chosen]].astype(np.float32),
        )
        self.clock += steps.size
        return Record(transitions, payments, self.clock)
