"""All the reward signals of one behavior: the game's own, and any learned ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.networks.layers import to_array
from sparring.networks.state import State, nest, part_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.reward_signals.base import RewardProvider, Transitions
from sparring.reward_signals.curiosity import Curiosity
from sparring.reward_signals.gail import Gail
from sparring.reward_signals.rnd import Rnd
from sparring.rollout.features import join_actions
from sparring.rollout.observations import VALUES_AT_ONCE
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.behavior import CuriositySignal
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.errors import NonFiniteError

_PROVIDERS: dict[str, Callable[..., RewardProvider]] = {"curiosity": Curiosity, "gail": Gail, "rnd": Rnd}
_MOST_ROWS = 1024


class RewardSignals:
    """The K signals are in the order of their names. A critic has a value head for each."""

    def __init__(self, policy: ActorPolicy, settings: BehaviorSettings, resources: Resources) -> None:
        self._policy, self._settings = policy, dict(sorted(settings.reward_signals.items()))
        self.names = list(self._settings)
        self.gammas = np.array([each.gamma for each in self._settings.values()], np.float32)
        self._strengths = np.array([each.strength for each in self._settings.values()], np.float32)
        self.providers = {
            name: _PROVIDERS[name](policy.spec, each, resources)
            for name, each in self._settings.items()
            if isinstance(each, CuriositySignal)
        }
        self._ignores_ends = np.array(
            [name in self.providers and self.providers[name].ignores_episode_ends for name in self.names]
        )
        self.needs_terminal_observations = bool(self._ignores_ends.any())
        self._stats: dict[str, list[Tensor]] = defaultdict(list)

    def transitions(self, trajectories: Trajectories) -> Transitions:
        """Return each step with where it led."""
        steps, count = np.arange(trajectories.size), len(trajectories.lengths)
        return Transitions(
            trajectories.observations,
            join_actions(self._policy.actions(trajectories.outputs), self._policy.spec.actions),
            trajectories.all_observations[trajectories.shifted(steps, len(steps) + np.arange(count))],
            trajectories.shifted(np.zeros(len(steps), np.bool_), trajectories.terminated),
        )

    def continues(self, terminated: Bools) -> Bools:
        """Return [N, K]: whether a signal's return includes the next state's value."""
        return ~terminated[:, None] | self._ignores_ends

    @torch.no_grad()
    def rewards(self, extrinsic: Floats, transitions: Transitions | None) -> Floats:
        """Return [N, K], times each signal's strength. Only learned signals need the `transitions`."""
        columns, size = (
            dict.fromkeys(self.names, extrinsic),
            min(_MOST_ROWS, VALUES_AT_ONCE // self._policy.inputs + 1),
        )
        for name, provider in self.providers.items():
            assert transitions
            parts = (transitions.take(slice(start, start + size)) for start in range(0, len(extrinsic), size))
            rewards = torch.cat([provider.rewards(part) for part in parts])
            columns[name] = to_array(rewards)
            tag = f"Policy/{name.capitalize()} Reward per Step"
            self._stats[tag].append(self._settings[name].strength * rewards.mean())
        return np.column_stack(list(columns.values())) * self._strengths

    def update(self, transitions: Transitions) -> None:
        """Give each learned signal one gradient step."""
        for provider in self.providers.values():
            for tag, value in provider.update(transitions).items():
                self._stats[tag].append(value)

    def pop_stats(self) -> dict[str, float]:
        """Return the means of the stats since the last call. Raise if a signal's network has broken."""
        for name, provider in self.providers.items():
            if not provider.optimizer.is_finite():
                raise NonFiniteError(f"an update made the network of {name} NaN or infinite")
        stats, self._stats = self._stats, defaultdict(list)
        return {tag: torch.stack(values).mean().item() for tag, values in stats.items()}

    def state(self) -> State:
        """Return each learned signal's state, under its name."""
        return nest(**{name: provider.state() for name, provider in self.providers.items()})

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        for name, provider in self.providers.items():
            provider.load_state(part_of(state, name))
