"""What a gradient step of `auto` costs on each device, and on the CPU as a multiple of its matrix products.

python benchmarks/auto_update.py [--devices cpu cuda] [--only NAME ...]
"""

from __future__ import annotations

import argparse
import statistics
import time

import numpy as np
import torch

from sparring.algorithms.base import make_learner
from sparring.networks.devices import one_numpy_thread, threads
from sparring.policies.base import Resources
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps

VECTOR, CAMERA = SensorSpec("vector", (24,)), SensorSpec("camera", (3, 84, 84), SensorKind.IMAGE)
CASES = {"128": (VECTOR, 128), "256": (VECTOR, 256), "512": (VECTOR, 512), "camera": (CAMERA, 128)}
PRODUCTS = {f"aten::{name}" for name in ("mm", "bmm", "addmm", "baddbmm", "baddbmm_")}
AGENTS, STEPS_PER_UPDATE, BLOCKS = 16, 8, 9


class Case:
    """A learner, and a game of random numbers."""

    def __init__(self, sensor: SensorSpec, width: int, device: str, cores: int) -> None:
        own = {"steps_per_update": STEPS_PER_UPDATE, "buffer_init_steps": 1}
        settings = {"hyperparameters": own, "network_settings": {"hidden_units": width}}
        self.spec, self.rng = BehaviorSpec((sensor,), ActionSpec(6)), np.random.default_rng(0)
        self.learner = make_learner(
            self.spec,
            BehaviorSettings.model_validate({"trainer_type": "auto", **settings}),
            Resources(self.rng, torch.device(device), cores),
        )
        self.buffer = TrajectoryBuffer(self.spec, 16, with_survivors=True)

    def play(self) -> None:
        """Gather the steps for an update."""
        while not self.learner.is_ready:
            seen = self.rng.integers(256, size=(AGENTS, *self.spec.sensors[0].shape)) / 255
            steps = Steps.asking(np.arange(AGENTS), [seen.astype(np.float32)], 0)
            steps.rewards[:] = self.rng.random(AGENTS)
            decision = self.learner.exploration_policy.respond(steps)
            for trajectories in self.buffer.add(steps, decision.actions, decision.outputs)[0]:
                self.learner.add_trajectories(trajectories)

    def milliseconds(self) -> float:
        """Time one gradient step, with its share of drawing minibatches and of their targets."""
        self.play()
        started = time.perf_counter()
        self.learner.update(0, lambda: False)  # it reads its stats back, and so waits for a GPU
        return 1000 * (time.perf_counter() - started) * STEPS_PER_UPDATE / (16 * AGENTS)

    def product_milliseconds(self) -> float:
        """Time the matrix products within one."""
        self.play()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            self.learner.update(0, lambda: False)
        total = sum(each.self_cpu_time_total for each in profile.key_averages() if each.key in PRODUCTS)
        return total / 1000 * STEPS_PER_UPDATE / (16 * AGENTS)


def main() -> None:
    """Print a row for each case and device."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--devices", nargs="+", default=["cpu"])
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    args = parser.parse_args()
    print("| Case | Device | ms | Times its products |\n|---|---|---|---|")
    with threads(1) as cores, one_numpy_thread():
        for name in args.only:
            for device in args.devices:
                case, ratio = Case(*CASES[name], device, cores), ""
                cost = statistics.median(
                    case.milliseconds() for _ in range(3 if name == "camera" else BLOCKS)
                )
                if device == "cpu" and name != "camera":
                    ratio = f"{cost / case.product_milliseconds():.1f}"
                print(f"| {name} | {device} | {cost:.1f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
