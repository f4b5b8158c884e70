"""What composes around PPO, POCA and SAC alike: reward signals, and cloning."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.networks.adam import FlatAdam
from sparring.networks.layers import to_array
from sparring.networks.state import State, nest, part_of
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.reward_signals.base import Signal, Transitions
from sparring.reward_signals.curiosity import Curiosity
from sparring.reward_signals.gail import Gail
from sparring.reward_signals.rnd import Rnd
from sparring.rollout.features import join_actions, join_sensors
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.behavior import CuriositySignal
from sparring.settings.hyperparameters import BatchSettings
from sparring.settings.schedules import scheduled
from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.errors import NonFiniteError

_SIGNALS: dict[str, Callable[..., Signal]] = {"curiosity": Curiosity, "gail": Gail, "rnd": Rnd}
_ROWS_AT_ONCE = 1024
_CLONING_EPOCHS = 3


class RewardSignals:
    """The K reward signals are in the order of their names, and a critic has values for each."""

    def __init__(
        self, policy: ActorPolicy, optimizer: FlatAdam, settings: BehaviorSettings, resources: Resources
    ) -> None:
        self._policy, self._settings, self._demos = policy, settings, resources.demos
        blocks = dict(sorted(settings.reward_signals.items()))
        self.names = list(blocks)
        self.gammas = np.array([block.gamma for block in blocks.values()], np.float32)
        self._strengths = np.array([block.strength for block in blocks.values()], np.float32)
        self.signals = {
            name: _SIGNALS[name](policy.spec, block, resources)
            for name, block in blocks.items()
            if isinstance(block, CuriositySignal)
        }
        self._outlive = np.array([n in self.signals and self.signals[n].outlives_episodes for n in blocks])
        self._cloning = (
            BehavioralCloning(policy, optimizer.twin(), resources.rng)
            if settings.behavioral_cloning
            else None
        )
        self._stats: dict[str, list[Tensor]] = defaultdict(list)

    def moves(self, experience: Trajectories) -> Transitions:
        """Return each step with what followed it."""
        features = join_sensors(experience.observations)
        return Transitions(
            features,
            join_actions(self._policy.actions(experience.record), self._policy.spec.actions),
            experience.following(features, join_sensors(experience.final_observations)),
            experience.following(np.zeros(experience.size, np.bool_), experience.terminated),
        )

    def goes_on(self, ended: Bools) -> Bools:
        """Return [N, K]: whether a signal's return includes what comes next."""
        return ~ended[:, None] | self._outlive

    @torch.no_grad()
    def rewards(self, extrinsic: Floats, moves: Transitions | None) -> Floats:
        """Return [N, K], times each strength. Only learned signals need `moves`."""
        columns = dict.fromkeys(self.names, extrinsic)
        for name, signal in self.signals.items():
            assert moves is not None
            starts = range(0, len(extrinsic), _ROWS_AT_ONCE)
            paid = torch.cat([signal.rewards(moves.take(slice(n, n + _ROWS_AT_ONCE))) for n in starts])
            columns[name] = to_array(paid)
            strength = self._settings.reward_signals[name].strength
            self._stats[f"Policy/{name.capitalize()} Reward per Step"].append(strength * paid.mean())
        return np.column_stack(list(columns.values())) * self._strengths

    def learn(self, moves: Transitions) -> None:
        """Give each learned signal one gradient step."""
        for signal in self.signals.values():
            for tag, value in signal.learn(moves).items():
                self._stats[tag].append(value)

    def conclude(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """End an update with any cloning. Return the numbers gathered since the last."""
        stats = {tag: torch.stack(values).mean().item() for tag, values in self._stats.items()}
        self._stats.clear()
        cloning, own = self._settings.behavioral_cloning, self._settings.hyperparameters
        if self._cloning and cloning and isinstance(own, BatchSettings):
            done = progress * self._settings.max_steps / cloning.steps if cloning.steps else 0
            rate = scheduled(own.learning_rate * cloning.strength, "linear", done)
            job = self._demos["behavioral_cloning"], cloning.batch_size or own.batch_size, rate, stopping
            epochs = range((cloning.num_epoch or _CLONING_EPOCHS) * (done < 1))
            with torch.enable_grad():
                losses = [self._cloning.epoch(*job, cloning.samples_per_update) for _ in epochs]
            stats["Losses/Pretraining Loss"] = float(np.mean(losses or 0))
        for name, signal in self.signals.items():
            if not signal.optimizer.is_finite():
                raise NonFiniteError(f"an update made the network of {name} NaN or infinite")
        return stats

    def state(self) -> State:
        """Return each signal's state, and the moments of cloning."""
        moments = nest(optimizer=self._cloning.optimizer.state()) if self._cloning else {}
        return nest(cloning=moments, **{name: signal.state() for name, signal in self.signals.items()})

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        for name, signal in self.signals.items():
            signal.load_state(part_of(state, name))
        if self._cloning:
            self._cloning.optimizer.load_state(part_of(state, "cloning.optimizer"))
