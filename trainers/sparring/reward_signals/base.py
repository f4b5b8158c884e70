"""What the learned reward signals share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from sparring.networks.adam import FlatAdam
from sparring.networks.normalizer import Normalizer
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.policies.base import Resources
from sparring.rollout.features import vector_size
from sparring.settings.behavior import CuriositySignal
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Bools, Floats


class Transitions(NamedTuple):
    """N steps, as the game sent and got them."""

    features: Floats  # [N, inputs]
    actions: Floats  # [N, continuous + choices], from `join_actions`
    next_features: Floats  # [N, inputs]
    ended: Bools  # [N]

    def take(self, rows: Array | slice) -> Transitions:
        """Select rows."""
        return Transitions._make(column[rows] for column in self)


class Signal(nn.Module, ABC):
    """A network that pays for steps, and learns from them."""

    outlives_episodes: ClassVar[bool] = True
    """Whether its return goes on past an episode's end. If not, a reward for novelty makes death costly."""
    optimizer: FlatAdam

    def __init__(self, spec: BehaviorSpec, settings: CuriositySignal, resources: Resources) -> None:
        super().__init__()
        self._spec, self._settings, self._resources = spec, settings, resources
        # ML-Agents drops any memory here too, and a notice says so when the config is read.
        self._network = settings.network_settings.model_copy(update={"memory": None})
        size = vector_size(spec)
        self.normalizer = Normalizer(size) if self._network.normalize and size else None

    def _finish(self) -> None:
        """Follows the making of the layers."""
        self.to(self._resources.device)
        self.optimizer = FlatAdam(each for each in self.parameters() if each.requires_grad)

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._resources.device)

    def _scaled(self, features: Floats) -> Tensor:
        return self._tensor(self.normalizer(features) if self.normalizer else features)

    @abstractmethod
    def rewards(self, moves: Transitions) -> Tensor:
        """Return [N], before `strength`."""

    @abstractmethod
    def loss(self, moves: Transitions) -> tuple[Tensor, dict[str, Tensor]]:
        """Return what to descend, and numbers by TensorBoard tag."""

    def learn(self, moves: Transitions) -> dict[str, Tensor]:
        """Take one gradient step."""
        if self.normalizer:
            self.normalizer.update(moves.features)
        with torch.enable_grad():
            loss, stats = self.loss(moves)
            self.optimizer.descend(loss, self._settings.learning_rate)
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
