"""A neural network: the actor of `network_settings`, taught by cloning alone."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from sparring.export.graph import ActionNodes, Graph, Graphable
from sparring.imitation.behavioral_cloning import BehavioralCloning
from sparring.networks.adam import Adam
from sparring.networks.devices import choose_device, cpu_for, work_of
from sparring.offline.data import Dataset
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring.settings.offline import OfflineSettings
from sparring.settings.schedules import scheduled
from sparring_bridge.errors import NonFiniteError

_LEAST_STEPS = 1000  # of the optimiser, unless num_epoch is given: a small table needs many passes
_EPOCHS = 20


class Network(Graphable):
    """Answers within the range of values that it was shown."""

    samples = False

    def __init__(
        self,
        dataset: Dataset,
        settings: BehaviorSettings,
        rng: np.random.Generator,
        device: str | None,
        stopping: Callable[[], bool],
    ) -> None:
        own, examples = settings.hyperparameters, dataset.examples
        assert isinstance(own, OfflineSettings)
        policy = self._policy = ActorPolicy(examples.spec, settings, Resources(rng, choose_device(device)))
        self.spec, self.memory_size = policy.spec, policy.memory_size
        values = examples.actions.continuous
        self._middle, self._reach = (values.max(axis=0) + values.min(axis=0)) / 2, np.ptp(values, axis=0) / 2
        scaled = (values - self._middle) / np.where(self._reach, self._reach, 1).astype(np.float32)
        examples = examples._replace(actions=examples.actions._replace(continuous=scaled))
        if policy.normalizer:
            policy.normalizer.update(examples.features)

        cloning = BehavioralCloning(policy, Adam(policy.actor.parameters()), rng)
        epochs = own.num_epoch or max(_EPOCHS, _LEAST_STEPS // max(len(values) // own.batch_size, 1))
        with cpu_for(own.batch_size * work_of(policy.actor), torch.get_num_threads()):
            for epoch in range(epochs):
                cloning.epoch(
                    examples, own.batch_size, scheduled(own.learning_rate, "linear", epoch / epochs), stopping
                )
                if stopping():
                    raise KeyboardInterrupt
        if not cloning.optimizer.is_finite():
            raise NonFiniteError("The network became NaN or infinite. Lower learning_rate.")

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the actor, and put its values back into the data's units."""
        nodes = self._policy.export(graph, vectors, masks)
        if not nodes.greedy:
            return nodes
        return nodes._replace(greedy=graph.affine(nodes.greedy, np.diag(self._reach), self._middle))
