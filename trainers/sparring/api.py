"""What the command line does, from Python. Mistakes raise `SparringError`."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import json
import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import onnx
import pydantic

from sparring.checkpoints.folder import RunFolder, run_path
from sparring.checkpoints.format import SUFFIX, read_checkpoint
from sparring.checkpoints.record import RunRecord
from sparring.distributed.start import open_worker_pool, require_suited_to_ray
from sparring.environments.factory import EnvironmentSpec, open_environment
from sparring.evaluation.evaluator import MAX_EPISODE_LENGTH, Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring.evaluation.referee import Referee, match_result
from sparring.export import ModelFormat
from sparring.report.live import LiveReport
from sparring.report.runs import RunReader
from sparring.report.scores import ScoreFile
from sparring.report.status import StatusFile
from sparring.run.callback import Callback
from sparring.run.interrupts import stop_requests
from sparring.run.learn import learn, open_local_environment
from sparring.run.options import RunOptions, ignore, with_seed
from sparring.run.request import RunRequest, resolve
from sparring.run.stats_writers import open_stats_writers
from sparring.settings import SettingsError, load_settings
from sparring.settings.document import Text, fold
from sparring.settings.overrides import RUN_PATHS
from sparring.sweep.seeds import train_seeds
from sparring_bridge.errors import suggest
from sparring_bridge.formats.onnx_model import OnnxPolicy, declared_spec, load_model
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK

__all__ = ["Callback", "evaluate", "load_policy", "run_training", "train"]
log = logging.getLogger(__name__)
File: TypeAlias = str | os.PathLike[str]
_GAME_SECTIONS = ("env_settings", "engine_settings", "environment_parameters")


def _assignments(env: Any, settings: Mapping[str, Any]) -> list[str]:
    """Return keywords as `--set` takes them."""
    changes = {**settings, "env_path": env} if _is_build(env) else settings
    return [
        f"{key}={json.dumps(value, default=_plain, ensure_ascii=False)}" for key, value in changes.items()
    ]


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, (np.generic, np.ndarray)) else str(value)


def _is_build(env: Any) -> bool:
    return isinstance(env, (str, os.PathLike))


def _texts(options: Mapping[str, Any] | None) -> dict[str, str]:
    return {key: str(value) for key, value in (options or {}).items()}


def train(
    config: File | None = None,
    *,
    mock: str | None = None,
    gym: str | None = None,
    env: Any = None,
    options: Mapping[str, Any] | None = None,
    listen: str = LOOPBACK,
    model_format: ModelFormat | None = None,
    raw_image_order: Literal["chw", "hwc"] | None = None,
    autosave: float | None = None,
    model_to: File | None = None,
    moved: Sequence[str] = (),
    ray: str | None = None,
    ray_workers: int | None = None,
    seeds: int | None = None,
    parallel: int | None = None,
    callbacks: Sequence[Callback] = (),
    on_update: Callable[[str, Mapping[str, float]], None] = ignore,
    on_summary: Callable[[str, int, Mapping[str, float]], None] = ignore,
    stopping: Callable[[], bool] = lambda: False,
    **settings: Any,
) -> dict[str, Any]:
    """Do as `sparring learn --json`. `env` is a build's path or a `BaseEnv`; other keywords are as `--set`.

    `on_update` and `on_summary` get numbers by TensorBoard tag. Once `stopping` returns True, the run is
    saved and ends. Ctrl-C, or an error in a callback, is raised once the run is saved.
    """
    base_env = None if _is_build(env) else env
    if raw_image_order not in (None, "chw", "hwc"):
        raise SettingsError(f"raw_image_order is {raw_image_order!r}. Give 'chw' or 'hwc'.")
    for name, count in {"seeds": seeds, "parallel": parallel}.items():
        if isinstance(count, bool) or not isinstance(count, (int, np.integer, type(None))):
            raise SettingsError(f"{name} is {count!r}. Give a whole number: how many runs.")
    if not isinstance(callbacks, Sequence) or not all(isinstance(each, Callback) for each in callbacks):
        raise SettingsError(f"callbacks is {callbacks!r}. Give a list of sparring.Callback objects.")
    if settings.get("debug"):
        log.warning("debug has no effect in Python, where every error has its traceback.")
    try:
        given = RunRecord(
            mock=mock,
            gym=gym,
            options=_texts(options),
            base_env=base_env is not None,
            channels_first=None if raw_image_order is None else raw_image_order == "chw",
            model_format=model_format,
            autosave_seconds=autosave,
            model_to=os.fspath(model_to) if model_to else None,
            ray=ray,
            ray_workers=ray_workers,
        )
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise SettingsError(f"{first['loc'][0]} is {first['input']!r}. {first['msg']}.") from None
    # As the flag does, and a config does not, this moves the editor's port too.
    flags = {"base_port": Text(settings["base_port"])} if "base_port" in settings else {}
    request = RunRequest(
        None if config is None else os.fspath(config),
        _assignments(env, settings),
        flags,
        given,
        base_env,
        listen,
        seeds,
        parallel,
        [moved] if isinstance(moved, str) else moved,
    )
    run_options = dataclasses.replace(resolve(request), on_update=on_update, on_summary=on_summary)
    if run_options.seeds is not None and (callbacks or (on_update, on_summary) != (ignore, ignore)):
        raise SettingsError(
            "callbacks, on_update and on_summary do not apply to seeds, which train in processes of their "
            "own. Leave them out, or use a stats writer."
        )
    with stop_requests(pass_on=True) as is_interrupted, _saving_at_exit() as is_exiting:
        return run_training(run_options, lambda: is_interrupted() or is_exiting() or stopping(), callbacks)


@contextlib.contextmanager
def _saving_at_exit() -> Iterator[Callable[[], bool]]:
    """Yield a test for whether Python is exiting, and make it wait: it would drop a thread's run unsaved."""
    exiting, saved = threading.Event(), threading.Event()

    def wait() -> None:
        exiting.set()
        saved.wait()

    atexit.register(wait)
    try:
        yield exiting.is_set
    finally:
        saved.set()
        if not exiting.is_set():
            atexit.unregister(wait)


def run_training(
    run_options: RunOptions,
    stopping: Callable[[], bool],
    callbacks: Sequence[Callback] = (),
    status: StatusFile | None = None,
) -> dict[str, Any]:
    """Put a run together with its Ray workers, if any, its report and its stats writers."""
    require_suited_to_ray(run_options)
    choice, blocks = run_options.settings.checkpoint_settings, run_options.settings.behavior_blocks().values()
    is_offline = any(block.trainer_type == "offline" for block in blocks)
    if status and (run_options.seeds is not None or is_offline or choice.inference):
        raise SettingsError("--status-file follows one run that trains in a game. Leave it out here.")
    if run_options.seeds is not None:
        return train_seeds(run_options, stopping)
    if is_offline:
        from sparring.offline.fit import fit_offline

        if callbacks:
            raise SettingsError("callbacks do not apply to trainer_type offline, which plays no game.")
        return fit_offline(run_options, stopping)
    folder = RunFolder(run_path(choice.results_dir, choice.run_id))
    reader = RunReader(folder.path, choice.run_id)
    report = LiveReport(folder.report, lambda: [reader.read()])
    with contextlib.ExitStack() as stack:
        outputs: list[Callback] = []
        if not choice.inference:
            writers = stack.enter_context(open_stats_writers(run_options.settings))
            scores = ScoreFile(folder.scores, reader.scores if choice.resume else dict)
            outputs = [scores, stack.enter_context(report), writers]
        if status:
            status.folder, status.model_to = folder, run_options.model_to
            outputs.append(status)
        open_game = open_worker_pool if run_options.ray else open_local_environment
        result = learn(run_options, stopping, open_game, callbacks=callbacks, outputs=outputs)
        report.is_finished = result["finished"]
    del result["folder"]
    return {**result, "report": report.written}


def evaluate(
    model: File,
    *,
    mock: str | None = None,
    gym: str | None = None,
    env: Any = None,
    options: Mapping[str, Any] | None = None,
    listen: str = LOOPBACK,
    episodes: int = 100,
    max_episode_length: int = MAX_EPISODE_LENGTH,
    deterministic: bool = False,
    behavior: str | None = None,
    against: File | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Do as `sparring eval --json`. Other keywords, such as `seed`, are as `--set`."""
    for key in (fold(each.partition(".")[0]) for each in settings):
        if (RUN_PATHS.get(key) or (key,))[0] not in _GAME_SECTIONS:
            known = [name for name, path in RUN_PATHS.items() if (path or (name,))[0] in _GAME_SECTIONS]
            raise SettingsError(f"evaluate has no use for '{key}'. {suggest(key, known)}")
    loaded, notices = load_settings(None, _assignments(env, settings))
    for notice in notices:
        log.warning("%s", notice)
    loaded = with_seed(loaded)
    port = loaded.env_settings.base_port if "base_port" in settings else EDITOR_PORT
    env_spec = EnvironmentSpec(
        mock, _texts(options), port, gym=gym, editor_host=listen, base_env=None if _is_build(env) else env
    )
    seed = loaded.env_settings.seed
    name, texts = os.fspath(model), env_spec.options
    evaluation_policy = open_evaluation_policy(name, mock, seed, deterministic=deterministic, options=texts)
    if against is not None:
        if behavior:
            raise SettingsError(
                "behavior has no effect with against: each model plays every seat that it fits."
            )
        opponent = open_evaluation_policy(os.fspath(against), mock, seed + 1, options=texts)
        with open_environment(env_spec, loaded, None) as environment:
            referee = Referee(
                environment, seed, lambda: False, loaded.environment_parameters, max_episode_length
            )
            by_team = referee.play(evaluation_policy, opponent, episodes)
        return match_result(name, os.fspath(against), by_team, seed)
    with open_environment(env_spec, loaded, None) as environment:
        return Evaluation(
            evaluation_policy,
            episodes,
            seed,
            behavior=behavior,
            parameters=loaded.environment_parameters,
            max_episode_length=max_episode_length,
        ).run(environment)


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
