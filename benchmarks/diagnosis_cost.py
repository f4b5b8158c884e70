"""What the diagnosis costs: CPU time on the free game, and memory with large observations.

    python benchmarks/diagnosis_cost.py [--steps 500000] [--repeats 2]

Its share is the CPU time spent inside it, by the thread's clock, less what reading that clock costs. The
steps/s with and without it are printed too, but differ from run to run by more than it costs.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from runs import in_process

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.setup import Setup
from sparring.run.callbacks.diagnosis import Diagnosis
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps

METHODS = "on_message", "on_steps", "on_update", "on_summary", "on_end"
LARGE = {
    "2,000 observations": (SensorSpec("VectorSensor_size2000", (2000,)), 64, 1600),
    "84 x 84 x 3 camera": (SensorSpec("CameraSensor", (3, 84, 84), SensorKind.IMAGE), 32, 1200),
}


def train(steps: int, replace: Callable[[Callable[..., Any]], Callable[..., Any]]) -> float:
    """Return the CPU seconds of a run of `reach`, with each method of the diagnosis replaced."""
    methods = {name: replace(getattr(Diagnosis, name)) for name in METHODS}
    with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(Diagnosis, **methods):
        started = time.process_time()
        in_process("reach", "small", folder, 1, {}, {"max_steps": steps})
        return time.process_time() - started


def share_of_time(steps: int) -> float:
    """Return the share of a run's CPU time that is spent inside the diagnosis."""
    spent = [0.0]

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            first, second = time.thread_time(), time.thread_time()
            result = method(*arguments)
            spent[0] += time.thread_time() - second - (second - first)
            return result

        return wrapper

    train(steps, timed)
    return spent[0] / train(steps, lambda method: method)


def memory(sensor: SensorSpec, agents: int, messages: int) -> list[float]:
    """Return the peak MiB in each quarter of a stream of noise, in which no action ever shows an effect."""
    rng, spec = np.random.default_rng(0), BehaviorSpec((sensor,), ActionSpec(2))
    frames = rng.random((agents + 50, *sensor.shape), np.float32)
    tracemalloc.start()
    diagnosis, peaks = BehaviorDiagnosis(spec, Setup()), []
    for index in range(1, messages + 1):
        steps = Steps.asking(np.arange(agents), [frames[rng.permutation(len(frames))[:agents]]], 0)
        steps.done[:] = rng.random(agents) < 0.02
        diagnosis.add(steps, Actions.random(steps.decisions().allowed, spec.actions, rng))
        if index % (messages // 4) == 0:
            diagnosis.symptoms()
            peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
            tracemalloc.reset_peak()
    tracemalloc.stop()
    return peaks


def main() -> None:
    """Measure both."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    train(13_000, lambda method: method)  # loads all that a run needs
    print(f"Inside the diagnosis: {share_of_time(args.steps):.1%} of the CPU time of {args.steps:,} steps")
    for _ in range(args.repeats):
        rates = (args.steps / train(args.steps, each) for each in (lambda m: m, lambda m: lambda *_: {}))
        print("Steps per CPU second: {:,.0f} with it, {:,.0f} without".format(*rates))
    for name, (sensor, agents, messages) in LARGE.items():
        peaks = ", ".join(f"{each:.0f}" for each in memory(sensor, agents, messages))
        print(f"{name}: peak MiB in each quarter of {agents * messages:,} steps: {peaks}")


if __name__ == "__main__":
    main()
