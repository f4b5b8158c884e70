"""The bytes that a learner sends to its Ray workers. It counts, and times nothing.

python benchmarks/ray_traffic.py [--workers 4]
"""

from __future__ import annotations

import argparse
import pickle
import tempfile
from collections import Counter
from types import SimpleNamespace
from typing import Any
from unittest import mock

import ray

import sparring
from sparring.distributed.cluster import joined
from sparring.distributed.worker_pool import WorkerPool

CASES = {"course": 102_400, "auto": 10_240}  # steps, by config; the first makes five buffers


def traffic(config: str, steps: int, workers: int) -> Counter[str]:
    """Train `hummingbird` with 8 birds for each worker, and weigh all arguments of each request."""
    counts: Counter[str] = Counter()
    sizes: dict[str, int] = {}
    put, start_worker = ray.put, WorkerPool._start_worker

    def weigh_put(value: bytes) -> Any:
        reference = put(value)
        sizes[reference.hex()] = len(value)
        counts.update(stored=1, stored_bytes=len(value))
        return reference

    def start_weighed_worker(pool: WorkerPool, slot: Any) -> None:
        start_worker(pool, slot)
        play = slot.actor.play

        def weigh_request(request: Any, *references: Any) -> Any:
            counts.update(requests=1, request_bytes=len(pickle.dumps(request)), fetches=len(references))
            counts.update(fetched_bytes=sum(sizes[each.hex()] for each in references))
            return play.remote(request, *references)

        slot.actor.play = SimpleNamespace(remote=weigh_request)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(ray, "put", weigh_put),
        mock.patch.object(WorkerPool, "_start_worker", start_weighed_worker),
    ):
        sparring.train(
            config,
            mock="hummingbird",
            options={"islands": 8},
            ray="local",
            ray_workers=workers,
            num_envs=workers,
            max_steps=steps,
            seed=1,
            results_dir=folder,
            on_update=lambda *_: counts.update(updates=1),
        )
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    workers = parser.parse_args().workers
    with joined("local", workers):
        for config, steps in CASES.items():
            n = traffic(config, steps, workers)
            print(
                f"{config}, {steps:,} steps, {n['updates']} updates: {n['requests']:,} requests, of "
                f"{n['request_bytes']:,} bytes in all. Weights were stored {n['stored']} times "
                f"({n['stored_bytes']:,} bytes), and read {n['fetches']} times "
                f"({n['fetched_bytes']:,} bytes).",
                flush=True,
            )
