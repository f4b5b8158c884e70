"""Deciding in another process, from plain arrays."""

from __future__ import annotations

from sparring.algorithms.base import make_policy
from sparring.algorithms.q_learning import EpsilonGreedy
from sparring.distributed.snapshots import Snapshot
from sparring.policies.base import Decider, Decision, Resources
from sparring.policies.vector_policy import GreedyPolicy
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.core.steps import Agents


class RemotePolicy(Decider):
    """Follows a decider from snapshot to snapshot. Its agents' memories and its noise are its own."""

    def __init__(self, spec: BehaviorSpec, snapshot: Snapshot, resources: Resources) -> None:
        self.spec, self._rng = spec, resources.rng
        self._policy = make_policy(spec, snapshot.settings, resources)
        self.follow(snapshot)

    def follow(self, snapshot: Snapshot) -> None:
        """Decide as the original then did."""
        self._policy.load_state(snapshot.state)
        self._decider: Decider = self._policy.exploration_policy if snapshot.explores else self._policy
        if snapshot.epsilon is not None:
            assert isinstance(self._policy, GreedyPolicy)
            self._decider = EpsilonGreedy(self._policy, snapshot.epsilon, self._rng)

    def respond(self, steps: Steps) -> Decision:
        """Answer as the original would."""
        return self._decider.respond(steps)

    def abandon(self, agents: Agents) -> None:
        """Clear the memories of some agents."""
        self._decider.abandon(agents)
