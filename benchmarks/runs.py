"""Running a trainer as a user would, and reading what it logged. The same method serves both trainers."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SPARRING = (sys.executable, "-m", "sparring")
OFFICIAL_LAUNCHER = Path(__file__).with_name("official_trainer.py")


class Measured(NamedTuple):
    """One run."""

    steps_per_second: float
    """From its first summary to its last, so without start-up."""
    returns: dict[int, float]
    """By step."""
    peak_mib: float
    """Of its largest single process. That leaves out the official trainer's worker."""


def free_port() -> int:
    """Return a port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_scalars(folder: Path, tag: str) -> list[tuple[int, float, float]]:
    """Return the step, the time and the value of each point that TensorBoard would show."""
    events = EventAccumulator(str(folder), {"scalars": 0}).Reload()
    return [(each.step, each.wall_time, each.value) for each in events.Scalars(tag)]


def measure(command: Sequence[object], run: Path, behavior: str, summary_freq: int) -> Measured:
    """Train into the folder `run`."""
    arguments = [*map(str, command), f"--results-dir={run.parent}", f"--run-id={run.name}"]
    log = run.with_name(f"{run.name}.log")
    with log.open("wb") as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{log.read_text('utf-8')[-3000:]}")
    marks = [each for each in read_scalars(run / behavior, "Policy/Entropy") if each[0] % summary_freq == 0]
    rate = (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])
    returns = {
        step: value for step, _, value in read_scalars(run / behavior, "Environment/Cumulative Reward")
    }
    return Measured(rate, returns, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
