import pytest

import sparring as api
from sparring_bridge import SparringError
from sparring_mock.compat import MockEnvironment
from tests.support.commands import sets, sparring

SMALL = {
    "trainer_type": "ppo",
    "buffer_size": 1024,
    "batch_size": 128,
    "learning_rate": 0.003,
    "hidden_units": 32,
    "seed": 1,
}


def test_callbacks_hear_the_run_and_can_stop_it():
    updates, summaries = [], []
    result = api.train(
        mock="reach",
        summary_freq=1000,
        on_update=lambda name, stats: updates.append(stats["Losses/Policy Loss"]),
        on_summary=lambda name, step, stats: summaries.append((name, step)),
        stopping=lambda: len(updates) == 2,
    )
    assert not result["finished"] and summaries[0] == ("Reach", 1000) and len(updates) == 2
    assert api.load_policy(result["behaviors"]["Reach"]["checkpoint"]).spec.actions.continuous == 2
    with pytest.raises(SparringError, match="is in use"):
        api.train(mock="reach")
    assert api.train(mock="reach", resume=True, max_steps=6000)["finished"]


def test_evaluate_refuses_a_keyword_that_only_training_takes():
    with pytest.raises(SparringError, match="no use for 'max_steps'"):
        api.evaluate("random", mock="xor", max_steps=5)


def test_a_base_env_is_trained_on_and_left_open():
    env = MockEnvironment("crowd")
    result = api.train(env=env, max_steps=6000, **SMALL)
    model = result["behaviors"]["Chooser"]["model"]
    assert api.evaluate(model, env=env, deterministic=True, episodes=300)["mean_return"] > 0.8  # chance: 0.5


def test_a_gymnasium_task_is_learned():
    flags = "--gym=CartPole-v1", "--num-envs=8", "--json"
    model = sparring("learn", *flags, *sets(max_steps=25_000, normalize=True, **SMALL)).json["behaviors"][
        "CartPole"
    ]["model"]
    assert (
        sparring("eval", model, *flags, "--episodes=8", "--seed=1", "--deterministic").json["mean_return"]
        > 150
    )
    assert api.evaluate("random", gym="Pendulum-v1", options={"g": 5.0}, episodes=1)["mean_length"] == 200
    assert "cannot make 'Nope-v0'" in sparring("learn", "--gym=Nope-v0", "--run-id=b").refusal
