"""A full disk, a file that another program has open, and an export that fails."""

import errno
import json
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import pytest

import sparring as api
from sparring.checkpoints.format import read_checkpoint
from sparring.report.history import read_history
from sparring.run import behavior_saver
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import SparringError
from tests.support.commands import contents, quick, sparring

RUN = Path("results/ppo")
CHECKPOINT, MODEL = RUN / "Reach/checkpoint.safetensors", RUN / "Reach.onnx"
SMALL = {"mock": "reach", "max_steps": 1500, "buffer_size": 256, "batch_size": 128, "hidden_units": 16}
SMALL |= {"time_horizon": 16, "summary_freq": 500, "checkpoint_interval": 500}


def learn(*flags, **settings):
    return sparring("learn", "--mock=reach", "--json", *quick(**{"max_steps": 1200, **settings}), *flags)


def saved_step():
    return read_checkpoint(CHECKPOINT).step


def is_current(model=MODEL):
    return (
        sparring("export", RUN, "-o", "m.onnx").code == 0
        and Path("m.onnx").read_bytes() == model.read_bytes()
    )


@pytest.fixture
def clock(monkeypatch):
    """Counts the seconds that are slept, in place of sleeping them."""

    class Clock:
        slept = 0.0

    def sleep(seconds):
        Clock.slept += seconds

    monkeypatch.setattr(time, "sleep", sleep)
    return Clock


@pytest.fixture
def held(monkeypatch, clock):
    """As on Windows, a file cannot be renamed or deleted until `held[pattern]` seconds were slept."""
    until = {}

    def guard(name):
        action = getattr(Path, name)

        def guarded(*paths, **options):
            for path in (each for each in paths if isinstance(each, Path) and each.exists()):
                if any(path.match(pattern) and clock.slept < end for pattern, end in until.items()):
                    raise PermissionError(errno.EACCES, "Access is denied", str(path))
            return action(*paths, **options)

        monkeypatch.setattr(Path, name, guarded)

    for name in "replace", "unlink":
        guard(name)
    return until


def test_the_last_save_waits_for_a_model_that_is_open_for_a_while(held):
    held["Reach.onnx"] = 2.5
    outcome = learn()
    assert outcome.code == 0 and "Error" not in outcome.err and is_current()


def test_a_model_that_stays_open_holds_up_no_other_file_and_is_named(held, clock):
    held["Reach.onnx"] = 1e9
    refusal = learn(checkpoint_interval=200, summary_freq=200, keep_checkpoints=9, max_steps=3000).refusal
    assert refusal.count("Reach.onnx: another program has it open") == 2 and "make room" not in refusal
    assert "The run is saved" in refusal and "sparring export" in refusal and clock.slept < 30
    assert saved_step() >= 3000 and is_current(RUN / f"Reach/Reach-{saved_step()}.onnx")
    assert len(list(RUN.glob("Reach/*.onnx"))) == 9 and (RUN / "Reach.best.onnx").exists()


def test_a_checkpoint_that_stays_open_sends_the_run_elsewhere(held, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    held["results/ppo/Reach/checkpoint.safetensors"] = 1e9
    rescued = Path(re.search(r"has it open.* saved in (.*) instead", learn().refusal)[1])
    assert read_checkpoint(rescued / "Reach/checkpoint.safetensors").step >= 1200


def test_an_old_numbered_model_that_is_open_is_deleted_later(held):
    held["Reach-5*.onnx"] = 1e9
    api.train(**SMALL, keep_checkpoints=1, on_summary=lambda name, step, stats: step == 1500 and held.clear())
    assert [path.name for path in RUN.glob("Reach/*.onnx")] == [f"Reach-{saved_step()}.onnx"]


def test_force_starts_the_new_run_while_tensorboard_has_the_old_log_open(held):
    learn(max_steps=3000, summary_freq=100)
    held[next(RUN.glob("Reach/events.*")).name] = 1e9
    outcome = learn("--force", summary_freq=1000)
    assert outcome.code == 0 and "such as TensorBoard" in outcome.err and saved_step() < 2000
    assert read_history(RUN / "Reach")["Is Training"].steps.tolist()[0] == 1000


@pytest.mark.parametrize("name", ["Reach.onnx", "configuration.yaml"])
def test_force_leaves_the_old_run_whole_if_one_of_its_files_stays_open(held, name):
    learn()
    before, held[name] = contents(RUN), 1e9
    assert re.search(f"{name}: another program has it open.* old run is as it was", learn("--force").refusal)
    assert contents(RUN) == before


@pytest.fixture
def disk(monkeypatch, clock):
    """Fails each write while `disk.is_full()`, as a full disk does: after the data seemed written."""

    class Disk:
        is_full = staticmethod(lambda: False)

    def sync(descriptor):
        if Disk.is_full():
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    return Disk


def test_a_disk_that_fills_for_a_while_costs_one_message(disk, caplog):
    steps = []
    disk.is_full = lambda: 1 <= len(steps) <= 2
    caplog.set_level("INFO", "sparring")
    result = api.train(**SMALL | {"max_steps": 2500}, on_summary=lambda name, step, stats: steps.append(step))
    assert caplog.text.count("No space left") == 1 and "Saving works again" in caplog.text
    assert saved_step() == result["behaviors"]["Reach"]["steps"] and not list(RUN.rglob(".*"))


def test_a_disk_that_is_full_from_the_start_is_refused_and_force_keeps_the_old_run(disk):
    learn()
    before, disk.is_full = contents(Path()), lambda: True
    for flag in "--force", "--run-id=b":
        refusal = learn(flag).refusal
        assert "No space left" in refusal and "step 1,000" not in refusal and contents(Path()) == before


def test_a_disk_that_is_full_at_the_end_sends_the_run_elsewhere(disk, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    disk.is_full = lambda: (
        (RUN / "run_logs/training_status.json").exists() and not any(Path().glob("sparring-*"))
    )
    refusal = learn().refusal
    assert saved_step() == 0
    shutil.copytree(re.search(r"saved in (.*) instead", refusal)[1], RUN, dirs_exist_ok=True)
    assert "from step 1," in sparring("learn", "--resume").err


def test_with_no_room_anywhere_the_last_save_waits_for_some(disk, clock):
    disk.is_full = lambda: (RUN / "run_logs/training_status.json").exists() and clock.slept < 2
    outcome = learn()
    assert "Waiting up to 10 minutes" in outcome.err
    assert saved_step() == outcome.json["behaviors"]["Reach"]["steps"]
    assert json.loads((RUN / "run_logs/timers.json").read_bytes())["total"] > 0


def break_exports(monkeypatch, steps):
    export = behavior_saver.export_checkpoint

    def failing(checkpoint, *rest):
        if checkpoint.step in steps:
            raise RuntimeError("the runtime gave up")
        return export(checkpoint, *rest)

    monkeypatch.setattr(behavior_saver, "export_checkpoint", failing)


def test_an_export_that_fails_is_said_once_and_training_goes_on(monkeypatch):
    break_exports(monkeypatch, range(1, 1000))
    outcome = learn(checkpoint_interval=200)
    assert outcome.code == 0 and outcome.err.count("the runtime gave up") == 1 and is_current()


def test_a_last_export_that_fails_is_an_error_after_the_run_is_saved(monkeypatch):
    break_exports(monkeypatch, range(1, 9999))
    with pytest.raises(SparringError, match=r"The run is saved.*\n.*Reach.onnx \(the runtime gave up\)"):
        api.train(**SMALL)
    assert saved_step() >= 1500


def test_a_behavior_that_cannot_be_saved_does_not_cost_the_others_their_last_save(monkeypatch):
    checkpoint = BehaviorTrainer.checkpoint

    def failing(trainer, *arguments):
        if trainer.name == "A" and trainer.step >= 48 and arguments[1:]:
            raise MemoryError
        return checkpoint(trainer, *arguments)

    monkeypatch.setattr(BehaviorTrainer, "checkpoint", failing)
    with pytest.raises(MemoryError):
        api.train(
            mock="tests.support.games:Cast",
            options={"keys": "A:0,B:0"},
            run_id="ppo",
            max_steps=48,
            hidden_units=4,
        )
    assert read_checkpoint(RUN / "B/checkpoint.safetensors").step == 48


def test_each_behaviors_checkpoint_exports_only_that_behavior(monkeypatch):
    exported = []
    monkeypatch.setattr(behavior_saver, "export_checkpoint", lambda each, _: exported.append(each) or b"")
    names = [f"B{index}" for index in range(6)]
    intervals = {f"behaviors.{name}.checkpoint_interval": 100 + 24 * i for i, name in enumerate(names)}
    options = {"keys": ",".join(f"{name}:0" for name in names)}
    api.train(
        mock="tests.support.games:Cast",
        options=options,
        run_id="ppo",
        max_steps=480,
        hidden_units=4,
        keep_checkpoints=0,
        **intervals,
    )
    numbered = len(list(RUN.glob("*/B*.onnx")))
    assert numbered > 2 * len(names) and len(exported) <= numbered + 2 * len(
        names
    )  # and the first and the best
