"""What a gradient step of `auto` costs on each device, and on the CPU as a multiple of its matrix products.

python benchmarks/auto_update.py [--devices cpu cuda] [--only NAME ...]
"""

from __future__ import annotations

import argparse
import statistics

import numpy as np
import torch

from sparring.algorithms.auto.timing import GRADIENT_STEPS, TimedLearner
from sparring.networks.devices import one_numpy_thread, threads
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec

VECTOR, CAMERA = SensorSpec("vector", (24,)), SensorSpec("camera", (3, 84, 84), SensorKind.IMAGE)
CASES = {"128": (VECTOR, 128), "256": (VECTOR, 256), "512": (VECTOR, 512), "camera": (CAMERA, 128)}
PRODUCTS = {f"aten::{name}" for name in ("mm", "bmm", "addmm", "baddbmm", "baddbmm_")}
BLOCKS = 15


def milliseconds(timed: TimedLearner) -> float:
    """Time one gradient step, with its share of drawing minibatches and of their targets."""
    timed.play()
    return 1000 * timed.update()


def product_milliseconds(timed: TimedLearner) -> float:
    """Time the matrix products within one."""
    timed.play()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        timed.update()
    total = sum(each.self_cpu_time_total for each in profile.key_averages() if each.key in PRODUCTS)
    return total / 1000 / GRADIENT_STEPS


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
            (sensor, width), is_camera = CASES[name], name == "camera"
            spec, network = BehaviorSpec((sensor,), ActionSpec(6)), {"hidden_units": width}
            settings = BehaviorSettings.model_validate({"trainer_type": "auto", "network_settings": network})
            for device in args.devices:
                resources = Resources(np.random.default_rng(0), torch.device(device), cores)
                timed, ratio = TimedLearner(spec, settings, resources), ""
                cost = statistics.median(milliseconds(timed) for _ in range(3 if is_camera else BLOCKS))
                if device == "cpu" and not is_camera:
                    ratio = f"{cost / product_milliseconds(timed):.1f}"
                print(f"| {name} | {device} | {cost:.1f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
