"""A whole scene, as a PettingZoo parallel environment."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from sparring_bridge.core.specs import BehaviorKey
from sparring_bridge.farama.scene import Scene, Source, information
from sparring_bridge.farama.spaces import action_space, observation_space, pack, sampling_mask, unpack


class UnityParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Agents are named `Behavior?team=0?agent_id=7`, and each plays one episode between two resets.

    One that did not ask repeats its observation, has `info["asks"]` False, and its action is unused.
    Unity does not announce who may join, so `possible_agents` holds those seen so far.
    """

    def __init__(self, source: Source) -> None:
        self.metadata, self.render_mode = {"name": "sparring", "render_modes": []}, None
        self._scene = Scene(source)
        self._latest: dict[str, tuple[Any, dict[str, Any]]] = {}  # of those who play
        self._asking: dict[str, tuple[BehaviorKey, int]] = {}
        self._finished: set[str] = set()
        self._seeds = np.random.default_rng()  # of the action spaces of those who join later
        self.agents: list[str] = []
        self.possible_agents: list[str] = []
        self.observation_spaces: dict[str, spaces.Space[Any]] = {}
        self.action_spaces: dict[str, spaces.Space[Any]] = {}
        for key, steps in self._scene.steps.items():
            for number in steps.ids.tolist():
                self._admit(f"{key}?agent_id={number}")

    def _admit(self, agent: str) -> str:
        if agent not in self.action_spaces:
            spec = self._scene.environment.specs[BehaviorKey.parse(agent.rpartition("?agent_id=")[0]).name]
            self.possible_agents.append(agent)
            self.observation_spaces[agent], self.action_spaces[agent] = (
                observation_space(spec),
                action_space(spec.actions),
            )
            self.action_spaces[agent].seed(int(self._seeds.integers(2**31)))
        return agent

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """Return that of an agent's behavior."""
        return self.observation_spaces[self._admit(agent)]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Return that of an agent's behavior."""
        return self.action_spaces[self._admit(agent)]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """Begin all episodes anew."""
        self._scene.restart(seed, options)
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
            for space in self.action_spaces.values():
                space.seed(int(self._seeds.integers(2**31)))
        while not any(steps.decision_count for steps in self._scene.steps.values()):
            self._scene.step()
        self._latest, self._finished = {}, set()
        observations, *_, infos = self._read()
        return {a: observations[a] for a in self.agents}, {a: infos[a] for a in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Act, and run to the next message."""
        for agent in actions.keys() & self._asking.keys():
            key, row = self._asking[agent]
            answer = unpack(actions[agent], self._scene.environment.specs[key.name].actions, 1)
            for column, values in zip(self._scene.actions[key], answer, strict=True):
                column[row] = values[0]
        self._scene.step()
        return self._read()

    def _read(self) -> tuple[dict[str, Any], ...]:
        results = {
            a: (seen, 0.0, False, False, {**info, "asks": False}) for a, (seen, info) in self._latest.items()
        }
        self._asking = {}
        for key, steps in self._scene.steps.items():
            answers = (~steps.done).cumsum() - 1
            for row, number in enumerate(steps.ids.tolist()):
                agent, is_done, is_cut = (
                    f"{key}?agent_id={number}",
                    bool(steps.done[row]),
                    bool(steps.interrupted[row]),
                )
                if agent in self._finished or (is_done and agent not in self._latest):
                    continue
                # PettingZoo's users expect the mask in Gymnasium's nested form.
                space, seen = self.action_space(agent), pack(steps.observations, row)
                info = {name: sampling_mask(space, mask) for name, mask in information(steps, row).items()}
                info["asks"] = not is_done
                reward = (
                    float(steps.rewards[row] + steps.group_rewards[row]) + results[agent][1]
                    if agent in results
                    else 0.0
                )
                results[agent] = seen, reward, is_done and not is_cut, is_cut, info
                self._latest[agent], self._asking[agent] = (seen, info), (key, answers[row])
                if is_done:
                    self._finished.add(agent)
                    del self._latest[agent], self._asking[agent]
        self.agents = list(self._latest)
        return tuple({agent: result[index] for agent, result in results.items()} for index in range(5))

    def close(self) -> None:
        """End the game."""
        self._scene.environment.close()
