"""One agent of a scene, as a Gymnasium environment."""

from __future__ import annotations

from typing import Any

import gymnasium

from sparring_bridge.farama.scene import Scene, Source, information
from sparring_bridge.farama.spaces import action_space, observation_space, pack, unpack


class UnityGym(gymnasium.Env[Any, Any]):
    """Follows the first agent to ask. Any others act with zeros. Rewards include the group's."""

    def __init__(self, source: Source, behavior: str | None = None) -> None:
        self._scene = Scene(source)
        self._key = self._scene.find(behavior)
        self._spec = self._scene.environment.specs[self._key.name]
        self.observation_space, self.action_space = (
            observation_space(self._spec),
            action_space(self._spec.actions),
        )
        self._row: int | None = None  # of its entry that asks, in the latest message
        self._is_waiting = False  # its next episode has begun already, and the scene need not restart

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode."""
        super().reset(seed=seed)
        if seed is not None or options or not self._is_waiting:
            self._scene.restart(seed, options)
            self._scene.find(str(self._key))
            self._row = int(self._scene.steps[self._key].done.argmin())
        self._is_waiting, steps = False, self._scene.steps[self._key]
        return pack(steps.observations, self._row), dict(information(steps, self._row))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Act, and run until this agent asks again or ends."""
        if self._row is None or self._is_waiting:
            raise gymnasium.error.ResetNeeded("Call reset before step, and after an episode has ended.")
        steps, row = self._scene.steps[self._key], self._row
        for column, values in zip(
            self._scene.actions[self._key], unpack(action, self._spec.actions, 1), strict=True
        ):
            column[(~steps.done[:row]).sum()] = values[0]
        agent = steps.ids[row]
        rows = (steps.ids[row + 1 :] == agent).nonzero()[0] + row + 1  # it can end just after it has asked
        while not len(rows):
            self._scene.step()
            if self._key in self._scene.steps:
                steps = self._scene.steps[self._key]
                rows = (steps.ids == agent).nonzero()[0]
        row = self._row = int(rows[0])
        is_done, is_cut = bool(steps.done[row]), bool(steps.interrupted[row])
        if is_done:
            self._row = next((int(each) for each in rows[1:] if not steps.done[each]), None)
            self._is_waiting = self._row is not None
        reward = float(steps.rewards[row] + steps.group_rewards[row])
        return (
            pack(steps.observations, row),
            reward,
            is_done and not is_cut,
            is_cut,
            dict(information(steps, row)),
        )

    def close(self) -> None:
        """End the game."""
        self._scene.environment.close()
