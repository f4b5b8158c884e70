"""Agents' entries and the actions that answer them, as whole arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sparring_bridge.arrays import Array, Bools, Floats, Ints
from sparring_bridge.core.specs import ActionSpec, BehaviorSpec
from sparring_bridge.errors import NonFiniteError, SparringError

SOURCE_SHIFT = 32
"""In a pool, an agent's or group's id holds its environment's index above this many bits."""
Agents: TypeAlias = int | frozenset[int]
"""All the agents of the environment with this index, or the agents with these ids."""
_SLOTS_NAMED = 8


class Steps(NamedTuple):
    """N entries of one behavior key, in the order in which they happened.

    An entry either asks for a decision or, if `done`, ends an episode. One id can appear more than once.
    """

    ids: Ints  # [N] int64; an id outlives its episodes
    observations: tuple[Floats, ...]  # per sensor, [N, *shape] float32
    rewards: Floats  # [N] float32, earned by the agent's previous action
    done: Bools  # [N]
    interrupted: Bools  # [N]; done because of a time limit, not a result
    allowed: Bools  # [N, choices]; True where a discrete action may be taken
    group_ids: Ints  # [N] int64; 0 is no group
    group_rewards: Floats  # [N] float32; the same for each member, and not part of `rewards`

    @property
    def size(self) -> int:
        """The number of entries."""
        return len(self.ids)

    @property
    def decision_count(self) -> int:
        """The number of entries that need an action."""
        return len(self.done) - int(np.count_nonzero(self.done))

    def take(self, rows: Array | slice) -> Steps:
        """Select entries by index, mask or slice."""
        ids, observations, *columns = self
        return Steps(ids[rows], tuple(o[rows] for o in observations), *(c[rows] for c in columns))  # type: ignore[call-overload,arg-type]

    def decisions(self) -> Steps:
        """Select the entries that need an action."""
        return self.take(~self.done) if np.count_nonzero(self.done) else self

    def renumbered(self, sources: int) -> Steps:
        """Return the entries as those of an environment whose index is so much higher."""
        offset = sources << SOURCE_SHIFT
        return self._replace(ids=self.ids + offset, group_ids=self.group_ids + offset * (self.group_ids != 0))

    @staticmethod
    def asking(ids: Ints, observations: Sequence[Floats], choices: int) -> Steps:
        """Return entries that ask for a decision, with no reward, mask or group."""
        rewards, group_rewards = np.zeros((2, len(ids)), np.float32)
        done, interrupted = np.zeros((2, len(ids)), np.bool_)
        allowed, groups = np.ones((len(ids), choices), np.bool_), np.zeros(len(ids), np.int64)
        sensors = tuple(np.asarray(values, np.float32) for values in observations)
        return Steps(ids, sensors, rewards, done, interrupted, allowed, groups, group_rewards)

    @staticmethod
    def join(parts: Sequence[Steps]) -> Steps:
        """Put entries end to end."""
        if len(parts) == 1:
            return parts[0]
        ids, observations, *columns = zip(*parts, strict=True)
        sensors = tuple(map(np.concatenate, zip(*observations, strict=True)))
        return Steps(np.concatenate(ids), sensors, *map(np.concatenate, columns))

    def require_finite(self, behavior: str, spec: BehaviorSpec) -> None:
        """Raise `NonFiniteError`, naming the agent and the sensor, at the first NaN or infinity."""
        for index, values in enumerate((*self.observations, self.rewards, self.group_rewards)):
            finite = np.isfinite(values)
            if np.count_nonzero(finite) == finite.size:
                continue
            row = np.argwhere(~finite)[0, 0]
            raise NonFiniteError(
                f"Behavior '{behavior}': {describe_agent(int(self.ids[row]))} sent "
                f"{describe_values(spec, index, values[row], ~finite[row])}. Look in the game for a division "
                "by zero or a physics body that flew off."
            )


def is_among(agent_id: int, agents: Agents) -> bool:
    """Whether an agent is one of `agents`."""
    return agent_id in agents if isinstance(agents, frozenset) else agent_id >> SOURCE_SHIFT == agents


def describe_values(spec: BehaviorSpec, column: int, values: Floats, is_bad: Bools) -> str:
    """Say where an entry has bad values. The columns are the sensors, the reward and the group reward."""
    if column >= len(spec.sensors):
        return f"{float(values):g} as its {'reward' if column == len(spec.sensors) else 'group reward'}"
    positions = np.argwhere(is_bad)
    slots = ", ".join(map(str, positions[:_SLOTS_NAMED].tolist()))
    more = f" and {len(positions) - _SLOTS_NAMED:,} more slots" if len(positions) > _SLOTS_NAMED else ""
    return f"{values[is_bad][0]:g} at {slots}{more} of sensor {column}, {spec.sensors[column]}"


def describe_agent(agent_id: int) -> str:
    """Name an agent as its own game knows it."""
    source, local_id = divmod(agent_id, 1 << SOURCE_SHIFT)
    return f"agent {local_id} of environment {source}" if source > 0 else f"agent {local_id}"


def choose(logits: Floats, spec: ActionSpec, rng: np.random.Generator | None) -> Ints:
    """Sample [B, branches] from logits [B, choices], or without `rng` take the best."""
    scores = logits if rng is None else logits + rng.gumbel(size=logits.shape)
    chosen = np.empty((len(logits), len(spec.branches)), np.int64)
    for index, branch in enumerate(spec.branch_slices):
        chosen[:, index] = scores[:, branch].argmax(axis=1)
    return chosen


class Actions(NamedTuple):
    """One row for each entry that is not done, in the entries' order and the game's units."""

    continuous: Floats  # [D, continuous] float32
    discrete: Ints  # [D, branches]

    @classmethod
    def zeros(cls, count: int, spec: ActionSpec) -> Actions:
        """Return what Unity executes when it has no answer."""
        return cls(
            np.zeros((count, spec.continuous), np.float32), np.zeros((count, len(spec.branches)), np.int64)
        )

    @classmethod
    def random(cls, allowed: Bools, spec: ActionSpec, rng: np.random.Generator) -> Actions:
        """Draw evenly: continuous actions from [-1, 1], and choices among those `allowed` [D, choices]."""
        continuous = rng.uniform(-1, 1, (len(allowed), spec.continuous)).astype(np.float32)
        return cls(continuous, choose(rng.random(allowed.shape) + allowed, spec, None))

    def take(self, rows: Array | slice) -> Actions:
        """Select rows by index, mask or slice."""
        return Actions(self.continuous[rows], self.discrete[rows])

    def require_valid(self, behavior: str, spec: ActionSpec, count: int) -> None:
        """Refuse what Unity would deliver unchecked, or would match to the wrong agents from then on."""
        expected = (count, spec.continuous), (count, len(spec.branches))
        if (self.continuous.shape, self.discrete.shape) != expected:
            raise SparringError(
                f"Behavior '{behavior}' needs continuous actions of shape {expected[0]} and discrete ones "
                f"of shape {expected[1]}, but got {self.continuous.shape} and {self.discrete.shape}."
            )
        if np.count_nonzero(np.isfinite(self.continuous)) < self.continuous.size:
            raise NonFiniteError(f"Behavior '{behavior}' was given an action that is NaN or infinite.")
        if spec.branches and np.count_nonzero((self.discrete < 0) | (self.discrete >= spec.branches)):
            raise SparringError(
                f"Behavior '{behavior}' was given a discrete action outside its branches "
                f"{list(spec.branches)}."
            )
