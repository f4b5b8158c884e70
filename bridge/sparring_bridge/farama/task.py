"""A Gymnasium task, as one of our environments."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sparring_bridge.core.environment import Environment, Tick
from sparring_bridge.core.specs import ActionSpec, BehaviorKey, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import SparringError
from sparring_bridge.side_channel.samplers import Sampler


class GymTask(Environment):
    """Each copy is an agent. Pictures of bytes become images, and all else one flat vector."""

    def __init__(self, task: str, copies: int, seed: int, options: Mapping[str, Any]) -> None:
        try:
            self._copies = [gymnasium.make(task, **options) for _ in range(copies)]
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise SparringError(f"Gymnasium cannot make '{task}': {error}") from None
        self._seen, self._acts = self._copies[0].observation_space, self._copies[0].action_space
        self._is_picture = len(self._seen.shape or ()) == 3 and self._seen.dtype == np.uint8
        if not self._seen.is_np_flattenable:
            raise SparringError(f"'{task}' observes {self._seen}, which has no fixed size.")
        shape = self._observe(self._seen.sample()).shape
        sensor = SensorSpec("observation", shape, SensorKind.IMAGE if self._is_picture else SensorKind.VECTOR)
        self._key = BehaviorKey(re.sub(r"^.*[:/]|-v\d+$", "", task))
        self.specs = {self._key.name: BehaviorSpec((sensor,), self._action_spec(task))}
        self._seed: int | None = seed
        self._actions: Actions | None = None
        self._is_due = self._reset_wanted = True

    def _action_spec(self, task: str) -> ActionSpec:
        if isinstance(self._acts, spaces.Box) and self._acts.is_bounded():
            return ActionSpec(self._acts.low.size)
        if isinstance(self._acts, spaces.Discrete):
            return ActionSpec(0, (int(self._acts.n),))
        if isinstance(self._acts, spaces.MultiDiscrete):
            return ActionSpec(0, tuple(self._acts.nvec.ravel().tolist()))
        raise SparringError(
            f"'{task}' acts in {self._acts}. Wrap it into a bounded Box, Discrete or MultiDiscrete."
        )

    def _observe(self, observation: Any) -> Any:
        return (
            observation.transpose(2, 0, 1) / 255
            if self._is_picture
            else spaces.flatten(self._seen, observation)
        )

    def _act(self, continuous: Any, discrete: Any) -> Any:
        space: Any = self._acts
        if isinstance(space, spaces.Box):
            shares = (continuous.clip(-1, 1).reshape(space.shape) + 1) / 2
            return (space.low + shares * (space.high - space.low)).astype(space.dtype)
        return (
            int(space.start + discrete[0])
            if isinstance(space, spaces.Discrete)
            else space.start + discrete.reshape(space.shape)
        )

    def receive(self, timeout: float) -> Tick:
        """Step every copy, and restart those that end."""
        if not self._is_due:
            return Tick()
        entries = []
        for agent, copy in enumerate(self._copies):
            ended = cut = False
            if self._actions is not None and not self._reset_wanted:
                seen, reward, ended, cut, _ = copy.step(self._act(*self._actions.take(np.array(agent))))
                entries.append((agent, self._observe(seen), reward, ended or cut, cut and not ended))
            if self._reset_wanted or ended or cut:
                seen, _ = copy.reset(seed=None if self._seed is None else self._seed % 2**31 + agent)
                entries.append((agent, self._observe(seen), 0, False, False))
        ids, observations, *results = zip(*entries, strict=True)
        steps = Steps.asking(
            np.array(ids, np.int64), [np.array(observations)], self.specs[self._key.name].actions.choices
        )
        steps.rewards[:], steps.done[:], steps.interrupted[:] = results
        abandoned = (0,) if self._reset_wanted and self._seed is None else ()
        self._seed, self._is_due, self._reset_wanted = None, False, False
        return Tick({self._key: steps}, abandoned=abandoned)

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Keep the actions for the next `receive`."""
        self._actions, self._is_due = actions.get(self._key), True

    def reset(self) -> None:
        """Restart every copy in place of the next step."""
        self._reset_wanted = True

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Raise an error, since a Gymnasium task has no environment parameters."""
        raise SparringError(f"A Gymnasium task has no environment parameter '{name}'. Use --option.")

    def close(self) -> None:
        """Close every copy."""
        for copy in self._copies:
            copy.close()
