"""`UnityToGymWrapper`, with the original's options and spaces, on Gymnasium's interface."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring_bridge.arrays import Array
from sparring_bridge.compat.base_env import BaseEnv, DecisionSteps, TerminalSteps
from sparring_bridge.errors import SparringError

log = logging.getLogger(__name__)


class UnityGymException(gymnasium.error.Error, SparringError):
    """A scene that the wrapper cannot play, or a call out of turn."""


class ActionFlattener:
    """Numbers every combination of the branches' choices. The last branch counts fastest."""

    def __init__(self, branched_action_space: Sequence[int]) -> None:
        combinations = itertools.product(*map(range, branched_action_space))
        self.action_lookup = dict(enumerate(map(list, combinations)))
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(self.action_lookup))

    def lookup_action(self, action: Any) -> list[int]:
        """Return each branch's choice."""
        return self.action_lookup[np.asarray(action).item()]


class UnityToGymWrapper(gymnasium.Env[Any, Any]):
    """A scene with one behavior and one agent. It takes any `BaseEnv`, and closes it with itself."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    reward_range = -float("inf"), float("inf")

    def __init__(
        self,
        unity_env: BaseEnv,
        uint8_visual: bool = False,
        flatten_branched: bool = False,
        allow_multiple_obs: bool = False,
        action_space_seed: int | None = None,
    ) -> None:
        """Start the scene.

        Args:
            unity_env: A `UnityEnvironment` or a `MockEnvironment`.
            uint8_visual: Give images as bytes from 0 to 255, and not as floats from 0 to 1.
            flatten_branched: Make several branches one `Discrete`, and not a `MultiDiscrete`.
            allow_multiple_obs: Give a tuple of each image and then all vectors joined, and not its first.
            action_space_seed: Seeds `action_space.sample`.
        """
        self._env, self.uint8_visual, self._allow_multiple_obs = unity_env, uint8_visual, allow_multiple_obs
        self._flattener: ActionFlattener | None = None
        self._is_closed = self._has_mentioned_seed = self.game_over = False
        self.visual_obs: Array | None = None
        """The latest image of the first camera, [channels, height, width]."""
        if not unity_env.behavior_specs:
            unity_env.step()
        if len(names := list(unity_env.behavior_specs)) != 1:
            raise UnityGymException(
                f"The wrapper plays one behavior, and the scene has: {', '.join(names) or 'none'}. "
                "For several, use sparring_bridge.farama."
            )
        self.name = names[0]
        self.group_spec = unity_env.behavior_specs[self.name]
        self.observation_space = self._make_observation_space()
        self._restart()
        self.action_space = self._make_action_space(flatten_branched)
        if action_space_seed is not None:
            self.action_space.seed(action_space_seed)

    def _make_observation_space(self) -> spaces.Space[Any]:
        sensors = self.group_spec.observation_specs
        high, dtype = (255, np.uint8) if self.uint8_visual else (1, np.float32)
        parts = [spaces.Box(0, high, each.shape, dtype) for each in sensors if len(each.shape) == 3]
        if parts:
            self.render_mode = "rgb_array"
        elif self.uint8_visual:
            log.warning("uint8_visual has no effect: '%s' has no visual observation.", self.name)
        if size := sum(each.shape[0] for each in sensors if len(each.shape) == 1):
            parts.append(spaces.Box(-np.inf, np.inf, (size,), np.float32))
        if not parts:
            raise UnityGymException(f"'{self.name}' has no vector or visual observation. Give it a sensor.")
        if others := [each.name for each in sensors if len(each.shape) not in (1, 3)]:
            log.warning("The wrapper gives only vectors and images, so it leaves out %s.", ", ".join(others))
        if len(parts) > 1 and not self._allow_multiple_obs:
            log.warning("Only the first image is given. For all observations, set allow_multiple_obs=True.")
        return spaces.Tuple(parts) if self._allow_multiple_obs else parts[0]

    def _make_action_space(self, flatten_branched: bool) -> spaces.Space[Any]:
        spec = self.group_spec.action_spec
        self.action_size = spec.continuous_size + spec.discrete_size
        if spec.is_continuous():
            if flatten_branched:
                log.warning("flatten_branched has no effect: '%s' has continuous actions.", self.name)
            return spaces.Box(-1, 1, (spec.continuous_size,), np.float32)
        if not spec.is_discrete():
            raise UnityGymException(
                f"The wrapper takes continuous actions or discrete ones, and '{self.name}' has both or "
                "neither. sparring_bridge.farama.single.UnityGym takes both."
            )
        if spec.discrete_size == 1:
            return spaces.Discrete(spec.discrete_branches[0])
        if flatten_branched:
            self._flattener = ActionFlattener(spec.discrete_branches)
            return self._flattener.action_space
        return spaces.MultiDiscrete(list(spec.discrete_branches))

    def _restart(self) -> DecisionSteps:
        self._env.reset()
        while not len(asking := self._agent_steps()[0]):
            self._env.step()
        self.game_over = False
        return asking

    def _agent_steps(self) -> tuple[DecisionSteps, TerminalSteps]:
        asking, ended = self._env.get_steps(self.name)
        if (count := max(len(asking), len(ended))) > 1:
            raise UnityGymException(
                f"The wrapper plays one agent, and the scene has {count}. Remove the others, or use "
                "sparring_bridge.farama.vector.UnityVectorEnv."
            )
        return asking, ended

    def _observe(self, steps: DecisionSteps | TerminalSteps) -> Any:
        parts: list[Array] = [values[0] for values in steps.obs if values.ndim == 4]
        if self.uint8_visual:
            parts = [(255 * image).clip(0, 255).astype(np.uint8) for image in parts]
        self.visual_obs = parts[0] if parts else None
        if vectors := [values[0] for values in steps.obs if values.ndim == 2 and values.size]:
            parts.append(np.concatenate(vectors))
        return tuple(parts) if self._allow_multiple_obs else parts[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Restart the scene. `info["step"]` is the agent's `DecisionSteps`."""
        if options:
            raise UnityGymException("reset takes no options. Use an EnvironmentParametersChannel.")
        super().reset(seed=seed)
        if seed is not None:
            self.seed(seed)
        asking = self._restart()
        return self._observe(asking), {"step": asking}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Act, and run until the agent asks again or ends. Reaching Max Step is `truncated`."""
        if self.game_over:
            raise UnityGymException("The episode has ended. Call reset before the next step.")
        spec = self.group_spec.action_spec
        answer = spec.empty_action(1)  # in the type of whichever package the environment is from
        values = np.reshape(self._flattener.lookup_action(action) if self._flattener else action, -1)
        (answer.continuous if spec.is_continuous() else answer.discrete)[0] = values.reshape(self.action_size)
        self._env.set_actions(self.name, answer)
        self._env.step()
        asking, ended = self._agent_steps()
        while not (asking or ended):  # the original's step also returns at a message with no agent
            self._env.step()
            asking, ended = self._agent_steps()
        self.game_over = len(ended) > 0
        steps = ended if self.game_over else asking
        truncated = self.game_over and bool(ended.interrupted[0])
        terminated = self.game_over and not truncated
        return self._observe(steps), float(steps.reward[0]), terminated, truncated, {"step": steps}

    def render(self, mode: str = "rgb_array") -> Any:
        """Return the latest image of the first camera as Gymnasium wants it: bytes [height, width, 3]."""
        if (image := self.visual_obs) is None:
            return None
        image = image if self.uint8_visual else (255 * image).clip(0, 255).round().astype(np.uint8)
        return image[[-3, -2, -1] if len(image) >= 3 else [-1] * 3].transpose(1, 2, 0)  # a stack's newest

    def seed(self, seed: Any = None) -> None:
        """Say once that it cannot: Unity takes its seed only as it connects."""
        if not self._has_mentioned_seed:
            log.warning("A running game cannot be seeded. Give the seed to UnityEnvironment.")
        self._has_mentioned_seed = True

    def close(self) -> None:
        """End the game. Gymnasium may call this more than once."""
        if not self._is_closed:
            self._is_closed = True
            self._env.close()
