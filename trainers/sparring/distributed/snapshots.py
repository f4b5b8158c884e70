"""What a worker must be told of a policy. Weights are stored once, and no worker reads the same twice."""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sparring.algorithms.q_learning import EpsilonGreedy
from sparring.networks.state import State
from sparring.policies.base import Decider, Policy
from sparring.settings import BehaviorSettings

_COMPARE_SECONDS = 0.1  # a normalizer or an opponent changes without an update
_NORMALIZER = "normalizer."


class Snapshot(NamedTuple):
    """A decider at one moment."""

    settings: BehaviorSettings
    state: State
    version: int
    explores: bool
    epsilon: float | None


class PolicyChanges(NamedTuple):
    """How a decider differs from the snapshot that one worker has of it. This goes with each request."""

    has_weights: bool
    """Whether stored weights come beside the request."""
    normalizer: State | None
    """None if it is unchanged. It is small, and changes far more often than the weights of PPO."""
    version: int
    explores: bool
    epsilon: float | None

    def applied_to(self, old: Snapshot | None, stored: bytes | None) -> Snapshot:
        """Return the worker's new snapshot. `stored` is what `Publisher` stored, if `has_weights`."""
        if stored:
            settings, weights = pickle.loads(stored)
        else:
            assert old is not None
            settings, weights = old.settings, {}
        state = {**(old.state if old else {}), **weights, **(self.normalizer or {})}
        return Snapshot(settings, state, self.version, self.explores, self.epsilon)


class Published(NamedTuple):
    """A decider's state as workers get it. Each part stays the same object until its values change."""

    weights: Any
    """A reference into the object store."""
    normalizer: State


class Publisher:
    """Puts one decider's weights into the object store whenever they have changed."""

    def __init__(
        self, decider: Decider, settings: BehaviorSettings, least_steps: int, store: Callable[[bytes], Any]
    ) -> None:
        """Changes are held back until `least_steps` have been played since the weights were last stored."""
        self._decider, self._settings, self._least_steps, self._store = decider, settings, least_steps, store
        policy = getattr(decider, "policy", decider)  # it may be a way of exploring around one
        assert isinstance(policy, Policy)
        self._policy = policy
        self._weights: State = {}
        self._version, self._compared_at, self._next_step = policy.version, 0.0, 0
        self.latest = Published(None, {})

    def changes_since(self, held: Published | None, steps: int) -> PolicyChanges:
        """Return what a worker lacks of `latest`. `steps` is how many all workers have played so far."""
        is_due = self._policy.version != self._version or (
            time.monotonic() - self._compared_at > _COMPARE_SECONDS
        )
        if self.latest.weights is None or (is_due and steps >= self._next_step):
            self._publish(steps)
        weights, normalizer = self.latest
        return PolicyChanges(
            held is None or held.weights is not weights,
            None if held and held.normalizer is normalizer else normalizer,
            self._version,
            self._decider is not self._policy,
            self._decider.chance if isinstance(self._decider, EpsilonGreedy) else None,
        )

    def _publish(self, steps: int) -> None:
        self._version, self._compared_at = self._policy.version, time.monotonic()
        weights = self._policy.state()
        normalizer = {name: weights.pop(name) for name in list(weights) if name.startswith(_NORMALIZER)}
        if self.latest.weights is None or not _are_equal(weights, self._weights):
            # Pickled here, since Ray would give a worker read-only views that pin the store's memory.
            self.latest = self.latest._replace(weights=self._store(pickle.dumps((self._settings, weights))))
            self._weights, self._next_step = weights, steps + self._least_steps
        if not _are_equal(normalizer, self.latest.normalizer):
            self.latest = self.latest._replace(normalizer=normalizer)


def _are_equal(one: State, other: State) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in one)
