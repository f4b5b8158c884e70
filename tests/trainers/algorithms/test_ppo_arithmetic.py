import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical, Normal
from torch.nn.utils import clip_grad_norm_

from sparring.algorithms import base
from sparring.algorithms.on_policy.ppo import PPO, Schedule
from sparring.algorithms.on_policy.rollout_buffer import Minibatch, compute_gae
from sparring.networks import fast_paths
from sparring.networks.adam import IS_FUSED, Adam
from sparring.networks.normalizer import Normalizer
from sparring.policies.base import Resources
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings import BehaviorSettings, PpoSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from tests.support.wire import make_steps

ACTIONS = [ActionSpec(3), ActionSpec(0, (3, 2)), ActionSpec(2, (4, 1))]


def make_learner(actions, device="cpu", inputs=5, max_grad_norm=None, kind=PPO, **network):
    settings = BehaviorSettings.model_validate(
        {
            "hyperparameters": {"max_grad_norm": max_grad_norm},
            "network_settings": {"hidden_units": 8, **network},
        }
    )
    spec = BehaviorSpec((SensorSpec("x", (inputs,)),), actions)
    return kind(spec, settings, Resources(np.random.default_rng(0), torch.device(device)))


def make_batch(learner, rng, size=32):
    actions = learner.policy.spec.actions
    steps = make_steps(range(size), rng.normal(size=(size, 5)), choices=actions.choices)
    steps.allowed[::3, :1] = False
    record = learner.policy.act(steps).outputs
    columns = (
        steps.observations[0],
        steps.allowed,
        *record.values(),
        *rng.normal(size=(2, size, 1)).astype("f"),
    )
    return Minibatch(*map(torch.from_numpy, columns))


def test_advantages_worked_by_hand():
    # Two steps that are cut at a state worth 4, then one step that really ends.
    found = compute_gae(
        np.array([1, 2, 3.0]), np.array([1, 2, 1.0]), np.array([4, 0]), np.array([2, 1]), 0.5, 0.5
    )
    assert found.tolist() == [(1 + 0.5 * 2 - 1) + 0.25 * 2, 2 + 0.5 * 4 - 2, 3 - 1]


@given(st.lists(st.integers(1, 70), min_size=1, max_size=5), st.floats(0, 1), st.floats(0, 1))
def test_advantages_are_those_of_the_backward_recursion(lengths, gamma, lambd):
    rng = np.random.default_rng(0)
    (rewards, values), finals = rng.normal(size=(2, sum(lengths))), rng.normal(size=len(lengths))
    expected = np.zeros(sum(lengths))
    for end, length, following in zip(np.cumsum(lengths), lengths, finals, strict=True):
        running = 0
        for row in range(end - 1, end - length - 1, -1):
            expected[row] = running = rewards[row] + gamma * following - values[row] + gamma * lambd * running
            following = values[row]
    found = compute_gae(rewards, values, finals, np.array(lengths), gamma, lambd)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_losses_worked_by_hand():
    learner = make_learner(ActionSpec(0, (2,)))
    for parameter in (*learner.policy.actor.logits.parameters(), learner.critic.value_heads.weight):
        parameter.data.zero_()  # both choices have the probability 0.5, and each value is the bias
    learner.critic.value_heads.bias.data.fill_(0.9)
    batch = make_batch(learner, np.random.default_rng(0), 3)._replace(
        action_masks=torch.ones(3, 2, dtype=torch.bool),
        old_log_probs=(0.5 / torch.tensor([[1.5], [1.5], [0.5]])).log(),
        advantages=torch.tensor([[1.0], [-1], [2]]),
        returns=torch.tensor([[1.0], [1], [0]]),
    )
    now = Schedule(learning_rate=0, epsilon=0.2, beta=0.1)
    assert learner.actor_loss(batch, now)[0].item() == pytest.approx(
        -(1.2 - 1.5 + 2 * 0.5) / 3 - 0.1 * np.log(2)
    )
    assert learner.critic_loss(batch, now)[0].item() == pytest.approx(0.5 * (2 * 0.1**2 + 0.9**2) / 3)


def test_kl_clip_fraction_and_explained_variance_worked_by_hand():
    learner = make_learner(ActionSpec(0, (2,)))
    asking, ended = (make_steps(range(4), np.eye(4, 5), choices=2) for _ in range(2))
    decision, ratios = learner.policy.act(asking), np.array([1.5, 0.5, 1, 1.05])
    decision.outputs["log_probs"] -= np.log(ratios)[:, None]  # as if the policy had moved since
    values = learner.critic(torch.from_numpy(asking.observations[0])).detach().numpy()[:, 0]
    ended.done[:], ended.rewards[:] = True, 2 * values  # the errors have a quarter of the returns' variance
    buffer = TrajectoryBuffer(learner.spec, 8, with_groupmates=False, with_terminal=True)
    buffer.add(asking, decision.actions, decision.outputs)
    no_answer = learner.policy.respond(ended)
    for trajectories in buffer.add(ended, no_answer.actions, no_answer.outputs)[0]:
        learner.add_trajectories(trajectories)
    stats = learner.update(1, lambda: False)  # at the end, the learning rate is 1e-10 and epsilon 0.1
    found = [stats[f"Policy/{tag}"] for tag in ("Approx KL", "Clip Fraction", "Explained Variance")]
    assert found == pytest.approx([np.mean(ratios - 1 - np.log(ratios)), 0.5, 0.75], abs=1e-4)


@pytest.mark.parametrize("actions", ACTIONS, ids=str)
@pytest.mark.parametrize(("layers", "max_grad_norm"), [(1, None), (3, None), (2, 0.01)])
@pytest.mark.parametrize("is_written_out", [False, True])
def test_updates_are_those_of_torchs_distributions_and_adam_on_the_papers_loss(
    actions, layers, is_written_out, max_grad_norm, monkeypatch
):
    monkeypatch.setattr(fast_paths, "WRITTEN_OUT_GRADIENTS", is_written_out)
    monkeypatch.setattr("sparring.networks.adam.IS_FUSED", IS_FUSED and is_written_out)
    learner = make_learner(actions, max_grad_norm=max_grad_norm, num_layers=layers)
    batch, now = make_batch(learner, np.random.default_rng(1)), Schedule(0.02, epsilon=0.2, beta=0.3)
    actor, critic = copy.deepcopy(learner.policy.actor), copy.deepcopy(learner.critic)
    theirs = [*actor.parameters(), *critic.parameters()]
    adam = torch.optim.Adam(theirs, now.learning_rate)
    for step in range(12):
        distribution = actor(batch.features, batch.action_masks)
        parts, entropy = [], 0
        if actions.continuous:
            normal = Normal(distribution.mean, distribution.log_std.exp())
            parts, entropy = [normal.log_prob(batch.continuous)], normal.entropy().mean()
        for index, branch in enumerate(Categorical(logits=logits) for logits in distribution.branches):
            parts.append(branch.log_prob(batch.discrete[:, index])[:, None])
            entropy = entropy + branch.entropy().mean()
        ratios = (torch.cat(parts, dim=1) - batch.old_log_probs).exp()
        if step == 0:  # what acting recorded is what learning computes
            torch.testing.assert_close(ratios, torch.ones_like(ratios))
        gains = torch.min(ratios * batch.advantages, ratios.clamp(0.8, 1.2) * batch.advantages)
        errors = (critic(batch.features) - batch.returns) ** 2
        adam.zero_grad()
        (-gains.mean() + 0.5 * errors.mean() - now.beta * entropy).backward()
        norms = [clip_grad_norm_(each.parameters(), max_grad_norm or np.inf) for each in (actor, critic)]
        adam.step()
        stats = learner.actor_step([batch], now) | learner.critic_step([batch], now)
        found = [stats[f"Policy/{tag}"] for tag in ("Gradient Norm", "Critic Gradient Norm")]
        found += [stats[f"Losses/{tag} Loss"] for tag in ("Policy", "Value")]
        torch.testing.assert_close(found, [*norms, -gains.mean(), errors.mean()], atol=1e-5, rtol=1e-3)
        ours = [*learner.policy.actor.parameters(), *learner.critic.parameters()]
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)
    assert (ratios - 1).abs().max() > 0.2 and min(norms) > 0.01  # so both clips were reached
    assert (
        learner._fast_actor.applies(batch, now) == learner._fast_critic.applies(batch, now) == is_written_out
    )


def test_a_changed_loss_is_followed_with_no_change_to_the_fast_path():
    class WithPenalty(PPO):
        def actor_loss(self, batch, now):
            loss, stats = super().actor_loss(batch, now)
            return loss + 100 * self.policy.actor.log_std.sum(), stats

    learner = make_learner(ActionSpec(3), kind=WithPenalty)
    stats = learner.actor_step([make_batch(learner, np.random.default_rng(1))], Schedule(0.1, 0.2, 0))
    assert stats["Policy/Gradient Norm"] > 100


@pytest.mark.parametrize("actions", ACTIONS, ids=str)
def test_an_update_keeps_every_tensor_on_the_learners_device(actions):
    """Torch's meta device stands in for CUDA: it too refuses to be mixed with the CPU."""
    batch = make_batch(make_learner(actions), np.random.default_rng(1))
    learner, now = make_learner(actions, "meta", max_grad_norm=1), Schedule(0.1, 0.2, 0.1)
    batch = Minibatch(*(learner.policy.tensor(column.numpy()) for column in batch[:7]))
    stats = learner.actor_step([batch], now) | learner.critic_step([batch], now)
    assert {value.device.type for value in stats.values()} == {"meta"}


def camera_learner(kind, cores):
    spec, rng = (
        BehaviorSpec((SensorSpec("camera", (3, 20, 20), SensorKind.IMAGE),), ActionSpec(2)),
        np.random.default_rng(0),
    )
    own = {"batch_size": 8, "buffer_size": 32}
    settings = {"trainer_type": kind, "hyperparameters": own, "network_settings": {"hidden_units": 8}}
    learner = base.make_learner(
        spec, BehaviorSettings.model_validate(settings), Resources(rng, torch.device("cpu"), cores)
    )
    buffer = TrajectoryBuffer(spec, 4, with_groupmates=learner.needs_groupmates)
    while not learner.is_ready:
        steps = Steps.asking(np.arange(4), [rng.random((4, 3, 20, 20), np.float32)], 0)
        steps.rewards[:] = rng.random(4)
        decision = learner.policy.act(steps)
        for trajectories in buffer.add(steps, decision.actions, decision.outputs)[0]:
            learner.add_trajectories(trajectories)
    return learner


@pytest.mark.parametrize("kind", ["ppo", "poca"])
@pytest.mark.parametrize("is_stopping", [False, True])
def test_with_a_camera_the_critic_learns_the_same_in_a_thread_of_its_own(kind, is_stopping):
    alone, beside = camera_learner(kind, 1), camera_learner(kind, 2)
    expected = alone.update(0, lambda: is_stopping)
    with pytest.raises(StopIteration) as end:  # no stage is left for later
        next(beside.stages(0, lambda: is_stopping))
    assert end.value.value == pytest.approx(expected)
    assert beside.critic_optimizer.steps == beside.actor_optimizer.steps == (1 if is_stopping else 18)
    torch.testing.assert_close(beside.critic.state_dict(), alone.critic.state_dict())


def test_an_error_in_the_critics_thread_is_raised():
    learner = camera_learner("ppo", 2)
    learner.critic_loss = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        next(learner.stages(0, lambda: False))


def test_adam_resumes_exactly():
    def walk(optimizer, parameter, gradients):
        for gradient in gradients:
            parameter.grad.fill_(gradient)
            optimizer.step(0.1)

    whole, resumed = (torch.nn.Parameter(torch.ones(1)) for _ in range(2))
    walk(Adam([whole]), whole, [1, -3, 2])
    walk(first := Adam([resumed]), resumed, [1, -3])
    second = Adam([resumed])
    second.load_state(first.state())
    walk(second, resumed, [2])
    assert resumed.item() == whole.item() != 1


def test_linear_schedules_end_at_the_official_floors():
    settings = PpoSettings.model_validate({"learning_rate": 1e-3, "epsilon": 0.3, "beta": 0.01})
    assert Schedule.at(settings, 0.5) == pytest.approx((5e-4, 0.2, 0.005005))
    assert Schedule.at(settings, 1.2) == pytest.approx((1e-10, 0.1, 1e-5))
    assert Schedule.at(PpoSettings.model_validate({"learning_rate_schedule": "constant"}), 0.5) == (
        3e-4,
        0.2,
        5e-3,
    )


def test_the_normalizer_worked_by_hand():
    normalizer = Normalizer(1)
    normalizer.update(np.float32([[2]]))
    normalizer.update(np.float32([[4], [6]]))  # with the imagined 0: mean 3, squares 1 + 20
    found = normalizer(np.float32([[3], [5], [-99]]))[:, 0]
    np.testing.assert_allclose(found, [0, 2 / np.sqrt(21 / 4), -5], rtol=1e-6)


def test_one_outlier_leaves_the_normalizer_as_it_was_and_values_that_have_grown_are_followed():
    normalizer, rng = Normalizer(2), np.random.default_rng(0)
    normalizer.update(rng.normal([0, 5000], [1, 1000], (60_000, 2)).astype("f"))
    normalizer.update(np.float32([[3000, 9000]]))
    assert normalizer.deviation == pytest.approx([1, 1000], rel=0.02)
    for _ in range(60):
        normalizer.update(rng.normal([0, 5000], [500, 1000], (1000, 2)).astype("f"))
    assert normalizer.deviation == pytest.approx([500 / np.sqrt(2), 1000], rel=0.05)


def test_networks_start_as_the_official_ones_do():
    learner = make_learner(ActionSpec(40, (40,)), inputs=100, hidden_units=400, num_layers=0)
    actor = learner.policy.actor
    layers = actor.body.mlp.layers[0], actor.mean, actor.logits, learner.critic.value_heads
    expected = 1 / 10, 0.2 / 20, 0.1 / 20, np.sqrt(2 / 401)
    np.testing.assert_allclose([layer.weight.std().item() for layer in layers], expected, rtol=0.1)
    assert not any(layer.bias.any() for layer in layers) and not actor.log_std.any()


def test_the_game_gets_a_third_of_the_clipped_action_and_the_learner_the_raw_one():
    policy = make_learner(ActionSpec(1)).policy
    decision = policy.act(make_steps(range(5000), np.zeros((5000, 5))))
    raw = decision.outputs["continuous"]
    assert raw.max() > 3 and raw.std() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(decision.actions.continuous, raw.clip(-3, 3) / 3, rtol=1e-6)


def test_a_forbidden_choice_is_never_taken_and_a_fully_forbidden_branch_does_no_harm():
    steps = make_steps(range(2000), np.zeros((2000, 5)), choices=5)
    steps.allowed[:] = [True, False, True, False, False]
    decision = make_learner(ActionSpec(0, (3, 2))).policy.act(steps)
    assert set(decision.actions.discrete[:, 0]) == {0, 2}
    assert np.isfinite(decision.outputs["log_probs"]).all()
