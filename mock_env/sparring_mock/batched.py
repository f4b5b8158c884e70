"""Games in which all agents of one behavior decide together, computed as whole arrays."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring_bridge import Actions, BehaviorKey, Steps
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.contract import Contract
from sparring_mock.game import Entries, Game


class BatchedGame(Game):
    """Does what Unity's `Agent` does: the time limit, stacking, and a new episode after each end.

    A subclass writes `begin`, `advance` and `observe`.
    """

    def __init__(self, options: Any, seed: int, contract: Contract, agents: int) -> None:
        super().__init__(options, seed)
        self.contract = contract
        self.contracts = {contract.behavior: contract}
        self.agents = agents
        self._key = BehaviorKey(contract.behavior)
        self._ids = np.arange(agents)
        self._physics_steps = np.zeros(agents, np.int64)
        self._stacks = {
            index: np.zeros((agents, *sensor.spec.shape), np.float32)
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
        return np.ones((len(agents), self.contract.actions.choices), np.bool_)

    def start(self) -> Entries:
        """Begin every agent's first episode."""
        self.restart_episodes()
        return {self._key: self._entries(self._ids, np.zeros(self.agents, np.float32))}

    def restart_episodes(self) -> None:
        """Begin anew for all, leaving the stacks as they are."""
        self._physics_steps[:] = 0
        self.begin(self._ids)

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Return a terminal entry for each episode that ended, then a decision for every agent."""
        answer = actions.get(self._key) or Actions.zeros(self.agents, self.contract.actions)
        earned, terminated = self.advance(answer)
        rewards = earned.astype(np.float32)
        self._physics_steps += self.contract.decision_period
        out_of_time = self._physics_steps >= (self.contract.max_step or np.inf)
        ended = (terminated | out_of_time).nonzero()[0]
        if len(ended) == 0:
            return {self._key: self._entries(self._ids, rewards)}

        terminals = self._entries(ended, rewards[ended])
        terminals = terminals._replace(done=np.ones(len(ended), np.bool_), interrupted=~terminated[ended])
        rewards[ended] = 0
        self._physics_steps[ended] = 0
        for stack in self._stacks.values():
            stack[ended] = 0
        self.begin(ended)
        return {self._key: Steps.join([terminals, self._entries(self._ids, rewards)])}

    def _entries(self, agents: Ints, rewards: Floats) -> Steps:
        # Copies, since a game may go on to change the arrays that it returned.
        observations = [np.array(frame, np.float32) for frame in self.observe(agents)]
        for index, stack in self._stacks.items():
            frame = observations[index]
            observations[index] = np.concatenate([stack[agents, frame.shape[1] :], frame], axis=1)
            stack[agents] = observations[index]
        count = len(agents)
        return Steps(
            ids=agents,
            observations=tuple(observations),
            rewards=rewards,
            done=np.zeros(count, np.bool_),
            interrupted=np.zeros(count, np.bool_),
            allowed=self.allowed(agents),
            group_ids=np.zeros(count, np.int64),
            group_rewards=np.zeros(count, np.float32),
        )
