import numpy as np
import pytest

from sparring_mock import make_game
from sparring_mock.games.push.arena import FORWARD, NOTHING, STRAFE_LEFT, STRAFE_RIGHT, TURN_LEFT, TURN_RIGHT
from tests.support.playing import choices, first_returns


def placed(position, block, yaw=0):
    game = make_game("push", {"agents": 1})
    game.start()
    game.position[:], game.block[:], game.yaw[:] = position, block, yaw
    return game


def play(game, action, decisions):
    """Return the entries of the last decision, or of the first that ends an episode."""
    ((key, steps),) = game.step({}).items()
    for _ in range(decisions):
        steps = game.step({key: choices([action])})[key]
        if steps.done.any():
            break
        assert not steps.rewards.any()
    return steps


def test_the_high_rays_see_the_goal_over_the_block():
    high, low = (each.reshape(7, 5) for each in placed((2, 0), (2, 4)).observe(np.arange(1)))
    assert low[0] == pytest.approx([1, 0, 0, 0, 2.5 / 25]) and high[0] == pytest.approx([0, 1, 0, 0, 8 / 25])
    np.testing.assert_allclose(high[5:], [[0, 0, 1, 0, 10 / 25], [0, 0, 1, 0, 14 / 25]])


def test_turns_and_strafes_go_their_own_way():
    for action, yaw in (TURN_RIGHT, 40), (TURN_LEFT, -40):
        play(game := placed((0, 0), (0, 5)), action, 2)
        assert game.yaw == [yaw] and not game.position.any()
    for action, z in (STRAFE_RIGHT, -0.75), (STRAFE_LEFT, 0.75):
        play(game := placed((0, -2), (5, 0), yaw=90), action, 14)
        assert game.velocity[0] == pytest.approx([0, z], abs=0.01)


def test_the_block_in_the_goal_earns_1_and_the_agent_there_nothing():
    steps = play(placed((0, 0), (0, 4)), FORWARD, 30)
    assert (steps.rewards[0], steps.done[0], steps.interrupted[0]) == (1, True, False)
    assert not play(game := placed((0, 0), (4, 4)), FORWARD, 30).done.any()
    assert game.position[0] == pytest.approx([0, 7.99]) and game.block.tolist() == [[4, 4]]


def test_a_wall_stops_the_block_which_the_agent_still_sees():
    steps = play(game := placed((0, 0), (4, 0), yaw=90), FORWARD, 60)
    assert game.block[0] == pytest.approx([11.5, 0]) and game.position[0] == pytest.approx([9.99, 0])
    assert steps.observations[1][0, 70:75] == pytest.approx([1, 0, 0, 0, 0.01 / 25])


def test_time_runs_out_after_300_decisions():
    game = placed((0, 0), (0, 4))
    assert not play(game, NOTHING, 297).done.any()
    steps = play(game, NOTHING, 1)
    assert steps.interrupted[0] and steps.rewards[0] == 0


def test_random_play_succeeds_but_under_once_in_a_hundred():
    game, rng, won = make_game("push", {"agents": 4000}, seed=1), np.random.default_rng(0), False
    game.restart_episodes()
    for _ in range(300):
        won |= game.advance(choices(rng.integers(7, size=4000)))[1]
        assert np.abs(game.block - game.position).max(axis=1).min() > 1.5
    assert 0.002 < won.mean() < 0.01


def test_the_heuristic_nearly_always_succeeds():
    assert first_returns(make_game("push", {"agents": 100}, seed=1)).mean() > 0.85
