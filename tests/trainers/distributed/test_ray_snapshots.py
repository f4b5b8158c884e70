"""What the learner tells its workers of a policy. A list stands in for the object store."""

import pickle

import numpy as np
import pytest
import torch

from sparring.algorithms.base import make_policy
from sparring.algorithms.q_learning import EpsilonGreedy
from sparring.distributed import snapshots
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec

SPEC = BehaviorSpec((SensorSpec("Vector", (4,)),), ActionSpec(0, (3,)))


def new_policy(trainer_type="ppo", seed=0):
    block = {"trainer_type": trainer_type, "network_settings": {"normalize": True}}
    settings = BehaviorSettings.model_validate(block)
    return make_policy(SPEC, settings, Resources(np.random.default_rng(seed), torch.device("cpu"))), settings


class Follower:
    """Keeps what the pool and one worker keep."""

    held = snapshot = None
    reads = 0

    def ask(self, publisher, steps=0):
        changes = publisher.changes_since(self.held, steps)
        self.held, self.reads = publisher.latest, self.reads + changes.has_weights
        stored = self.held.weights if changes.has_weights else None
        self.snapshot = changes.applied_to(self.snapshot, stored)
        return changes

    def has(self, policy):
        state = policy.state()
        own = self.snapshot.state
        return own.keys() == state.keys() and all(np.array_equal(own[name], state[name]) for name in state)


@pytest.fixture
def publish(monkeypatch):
    monkeypatch.setattr(snapshots, "_COMPARE_SECONDS", -1)

    def make(decider, settings, least_steps=0):
        store = []
        return snapshots.Publisher(decider, settings, least_steps, lambda x: store.append(x) or x), store

    return make


def test_weights_are_stored_once_for_each_update_and_read_once_by_each_worker(publish):
    policy, settings = new_policy()
    (publisher, store), workers = publish(policy, settings), [Follower(), Follower()]
    for update in range(3):
        policy.load_weights(new_policy(seed=update)[0].state())
        policy.version = update
        for worker in workers * 4:
            policy.normalizer.update(np.full((2, 4), update, np.float32))
            changes = worker.ask(publisher)
            assert worker.has(policy) and worker.snapshot.version == update
            assert len(pickle.dumps(changes)) < len(store[-1]) / 50
    assert len(store) == 3 and [each.reads for each in workers] == [3, 3]
    assert workers[1].ask(publisher).normalizer is None
    replacement = Follower()
    replacement.ask(publisher)
    assert replacement.has(policy) and len(store) == 3


def test_an_opponent_is_sent_when_it_is_swapped_though_its_version_stays(publish):
    (ghost, settings), worker = new_policy(), Follower()
    publisher, store = publish(ghost, settings)
    worker.ask(publisher)
    ghost.load_state(new_policy(seed=1)[0].state())
    worker.ask(publisher)
    assert worker.has(ghost) and len(store) == 2


def test_frequent_updates_are_held_back_with_their_normalizer_but_epsilon_is_not(publish):
    (policy, settings), worker = new_policy("dqn"), Follower()
    explorer = EpsilonGreedy(policy, 1.0, np.random.default_rng(0))
    publisher, store = publish(explorer, settings, least_steps=1024)
    for steps in range(0, 2049, 256):
        policy.load_weights(new_policy("dqn", seed=steps)[0].state())
        policy.normalizer.update(np.full((2, 4), steps, np.float32))
        policy.version, explorer.chance = steps // 256, 1 / (1 + steps)
        changes = worker.ask(publisher, steps)
        assert worker.has(policy) == (steps % 1024 == 0) == (changes.normalizer is not None)
        assert worker.snapshot.epsilon == explorer.chance and worker.snapshot.explores
    assert len(store) == 3
