"""Running a trainer as a user would, and reading what it logged. The same method serves both trainers."""

from __future__ import annotations

import multiprocessing
import os
import pkgutil
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparring.environments.factory import EnvironmentSpec, find_config
from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring.run.learn import learn
from sparring.run.options import RunOptions
from sparring.settings import load_settings
from sparring_mock import GameEnvironment, make_game

UNSEEN_SEED = 1000
SPARRING = (sys.executable, "-m", "sparring")
OFFICIAL_LAUNCHER = Path(__file__).with_name("official_trainer.py")


class Measured(NamedTuple):
    """One run."""

    steps_per_second: float
    """From its first summary to its last, so without start-up."""
    returns: dict[int, float]
    """By step."""
    peak_mib: float | None
    """Of its largest single process. That leaves out the official trainer's worker."""


def sparring_output(*arguments: object) -> str:
    """Run a command, and return what it prints."""
    return subprocess.run(
        [*SPARRING, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def _call(name: str, *arguments: object) -> Any:
    return pkgutil.resolve_name(name)(*arguments)


def apart(name: str, *arguments: object) -> Any:
    """Call `module:function` in a new process. Torch here would count toward each child's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, name, *arguments).result()


def free_port() -> int:
    """Return a port that nothing listens on."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_scalars(folder: Path, tag: str) -> list[tuple[int, float, float]]:
    """Return the step, the time and the value of each point that TensorBoard would show."""
    events = EventAccumulator(str(folder), {"scalars": 0}).Reload()
    return [(each.step, each.wall_time, each.value) for each in events.Scalars(tag)]


def peak_bytes(command: Sequence[object], log: Path) -> int:
    """Run a command to its end. Return the peak memory of its largest single process."""
    arguments = list(map(str, command))
    with log.open("wb") as output:
        process = subprocess.Popen(arguments, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{log.read_text('utf-8')[-3000:]}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 2**10)


def measure(command: Sequence[object], run: Path, behavior: str, summary_freq: int, tag: str) -> Measured:
    """Train into the folder `run`."""
    place = f"--results-dir={run.parent}", f"--run-id={run.name}"
    peak = peak_bytes([*command, *place], run.with_name(f"{run.name}.log"))
    marks = [each for each in read_scalars(run / behavior, "Policy/Entropy") if each[0] % summary_freq == 0]
    rate = (marks[-1][0] - marks[0][0]) / (marks[-1][1] - marks[0][1])
    returns = {step: value for step, _, value in read_scalars(run / behavior, tag)}
    return Measured(rate, returns, peak / 2**20)


def in_process(
    game: str,
    config: str | None,
    folder: str,
    seed: int,
    options: Mapping[str, object] | None = None,
    settings: Mapping[str, object] | None = None,
    stopping: Callable[[], bool] = lambda: False,
    **run_options: Any,
) -> dict[str, Any]:
    """Do as `sparring learn --json` does, without the seconds of a new process."""
    assignments = [f"{key}={value}" for key, value in (settings or {}).items()]
    loaded, _ = load_settings(find_config(game, config), assignments, {"seed": seed, "results_dir": folder})
    env_spec = EnvironmentSpec(game, {key: str(value) for key, value in (options or {}).items()})
    return learn(RunOptions(loaded, env_spec, **run_options), stopping)


def played(model: object, game: str, options: Mapping[str, object], episodes: int) -> float:
    """Return the mean of `sparring eval`, with one episode for each agent, on a seed that no run has."""
    evaluation = Evaluation(open_evaluation_policy(str(model), game, UNSEEN_SEED), episodes, UNSEEN_SEED)
    environment = GameEnvironment(make_game(game, {**options, "agents": episodes}, UNSEEN_SEED))
    return evaluation.run(environment)["mean_return"]
