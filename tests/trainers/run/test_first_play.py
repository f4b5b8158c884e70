"""Unity is frozen while a call is open, so all that is slow to load comes before "Press Play"."""

import re
import signal

import pytest

from tests.support.commands import Trainer, quick, sparring
from tests.support.wire import Play, free_port

pytestmark = pytest.mark.slow
FEW = 20  # a library such as torch, SciPy or ONNX Runtime has more modules than this


def command(name, *arguments):
    return Trainer(*arguments, program=("-X", "importtime", "-m", "sparring", name))


def imported_after_the_prompt(said):
    return re.findall(r"import time:.*\| +(\S+)", said.partition("Press Play")[2])


@pytest.mark.parametrize("trainer_type", ["ppo", "sac"])
def test_training_starts_without_loading_a_library(trainer_type):
    port, settings = free_port(), quick(trainer_type=trainer_type, max_steps=1e9, checkpoint_interval=600)
    with command("learn", "--base-port", port, *settings) as trainer:
        trainer.wait_for("Press Play")
        Play(port)
        trainer.wait_for("step 2,000")  # past the first update, summary and checkpoint
        late = imported_after_the_prompt(trainer.said)
        assert trainer.finish(signal.SIGINT).code == 0
    assert len(late) < FEW, late


@pytest.mark.parametrize(
    "arguments",
    [["eval", "results/ppo/Reach.onnx", "--episodes=2"], ["check", "--steps=5"]],
    ids=["eval", "check"],
)
def test_eval_and_check_start_without_loading_a_library(arguments):
    sparring("learn", "--mock=reach", *quick(max_steps=10))
    port = free_port()
    with command(*arguments, "--base-port", port) as process:
        process.wait_for("Press Play")
        Play(port)
        assert process.finish().code == 0
    assert len(late := imported_after_the_prompt(process.said)) < FEW, late
