"""Importing this registers the DeepMind Control Suite with Gymnasium, as `control/walker-run-v0` and so on.

It needs `pip install dm_control`. As in the papers, each action is held for two steps of the task, so an
episode has 500 decisions and earns at most 1,000.
"""

from __future__ import annotations

import os
from typing import Any

import gymnasium
import numpy as np

ACTION_REPEAT = 2
TASKS = (
    "acrobot-swingup",
    "ball_in_cup-catch",
    "cartpole-swingup",
    "cheetah-run",
    "finger-turn_hard",
    "reacher-hard",
    "walker-run",
)


class ControlTask(gymnasium.Env[Any, Any]):
    """One task, seen through its state."""

    def __init__(self, name: str) -> None:
        os.environ.setdefault("MUJOCO_GL", "disable")
        from dm_control import suite

        self._task = suite.load(*name.split("-"), environment_kwargs={"flat_observation": True})
        (seen,) = self._task.observation_spec().values()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, seen.shape)
        self.action_space = gymnasium.spaces.Box(-1, 1, self._task.action_spec().shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode."""
        if seed is not None:
            self._task.task.random.seed(seed % 2**32)
        return self._task.reset().observation["observations"].astype(np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Only the time limit ends an episode."""
        results = [self._task.step(action) for _ in range(ACTION_REPEAT)]
        seen = results[-1].observation["observations"].astype(np.float32)
        return seen, sum(each.reward for each in results), False, results[-1].last(), {}


for _name in TASKS:
    gymnasium.register(f"control/{_name}-v0", ControlTask, kwargs={"name": _name})
