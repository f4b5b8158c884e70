"""`relay`: a group whose reward comes after the member who earned it has died."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorKey, Steps
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, Entries, Game, GameOptions

CONTRACT = Contract("Relay", (Sensor("VectorSensor_size6", (6,)),), ActionSpec(branches=(3,)))
_KEY = BehaviorKey("Relay")
_SCOUT, _RUNNER, _LATECOMER = range(3)
_PRESS_COST, _LENGTH = 0.1, 4


class Relay(Game):
    """At its second step a scout can pay 0.1 to press one of two switches, and then dies.

    The cued switch opens a door. A runner waits, and a latecomer joins after the scout's death. At the fourth
    step the group gets 1 if the door is open. On its own rewards a scout learns never to press, so it needs
    POCA. It lives through its first step because ML-Agents mishandles a member who does not.
    """

    class Options(GameOptions):
        """Options of `relay`."""

        groups: int = Field(16, ge=1, le=MAX_AGENTS)

    area_option, default_config = "groups", "poca"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self.contracts = {CONTRACT.behavior: CONTRACT}
        self._groups = np.arange(options.groups)
        self._cues, self._is_open, self._time = np.zeros_like(self._groups), self._groups < 0, 0
        self._is_restarting = False

    def start(self) -> Entries:
        """Let scouts and runners ask."""
        return {_KEY: self._begin()}

    def restart_episodes(self) -> None:
        """Begin again at the next step."""
        self._is_restarting = True

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """All groups are at the same point of their episodes."""
        if self._is_restarting:
            return self.start()
        self._time += 1
        if self._time == 1:
            return {_KEY: Steps.join([self._entries(_SCOUT), self._entries(_RUNNER)])}
        if self._time == 2:
            count = len(self._groups)
            pressed = (actions.get(_KEY) or Actions.zeros(count, CONTRACT.actions)).discrete[:count, 0]
            self._is_open = pressed == self._cues
            dead = self._entries(_SCOUT, done=True)
            dead.rewards[:] = -_PRESS_COST * (pressed > 0)
            return {_KEY: Steps.join([dead, self._entries(_RUNNER)])}
        is_over = self._time == _LENGTH
        steps = Steps.join([self._entries(role, done=is_over) for role in (_RUNNER, _LATECOMER)])
        if is_over:
            steps.group_rewards[:] = np.tile(self._is_open, 2)
        return {_KEY: Steps.join([steps, self._begin()]) if is_over else steps}

    def _begin(self) -> Steps:
        self._cues = self.rng.integers(1, 3, len(self._groups))
        self._is_open, self._time, self._is_restarting = self._groups < 0, 0, False
        return Steps.join([self._entries(_SCOUT), self._entries(_RUNNER)])

    def _entries(self, role: int, *, done: bool = False) -> Steps:
        """Each sees its role, the time and the door. Only the scout sees the cue."""
        seen = np.zeros((len(self._groups), 6))
        seen[:, role], seen[:, 3] = 1, self._time / _LENGTH
        seen[:, 4], seen[:, 5] = (2 * self._cues - 3) * (role == _SCOUT), self._is_open
        steps = Steps.asking(3 * self._groups + role, [seen], CONTRACT.actions.choices)
        steps.done[:], steps.group_ids[:] = done, self._groups + 1
        return steps
