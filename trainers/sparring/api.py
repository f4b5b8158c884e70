"""What the command line does, from Python. Mistakes raise `SparringError`."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import onnx

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.format import SUFFIX, read_checkpoint
from sparring.distributed.start import open_worker_pool, require_suited_to_ray
from sparring.environments.factory import EnvironmentSpec, find_config, open_environment
from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring.files import write_whole
from sparring.report.page import report_page
from sparring.report.runs import read_run
from sparring.run.learn import learn, open_local_environment
from sparring.run.options import RunOptions, settle_start, with_seed
from sparring.settings import RunSettings, SettingsError, load_settings
from sparring_bridge import SparringError
from sparring_bridge.formats.onnx_model import OnnxPolicy, declared_spec, load_model

log = logging.getLogger(__name__)
File: TypeAlias = str | os.PathLike[str]


def _describe(
    config: Path | None,
    mock: str | None,
    gym: str | None,
    env: Any,
    options: Mapping[str, Any] | None,
    settings: Mapping[str, Any],
) -> tuple[RunSettings, EnvironmentSpec]:
    is_build = isinstance(env, (str, os.PathLike))
    changes = {**settings, "env_path": env} if is_build else settings
    loaded, notices = load_settings(
        config,
        [
            f"{key}={json.dumps(value, default=os.fspath, ensure_ascii=False)}"
            for key, value in changes.items()
        ],
    )
    for notice in notices:
        log.warning("%s", notice)
    texts = {key: str(value) for key, value in (options or {}).items()}
    env_spec = EnvironmentSpec(mock, texts, gym=gym, base_env=None if is_build else env)
    return with_seed(settle_start(loaded)), env_spec


def train(
    config: File | None = None,
    *,
    mock: str | None = None,
    gym: str | None = None,
    env: Any = None,
    options: Mapping[str, Any] | None = None,
    ray: str | None = None,
    ray_workers: int | None = None,
    on_update: Callable[[str, Mapping[str, float]], None] = lambda behavior, stats: None,
    on_summary: Callable[[str, int, Mapping[str, float]], None] = lambda behavior, step, stats: None,
    stopping: Callable[[], bool] = lambda: False,
    **settings: Any,
) -> dict[str, Any]:
    """Do as `sparring learn --json`. `env` is a build's path or a `BaseEnv`; other keywords are as `--set`.

    The callbacks get numbers by TensorBoard tag. Once `stopping` returns True, the run is saved and ends.
    """
    loaded, env_spec = _describe(
        find_config(mock, None if config is None else os.fspath(config)), mock, gym, env, options, settings
    )
    return run_training(
        RunOptions(
            loaded, env_spec, ray=ray, ray_workers=ray_workers, on_update=on_update, on_summary=on_summary
        ),
        stopping,
    )


def run_training(run_options: RunOptions, stopping: Callable[[], bool]) -> dict[str, Any]:
    """Put a run together with its Ray workers, if any, and its report."""
    require_suited_to_ray(run_options)
    if any(block.trainer_type == "offline" for block in run_options.settings.behavior_blocks().values()):
        from sparring.offline.fit import fit_offline

        return fit_offline(run_options, stopping)
    result = learn(run_options, stopping, open_worker_pool if run_options.ray else open_local_environment)
    folder = result.pop("folder")
    return {**result, "report": folder and _write_report(RunFolder(Path(folder)))}


def _write_report(folder: RunFolder) -> str | None:
    try:
        write_whole(folder.report, report_page([read_run(folder.path, folder.path.name)]))
    except (OSError, SparringError) as error:
        log.warning("The run is saved, but not its report (%s). 'sparring report' can write it.", error)
        return None
    return str(folder.report)


def evaluate(
    model: File,
    *,
    mock: str | None = None,
    gym: str | None = None,
    env: Any = None,
    options: Mapping[str, Any] | None = None,
    episodes: int = 100,
    deterministic: bool = False,
    behavior: str | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Do as `sparring eval --json`. Other keywords, such as `seed`, are as `--set`."""
    if episodes < 1:
        raise SettingsError(f"episodes is {episodes}. Ask for at least 1.")
    loaded, env_spec = _describe(None, mock, gym, env, options, settings)
    seed = loaded.env_settings.seed
    evaluation_policy = open_evaluation_policy(os.fspath(model), mock, seed, deterministic=deterministic)
    with open_environment(env_spec, loaded, None) as environment:
        return Evaluation(evaluation_policy, episodes, seed, behavior=behavior).run(environment)


def load_policy(file: File, *, deterministic: bool = False, seed: int = 0) -> OnnxPolicy:
    """Load an `.onnx` or one of our checkpoints. Its `answer` takes an array [N, ...] for each sensor."""
    path = Path(file).expanduser()
    if path.suffix.lower() == SUFFIX:
        from sparring.checkpoints.restoring import export_checkpoint  # loads torch

        model = onnx.load_from_string(export_checkpoint(read_checkpoint(path), "standard"))
    else:
        model = load_model(path)
    return OnnxPolicy(
        model, declared_spec(model, str(path)), label=str(path), deterministic=deterministic, seed=seed
    )
