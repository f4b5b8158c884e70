"""Windows lets nobody replace or delete a file that another program has open, as Unity and TensorBoard do."""

import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sparring import files
from sparring.checkpoints.format import read_checkpoint
from tests.support.commands import contents, quick, sparring

pytestmark = pytest.mark.windows
RUN = Path("results/ppo")
MODEL, CHECKPOINT = RUN / "Reach.onnx", RUN / "Reach/checkpoint.safetensors"


def learn(*flags, **settings):
    return sparring("learn", "--mock=reach", "--json", *flags, *quick(**settings))


@pytest.fixture(autouse=True)
def old_run(in_tmp_path):
    assert learn(max_steps=1000).code == 0


def test_the_last_save_outlasts_a_program_that_holds_the_model_for_a_while(monkeypatch):
    held = MODEL.open("rb")
    closing = threading.Timer(2.5, held.close)

    def close_after_the_first_wait(seconds):
        if closing.ident is None:
            closing.start()
        time.sleep(seconds)

    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=close_after_the_first_wait))
    assert learn("--resume", max_steps=2000).json["finished"] and held.closed
    assert sparring("export", CHECKPOINT, "-o", "latest.onnx").code == 0
    assert MODEL.read_bytes() == Path("latest.onnx").read_bytes()


def test_a_model_that_stays_open_is_named_and_all_else_is_saved(monkeypatch):
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=lambda seconds: None))
    with MODEL.open("rb"):
        outcome = learn("--resume", max_steps=3000, checkpoint_interval=1000)
    assert "Reach.onnx" in outcome.err and "another program has it open" in outcome.err
    assert "space" not in outcome.err and "Traceback" not in outcome.err
    assert read_checkpoint(CHECKPOINT).header.step >= 3000
    assert list(RUN.glob("Reach/Reach-2*.onnx")) and not list(RUN.rglob("*.partial"))


def test_force_leaves_the_old_run_whole_or_starts_the_new_one_while_its_events_are_open():
    (events,) = RUN.glob("Reach/events.*")
    before = contents(RUN)
    with events.open("rb"):
        outcome = learn("--force", max_steps=600)
    if outcome.code == 0:
        assert 600 <= read_checkpoint(CHECKPOINT).header.step < 1000
    else:
        assert "another program has it open" in outcome.refusal and contents(RUN) == before
