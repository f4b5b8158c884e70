"""`sparring_bridge.compat` beside mlagents_envs 1.1.0. Run these with a Python that has both."""

import contextlib
import importlib
import importlib.util
import inspect
import sys

import gym
import numpy as np
import pytest

from benchmarks import official_trainer  # noqa: F401  importing it rebinds the official server to loopback
from sparring_mock import make_game
from tests.support.failures import FAILURES, Script, raised

OFFICIAL, OURS = "mlagents_envs", "sparring_bridge.compat"
CHANNELS = "engine_configuration environment_parameters float_properties raw_bytes stats_side side"
MODULES = [
    *("base_env", "environment", "exception", "logging_util", "envs.unity_gym_env"),
    *(f"side_channel.{name}_channel" for name in CHANNELS.split()),
    *("side_channel.incoming_message", "side_channel.outgoing_message"),
]
LEFT_OUT = {"UnityWorkerInUseException.MESSAGE_TEMPLATE", "ActionTuple.discrete_dtype"}
LEFT_OUT |= {f"EnvironmentParametersChannel.{name}" for name in ("EnvironmentDataTypes", "SamplerTypes")}


@pytest.fixture(autouse=True)
def without_the_official_registry(monkeypatch):
    """Importing `mlagents_envs.envs` downloads a list of games. Its wrapper does not need that."""
    package = importlib.util.module_from_spec(importlib.util.find_spec(f"{OFFICIAL}.envs"))
    monkeypatch.setitem(sys.modules, package.__name__, package)
    if not importlib.util.find_spec("gymnasium"):  # Gym 0.26 has the same classes, of which ours uses a few
        monkeypatch.setitem(sys.modules, "gymnasium", gym)


@pytest.mark.parametrize("name", MODULES)
def test_each_class_and_function_is_there_with_its_members_and_keywords(name):
    theirs, ours = (importlib.import_module(f"{package}.{name}") for package in (OFFICIAL, OURS))
    missing = set()
    for title, value in vars(theirs).items():
        if title.startswith("_") or not callable(value) or value.__module__ != theirs.__name__:
            continue
        own = getattr(ours, title)
        for member, function in vars(value).items():
            if member.startswith("_") and member != "__init__":
                continue
            if not hasattr(own, member):
                missing |= set() if isinstance(function, property) else {f"{title}.{member}"}
            elif inspect.isfunction(function) and "side_channel" not in name:
                named = inspect.signature(function).parameters.values()
                keywords = [each.name for each in named if each.kind is each.POSITIONAL_OR_KEYWORD]
                assert list(inspect.signature(getattr(own, member)).parameters)[: len(keywords)] == keywords
    assert missing <= LEFT_OUT


@pytest.mark.parametrize("case", FAILURES)
def test_the_original_raises_what_ours_is_held_to(case):
    expected, failure = FAILURES[case]
    assert raised(OFFICIAL, failure) == expected


@pytest.mark.parametrize(
    ("game", "options", "keywords"),
    [
        ("reach", {}, {}),
        ("match", {"continuous": 0}, {}),
        ("sensors", {"actions": "continuous"}, {"uint8_visual": True}),
        ("sensors", {"actions": "discrete"}, {"allow_multiple_obs": True}),
        ("sensors", {"actions": "discrete"}, {"flatten_branched": True}),
    ],
)
def test_the_two_wrappers_give_the_same_spaces_and_episodes(game, options, keywords):
    options = {"agents": 1, **options, **({"stacked_grid": False} if game == "sensors" else {})}
    with contextlib.ExitStack() as stack:
        wrappers = []
        for script in Script(OFFICIAL, stack), Script(OURS, stack):
            env = script.connect(make_game(game, options, 1), package=(4, 1, 0))
            wrap = script.module("envs.unity_gym_env").UnityToGymWrapper
            wrappers.append(wrap(env, action_space_seed=2, **keywords))
        theirs, ours = wrappers
        for space in "observation_space", "action_space":
            assert repr(getattr(ours, space)) == repr(getattr(theirs, space))
        done, ends = True, 0
        while ends < 2:
            if done:
                np.testing.assert_equal(ours.reset()[0], theirs.reset())
            action = theirs.action_space.sample()
            expected, reward, done, info = theirs.step(action)
            observation, own_reward, terminated, truncated, _ = ours.step(action)
            np.testing.assert_equal(observation, expected)
            assert (own_reward, terminated or truncated) == (reward, done)
            assert truncated == (done and info["step"].interrupted[0])
            ends += done
