"""Runs that carry on in a game with other sensors and actions."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest

from sparring import api
from sparring.checkpoints.format import read_checkpoint
from sparring_bridge import ActionSpec
from sparring_mock import BatchedGame, Contract, Sensor
from sparring_mock.games.probes.reach import Reach
from tests.support.commands import contents, quick, sets, sparring
from tests.support.data import real

RUN, OLD, NEW = Path("results/a"), "--mock=reach", f"--mock={__name__}:Grown"


class Grown(Reach):
    """It has gained two observations, and a branch that pays for naming the larger."""

    def __init__(self, options, seed):
        super().__init__(options, seed)
        grown = {"sensors": (Sensor("VectorSensor_size10", (10,)),), "actions": ActionSpec(2, (3,))}
        BatchedGame.__init__(self, options, seed, dataclasses.replace(self.contract, **grown), self.agents)
        self.cues = np.zeros((self.agents, 2))

    def advance(self, actions):
        rewards, ended = super().advance(actions)
        is_right = actions.discrete[:, 0] == 1 + self.cues.argmax(axis=1)
        self.stats.add("Right", is_right.mean())
        return rewards + 0.1 * is_right, ended

    def observe(self, agents):
        self.cues[agents] = 50 * self.rng.random((len(agents), 2))
        return [np.hstack([*super().observe(agents), self.cues[agents]])]


def pushes(model, size):
    seen = np.random.default_rng(0).uniform(-1, 1, (50, 10)).astype(np.float32)
    return api.load_policy(model, deterministic=True).answer([seen[:, :size]]).continuous


@pytest.mark.parametrize(
    "flags",
    [
        ["auto", *sets(hidden_units=8, steps_per_update=100, **{"reward_signals.rnd.strength": 0.1})],
        quick(),
        *(pytest.param(quick(trainer_type=kind), marks=pytest.mark.slow) for kind in ("poca", "sac")),
    ],
    ids=["auto", "ppo", "poca", "sac"],
)
def test_a_resume_says_how_it_matched_keeps_the_old_files_and_trains_on(flags):
    assert sparring("learn", *flags, OLD, "--run-id=a", "--set=max_steps=2500").code == 0
    before = {path.relative_to(RUN): data for path, (data, _) in contents(RUN).items()}
    outcome = sparring("learn", NEW, "--run-id=a", "--resume")
    assert "Sensor 'VectorSensor' had 8 values, and now 10 values" in outcome.err
    assert "Branch 0 is new" in outcome.err and not (RUN / "Reach.best.onnx").exists()
    kept = {
        path.relative_to(RUN / "before-change"): data
        for path, (data, _) in contents(RUN / "before-change").items()
    }
    assert kept.items() <= before.items() and len(kept) >= 5 and Path("Reach.best.onnx") in kept
    np.testing.assert_allclose(
        pushes(RUN / "Reach.onnx", 10), pushes(RUN / "before-change/Reach.onnx", 8), atol=1e-5
    )

    updates = read_checkpoint(RUN / "Reach/checkpoint.safetensors").header.updates
    more = 12_000 if flags[0] == "auto" else 6000  # its best model needs ten episodes, and only some count
    later = sparring("learn", "--run-id=a", "--resume", f"--set=max_steps={more}", "--json")
    assert (
        "have changed" not in later.err and pushes(later.json["behaviors"]["Reach"]["best_model"], 10).any()
    )
    assert read_checkpoint(RUN / "Reach/checkpoint.safetensors").header.updates > updates


def test_a_question_leaves_the_run_as_it_was_and_a_new_run_leaves_it_whole():
    sparring("learn", OLD, "--run-id=a", *quick(max_steps=1000))
    before = contents(RUN)
    assert (
        "has only the values" in sparring("learn", NEW, "--run-id=a", "--resume", "--moved=0:9=0:9").refusal
    )
    assert sparring("learn", NEW, "--run-id=b", "--initialize-from=a", *quick(max_steps=1)).code == 0
    assert contents(RUN) == before
    assert "has no effect" in sparring("learn", NEW, "--run-id=c", "--moved=0=end").refusal


@pytest.mark.slow
def test_the_new_action_is_learned_and_the_old_skill_stays():
    old = api.train("auto", mock="reach", run_id="a", max_steps=16_000, seed=1)["behaviors"]["Reach"]
    had = api.evaluate(old["model"], mock="reach", seed=2)["mean_return"]
    new = api.train(mock=NEW[7:], run_id="a", resume=True, max_steps=32_000)["behaviors"]["Reach"]
    played = api.evaluate(new["model"], mock=NEW[7:], seed=2)
    assert played["stats"]["Right"] > 0.8 and played["mean_return"] > had + 6


class LargerDice(BatchedGame):
    def __init__(self, options, seed):
        sensors = (Sensor("VectorSensor_size220", (220,)),)
        super().__init__(options, seed, Contract("DiceBehavior", sensors, ActionSpec(0, (8,))), 2)

    def begin(self, agents):
        pass

    def advance(self, actions):
        return np.zeros(2), np.ones(2, bool)

    def observe(self, agents):
        return [np.zeros((len(agents), 220))]


def test_a_run_of_mlagents_learn_is_carried_over():
    source = real("official-run/dice-ppo-001")
    shutil.copytree(source, RUN, copy_function=shutil.copyfile)
    flags = f"--mock={__name__}:LargerDice", "--initialize-from=a", "--run-id=b", "--set=max_steps=1"
    outcome = sparring("learn", RUN / "configuration.yaml", *flags)
    assert outcome.code == 0 and "had 214 values, and now 220" in outcome.err, outcome.err
    seen = np.random.default_rng(0).normal(size=(500, 220)).astype(np.float32)
    old, new = (
        api.load_policy(each / "DiceBehavior.onnx", deterministic=True)
        for each in (source, RUN.with_name("b"))
    )
    assert new.spec.actions == ActionSpec(0, (8,))
    np.testing.assert_array_equal(new.answer([seen]).discrete, old.answer([seen[:, :214]]).discrete)
