"""What SAC, reward signals and `threaded` add to a run."""

import threading
from pathlib import Path

import numpy as np
import pytest

from sparring.algorithms.on_policy.ppo import PPO
from sparring.checkpoints.format import read_checkpoint
from sparring_mock.games.probes.reach import Reach
from tests.support.commands import quick, sets, sparring

CHECKPOINT, REPLAY = (
    Path("results/ppo/Reach/checkpoint.safetensors"),
    Path("results/ppo/Reach/replay.safetensors"),
)


@pytest.mark.parametrize("saves", [False, True])
def test_sac_resumes_with_what_it_learned(saves):
    command = (
        "learn",
        "sac",
        "--mock=reach",
        "--seed=1",
        *sets(save_replay_buffer=saves, time_horizon=8, steps_per_update=20),
    )
    sparring(*command, *sets(max_steps=4000, learning_rate=0.01))
    before = read_checkpoint(CHECKPOINT)
    assert REPLAY.exists() == saves and before.arrays["learner.critics.log_alpha"] < np.log(0.5) - 0.5
    assert sparring(*command, "--resume", *sets(max_steps=5500, learning_rate=1e-6)).code == 0
    after = read_checkpoint(CHECKPOINT)
    assert after.header.updates > before.header.updates
    for name, values in before.arrays.items():
        if name.startswith(("policy.actor", "learner.critics")):
            np.testing.assert_allclose(after.arrays[name], values, atol=1e-3)
    assert not saves or len(read_checkpoint(REPLAY).arrays["sequence_sizes"]) > 4500


def test_reward_signals_can_change_between_runs_and_the_rest_is_kept():
    sparring("learn", "--mock=reach", *quick(**{"reward_signals.curiosity.strength": 0.1}))
    before = read_checkpoint(CHECKPOINT).arrays
    changed = quick(max_steps=1, **{"reward_signals.rnd.strength": 0.1})
    assert sparring("learn", "--mock=reach", "--initialize-from=ppo", "--run-id=next", *changed).code == 0
    after = read_checkpoint(Path("results/next/Reach/checkpoint.safetensors")).arrays
    head, body = "learner.critic.value_heads.weight", "learner.critic.body.mlp.layers.0.weight"
    assert np.array_equal(after[body], before[body]) and np.array_equal(after[head][0], before[head][1])
    assert {name.split(".")[2] for name in after if ".reward_signals." in name} == {"rnd"}


@pytest.mark.parametrize("threaded", [True, False])
def test_threaded_keeps_the_game_stepping_during_an_update(threaded, monkeypatch):
    stepped, waits, update, advance = threading.Event(), [], PPO.stages, Reach.advance

    def waiting_update(*arguments):
        stepped.clear()
        waits.append(bool(waits) or stepped.wait(10 if threaded else 0.05))
        return update(*arguments)

    monkeypatch.setattr(PPO, "stages", waiting_update)
    monkeypatch.setattr(Reach, "advance", lambda *arguments: stepped.set() or advance(*arguments))
    assert sparring("learn", "--mock=reach", *quick(threaded=threaded)).code == 0
    assert waits[0] == threaded and read_checkpoint(CHECKPOINT).header.updates == len(waits)


@pytest.mark.parametrize(
    "settings", [{"threaded": "true"}, {"trainer_type": "sac", "steps_per_update": 20}], ids=str
)
def test_an_update_that_overflows_is_reported_and_never_saved(settings):
    refusal = sparring(
        "learn", "--mock=reach", "--run-id=ppo", *quick(learning_rate=1e30, **settings)
    ).refusal
    assert "NaN or infinite" in refusal and read_checkpoint(CHECKPOINT).header.step == 0
