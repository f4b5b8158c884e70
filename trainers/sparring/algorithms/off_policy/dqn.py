"""Deep Q-learning (Mnih et al., 2015), with double Q (van Hasselt et al., 2016) and n-step targets."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from sparring.algorithms.off_policy.base import OffPolicyLearner
from sparring.algorithms.q_learning import (
    EpsilonGreedy,
    NStepTransitions,
    n_step_transitions,
    require_choices,
)
from sparring.export.graph import FORBIDDEN, ActionNodes, Graph
from sparring.networks.body import Body
from sparring.networks.critic import Critic
from sparring.networks.layers import Tape, to_array
from sparring.networks.state import State, load_module, module_state, nest, part_of
from sparring.policies.base import Resources
from sparring.policies.vector_policy import GreedyPolicy
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import DqnSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Floats


class QNetworkPolicy(GreedyPolicy):
    """A network with one value for each choice."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        require_choices(spec.actions)
        super().__init__(spec, normalize=settings.network_settings.normalize)
        self._device = resources.device
        self.network = Critic(
            Body(spec, settings.network_settings, resources.rng), resources.rng, spec.actions.choices
        )
        self.network.to(self._device)

    @torch.inference_mode()
    def outputs(self, features: Floats) -> tuple[Floats, Floats]:
        """The scores are the values."""
        return features[:, :0], to_array(self.network.forward(torch.from_numpy(features).to(self._device)))

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the normalizer and the network."""
        values = self.network.export(graph, self.export_scale(graph, vectors))
        return ActionNodes(logits=graph.mask(values, masks))

    def weights(self) -> dict[str, State]:
        """Return the network's."""
        return {"network": module_state(self.network)}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the network's."""
        load_module(self.network, part_of(state, "network"))


class Dqn(OffPolicyLearner):
    """Moves each value toward its rewards plus a slower copy's estimate of what follows them."""

    policy: QNetworkPolicy
    tags = "Losses/Value Loss", "Policy/Extrinsic Value Estimate"

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        assert isinstance(settings.hyperparameters, DqnSettings)
        self._settings, self._signal = settings.hyperparameters, settings.reward_signals["extrinsic"]
        self.policy = QNetworkPolicy(spec, settings, resources)
        self.target = copy.deepcopy(self.policy.network)
        self._target_values = nn.utils.parameters_to_vector(self.target.parameters()).detach()
        nn.utils.vector_to_parameters(self._target_values, self.target.parameters())
        super().__init__(self.policy.network, self.policy.network.body.learning, self._settings, resources)
        self._exploration_policy = EpsilonGreedy(self.policy, self._settings, resources.rng)
        self._branches = list(spec.actions.branches)
        self._target_age = 0.0  # in steps played

    @property
    def exploration_policy(self) -> EpsilonGreedy:
        """The policy, with random actions mixed in."""
        return self._exploration_policy

    def set_progress(self, progress: float) -> None:
        """Explore less as the run goes on."""
        self._exploration_policy.set_progress(progress)

    def rows(self, experience: Trajectories) -> Sequence[Array]:
        """Store transitions."""
        return n_step_transitions(experience, self.policy.spec.actions, self._settings.n_step, self._signal)

    def prepare(self, columns: list[Array]) -> Sequence[Array]:
        """Normalise as of now."""
        stored, scale = NStepTransitions._make(columns), self.policy.scale
        return stored._replace(vectors=scale(stored.vectors), next_vectors=scale(stored.next_vectors))

    def next_values(self, features: Tensor, allowed: Tensor) -> Tensor:
        """Return [B, 1]: the target network's value of the best allowed choice, averaged over the branches.

        With double Q the learning network says which is best, so that the target's errors are not maximised.
        """
        values = self.target.forward(features)
        merits = self.policy.network.forward(features) if self._settings.double_q else values
        merits = torch.where(allowed, merits, FORBIDDEN)
        if len(self._branches) == 1:
            return values.gather(1, merits.argmax(dim=1, keepdim=True))
        pairs = zip(values.split(self._branches, dim=1), merits.split(self._branches, dim=1), strict=True)
        return torch.stack([v.gather(1, m.argmax(dim=1, keepdim=True)) for v, m in pairs]).mean(dim=0)

    def learn(self, batch: Sequence[Tensor], learning_rate: float) -> Sequence[Tensor]:
        """Take one step against the squared error. Huber's loss would make light of rare deaths."""
        features, columns, returns, discounts, next_features, next_allowed = batch
        targets = torch.addcmul(returns, discounts, self.next_values(next_features, next_allowed))
        tape: Tape = []
        values = self.policy.network.record(features, tape)
        taken = values.gather(1, columns)
        errors = taken - targets
        self.policy.network.learn(values.zero_().scatter_(1, columns, errors * (2 / errors.numel())), tape)
        self.optimizer.step(learning_rate)

        self._target_age += self._settings.steps_per_update
        if self._target_age >= self._settings.target_update_interval:
            self._target_age %= self._settings.target_update_interval
            self._target_values.lerp_(self.optimizer.values, self._settings.tau)
        return errors.square_(), taken

    def state(self) -> State:
        """Return the target network and the optimiser's moments."""
        return nest(target=module_state(self.target), optimizer=self.optimizer.state())

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        load_module(self.target, part_of(state, "target"))
        self.optimizer.load_state(part_of(state, "optimizer"))
