"""Starting a run's games on Ray. This module can be imported where Ray is not installed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sparring.distributed.cluster import joined
from sparring.run.options import RunOptions
from sparring.settings import SettingsError
from sparring_bridge import Environment

_NOT_ON_RAY = {"offline": "plays no game", "genetic": "chooses a network for each episode as it begins"}


def require_suited_to_ray(run_options: RunOptions) -> None:
    """Refuse what Ray workers cannot do, before a cluster is started or joined."""
    if run_options.ray_workers is not None and (not run_options.ray or run_options.ray_workers < 1):
        raise SettingsError("--ray-workers needs --ray, and a number from 1.")
    if not run_options.ray:
        return
    if run_options.env_spec.base_env or not (
        run_options.env_spec.mock or run_options.env_spec.gym or run_options.settings.env_settings.env_path
    ):
        raise SettingsError("With --ray, workers start their own games. Give --env, --mock or --gym.")
    for name, block in run_options.settings.behavior_blocks().items():
        if reason := _NOT_ON_RAY.get(block.trainer_type):
            raise SettingsError(
                f"'{name}' has trainer_type {block.trainer_type}, which {reason}. Leave out --ray."
            )


@contextlib.contextmanager
def open_worker_pool(run_options: RunOptions, log_folder: Path | None) -> Iterator[Environment]:
    """Join the cluster, and start workers that play the game."""
    assert run_options.ray
    with joined(run_options.ray, run_options.ray_workers):
        from sparring.distributed.worker_pool import WorkerPool  # imports Ray

        with WorkerPool(run_options, log_folder) as pool:
            yield pool
