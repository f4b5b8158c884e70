"""A batched mock for Stable-Baselines3, which costs it far less than as many single environments."""

from __future__ import annotations

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sparring_bridge.farama.spaces import action_space, observation_space, unpack
from sparring_mock import make_game


class MockVecEnv(VecEnv):
    """For a game with one sensor. Continuous actions are divided by `action_range`, as ML-Agents does."""

    def __init__(self, game: str, agents: int, seed: int, action_range: float = 1) -> None:
        self._game, self._range = make_game(game, {"agents": agents}, seed), action_range
        (contract,) = self._game.contracts.values()
        self._spec, actions = contract.actions, action_space(contract.actions)
        if self._spec.continuous:
            actions = type(actions)(-action_range, action_range, actions.shape)
        super().__init__(agents, observation_space(contract.spec), actions)

    def reset(self) -> Any:
        """Start."""
        ((self._key, steps),) = self._game.start().items()
        return steps.observations[0]

    def step_async(self, actions: Any) -> None:
        """Keep the actions."""
        self._actions = unpack(actions / self._range, self._spec, self.num_envs)

    def step_wait(self) -> Any:
        """Run a step."""
        steps = self._game.step({self._key: self._actions})[self._key]
        done, infos = np.zeros(self.num_envs, np.bool_), [{} for _ in range(self.num_envs)]
        rewards = steps.rewards[-self.num_envs :]
        for row, agent in enumerate(steps.ids[steps.done]):
            done[agent], rewards[agent] = True, steps.rewards[row]
            infos[agent] = {"terminal_observation": steps.observations[0][row]}
            infos[agent]["TimeLimit.truncated"] = steps.interrupted[row]
        return steps.observations[0][-self.num_envs :], rewards, done, infos

    def get_attr(self, *arguments: Any, **more: Any) -> Any:
        """It has none."""
        return [None] * self.num_envs

    set_attr = env_method = env_is_wrapped = close = get_attr
