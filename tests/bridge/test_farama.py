import warnings

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test
from stable_baselines3 import PPO

from sparring_bridge import Actions, SparringError
from sparring_bridge.farama.parallel import UnityParallelEnv
from sparring_bridge.farama.single import UnityGym
from sparring_bridge.unity import Editor
from sparring_mock import make_game
from sparring_mock.gym import scene_of
from sparring_mock.registry import GAMES
from tests.support.wire import Play

CHOICES = {
    "crowd": {"behavior": "Walker?team=0"},
    "duel": {"opponent": "novice"},
    "soccer-twos": {"opponent": "random"},
}


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


# The check forbids a time limit of one step, which is the whole point of endure.
@pytest.mark.parametrize("game", [game for game in GAMES if game != "endure"])
def test_each_mock_passes_gymnasiums_check(game):
    check_env(gymnasium.make(f"sparring/{game}-v0", **CHOICES.get(game, {})).unwrapped)


@pytest.mark.parametrize("game", ["crowd", "relay", "duel", "sensors", "match"])
def test_ragged_scenes_pass_pettingzoos_checks(game):
    parallel_api_test(UnityParallelEnv(scene_of(game)), 40)
    parallel_seed_test(lambda: UnityParallelEnv(scene_of(game)), 20)


def test_final_observations_and_rewards_are_the_games_own():
    game, vector = make_game("sensors", {"agents": 2}, 3), gymnasium.make_vec("sparring/sensors-v0", 2)
    ((key, _),), ends = game.start().items(), []
    vector.reset(seed=3)
    vector.action_space.seed(0)
    for _ in range(11):
        action = vector.action_space.sample()
        steps = game.step({key: Actions(action[0], action[1].reshape(2, -1))})[key]
        seen, rewards, terminated, truncated, info = vector.step(action)
        assert seen in vector.observation_space and np.array_equal(
            seen["obs_1"], steps.decisions().observations[1]
        )
        assert rewards.tolist() == np.bincount(steps.ids, steps.rewards).tolist()
        for row in steps.done.nonzero()[0]:
            agent = steps.ids[row]
            assert np.array_equal(info["final_obs"][agent]["obs_1"], steps.observations[1][row])
            ends.append((agent, terminated[agent], truncated[agent]))
    assert set(ends) == {(0, True, False), (1, False, True)}


def test_a_group_that_dies_and_joins_through_pettingzoo():
    env, scout, runner, late = (
        UnityParallelEnv(scene_of("relay", groups=1)),
        *(f"Relay?team=0?agent_id={n}" for n in range(3)),
    )
    cue = env.reset(seed=1)[0][scout][4]
    assert not any(env.step({})[2].values())
    _, rewards, ended, _, _ = env.step({scout: 1 + (cue > 0), runner: 0})
    assert rewards[scout] == pytest.approx(-0.1) and ended[scout] and env.agents == [runner]
    results = [env.step({}) for _ in range(2)]
    assert results[-1][1] == {runner: 1, late: 1} and results[-1][0][late][3] == 1 and env.agents == []


def test_one_agent_over_the_wire_sees_its_last_observation_and_then_its_next_episode():
    with Editor(0) as editor:
        Play(editor.port, "recall", "3.0.0")
        env = UnityGym(editor)
        for _ in range(2):
            clue = env.reset()[0][0]
            results = [env.step(int(clue > 0)) for _ in range(8)]
            assert results[-1][0].tolist() == [0, 1] and results[-1][1:4] == (1, True, False)


def test_a_vector_of_agents_that_do_not_decide_together_is_refused():
    env = gymnasium.make_vec("sparring/relay-v0", 2)
    env.reset()
    env.step(env.action_space.sample())
    with pytest.raises(SparringError, match="Use UnityParallelEnv"):
        env.step(env.action_space.sample())


@pytest.mark.slow
def test_stable_baselines3_learns_a_mock():
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", gymnasium.make("sparring/xor-v0"), 3e-3, n_steps=256, gamma=0.1, seed=1).learn(
        2500
    )
    assert model.predict(np.float32([[0, 0], [0, 1], [1, 0], [1, 1]]), deterministic=True)[0].tolist() == [
        0,
        1,
        1,
        0,
    ]
