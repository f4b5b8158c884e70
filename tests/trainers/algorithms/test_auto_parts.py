"""The arithmetic of `auto`, part by part."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.algorithms.auto.actor_critic import Minibatch
from sparring.algorithms.auto.augmentation import RandomShifts
from sparring.algorithms.auto.critics import TwinCritics
from sparring.algorithms.auto.entropy import EntropyCoefficients
from sparring.algorithms.auto.events import Events
from sparring.algorithms.auto.exploration import RewardSparsity, good_steps
from sparring.algorithms.auto.schedule import Age, EnvironmentStatistics, Schedule
from sparring.algorithms.auto.variance import ErrorVariance, inverse_weights
from sparring.networks.adam import Adam
from sparring.networks.normalizer import ScaleFreeNormalizer
from sparring.networks.soap import Soap
from sparring.rollout.features import join_sensors, split_sensors
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.run.game_clock import GameClock
from sparring.settings import NetworkSettings
from sparring.settings.hyperparameters import AutoSettings
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from tests.support.learners import ONE_OF_EACH as SPEC
from tests.support.learners import learner_after, learner_for, message


def drawn(learner, n_step):
    """By each observation: the own and the group's return, their discounts, and where the steps led."""
    schedule = Schedule.at(learner.hyperparameters, Age(), 0, EnvironmentStatistics())._replace(n_step=n_step)
    sample = learner.replay_buffer.minibatch(512, schedule, np.random.default_rng(0))
    led_to = sample.next_observations.features()[sample.sequences.last_rows if sample.sequences else ..., 0]
    rows = np.column_stack([sample.returns[:, :2], sample.discounts[:, :2], led_to]).tolist()
    # From the back, since the last sequence is cut short to fill the minibatch.
    return dict(zip(sample.observations.features()[::-1, 0].tolist(), rows[::-1], strict=True))


@pytest.mark.parametrize("network", [{}, {"memory": {"sequence_length": 8, "memory_size": 2}}])
@pytest.mark.parametrize("is_time_limit", [False, True])
def test_returns_run_across_trajectories_and_stop_at_the_episodes_end(is_time_limit, network):
    messages = [message([7], [time], rewards=2**time) for time in range(5)]
    messages.append(message([7], [5], rewards=32, done=True, interrupted=is_time_limit))
    after = float(is_time_limit)
    assert drawn(learner_after(messages, network_settings=network), 3) == {
        0: [2 + 4 / 2 + 8 / 4, 0, 1 / 8, 1 / 8, 3],
        1: [4 + 8 / 2 + 16 / 4, 0, 1 / 8, 1 / 8, 4],
        2: [8 + 16 / 2 + 32 / 4, 0, after / 8, after / 8, 5],
        3: [16 + 32 / 2, 0, after / 4, after / 4, 5],
        4: [32, 0, after / 2, after / 2, 5],
    }


@pytest.mark.parametrize("network", [{}, {"memory": {"sequence_length": 64, "memory_size": 2}}])
def test_targets_with_extra_steps_are_a_lambda_return(network):
    """With one extra step on average, a target holds 3 rewards half of the time, 4 a quarter, and so on."""
    messages = [message([7], [time], rewards=2**time) for time in range(41)]
    learner = learner_after(messages, network_settings=network)
    schedule = Schedule.at(learner.hyperparameters, Age(), 0, EnvironmentStatistics())._replace(extra_steps=1)
    sample = learner.replay_buffer.minibatch(20_000, schedule, np.random.default_rng(0))
    starts = sample.observations.features()[:, 0]
    ends = sample.next_observations.features()[sample.sequences.last_rows if sample.sequences else ..., 0]
    counts = ends - starts
    assert sample.returns[:, 0] == pytest.approx(counts * 2 ** (starts + 1))  # gamma is a half
    assert sample.discounts[:, 0] == pytest.approx(0.5**counts)
    shares = [np.mean(counts[starts < 20] == count) for count in (2, 3, 4, 5)]
    assert shares == pytest.approx([0, 0.5, 0.25, 0.125], abs=0.02)


@pytest.mark.parametrize(
    ("rewards", "settings", "expected"),
    [
        ({"rewards": 1}, {}, 0),
        ({"rewards": np.arange(64) % 8 == 0}, {}, 2.5),
        ({"group_rewards": 1, "group_ids": [1] * 64}, {}, 9),
        ({"group_rewards": 1, "group_ids": [1] * 64}, {"n_step": 2}, 0),
    ],
    ids=["steady", "now and then", "a group's", "n_step is set"],
)
def test_targets_reach_further_where_rewards_come_now_and_then_or_to_a_group(rewards, settings, expected):
    ids = np.arange(64)
    learner = learner_after([message(ids, 0 * ids), message(ids, 0 * ids, done=True, **rewards)])
    schedule = Schedule.at(AutoSettings(**settings), Age(), 0, learner.replay_buffer.statistics)
    assert schedule.extra_steps == expected


@pytest.mark.parametrize(
    ("gamma", "length", "is_time_limit", "step", "expected"),
    [
        (None, 250, False, 10**6, 0.996),
        (None, 1250, False, 10**6, 0.999),
        (None, 125, False, 10**6, 0.992),
        (None, 20, False, 10**6, 0.99),
        (None, 250, True, 10**6, 0.99),
        (None, 250, False, 0, 0.99),
        (0.99, 250, False, 10**6, 0.99),
    ],
)
def test_it_looks_further_ahead_only_if_the_game_ends_episodes_late(
    gamma, length, is_time_limit, step, expected
):
    messages = [message([7], [time]) for time in range(length)]
    messages.append(message([7], [length], done=True, interrupted=is_time_limit))
    learner, resumed = (learner_after(each, horizon=64, gamma=gamma) for each in (messages, []))
    resumed.load_state(learner.state())
    schedule = Schedule.at(
        learner.hyperparameters, Age(step, step), 0, resumed.replay_buffer.statistics
    )._replace(n_step=1, extra_steps=0)
    sample = learner.replay_buffer.minibatch(64, schedule, np.random.default_rng(0))
    assert sample.discounts[:, 0].max() == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_a_sudden_reward_is_an_event_in_any_units_and_a_steady_flow_is_none(scale):
    events, flow, no_ends = Events(), np.random.default_rng(0).normal(5, 1, 256), np.zeros(0, int)
    for rewards in flow, np.full(256, -0.1), np.zeros(256):
        events.add(np.float32(scale * rewards), no_ends)
    assert events.count.item() == 0
    events.add(np.float32(scale * np.append(flow, -100)), no_ends)
    assert events.count.item() == 1


def test_calm_states_count_for_more_than_wild_ones_however_seldom_those_go_wrong():
    variance, hidden = ErrorVariance(2), torch.eye(2).repeat(10, 1).expand(2, -1, -1)
    squared_errors = torch.tensor([0.1, 0] * 9 + [0.1, 19]).expand(2, -1)[..., None]  # the means: 0.1, 1.9
    optimizer = Adam(variance.parameters())
    for _ in range(300):
        optimizer.minimize(variance(hidden, squared_errors)[1], 0.03)
    variances = variance(hidden, squared_errors)[0][:, 0]
    assert variances.tolist() == pytest.approx([0.13, 1.93] * 10, rel=0.02)  # with 3% of their mean
    assert inverse_weights(torch.tensor([1.0, 9]), 0.5).tolist() == pytest.approx([1.5, 0.5])


def test_critics_that_are_never_wrong_keep_finite_weights():
    variance = ErrorVariance(1)
    variance.bias.data.fill_(-1000)
    variances, loss = variance(torch.ones(2, 3, 1), torch.zeros(2, 3, 1))
    loss.backward()
    assert inverse_weights(variances, 1)[:, 0].tolist() == pytest.approx([1, 1, 1])
    assert variance.bias.grad.abs().max() < 1e-6


def test_only_the_groups_return_goes_on_past_a_members_death_and_from_a_survivors_observation():
    messages = [
        message([1, 2, 3], [10, 20, 30], group_ids=[5, 6, 5]),
        message([1, 2, 3], [11, 21, 31], group_ids=[5, 6, 5], done=[1, 1, 0], rewards=-1, group_rewards=3),
    ]
    assert drawn(learner_after(messages), 3) == {10: [-1, 3, 0, 0.5, 31], 20: [-1, 3, 0, 0, 21]}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 0, 0, 1])), max_size=80), st.integers(1, 30)
)
def test_a_path_never_leaves_its_episode_however_agents_take_turns_and_the_ring_wraps(turns, capacity):
    messages, counters = [], [1000, 2000, 3000]
    for agent, is_done in turns:
        messages.append(message([agent], [counters[agent]], done=is_done))
        counters[agent] += 10 if is_done else 1
    buffer = learner_after(messages, capacity=capacity, horizon=3).replay_buffer
    if buffer.size:
        ids = np.arange(buffer.oldest, buffer.total)
        seen = {each: buffer.observations(ids[[n]]).features().item() for n, each in enumerate(ids)}
        for step_id, path, exists in zip(ids, *buffer.paths(ids, 5), strict=True):
            expected = [each for each in seen[step_id] + np.arange(5) if each in seen.values()]
            assert [seen[each] for each in path[exists]] == expected
        for step_id, earlier in zip(ids, buffer.rewind(ids, np.ones_like(ids)), strict=True):
            assert seen[earlier] == seen[step_id] - (seen[step_id] - 1 in seen.values())


def test_an_update_leaves_no_tensor_on_the_cpu():
    learner = learner_after([message([7], [time], rewards=time) for time in range(9)], "meta")
    schedule = Schedule.at(learner.hyperparameters, Age(), 0, EnvironmentStatistics(sparsity=0.5))
    stats = [learner.gradient_step(batch, schedule) for batch in learner.minibatches(schedule)]
    assert all(value.is_meta for step in stats for part in step for value in part.values())


def test_rescaling_changes_no_q_value_and_gives_the_rewards_one_scale():
    rng = np.random.default_rng(0)
    critics = TwinCritics(3, ActionSpec(1, (2,)), 3, NetworkSettings(hidden_units=4), rng)
    critics.rescale(torch.tensor([[-3.0, 6, 0], [3, 14, 2]]))
    assert critics.mean.tolist() == [0, 10, 1] and critics.scale.tolist() == [5, 5, 1]
    critics.weights[-1].data.normal_()
    inputs = torch.randn(6, 3), torch.randn(6, 1), torch.eye(2).repeat(3, 1)
    before = critics.denormalize(critics(*inputs))
    critics.rescale(100 * torch.randn(9, 3))
    torch.testing.assert_close(critics.denormalize(critics(*inputs)), before, atol=1e-3, rtol=1e-4)


def test_rewards_that_cease_do_not_blow_the_weights_up():
    critics = TwinCritics(1, ActionSpec(1), 2, NetworkSettings(hidden_units=4), np.random.default_rng(0))
    critics.rescale(torch.randn(9, 2))
    critics.weights[-1].data.fill_(1)
    for _ in range(1000):
        critics.rescale(torch.zeros(9, 2))
    assert critics.weights[-1].max().item() == pytest.approx(20, rel=1e-3)


def test_the_scale_comes_back_down_after_one_large_target():
    critics = TwinCritics(1, ActionSpec(1), 2, NetworkSettings(hidden_units=4), np.random.default_rng(0))
    usual = torch.tensor([[-1.0, -1], [1, 1]])
    critics.rescale(usual)
    critics.weights[-1].data.fill_(1)
    critics.rescale(1000 * usual)
    assert critics.scale.min() > 500
    for _ in range(1000):
        critics.rescale(usual)
    assert critics.scale.tolist() == pytest.approx([1, 1], rel=0.01)


def test_a_gamble_is_drawn_at_its_true_worth_though_its_prizes_are_rare():
    """One try in 500 wins 1, and the others cost 0.004."""
    rewards = np.where(np.arange(5000) % 500 == 0, 1, -0.004)
    ids = np.arange(5000)
    learner = learner_after([message(ids, 0 * ids), message(ids, 0 * ids, rewards=rewards, done=True)])
    schedule = Schedule.at(learner.hyperparameters, Age(), 0, EnvironmentStatistics(sparsity=1))
    sample = learner.replay_buffer.minibatch(100_000, schedule, np.random.default_rng(0))
    assert schedule.rare_share == 0.25
    assert sample.returns[:, 0].mean() == pytest.approx(-0.002, abs=0.0007)


def test_the_place_before_a_rare_reward_is_drawn_often_whether_or_not_it_paid():
    """Of 2,000 agents 100 reach place 9, where half of them are paid."""
    ids = np.arange(2000)
    places, prizes = np.where(ids % 20, -9, 9), ids % 40 == 0
    messages = [message(ids, 0 * ids), message(ids, places), message(ids, places, rewards=prizes, done=True)]
    learner = learner_after(messages)
    schedule = Schedule.at(learner.hyperparameters, Age(), 0, EnvironmentStatistics(sparsity=1))
    sample = learner.replay_buffer.minibatch(40_000, schedule, np.random.default_rng(0))
    is_there = sample.observations.features()[:, 0] == 9
    assert is_there.mean() == pytest.approx(0.75 * 0.025 + 0.25 / 1.95, abs=0.01)
    assert sample.returns[is_there, 0].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("prize", "expected"), [(1, 0), (0, 1)], ids=["solved", "unsolved"])
def test_a_long_game_with_one_reward_at_its_end_stops_searching_once_it_is_won(prize, expected):
    episode = [message([7], [0])] * 1000 + [message([7], [0], rewards=prize, done=True)]
    assert learner_after(episode * 3, horizon=64).replay_buffer.sparsity.value == expected


def test_one_good_reward_in_a_game_of_penalties_does_not_start_a_search_without_end():
    sparsity, rng, no_actions = RewardSparsity(), np.random.default_rng(0), np.zeros((1000, 0))
    for block in range(24):
        rewards = -1 - rng.random(1000)
        rewards[0] = 1 if block == 3 else rewards[0]
        sparsity.add(rewards, rewards > 0, no_actions)
    assert sparsity.value == 0


@pytest.mark.parametrize(
    ("sparsity", "step", "least"), [(0, 0, 1e-5), (1, 0, 0.1), (0.5, 25_000, 0.025), (1, 80_000, 1e-5)]
)
def test_early_in_a_search_entropy_keeps_a_worth_though_it_is_above_its_target(sparsity, step, least):
    schedule = Schedule.at(AutoSettings(), Age(step, step), 0, EnvironmentStatistics(sparsity=sparsity))
    alphas = EntropyCoefficients(ActionSpec(1, (2,)))
    for _ in range(1000):
        alphas.tune(torch.full((2,), 5.0), torch.ones(1, 2), schedule)
    assert alphas.log_alpha.exp().tolist() == pytest.approx([least, least], rel=1e-4)


@pytest.mark.parametrize(("step", "least"), [(0, 0.3), (25_000, 0.15), (80_000, 1e-5)])
def test_members_of_a_group_keep_trying_things_at_first_though_rewards_are_common(step, least):
    schedule = Schedule.at(AutoSettings(), Age(step, step), 0, EnvironmentStatistics(has_group_rewards=True))
    assert schedule.min_alpha == pytest.approx(least)


@pytest.mark.parametrize(("rate", "expected"), [(1, 200), (1 / 400, 400), (0, 1000)])
def test_the_horizon_reaches_as_far_as_the_next_good_reward(rate, expected):
    statistics = EnvironmentStatistics(latest_end=5000, reward_rate=rate)
    assert Schedule.at(AutoSettings(), Age(10**6, 10**6), 0, statistics).horizon == pytest.approx(expected)


@pytest.mark.parametrize(
    ("age", "share"), [((0, 0), 1), ((80_000, 0), 0), ((90_000, 10_000), 0.25), ((100_000, 20_000), 1)]
)
def test_after_a_change_of_the_game_the_actor_waits_for_the_critics(age, share):
    schedule = Schedule.at(AutoSettings(), Age(*age), 0, EnvironmentStatistics())
    assert schedule.actor_share == pytest.approx(0.25 * share, abs=1e-4)


def test_a_game_that_could_be_lost_keeps_its_small_learning_rate_after_a_change():
    learner = learner_after([message([7], [0]), message([7], [1], rewards=1, done=True)])
    learner.forget_experience()
    after_the_search = learner.replay_buffer.statistics._replace(sparsity=0)
    assert Schedule.at(AutoSettings(), Age(), 0, after_the_search).learning_rate == 0.004
    assert Schedule.at(AutoSettings(), Age(), 0, EnvironmentStatistics()).learning_rate == 0.016


@pytest.mark.parametrize(("longest_match", "decay"), [(42, 0.2), (600, 0.01)])
def test_weights_decay_faster_in_a_league_on_a_board(longest_match, decay):
    learner, game = learner_for(SPEC, trainer_type="auto"), EnvironmentStatistics(latest_end=longest_match)
    schedule = Schedule.at(AutoSettings(), Age(), 0, game).in_league(AutoSettings(), Age(), game)
    weights, learner.critic_optimizer.steps = learner.critics.weights[0], 100  # after the warm-up
    before, zeros = weights.detach().clone(), torch.zeros
    # The last layer starts at 0, so no gradient reaches the first.
    batch = Minibatch(zeros(1, 1), zeros(1, 3), torch.ones(1, 2, dtype=torch.bool), zeros(1, 3), zeros(1, 1))
    learner.gradient_step(batch, schedule._replace(learning_rate=0.5))
    torch.testing.assert_close(weights.detach(), before * (1 - 0.5 * decay))


def test_both_losses_are_as_worked_by_hand():
    """With no continuous action, critics whose last layer is only biases, and an even actor."""
    learner = learner_for(BehaviorSpec(SPEC.sensors, ActionSpec(0, (2,))), trainer_type="auto")
    learner.critics.scale.fill_(1)
    learner.critics.biases[-1].data[:, 0, :3] = torch.tensor([[1.0, 2, 0], [3, 2, 0]])  # value, advantages
    learner.actor.logits.weight.data.zero_()
    states, masks = torch.zeros(1, 1), torch.ones(1, 2, dtype=torch.bool)
    batch = Minibatch(states, torch.tensor([[1.0, 0]]), masks, torch.tensor([[5.0, 0, 0]]), torch.zeros(1, 0))
    schedule = Schedule.at(learner.hyperparameters, Age(), 0, EnvironmentStatistics())
    _, variances, stats = learner.critic_loss(states, batch, schedule)
    assert stats["Losses/Value Loss"].item() == pytest.approx(((1 + 1 - 5) ** 2 + (3 + 1 - 5) ** 2) / 2)
    loss, _ = learner.actor_loss(states, learner.actor.body.forward(states), variances, batch, schedule)
    assert loss.item() == pytest.approx(-(1 + 0.01 * np.log(2) + 0.1 * 0.01 * np.log(0.5)))


@pytest.mark.parametrize(
    ("name", "shape", "is_shifted"),
    [
        ("CameraSensor", (3, 42, 63), True),
        ("", (1, 42, 42), True),
        ("GridSensor-OneHot", (3, 42, 42), False),
        ("", (5, 42, 42), False),
        ("Board", (3, 19, 19), False),
    ],
)
def test_a_camera_is_shifted_by_a_few_pixels_and_a_grid_is_not(name, shape, is_shifted):
    spec = BehaviorSpec((SensorSpec(name, shape, SensorKind.IMAGE), *SPEC.sensors), SPEC.actions)
    images = np.zeros((400, *shape), np.float32)
    images[:, :, 10, 15] = 1
    features = torch.from_numpy(join_sensors([images, np.full((400, 1), 7, np.float32)]))
    shifted, vectors = split_sensors(RandomShifts(spec, np.random.default_rng(0))(features).numpy(), spec)
    reach = range(-2, 3) if is_shifted else [0]
    assert {tuple(each) for each in np.argwhere(shifted)[:, 2:]} == {
        (10 + y, 15 + x) for y in reach for x in reach
    }
    assert (vectors == 7).all() and (shifted == shifted[:, :1]).all()


def test_soap_solves_a_problem_with_correlated_inputs_in_steps_that_are_too_few_for_adam():
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(16, 16, generator=generator)).Q
    inputs = torch.randn(256, 16, generator=generator) * torch.logspace(-2, 0, 16) @ turn
    truth, errors = torch.randn(16, 8, generator=generator).T, {}
    for kind in Soap, Adam:
        weights = torch.nn.Parameter(torch.zeros(8, 16))
        optimizer = kind([weights])
        for _ in range(300):
            optimizer.minimize((inputs @ (weights - truth).T).square().mean(), 0.02)
        errors[kind] = (weights - truth).square().mean().item()
    assert errors[Soap] < 0.05 < 0.2 < errors[Adam]


def test_normalised_observations_do_not_depend_on_their_units():
    values = np.random.default_rng(0).normal(size=(3000, 3)).astype(np.float32) * np.float32([1, 1e-4, 0])
    results = []
    for each in values, 1000 * values + np.float32([500, 0.5, 500]):
        normalizer = ScaleFreeNormalizer(3)
        for part in np.split(each, 10):
            normalizer.update(part)
        results.append(normalizer(each))
    np.testing.assert_allclose(*results, atol=1e-3)
    np.testing.assert_allclose(results[0].std(axis=0), [1, 1, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("rewards", "good"),
    [
        ([0, 0, -5, 2, 0], [0, 0, 0, 1, 0]),
        ([-1, -1, -1, -1, -1], [0, 0, 0, 0, 1]),
        ([-1, -0.2, -1, -1, -9], [0] * 5),
        ([1, 1, 1, 1, 0], [1] * 5),
    ],
    ids=["a prize", "a way out", "a death", "staying alive"],
)
def test_a_good_reward_is_told_by_the_usual_one(rewards, good):
    assert good_steps(np.array(rewards), np.arange(5) == 4).tolist() == good


@pytest.mark.parametrize(("interval", "expected"), [(10**6, 0.99), (680, 0.5), (100, 0)])
def test_sparsity_follows_how_often_good_rewards_come(interval, expected):
    sparsity = RewardSparsity()
    for block in np.split(np.arange(1, 51_201) % interval == 0, 200):
        sparsity.add(block.astype(np.float32), block, np.zeros((len(block), 0)))
    assert sparsity.value == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("distance", "effort", "expected"), [(0, 0, 1), (1, 0, 0), (1, 1, 0), (0, 1, 0.875)])
def test_the_search_for_a_prize_ends_soon_only_if_the_costs_are_a_guide(distance, effort, expected):
    sparsity, rng = RewardSparsity(), np.random.default_rng(0)
    for _ in range(24):
        actions = rng.uniform(-1, 1, (1000, 2))
        costs = 1 + distance * rng.random(1000) + effort * np.square(actions).sum(axis=1)
        sparsity.add(-costs, np.zeros(1000, bool), actions)
    assert sparsity.value == expected and sparsity.is_effort.item() == (effort > distance)
    sparsity.add(np.ones(1), np.ones(1, bool), np.zeros((1, 2)))
    assert not sparsity.is_effort.item()


def test_held_noise_is_as_wide_as_fresh_noise_and_the_model_has_none():
    policy = learner_for(SPEC, trainer_type="auto").policy
    policy.noise_correlation, steps = 0.8, message(range(4000), np.zeros(4000))
    first, second = (policy.exploration_policy.respond(steps).outputs for _ in range(2))
    raw = [each["continuous"][:, 0] for each in (first, second, policy.respond(steps).outputs)]
    assert np.corrcoef(raw[:2])[0, 1] == pytest.approx(0.8, abs=0.02)
    assert np.std(raw, axis=1) / np.std(raw[0]) == pytest.approx([1, 1, 0], abs=0.05)
    assert (first["discrete"] == second["discrete"]).mean() == pytest.approx(0.9, abs=0.02)


def test_the_clock_takes_the_games_time_from_waits_that_no_learner_shortened():
    clock = GameClock()
    for count in range(400):
        clock.add_wait(60 if count in (0, 320) else 0.01 if clock.is_measuring else 0)  # a start, and a pause
        clock.begin_step()
    assert clock.spare_seconds == pytest.approx(0.009)


@pytest.mark.parametrize("extras", [0, 1, 6])
def test_once_the_spare_time_is_over_no_extra_gradient_step_holds_up_the_game(extras):
    learner = learner_for(SPEC, trainer_type="auto", hyperparameters={"buffer_init_steps": 1})
    buffer, actions = TrajectoryBuffer(SPEC, 2, with_survivors=True), Actions.zeros(20, SPEC.actions)
    for time in range(3):
        for trajectories in buffer.add(message(range(20), [time] * 20), actions, actions._asdict())[0]:
            learner.add_trajectories(trajectories)
    learner.has_spare_time, owed = True, 4  # 40 steps at one for every 12, rounded up
    for _ in learner.stages(0, lambda: False):
        learner.has_spare_time = learner.critic_optimizer.steps < owed + extras
    assert learner.critic_optimizer.steps == owed + extras
