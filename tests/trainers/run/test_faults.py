"""Whatever happens, a run is not lost."""

import random
import re
import signal
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring_bridge.unity import Editor
from sparring_mock.player.launcher import write_build
from tests.support.commands import FAULTY, Trainer, contents, is_running, quick, sparring
from tests.support.data import ROOT
from tests.support.wire import Play, free_port, wait_until

RUN = Path("results/ppo")
CHECKPOINT = RUN / "Reach/checkpoint.safetensors"
ENDLESS = quick(max_steps=1e9)


def saved_step(path=CHECKPOINT):
    return read_checkpoint(path).header.step


@pytest.mark.parametrize("name", ["SIGINT", pytest.param("SIGTERM", marks=pytest.mark.slow)])
def test_a_stop_saves_ends_the_players_and_frees_the_port(tmp_path, name):
    port, build = free_port(), write_build(tmp_path, "reach", [])
    with Trainer("--env", build, "--base-port", port, *ENDLESS) as trainer:
        trainer.wait_for("step 2,000")
        players = trainer.descendants()
        assert "Another trainer is running" in sparring("learn", "--mock=reach", "--force").refusal
        result = trainer.finish(getattr(signal, name)).json
    assert not result["finished"] and saved_step() == result["behaviors"]["Reach"]["steps"] >= 2000
    assert sparring("export", CHECKPOINT, "-o", "m.onnx").code == 0
    assert Path("m.onnx").read_bytes() == (RUN / "Reach.onnx").read_bytes()
    assert players and not any(map(is_running, players))
    Editor(port).close()


CURRICULUM = """\
default_settings: {}
environment_parameters:
  spread:
    curriculum:
      - {name: near, value: 0.5, completion_criteria: {behavior: Reach, threshold: -99, min_lesson_length: 5}}
      - {name: far, value: 1}
"""


@pytest.mark.slow
def test_after_a_kill_at_any_moment_the_run_is_whole_and_no_player_is_left(tmp_path, monkeypatch):
    """It saves on every step, so most kills land inside a save. The build hangs, and would never quit."""
    Path("c.yaml").write_text(CURRICULUM, "utf-8")
    build = write_build(tmp_path, FAULTY, ["--option=fault=hang", "--option=at=150"])
    with Trainer("c.yaml", "--env", build, "--base-port=0", "--autosave=0.2", *ENDLESS) as trainer:
        trainer.wait_for("Lesson: spread 2/2")
        wait_until(lambda: saved_step() >= 1700)
        players = trainer.descendants()
        trainer.process.kill()
    wait_until(lambda: not any(map(is_running, players)))

    moments, before = random.Random(0), read_checkpoint(CHECKPOINT)
    for _ in range(3):
        with Trainer(
            "c.yaml", "--mock=reach", "--option=agents=50", "--resume", "--autosave=0", *ENDLESS
        ) as trainer:
            trainer.wait_for(f"from step {before.header.step:,}")
            wait_until(lambda before=before: saved_step() > before.header.step + 1000)
            time.sleep(moments.uniform(0, 0.2))
        assert "spread 1/2" not in trainer.said
        after = read_checkpoint(CHECKPOINT)
        assert after.header.lessons == {"spread": 1} and after.header.updates > before.header.updates
        assert (
            after.arrays["learner.actor_optimizer.steps"] > before.arrays["learner.actor_optimizer.steps"] > 0
        )
        assert after.arrays["policy.normalizer.count"] == after.header.step + 1
        for model in RUN.rglob("*.onnx"):
            onnx.checker.check_model(onnx.load(model))
        before = after


def test_the_editor_can_stop_change_its_scene_change_it_back_and_carry_on():
    port, checkpoint = free_port(), RUN / "Match/checkpoint.safetensors"
    with Trainer("--base-port", port, *ENDLESS) as trainer:
        trainer.wait_for("Press Play")
        play = Play(port, "match", "1.0.8", branches=0)
        trainer.wait_for("step 2,000")
        play.player.stop()
        trainer.wait_for("Play was stopped")
        first = wait_until(lambda: saved_step(checkpoint))
        assert first == 32 * (play.player.exchanges - 1)

        Play(port, "match", "1.0.8", branches=0, continuous=2)
        trainer.wait_for("the actions were 1 continuous and are now 2 continuous")
        assert saved_step(checkpoint) == first

        Play(port, "match", "1.0.8", branches=0)
        trainer.wait_for(f"step {first // 1000 + 2},000")
        assert trainer.finish(signal.SIGINT).json["behaviors"]["Match"]["steps"] > first + 1000
    assert "action_output_shape" in [each.name for each in onnx.load(RUN / "Match.onnx").graph.output]


def test_training_outlasts_one_crash_and_is_saved_when_a_build_keeps_crashing(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    build = write_build(tmp_path, FAULTY, ["--option=fault=crash", "--option=at=100"])
    refusal = sparring("learn", "--env", build, "--base-port=0", *quick()).refusal
    assert refusal.count("exited with code 3 while stepping") == 2 and "NullReferenceException" in refusal
    assert 2000 < saved_step() < 2400


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("nan", r"'Reach': agent 7 sent nan at \[3\] of sensor 0, 'VectorSensor_size8'"),
        ("infinite reward", "'Reach': agent 5 sent inf as its reward"),
    ],
)
def test_a_bad_number_from_the_game_is_named_and_what_came_before_is_saved(fault, complaint):
    flags = f"--mock={FAULTY}", f"--option=fault={fault}", "--option=at=100"
    assert re.search(complaint, sparring("learn", *flags, *ENDLESS).refusal)
    assert read_checkpoint(CHECKPOINT).header.updates > 0


def test_an_update_that_blows_up_never_replaces_a_good_checkpoint():
    sparring("learn", "--mock=reach", *quick())
    before, model = read_checkpoint(CHECKPOINT), (RUN / "Reach.onnx").read_bytes()
    refusal = sparring("learn", "--mock=reach", "--resume", *ENDLESS, "--set=learning_rate=1e30").refusal
    assert re.search("Behavior 'Reach'.*NaN or infinite", refusal)
    np.testing.assert_equal(read_checkpoint(CHECKPOINT).arrays, before.arrays)
    assert (RUN / "Reach.onnx").read_bytes() == model


def test_a_port_in_use_is_one_message_and_no_run_is_begun():
    with Editor(0) as other:
        refusal = sparring("learn", "--base-port", other.port).refusal
    assert refusal.count("Error:") == 1 and f"port {other.port}" in refusal and not contents(Path())
