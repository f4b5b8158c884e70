"""What the learned reward signals share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from sparring.networks.adam import Adam
from sparring.networks.normalizer import Normalizer
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.policies.base import Resources
from sparring.rollout.features import vector_size
from sparring.rollout.observations import Observations
from sparring.settings.behavior import CuriositySignal
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Bools, Floats


class Transitions(NamedTuple):
    """N steps, each with where it led."""

    observations: Observations
    actions: Floats  # [N, continuous + choices], from `join_actions`
    next_observations: Observations
    terminated: Bools  # [N]

    def take(self, rows: Array | slice) -> Transitions:
        """Select rows."""
        return Transitions._make(column[rows] for column in self)


class RewardProvider(nn.Module, ABC):
    """A network that gives each step a reward, and learns from the steps."""

    ignores_episode_ends: ClassVar[bool] = True
    """Whether its return goes on past an episode's end. If not, a reward for novelty makes death costly."""
    optimizer: Adam

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        super().__init__()
        self._spec, self._settings, self._resources = spec, settings, resources
        # ML-Agents drops any memory here too, and a notice says so when the config is read.
        self._network = settings.network_settings.model_copy(update={"memory": None})
        size = vector_size(spec)
        self.normalizer = Normalizer(size) if self._network.normalize and size else None

    def _make_optimizer(self) -> None:
        """Call this once the layers are made."""
        self.to(self._resources.device)
        self.optimizer = Adam(self.parameters())

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._resources.device)

    def _normalized(self, features: Floats) -> Tensor:
        return self._tensor(self.normalizer(features) if self.normalizer else features)

    @abstractmethod
    def rewards(self, transitions: Transitions) -> Tensor:
        """Return [N], before `strength`."""

    @abstractmethod
    def loss(self, transitions: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss, and stats by TensorBoard tag."""

    def update(self, transitions: Transitions) -> dict[str, Tensor]:
        """Take one gradient step."""
        if self.normalizer:
            self.normalizer.update(transitions.observations.features(only_vectors=True))
        loss, stats = self.loss(transitions)
        self.optimizer.minimize(loss, self._settings.learning_rate)
        return {tag: value.detach() for tag, value in stats.items()}

    def state(self) -> State:
        """Return the weights, the optimiser's moments and the normalizer's sums."""
        sums = self.normalizer.state() if self.normalizer else {}
        return nest(network=module_state(self), optimizer=self.optimizer.state(), normalizer=sums)

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        load_module(self, part_of(state, "network"))
        self.optimizer.load_state(part_of(state, "optimizer"))
        if self.normalizer:
            self.normalizer.load_state(part_of(state, "normalizer"))
