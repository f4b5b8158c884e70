"""However `sparring.train` ends, the run is saved. A fit that is stopped replaces nothing."""

import signal
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

import sparring as api
from sparring.checkpoints.format import read_checkpoint
from sparring.offline import fit
from tests.support.commands import contents, sets, sparring

CHECKPOINT = Path("results/ppo/Reach/checkpoint.safetensors")
LONG = {"mock": "reach", "max_steps": 1e6, "buffer_size": 256, "batch_size": 64, "hidden_units": 8}
LONG |= {"trainer_type": "ppo", "time_horizon": 16, "summary_freq": 1000}


def is_in_an_update():
    """A learner asks `stopping` between its minibatches."""
    return any("algorithms" in Path(frame.filename).parts for frame in traceback.extract_stack())


def test_ctrl_c_in_the_middle_of_an_update_is_raised_once_the_run_is_saved():
    updates, handler = [], signal.signal(signal.SIGINT, signal.default_int_handler)

    def press_ctrl_c():
        if len(updates) == 2 and is_in_an_update():
            signal.raise_signal(signal.SIGINT)

    try:
        with pytest.raises(KeyboardInterrupt):
            api.train(**LONG, on_update=lambda *_: updates.append(None), stopping=press_ctrl_c)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert read_checkpoint(CHECKPOINT).header.updates in (2, 3) and Path("results/ppo/report.html").exists()


@pytest.mark.parametrize("callback", ["on_summary", "on_update", "stopping"])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_in_a_callback_is_raised_once_the_run_is_saved(callback, error):
    calls = []

    def failing(*_):
        if callback != "stopping" or is_in_an_update():
            calls.append(None)
        if len(calls) >= (60 if callback == "stopping" else 2):
            raise error

    with pytest.raises(error):
        api.train(**LONG, **{callback: failing})
    assert read_checkpoint(CHECKPOINT).header.updates >= 2


PROGRAM = f"""
import signal, sys, threading, sparring
begun = threading.Event()
def train(then):
    sparring.train(**{LONG}, on_summary=lambda *_: then())
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        "threading.Thread(target=train, args=[begun.set], daemon=True).start(); begun.wait(60)",
        "train(lambda: signal.raise_signal(signal.SIGTERM)); open('went on', 'w')",
    ],
    ids=["Python exits under a thread", "SIGTERM"],
)
def test_a_program_that_ends_saves_its_run(ending):
    subprocess.run([sys.executable, "-c", PROGRAM + ending], check=False, timeout=120)
    assert read_checkpoint(CHECKPOINT).step >= 1000 and not Path("went on").exists()


def test_a_fit_that_is_stopped_ends_at_once_and_replaces_nothing(monkeypatch):
    Path("t.csv").write_text("x,action\n" + "0,a\n1,b\n" * 10, "utf-8")
    command = (
        "learn",
        "--force",
        "--run-id=ppo",
        *sets(trainer_type="offline", data="t.csv", choices="action", model="tree"),
    )
    assert sparring(*command).code == 0
    before, read, went_on = contents(Path()), fit.read_dataset, []

    def stopped(*arguments):
        signal.raise_signal(signal.SIGTERM)
        went_on.append(True)
        return read(*arguments)

    monkeypatch.setattr(fit, "read_dataset", stopped)
    assert sparring(*command).code == 130 and not went_on and contents(Path()) == before
    monkeypatch.setattr(fit, "read_dataset", read)
    assert sparring("learn", "--mock=xor", "--force", "--set=max_steps=1").code == 0
    assert not Path("results/ppo/t.onnx").exists() and not list(Path("results/ppo/t").iterdir())


READY = """
import sys, sparring.run.learn as learn, sparring
opened, open_environment = set(), learn.open_environment
def note(*arguments):
    environment = open_environment(*arguments)
    opened.update(sys.modules)
    return environment
learn.open_environment = note
def report(*_):
    print(*{name.partition(".")[0] for name in sys.modules} - opened)
    return True
from sparring_mock.compat import MockEnvironment
updates = []
sparring.train(env=MockEnvironment("reach"), trainer_type="ppo", buffer_size=256, batch_size=64,
    on_update=lambda *_: updates.append(0), stopping=lambda: bool(updates) and report())
"""


@pytest.mark.slow
def test_no_library_loads_while_a_game_that_the_user_started_waits():
    late = subprocess.run([sys.executable, "-c", READY], check=True, capture_output=True, text=True).stdout
    assert set(late.split()) <= sys.stdlib_module_names
