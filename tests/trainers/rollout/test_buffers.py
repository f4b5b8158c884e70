"""Stored observations, the replay buffer, and rollouts that are too large to unpack at once."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparring.algorithms.on_policy import rollout_buffer
from sparring.rollout import capacity, observations
from sparring.rollout.features import join_sensors
from sparring.rollout.observations import Observations, ObservationStore
from sparring.rollout.replay_buffer import ReplayBuffer, ReplaySample
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings.support import UnsuitedError
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from tests.support.learners import learner_for

ONE = BehaviorSpec((SensorSpec("x", (1,)),), ActionSpec(1))
CAMERA = SensorSpec("camera", (3, 84, 84), SensorKind.IMAGE)
MIXED = BehaviorSpec(
    (
        SensorSpec("camera", (1, 2, 3), SensorKind.IMAGE),
        SensorSpec("a", (2,)),
        SensorSpec("things", (2, 2), SensorKind.ENTITIES),
        SensorSpec("b", (1,)),
    ),
    ActionSpec(1, (2,)),
)


def draw(spec, count, rng, *, as_bytes=True):
    levels = 255 if as_bytes else 765  # a grayscale camera's values are means of three bytes
    shapes = [(count, *sensor.shape) for sensor in spec.sensors]
    return [rng.integers(levels + 1, size=shape).astype(np.float32) / np.float32(levels) for shape in shapes]


def play(learner, agents, messages, episode=10**9):
    """Yield after each message of a game that shows random pictures."""
    spec, rng = learner.spec, np.random.default_rng(0)
    options = {
        "with_groupmates": learner.needs_groupmates,
        "with_terminal": learner.needs_terminal_observations,
    }
    buffer = TrajectoryBuffer(spec, learner.settings.time_horizon, **options)
    for time in range(messages):
        steps = Steps.asking(np.arange(agents), draw(spec, agents, rng), spec.actions.choices)
        steps.done[:], steps.rewards[:], steps.group_ids[:] = (
            time % episode == episode - 1,
            rng.random(agents),
            1,
        )
        decision = learner.policy.respond(steps)
        for trajectories in buffer.add(steps, decision.actions, decision.outputs)[0]:
            learner.add_trajectories(trajectories)
        yield


@mock.patch.object(observations, "_PAGE_BYTES", 140)  # four observations to a page
@given(st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=8))
def test_observations_come_back_exactly_whether_or_not_an_image_is_whole_bytes(messages):
    rng, store = np.random.default_rng(0), ObservationStore(MIXED)
    sent = [draw(MIXED, count, rng, as_bytes=as_bytes) for count, as_bytes in [(1, True), *messages]]
    rows = np.concatenate([store.append(each) for each in sent])
    order, expected = rng.permutation(len(rows)), np.concatenate([join_sensors(each) for each in sent])
    assert np.array_equal(Observations(store.pages, rows)[order].features(), expected[order])
    assert np.array_equal(Observations(store.pages, rows).features(only_vectors=True), expected[:, :3])
    if all(as_bytes for _, as_bytes in messages):
        assert {page[1].dtype for page in store.pages.values()} == {np.dtype(np.uint8)}


@mock.patch.object(observations, "_PAGE_BYTES", 12)
@given(st.integers(1, 12), st.lists(st.integers(1, 20), min_size=1, max_size=6))
def test_the_replay_buffer_holds_just_the_latest_steps_also_once_saved(size, counts):
    replay, store, total = ReplayBuffer(size), ObservationStore(ONE), 0
    for count in counts:
        times = np.arange(total, (total := total + count) + 1, dtype=np.float32)
        rows = store.append([times[:, None]])
        seen = Observations(store.pages, rows)
        replay.add(ReplaySample(seen[:-1], seen[1:], {"negative": -times[:-1]}))
    restored = ReplayBuffer(size)
    restored.load_state(replay.state(), ONE)
    for buffer in replay, restored:
        own, following, columns = buffer.sample(500, np.random.default_rng(0))
        times = own.features()[:, 0]
        assert set(times) == set(range(total)[-size:]) and (columns["negative"] == -times).all()
        assert (following.features()[:, 0] == times + 1).all()


@pytest.mark.parametrize("episode", [2, 10**9], ids=["one step", "endless"])
def test_sac_keeps_each_picture_once_as_bytes_and_lets_old_ones_go(episode):
    own = {"buffer_size": 2000, "steps_per_update": 1e9}  # it only stores
    network = {"hidden_units": 1, "vis_encode_type": "fully_connected"}
    spec = BehaviorSpec((CAMERA,), ActionSpec(1))
    learner = learner_for(
        spec, trainer_type="sac", hyperparameters=own, network_settings=network, time_horizon=8
    )
    tracemalloc.start()
    for _ in play(learner, 32, 194 if episode == 2 else 97, episode):
        if learner._new_steps:
            learner.update(0, lambda: False)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert learner.replay_buffer.size == 2000 and 1 < held / (2000 * CAMERA.size) < 1.35


def test_ppo_needs_little_more_than_its_rollout():
    spec = BehaviorSpec((SensorSpec("x", (2000,)),), ActionSpec(1))
    network, own = {"hidden_units": 4, "normalize": True}, {"num_epoch": 1}
    learner = learner_for(spec, hyperparameters=own, network_settings=network)
    tracemalloc.start()
    updates = [learner.update(0, lambda: False) for _ in play(learner, 200, 70) if learner.is_ready]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(updates) == 1 and 1 < peak / (200 * 64 * 2000 * 4) < 1.5


@pytest.mark.parametrize("trainer_type", ["ppo", "poca"])
@pytest.mark.parametrize("memory", [None, {"memory_size": 4, "sequence_length": 4}], ids=str)
def test_minibatches_in_pieces_give_the_same_update(trainer_type, memory, monkeypatch):
    def weights_after_an_update():
        network = {"hidden_units": 4, "vis_encode_type": "fully_connected", "memory": memory}
        own = {"batch_size": 24, "num_epoch": 1}
        learner = learner_for(MIXED, trainer_type=trainer_type, hyperparameters=own, network_settings=network)
        list(play(learner, 3, 21, episode=7))
        learner.update(0, lambda: False)
        return learner.actor_optimizer.state()["mean"], learner.critic_optimizer.state()["mean"]

    whole = weights_after_an_update()
    monkeypatch.setattr(rollout_buffer, "VALUES_AT_ONCE", 130)
    torch.testing.assert_close(weights_after_an_update(), whole, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("trainer_type", ["ppo", "sac", "dqn"])
def test_a_buffer_that_will_not_fit_is_refused_with_the_size_that_would(trainer_type, monkeypatch, caplog):
    monkeypatch.setattr(capacity, "machine_memory", lambda: 8e9)
    spec, rng = BehaviorSpec((CAMERA,), ActionSpec(0, (2,))), np.random.default_rng(0)

    def check(buffer_size, max_steps=1e7, as_bytes=True):
        own = {"buffer_size": buffer_size}
        learner = learner_for(spec, trainer_type=trainer_type, hyperparameters=own, max_steps=max_steps)
        learner.require_suited(draw(spec, 2, rng, as_bytes=as_bytes))

    check(280_000)
    assert not caplog.text
    with pytest.raises(UnsuitedError, match=r"21\.2 GB, and this machine has 8\.0 GB.* 280000 would fit"):
        check(1e6)
    with pytest.raises(UnsuitedError, match="70000 would fit"):
        check(280_000, as_bytes=False)
    check(1e6, max_steps=1e5)
    assert "only because it ends at max_steps" in caplog.text
