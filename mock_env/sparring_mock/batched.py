"""Games in which all agents of one behavior decide together, computed as whole arrays."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sparring_bridge import Actions, BehaviorKey, SparringError, Steps
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.contract import Contract
from sparring_mock.game import Entries, Game


class BatchedGame(Game):
    """Does what Unity's `Agent` does: the time limit, stacking, and a new episode after each end.

    A subclass writes `begin`, `advance` and `observe`.
    """

    def __init__(self, options: Any, seed: int, contract: Contract, agents: int) -> None:
        super().__init__(options, seed)
        self.agents = agents
        self.on_advance: Callable[[Actions, Floats, Bools], None] | None = None
        """Sees the actions, the rewards and who ended, before any new episode replaces an ended one."""
        self._key = BehaviorKey(contract.behavior)
        self._ids = np.arange(agents)
        self._physics_steps = np.zeros(agents, np.int64)
        self._choices = contract.actions.choices
        self._all_allowed = np.ones((2 * agents, self._choices), np.bool_)
        self.adopt(contract)

    def adopt(self, contract: Contract) -> None:
        """Take a contract's sensors, rewards and time limit, before the game starts."""
        self.contract = contract
        self.contracts = {contract.behavior: contract}
        self._shapes = [sensor.spec.shape for sensor in contract.sensors]
        self._stacks = {
            index: np.zeros((self.agents, *sensor.spec.shape), np.float32)
            for index, sensor in enumerate(contract.sensors)
            if sensor.stack > 1
        }

    @abstractmethod
    def begin(self, agents: Ints) -> None:
        """Start a new episode for these agents."""

    @abstractmethod
    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Run all agents for one decision period. Return rewards [agents] and who ended an episode."""

    @abstractmethod
    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Return the newest frame of each sensor, [len(agents), *frame_shape]."""

    def allowed(self, agents: Ints) -> Bools:
        """Return [len(agents), choices], True where a discrete action may be taken."""
        return self._all_allowed[: len(agents)].copy()

    def start(self) -> Entries:
        """Begin every agent's first episode."""
        self.restart_episodes()
        steps = self._blank(self._ids.copy())
        self._sense(self._ids, steps, slice(None))
        return {self._key: steps}

    def restart_episodes(self) -> None:
        """Begin anew for all, leaving the stacks as they are."""
        self._physics_steps[:] = 0
        self.begin(self._ids)

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Return a terminal entry for each episode that ended, then a decision for every agent."""
        answer = actions.get(self._key) or Actions.zeros(self.agents, self.contract.actions)
        rewards, terminated = self.advance(answer)
        if not getattr(rewards, "shape", None) == getattr(terminated, "shape", None) == self._ids.shape:
            raise SparringError(
                f"{type(self).__name__}.advance must return arrays: one reward and one end for each agent."
            )
        has_ended = terminated
        if self.contract.max_step:
            self._physics_steps += self.contract.decision_period
            has_ended = terminated | (self._physics_steps >= self.contract.max_step)
        if self.on_advance:
            self.on_advance(answer, rewards, has_ended)
        ended = has_ended.nonzero()[0]

        count = len(ended)
        steps = self._blank(np.concatenate([ended, self._ids]))
        steps.rewards[count:] = rewards
        if count:
            steps.rewards[:count], steps.rewards[count:][ended] = rewards[ended], 0
            steps.done[:count], steps.interrupted[:count] = True, ~terminated[ended]
            self._sense(ended, steps, slice(count))
            self._physics_steps[ended] = 0
            for stack in self._stacks.values():
                stack[ended] = 0
            self.begin(ended)
        self._sense(self._ids, steps, slice(count, None))
        return {self._key: steps}

    def rows(self, agents: Ints) -> Ints | slice:
        """Return an index for these agents, which copies nothing if they are all of them."""
        return slice(None) if agents is self._ids else agents

    def _blank(self, ids: Ints) -> Steps:
        count = len(ids)
        observations = tuple([np.empty((count, *shape), np.float32) for shape in self._shapes])
        rewards, group_rewards = np.zeros(count, np.float32), np.zeros(count, np.float32)
        done, interrupted = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
        allowed, groups = self._all_allowed[:count].copy(), np.zeros(count, np.int64)
        return Steps(ids, observations, rewards, done, interrupted, allowed, groups, group_rewards)

    def _sense(self, agents: Ints, steps: Steps, rows: slice) -> None:
        """Write these agents' observations and masks into rows of `steps`."""
        for index, frame in zip(range(len(self._shapes)), self.observe(agents), strict=True):
            if (stack := self._stacks.get(index)) is not None:
                frame = stack[agents] = np.concatenate([stack[agents, frame.shape[1] :], frame], axis=1)
            target = steps.observations[index][rows]
            if np.asarray(frame).shape != target.shape:  # NumPy would broadcast some silently
                raise SparringError(
                    f"{type(self).__name__}.observe gave {np.shape(frame)} for {len(agents)} agents and the "
                    f"sensor {self.contract.sensors[index].spec}."
                )
            target[...] = frame
        if getattr(self.allowed, "__func__", None) is not BatchedGame.allowed:
            steps.allowed[rows] = self._mask(agents)

    def _mask(self, agents: Ints) -> Bools:
        """A game may override `allowed`, or set it to a function or an array [agents, choices]."""
        source: Any = self.allowed
        mask = np.asarray(source(agents) if callable(source) else source)
        wanted = len(agents) if callable(source) else self.agents, self._choices
        if mask.shape not in (wanted, wanted[1:]):
            raise SparringError(
                f"{type(self).__name__}.allowed has the shape {mask.shape}, and needs {wanted}."
            )
        return mask if callable(source) or mask.ndim == 1 else mask[agents]
