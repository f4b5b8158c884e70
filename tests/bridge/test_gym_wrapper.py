import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.passive_env_checker import env_render_passive_checker, env_step_passive_checker

from sparring_bridge.compat import UnityGymException, UnityToGymWrapper
from sparring_mock.compat import MockEnvironment


def wrap(game="sensors", options=None, **keywords):
    return UnityToGymWrapper(MockEnvironment(game, {"agents": 1, **(options or {})}), **keywords)


def test_an_episode_ends_or_is_cut_off_and_then_needs_a_reset():
    env = wrap(options={"actions": "continuous"})
    observation, info = env.reset()
    assert observation in env.observation_space and observation.shape == (3, 4, 6) and len(info["step"]) == 1
    results = [env.step([0.5, 0.25])[1:4] for _ in range(2)]  # as in Unity, a reset takes a step
    assert results == [(1.75, False, False), (1.75, True, False)]
    with pytest.raises(UnityGymException, match="Call reset"):
        env.step([0, 0])
    env.reset()
    env_step_passive_checker(env, env.action_space.sample())
    env.close()
    env.close()
    timed = wrap("endure")
    while not any(ends := timed.step(timed.action_space.sample() * 0)[2:4]):
        pass
    assert ends == (False, True)


def test_its_options_change_the_spaces(caplog):
    discrete = {"actions": "discrete"}
    assert wrap(options=discrete).action_space == spaces.MultiDiscrete([3, 2])
    assert "allow_multiple_obs=True" in caplog.text and "leaves out BufferSensor" in caplog.text
    env = wrap(options=discrete, uint8_visual=True, flatten_branched=True, allow_multiple_obs=True)
    observation, _ = env.reset()
    assert env.action_space == spaces.Discrete(6) and observation in env.observation_space
    assert observation[0].dtype == np.uint8 and observation[0].ravel()[:3].tolist() == [8, 9, 10]
    assert observation[-1].shape == (2 + 12 + 6,) and len(observation) == 6
    assert env.step(np.array(5))[1] == 1 + 2 + 1
    assert env_render_passive_checker(env).shape == (4, 6, 3)
    first, second = (wrap("reach", action_space_seed=3).action_space.sample() for _ in range(2))
    assert first.tolist() == second.tolist()
    wrap("reach", uint8_visual=True, flatten_branched=True).reset(seed=1)
    assert caplog.text.count("has no effect") == 2 and "cannot be seeded" in caplog.text


@pytest.mark.parametrize(
    ("game", "options", "words"),
    [
        ("reach", {"agents": 2}, "one agent, and the scene has 2"),
        ("duel", {"matches": 1}, "one behavior"),
        ("sensors", {"agents": 1}, "has both"),
    ],
)
def test_a_scene_that_it_cannot_play_is_refused(game, options, words):
    with pytest.raises(UnityGymException, match=words):
        UnityToGymWrapper(MockEnvironment(game, options))
