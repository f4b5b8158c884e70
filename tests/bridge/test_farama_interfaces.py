"""The parts of Gymnasium's and PettingZoo's interfaces that their own checks leave out."""

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import parallel_to_aec

from sparring_bridge import SparringError
from sparring_bridge.farama.parallel import UnityParallelEnv
from sparring_bridge.farama.single import UnityGym
from sparring_mock import make_game
from sparring_mock.gym import scene_of
from sparring_mock.local import GameEnvironment

ACTIONS = [(0, [3]), (0, [3, 4]), (2, [3]), (2, [3, 4])]


def is_allowed(action, mask, continuous, branches):
    chosen = np.reshape(action[1] if continuous else action, (-1, len(branches)))
    return np.take_along_axis(np.atleast_2d(mask), chosen + np.cumsum(branches) - branches, axis=1).all()


@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.parametrize(("continuous", "branches"), ACTIONS)
def test_an_action_is_sampled_within_its_mask(is_vector, continuous, branches):
    options = {"masks": True, "continuous": continuous, "branches": len(branches)}
    name = "sparring/match-v0"
    env = gymnasium.make_vec(name, 3, **options) if is_vector else gymnasium.make(name, **options)
    env.action_space.seed(0)
    for seed in range(12):
        mask = env.reset(seed=seed)[1]["action_mask"]
        action = env.action_space.sample(mask=mask)
        assert mask.dtype == bool and action in env.action_space
        assert is_allowed(action, mask, continuous, branches)
        env.step(action)


def test_possible_agents_are_those_seen_so_far():
    env = UnityParallelEnv(scene_of("relay", groups=1))
    assert env.max_num_agents == 2 and list(env.action_spaces) == env.possible_agents
    env.reset()
    while env.agents:
        env.step({})
    assert env.max_num_agents == 3 and list(env.observation_spaces) == env.possible_agents


def test_a_scene_can_be_played_turn_by_turn():
    env, turns = parallel_to_aec(UnityParallelEnv(scene_of("match", agents=2, masks=True))), []
    env.reset(seed=1)
    for agent in env.agent_iter():
        *_, ended, cut, info = env.last()
        env.step(None if ended or cut else env.action_space(agent).sample(info["action_mask"]))
        turns.append(agent)
    assert set(turns) == set(env.possible_agents) and env.max_num_agents == 2


@pytest.mark.parametrize("seed", [None, 1])
def test_the_options_of_a_reset_are_environment_parameters(seed):
    env = gymnasium.make("sparring/reach-v0", render_mode=None)
    assert np.abs(env.reset(seed=seed, options={"spread": 0})[0]).max() == 0
    assert np.abs(env.reset(seed=2)[0]).max() == 0
    assert np.abs(env.reset(options={"spread": 1})[0]).max() > 0
    with pytest.raises(SparringError, match="option 'level'"):
        env.reset(options={"level": "cave"})


@pytest.mark.filterwarnings("ignore")
def test_a_render_mode_is_refused_as_stable_baselines3_expects():
    with pytest.raises(TypeError, match="sparring watch"):
        gymnasium.make("sparring/xor-v0", render_mode="rgb_array")


@pytest.mark.parametrize(
    "allowed", [lambda agents: np.array([[True, False]] * len(agents)), np.array([[True, False]])]
)
def test_a_game_can_set_its_mask_on_the_instance(allowed):
    game = make_game("xor", {"agents": 1})
    game.allowed = allowed
    assert UnityGym(GameEnvironment(game)).reset()[1]["action_mask"].tolist() == [True, False]
