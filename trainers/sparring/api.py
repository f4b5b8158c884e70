"""What the command line does, from Python. Mistakes raise `SparringError`."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import onnx

from sparring.checkpoint import SUFFIX, read_checkpoint
from sparring.contestants import open_contestant
from sparring.evaluation import Evaluation
from sparring.run.learn import learn
from sparring.run.plan import Plan, settle_start, with_seed
from sparring.settings import RunSettings, SettingsError, load_settings
from sparring.where import Where, find_config, open_environment
from sparring_bridge.onnx_model import OnnxPolicy, declared_spec, load_model

log = logging.getLogger(__name__)
File: TypeAlias = str | os.PathLike[str]


def _describe(
    config: Path | None,
    mock: str | None,
    gym: str | None,
    env: Any,
    options: Mapping[str, Any] | None,
    settings: Mapping[str, Any],
) -> tuple[RunSettings, Where]:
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
    where = Where(mock, texts, gym=gym, base_env=None if is_build else env)
    return with_seed(settle_start(loaded)), where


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
    loaded, where = _describe(
        find_config(mock, None if config is None else os.fspath(config)), mock, gym, env, options, settings
    )
    return learn(
        Plan(loaded, where, ray=ray, ray_workers=ray_workers, on_update=on_update, on_summary=on_summary),
        stopping,
    )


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
    loaded, where = _describe(None, mock, gym, env, options, settings)
    seed = loaded.env_settings.seed
    contestant = open_contestant(os.fspath(model), mock, seed, deterministic=deterministic)
    with open_environment(where, loaded, None) as environment:
        return Evaluation(contestant, episodes, seed, behavior=behavior).run(environment)


def load_policy(file: File, *, deterministic: bool = False, seed: int = 0) -> OnnxPolicy:
    """Load an `.onnx` or one of our checkpoints. Its `answer` takes an array [N, ...] for each sensor."""
    path = Path(file).expanduser()
    if path.suffix.lower() == SUFFIX:
        from sparring.algorithms.restoring import export_checkpoint  # loads torch

        model = onnx.load_from_string(export_checkpoint(read_checkpoint(path), "standard"))
    else:
        model = load_model(path)
    return OnnxPolicy(
        model, declared_spec(model, str(path)), label=str(path), deterministic=deterministic, seed=seed
    )
