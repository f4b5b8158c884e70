"""DQN and the Q-table: their arithmetic by hand, and what they learn."""

import copy

import numpy as np
import onnx
import pytest
import torch

from sparring.algorithms.q_learning import n_step_transitions
from sparring.export.model import export_model
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.trajectories import Trajectories, TrajectoryBuffer
from sparring.settings.behavior import RewardSignal
from sparring.settings.support import UnsuitedError
from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.formats.onnx_model import OnnxPolicy
from tests.support.learners import make_learner, stored, trained_return
from tests.support.wire import make_steps

TWO = ActionSpec(branches=(2,))


def test_n_step_transitions_by_hand():
    """One agent dies after four steps, and another is cut off after two. Observations count the steps."""
    buffer, parts = TrajectoryBuffer(BehaviorSpec((SensorSpec("x", (1,)),), TWO), horizon=9), []
    for start, rewards, interrupted in (0, [0, 1, 2, 4, 8], False), (10, [0, 16, 32], True):
        for time, reward in enumerate(rewards):
            done = time == len(rewards) - 1
            steps = make_steps([0], [start + time], reward, done, done and interrupted, choices=2)
            steps.allowed[0, 0] = start + time != 12
            parts += buffer.add(steps, None, {"discrete": np.ones((1 - done, 1), np.int64)})[0]
    found = n_step_transitions(Trajectories.concatenate(parts), TWO, 3, RewardSignal(gamma=0.5, strength=2))
    assert found.columns["returns"].ravel().tolist() == [6, 12, 16, 16, 64, 64]
    assert found.columns["discounts"].ravel().tolist() == [0.125, 0, 0, 0, 0.25, 0.5]
    assert found.next_observations.features().ravel().tolist() == [3, 4, 4, 4, 12, 12]
    assert found.columns["next_action_masks"][:, 0].tolist() == [True] * 4 + [False] * 2


def constant_values(network, values):
    with torch.no_grad():
        network.value_heads.weight.zero_()
        network.value_heads.bias.copy_(torch.tensor(values))


@pytest.mark.parametrize(("double_q", "free", "masked"), [(True, 25, 30), (False, 40, 35)])
def test_the_next_value_is_masked_and_averaged_over_branches(double_q, free, masked):
    learner = make_learner("dqn", ActionSpec(branches=(3, 2)), double_q=double_q)
    constant_values(learner.policy.network, [3, 2, 1, 5, 4])
    constant_values(learner.target, [10, 20, 30, 40, 50])
    allowed = torch.tensor([[True] * 5, [False, True, False, True, True]])
    assert learner.next_values(torch.zeros(2, 2), allowed).ravel().tolist() == [free, masked]


def random_batch(device="cpu"):
    rng = np.random.default_rng(1)
    features, next_features = rng.standard_normal((2, 16, 2), np.float32)
    returns, discounts = rng.random((2, 16, 1), np.float32)
    columns = rng.integers([0, 3], [3, 5], (16, 2))
    arrays = {"features": features, "choices": columns, "returns": returns, "discounts": discounts}
    arrays |= {"next_features": next_features, "next_action_masks": np.ones((16, 5), np.bool_)}
    return {name: torch.from_numpy(each).to(device) for name, each in arrays.items()}


def test_a_step_follows_autograd_and_the_target_follows_at_its_interval():
    settings = {"steps_per_update": 4, "target_update_interval": 8, "tau": 0.25}
    learner = make_learner("dqn", ActionSpec(branches=(3, 2)), network={"hidden_units": 8}, **settings)
    reference, first = (
        copy.deepcopy(learner.policy.network),
        learner.policy.network.value_heads.weight.clone(),
    )
    batch = random_batch()
    features, columns, returns, discounts, next_features, allowed = batch.values()
    targets = returns + discounts * learner.next_values(next_features, allowed)
    loss = (reference.forward(features).gather(1, columns) - targets).square().mean()
    gradients = torch.autograd.grad(loss, list(reference.parameters()))
    assert learner.gradient_step(batch, 0.1)["Losses/Value Loss"].item() == pytest.approx(loss.item())
    first_moments = torch.from_numpy(learner.optimizer.state()["mean"])
    torch.testing.assert_close(first_moments, 0.1 * torch.cat([each.flatten() for each in gradients]))
    assert torch.equal(learner.target.value_heads.weight, first)
    learner.gradient_step(batch, 0.1)
    torch.testing.assert_close(
        learner.target.value_heads.weight, 0.75 * first + 0.25 * learner.policy.network.value_heads.weight
    )


def test_a_step_keeps_every_tensor_on_the_learners_device():
    learner = make_learner("dqn", ActionSpec(branches=(3, 2)), device="meta", target_update_interval=1)
    assert {each.device.type for each in learner.gradient_step(random_batch("meta"), 0.1).values()} == {
        "meta"
    }


def test_exploration_falls_on_schedule_and_keeps_to_the_masks():
    learner = make_learner(
        "q_table", ActionSpec(branches=(3,)), 1, exploration_fraction=0.5, exploration_final_eps=0.2
    )
    steps = make_steps(range(20_000), choices=3)
    steps.allowed[:, 0] = False
    for progress, chance in (0, 1), (0.25, 0.6), (0.9, 0.2):
        learner.set_progress(progress)
        shares = (
            np.bincount(learner.exploration_policy.act(steps).actions.discrete[:, 0], minlength=3) / 20_000
        )
        assert shares == pytest.approx([0, 1 - chance / 2, chance / 2], abs=0.015) and shares[0] == 0


def test_a_table_update_by_hand():
    learner = make_learner("q_table", TWO, 1)
    policy, states = learner.policy, np.float32([[0], [1]])
    policy.rows(states, add=True)
    policy.values[policy.rows(states[1:])] = 10, 4
    # Twice from state 0 by choice 1, to targets of 1 + 0.5 x 10 and, with the 10 masked, 0 + 0.5 x 4.
    columns = {
        "choices": [[1], [1]],
        "returns": np.array([[1], [0]]),
        "discounts": 0.5,
        "next_action_masks": np.bool_([[1, 1], [0, 1]]),
    }
    seen = stored(policy.spec, [states])
    assert learner.td_update(ReplaySample(seen[[0, 0]], seen[[1, 1]], columns), rate=0.5) == (36 + 4) / 2
    assert policy.outputs(np.float32([[0], [1], [7]]))[1].tolist() == [[0, 0.75 * 4], [10, 4], [0, 0]]


@pytest.mark.parametrize("binning", [{}, {"bins": [4, 1, 7], "low": -2, "high": [2, 1, 1.5]}], ids=str)
def test_a_tables_model_looks_up_what_the_table_does(binning):
    policy, rng = (
        make_learner("q_table", ActionSpec(branches=(3, 4)), 3, **binning).policy,
        np.random.default_rng(0),
    )
    vectors = (rng.integers(-6, 7, (500, 3)) * (0.5 if binning else 150)).astype(
        np.float32
    )  # many on an edge
    rows = policy.rows(vectors[:100], add=True)
    policy.values[rows] = rng.normal(size=(100, 7))
    steps = make_steps(range(500), vectors, choices=7)
    model = OnnxPolicy(onnx.load_from_string(export_model(policy, "standard")), policy.spec)
    assert np.array_equal(model.act(steps).discrete, policy.act(steps).actions.discrete)


def test_a_table_refuses_to_outgrow_its_model(monkeypatch):
    monkeypatch.setattr("sparring.algorithms.q_table.MAX_CELLS", 10)
    policy = make_learner("q_table", TWO, 1).policy
    policy.rows(np.arange(10, dtype=np.float32)[:, None], add=True)
    with pytest.raises(UnsuitedError, match="over 10 different states"):
        policy.rows(np.float32([[10]]), add=True)
    with pytest.raises(UnsuitedError, match="numbers up to 5000"):
        policy.require_suited([np.float32([[5000]])])


def test_the_table_finds_the_optimum_of_the_cliff_walk():
    assert trained_return("cliff", config="q_table") == -13


@pytest.mark.slow
def test_the_table_balances_a_pole_on_binned_observations():
    assert trained_return("cartpole", "agents=64", config="q_table", max_steps=3e5, episodes=64) > 200


@pytest.mark.slow
def test_dqn_solves_cartpole():
    assert trained_return("cartpole", max_steps=1e5) >= 475


@pytest.mark.parametrize("config", ["dqn", "q_table"])
def test_several_masked_branches_are_learned(config):
    assert (
        trained_return("match", "continuous=0", "branches=2", "masks=true", config=config, max_steps=1e4)
        > 0.95
    )


@pytest.mark.parametrize("config", ["dqn", "q_table"])
def test_a_time_limit_is_not_a_death(config):
    assert trained_return("endure", config=config, max_steps=1e4) == 0.5
    assert trained_return("endure", "deadly_limit=true", config=config, max_steps=1e4) == 1


@pytest.mark.slow
def test_dqn_learns_snake():
    small = {"max_steps": 1.5e5, "target_update_interval": 2000, "buffer_init_steps": 2000}
    assert trained_return("snake", "width=12", "height=12", "agents=64", **small) / 10 + 1 > 12
