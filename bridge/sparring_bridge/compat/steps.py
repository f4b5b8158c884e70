"""Steps, in the shapes of `mlagents_envs.base_env`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.compat.specs import BehaviorSpec, own_spec
from sparring_bridge.core import specs
from sparring_bridge.core.steps import Steps

_Step = TypeVar("_Step")


class DecisionStep(NamedTuple):
    """One agent that asks. In a mask, True is *forbidden*."""

    obs: list[Floats]
    reward: float
    agent_id: int
    action_mask: list[Bools] | None
    group_id: int
    group_reward: float


class TerminalStep(NamedTuple):
    """One agent whose episode has ended."""

    obs: list[Floats]
    reward: float
    interrupted: bool
    agent_id: int
    group_id: int
    group_reward: float


class _ByAgent(Mapping[int, _Step]):
    agent_id: Array

    @cached_property
    def agent_id_to_index(self) -> dict[int, int]:
        """Each agent's row."""
        return {agent: row for row, agent in enumerate(self.agent_id.tolist())}

    def __len__(self) -> int:
        return len(self.agent_id)

    def __iter__(self) -> Iterator[int]:
        return iter(self.agent_id.tolist())


@dataclass(eq=False)
class DecisionSteps(_ByAgent[DecisionStep]):
    """The agents that ask, as arrays and by id."""

    obs: list[Floats]
    reward: Floats
    agent_id: Array
    action_mask: list[Bools] | None
    group_id: Array
    group_reward: Floats

    def __getitem__(self, agent_id: int) -> DecisionStep:
        row = self.agent_id_to_index[agent_id]
        masks = self.action_mask and [mask[row] for mask in self.action_mask]
        return DecisionStep(
            [o[row] for o in self.obs],
            self.reward[row],
            agent_id,
            masks,
            self.group_id[row],
            self.group_reward[row],
        )

    @staticmethod
    def empty(spec: BehaviorSpec) -> DecisionSteps:
        """Return one with no agents."""
        return official_steps(None, own_spec(spec))[0]


@dataclass(eq=False)
class TerminalSteps(_ByAgent[TerminalStep]):
    """The agents whose episodes have ended, as arrays and by id."""

    obs: list[Floats]
    reward: Floats
    interrupted: Bools
    agent_id: Array
    group_id: Array
    group_reward: Floats

    def __getitem__(self, agent_id: int) -> TerminalStep:
        row = self.agent_id_to_index[agent_id]
        results = (
            self.reward[row],
            self.interrupted[row],
            agent_id,
            self.group_id[row],
            self.group_reward[row],
        )
        return TerminalStep([o[row] for o in self.obs], *results)

    @staticmethod
    def empty(spec: BehaviorSpec) -> TerminalSteps:
        """Return one with no agents."""
        return official_steps(None, own_spec(spec))[1]


def official_steps(steps: Steps | None, spec: specs.BehaviorSpec) -> tuple[DecisionSteps, TerminalSteps]:
    """Translate a message's entries, or the lack of any."""
    if steps is None:
        steps = Steps.asking(
            np.zeros(0, np.int64), [np.zeros((0, *s.shape)) for s in spec.sensors], spec.actions.choices
        )
    ask, end = steps.take(~steps.done), steps.take(steps.done)
    masks = [~ask.allowed[:, branch] for branch in spec.actions.branch_slices if ask.size] or None
    return (
        DecisionSteps(list(ask.observations), ask.rewards, ask.ids, masks, ask.group_ids, ask.group_rewards),
        TerminalSteps(
            list(end.observations), end.rewards, end.interrupted, end.ids, end.group_ids, end.group_rewards
        ),
    )


def own_steps(asking: DecisionSteps, ending: TerminalSteps, spec: specs.BehaviorSpec) -> Steps:
    """Translate back, also from the real `mlagents_envs`. Ends come first, as it does not keep the order."""
    parts = []
    for source in ending, asking:
        part = Steps.asking(np.asarray(source.agent_id, np.int64), source.obs, spec.actions.choices)
        part.rewards[:], part.group_ids[:], part.group_rewards[:] = (
            source.reward,
            source.group_id,
            source.group_reward,
        )
        parts.append(part)
    parts[0].done[:], parts[0].interrupted[:] = True, ending.interrupted
    if asking.action_mask and len(asking):
        parts[1].allowed[:] = np.concatenate(asking.action_mask, axis=1) == 0
    return Steps.join(parts)
