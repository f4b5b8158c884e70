"""`crowd`: as ragged as a real scene can be."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorKey, Steps
from sparring_bridge.arrays import Floats, Ints
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, Entries, Game, GameOptions

WALKER = Contract("Walker", (Sensor("VectorSensor_size1", (1,)),), ActionSpec(continuous=1))
CHOOSER = Contract("Chooser", (Sensor("VectorSensor_size1", (1,)),), ActionSpec(branches=(2,)))
_KEYS = BehaviorKey("Walker", 0), BehaviorKey("Walker", 1), BehaviorKey("Chooser", 0)
_DECISIONS_PER_EPISODE = 4


class Crowd(Game):
    """Two behaviors repeat a cue of -1 or 1, for 0.25 a decision and at most 1 an episode.

    Walkers play in two teams, each a group. Choosers appear late. Each agent decides at its own random
    moments, and after half of its episodes it leaves for good and a new id takes its place. Some
    messages hold only terminal entries, and some end an episode just after its agent asked to decide.
    """

    class Options(GameOptions):
        """Options of `crowd`."""

        agents: int = Field(12, ge=1, le=MAX_AGENTS, description="per team")
        late: int = Field(20, ge=0, description="steps before the choosers appear")

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self.contracts = {contract.behavior: contract for contract in (WALKER, CHOOSER)}
        shape = len(_KEYS), options.agents
        self._ids = np.arange(np.prod(shape)).reshape(shape)
        self._next_id = self._ids.size
        self._cues, self._rewards = np.zeros((2, *shape), np.float32)
        self._decisions = np.zeros(shape, np.int64)
        self._asked: dict[int, Ints] = {}  # by team: the seats that the next actions are for
        self._time = 0

    def start(self) -> Entries:
        """Let the first walkers ask."""
        return self.step({})

    def restart_episodes(self) -> None:
        """Start every count again."""
        self._decisions[:] = 0

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Pay for the actions, then run until someone has an entry."""
        for team, seats in self._asked.items():
            key = _KEYS[team]
            answer = actions.get(key) or Actions.zeros(len(seats), self.contracts[key.name].actions)
            guess = answer.continuous[:, 0] if key.name == WALKER.behavior else answer.discrete[:, 0] - 0.5
            self._rewards[team, seats] += (guess * self._cues[team, seats] > 0) / _DECISIONS_PER_EPISODE
        self._asked = {}
        entries: Entries = {}
        while not entries:
            self._time += 1
            present = _KEYS if self._time > self.options.late else _KEYS[:2]
            entries = {key: steps for team, key in enumerate(present) if (steps := self._play(team)).size}
        return entries

    def _play(self, team: int) -> Steps:
        ended = np.flatnonzero(self._decisions[team] >= _DECISIONS_PER_EPISODE)
        parts = [self._end(team, ended)]
        nobody_asks = self._time % 10 == 0
        asking = np.flatnonzero(self.rng.random(self.options.agents) < (0 if nobody_asks else 0.6))
        self._cues[team, asking] = self.rng.choice([-1, 1], len(asking))
        self._decisions[team, asking] += 1
        self._asked[team] = asking
        parts.append(self._entries(team, asking, done=False))
        cut_short = asking[self.rng.random(len(asking)) < 0.01]
        parts.append(self._end(team, cut_short))
        self._cues[team, cut_short] = 0  # the action that is on its way earns nothing
        return Steps.join(parts)

    def _end(self, team: int, seats: Ints) -> Steps:
        terminals = self._entries(team, seats, done=True)
        self._decisions[team, seats] = 0
        leaving = seats[self.rng.random(len(seats)) < 0.5]
        self._ids[team, leaving] = self._next_id + np.arange(len(leaving))
        self._next_id += len(leaving)
        return terminals

    def _entries(self, team: int, seats: Ints, done: bool) -> Steps:
        count, is_walker = len(seats), _KEYS[team].name == WALKER.behavior
        rewards: Floats = self._rewards[team, seats]
        self._rewards[team, seats] = 0
        return Steps(
            ids=self._ids[team, seats],
            observations=(self._cues[team, seats, None],),
            rewards=rewards,
            done=np.full(count, done),
            interrupted=np.zeros(count, np.bool_),
            allowed=np.ones((count, 0 if is_walker else 2), np.bool_),
            group_ids=np.full(count, team + 1 if is_walker else 0, np.int64),
            group_rewards=np.full(count, 0.125 if is_walker and done else 0, np.float32),
        )
