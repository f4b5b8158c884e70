"""An edited game is noticed and learned anew. An unchanged one loses nothing."""

import signal
from pathlib import Path

import numpy as np
import pytest

from sparring import api
from sparring.checkpoints.format import read_checkpoint
from sparring.export.formats import packages_for
from sparring.export.rules import broken_rules
from sparring_bridge import ActionSpec
from sparring_bridge.formats.onnx_model import load_model
from sparring_mock import BatchedGame, Contract, GameOptions, Sensor
from tests.support.commands import Trainer, quick, sets, sparring
from tests.support.wire import Play, free_port

RUN, GAME, CHANGED = Path("results/a"), f"{__name__}:Steer", "The game of 'Steer' has changed"


class Steer(BatchedGame):
    """Hold the wheel at `aim`. The best return is 10. The wheel also moves a mark, which earns nothing."""

    class Options(GameOptions):
        aim: float = 0.5
        gear: float = 0.1
        noise: float = 0
        max_step: int = 10

    def __init__(self, options, seed):
        contract = Contract("Steer", (Sensor("x", (1,)),), ActionSpec(1), max_step=options.max_step)
        super().__init__(options, seed, contract, 16)
        self.mark = np.zeros(16)

    def begin(self, agents):
        self.mark[agents] = self.rng.uniform(-1, 1, len(agents))

    def advance(self, actions):
        wheel = actions.continuous[:, 0]
        self.mark += self.options.gear * wheel
        luck = self.options.noise * self.rng.standard_t(2, 16)
        return 1 - np.abs(wheel - self.parameters.get("aim", self.options.aim)) + luck, np.zeros(16, bool)

    def observe(self, agents):
        return [self.mark[agents, None]]


def learn(steps, *flags, width=16, **options):
    game = f"--mock={GAME}", *(f"--option={key}={value}" for key, value in options.items())
    small = sets(max_steps=steps, hidden_units=width, summary_freq=1000)
    return sparring("learn", *game, "--run-id=a", "--seed=1", "--json", *flags, *small)


def played(model, **options):
    return api.evaluate(model, mock=GAME, options=options, seed=2)["mean_return"]


def test_another_reward_is_learned_and_the_old_best_model_is_set_aside():
    learn(4000, width=128)
    old_best = (RUN / "Steer.best.onnx").read_bytes()
    outcome = learn(12_000, "--resume", width=128, aim=-0.5)
    result = outcome.json["behaviors"]["Steer"]
    assert outcome.err.count(CHANGED) == 1 and "pays" in outcome.err
    assert played(result["model"], aim=-0.5) > 7
    assert played(result["best_model"], aim=-0.5) > result["best_return"] - 1 > 4
    assert (RUN / "before-change/Steer.best.onnx").read_bytes() == old_best


@pytest.mark.parametrize(
    ("flags", "edit", "words"),
    [
        ([], {"gear": -0.1}, "another effect on value 0 of sensor 'x'"),
        (quick(), {"max_step": 20}, "no longer reach their time limit after 10 decisions"),
        (sets(trainer_type="sac", steps_per_update=100), {"aim": -0.5}, "pays"),
    ],
)
def test_each_kind_of_edit_is_named_even_by_a_short_run_which_can_be_resumed(flags, edit, words):
    learn(3000, *flags)
    outcome = learn(4500, "--resume", *flags, **edit)
    assert CHANGED in outcome.err and words in outcome.err
    again = learn(6000, "--resume", *flags, **edit)
    assert again.json["finished"] and CHANGED not in again.err


@pytest.mark.parametrize("noise", [0, 3])
def test_an_unchanged_game_keeps_its_steps_and_its_best_model(noise):
    learn(3000, noise=noise)
    assert CHANGED not in learn(6000, "--resume", noise=noise).err
    assert len(read_checkpoint(RUN / "Steer/replay.safetensors").arrays["rewards"]) > 5500
    assert not (RUN / "before-change").exists()


@pytest.mark.slow
def test_a_lesson_with_other_rewards_is_learned():
    Path("c.yaml").write_text(
        """
        default_settings: {trainer_type: auto}
        environment_parameters:
          aim:
            curriculum:
              - name: a
                value: 0.5
                completion_criteria: {behavior: Steer, measure: progress, threshold: 0.3}
              - {name: b, value: -0.5}
        """,
        "utf-8",
    )
    outcome = learn(12_000, "c.yaml", width=128)
    assert f"{CHANGED} with the lesson" in outcome.err
    assert played(outcome.json["behaviors"]["Steer"]["model"], aim=-0.5) > 7


def test_every_model_that_a_resume_names_has_the_format_that_it_names():
    learn(3000)
    result = learn(3001, "--resume", "--model-format=legacy").json["behaviors"]["Steer"]
    packages = packages_for(Steer(Steer.Options(), 0).contract.spec, "legacy")
    assert not any(broken_rules(load_model(Path(result[key])), packages) for key in ("model", "best_model"))


@pytest.mark.slow
def test_with_no_config_over_the_wire_through_a_stop_a_resume_and_a_new_play():
    port = free_port()
    flags = "--base-port", port, "--run-id=a"
    with Trainer(*flags) as trainer:
        trainer.wait_for("Press Play")
        Play(port, GAME)
        trainer.wait_for("step 10,000")
        assert played(trainer.finish(signal.SIGINT).json["behaviors"]["Steer"]["model"]) > 7
    with Trainer(*flags, "--resume") as trainer:
        trainer.wait_for("Press Play")
        play = Play(port, GAME, aim=-0.5)
        trainer.wait_for("step 30,000")
        play.player.stop()
        trainer.wait_for("Play was stopped")
        assert trainer.said.count(CHANGED) == 1
        Play(port, GAME, aim=0.8)
        trainer.wait_for("step 50,000")
        result = trainer.finish(signal.SIGINT).json["behaviors"]["Steer"]
    assert trainer.said.count(CHANGED) == 2
    assert min(played(result[key], aim=0.8) for key in ("model", "best_model")) > 7
