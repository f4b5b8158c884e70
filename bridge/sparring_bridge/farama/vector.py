"""All agents of a behavior, as a Gymnasium vector environment."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sparring_bridge.arrays import Ints
from sparring_bridge.core.steps import Steps
from sparring_bridge.errors import SparringError
from sparring_bridge.farama.scene import Scene, Source, information
from sparring_bridge.farama.spaces import action_space, observation_space, pack, unpack


class UnityVectorEnv(VectorEnv[Any, Any, Any]):
    """For agents that decide together. An ended episode's last observation is in `info["final_obs"]`."""

    def __init__(self, source: Source, behavior: str | None = None) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self._scene = Scene(source)
        self._key = self._scene.find(behavior)
        self._spec = self._scene.environment.specs[self._key.name]
        self._agents = np.sort(self._scene.steps[self._key].decisions().ids)
        self.num_envs = len(self._agents)
        self.single_observation_space, self.single_action_space = (
            observation_space(self._spec),
            action_space(self._spec.actions),
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = action_space(self._spec.actions, self.num_envs)

    def _env_indices(self, steps: Steps) -> Ints:
        """Return which of the `num_envs` environments each entry belongs to."""
        indices = np.searchsorted(self._agents, steps.ids).clip(max=self.num_envs - 1)
        if (self._agents[indices] != steps.ids).any() or steps.decision_count not in (0, self.num_envs):
            raise SparringError(
                f"The agents of '{self._key}' come and go, or do not decide together, which a vector "
                "environment needs. Use UnityParallelEnv, or UnityGym."
            )
        return indices

    def _observe(self) -> tuple[Any, dict[str, Any], Steps]:
        asking = self._scene.steps[self._key].decisions()
        asking = asking.take(np.argsort(self._env_indices(asking)))
        info = dict(information(asking, slice(None)))
        return (
            pack(asking.observations, slice(None)),
            {**info, **{f"_{k}": ~asking.done for k in info}},
            asking,
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin all episodes anew."""
        super().reset(seed=seed)
        self._scene.restart(seed, options)
        self._scene.find(str(self._key))
        return self._observe()[:2]

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Act, and run until all ask again. Episodes can end in between."""
        indices = self._env_indices(self._scene.steps[self._key].decisions())
        self._scene.actions[self._key] = unpack(actions, self._spec.actions, self.num_envs).take(indices)
        rewards, finals = np.zeros(self.num_envs, np.float32), np.full(self.num_envs, None, object)
        ended, cut = np.zeros((2, self.num_envs), np.bool_)
        steps = None
        while steps is None or not steps.decision_count:
            self._scene.step()
            if (steps := self._scene.steps.get(self._key)) is not None:
                for row, index in zip(
                    steps.done.nonzero()[0], self._env_indices(steps)[steps.done], strict=True
                ):
                    if not ended[index]:  # a second end is of an episode that had no decision
                        ended[index], cut[index], finals[index] = (
                            True,
                            steps.interrupted[row],
                            pack(steps.observations, row),
                        )
                        rewards[index] = steps.rewards[row] + steps.group_rewards[row]
        observations, info, asking = self._observe()
        if ended.any():
            info |= {"final_obs": finals, "_final_obs": ended, "final_info": {}, "_final_info": ended}
        return (
            observations,
            np.where(ended, rewards, asking.rewards + asking.group_rewards),
            ended & ~cut,
            cut,
            info,
        )

    def close_extras(self, **options: Any) -> None:
        """End the game."""
        self._scene.environment.close()
