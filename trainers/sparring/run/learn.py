"""Starting a run, and saying how it ended."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.checkpoints.folder import RunFolder, run_path
from sparring.checkpoints.loader import CheckpointLoader
from sparring.environments.factory import open_environment
from sparring.export.formats import describe_packages, packages_for
from sparring.files import remove_files
from sparring.rollout.demonstrations import demo_paths, read_demonstrations
from sparring.run.curriculum import Curriculum
from sparring.run.options import RunOptions
from sparring.settings import RunSettings
from sparring.settings.support import require_supported
from sparring_bridge import Environment, SparringError

if TYPE_CHECKING:
    from sparring.run.loop import Training

log = logging.getLogger(__name__)


def open_local_environment(run_options: RunOptions, log_folder: Path | None) -> Environment:
    """Start the game on this machine."""
    return open_environment(run_options.env_spec, run_options.settings, log_folder)


def learn(
    run_options: RunOptions,
    stopping: Callable[[], bool] = lambda: False,
    open_game: Callable[
        [RunOptions, Path | None], AbstractContextManager[Environment]
    ] = open_local_environment,
) -> dict[str, Any]:
    """Train until every behavior has had its `max_steps`, or until `stopping`. Return the result."""
    settings, choice = run_options.settings, run_options.settings.checkpoint_settings
    _require_something_trainable(settings, learns=not choice.inference)
    folder = RunFolder(run_path(choice.results_dir, choice.run_id))
    with contextlib.ExitStack() as stack:
        if not choice.inference:
            stack.enter_context(folder.locked())
        loader = CheckpointLoader(settings, folder)
        curriculum = Curriculum(
            settings.environment_parameters or {}, settings.env_settings.seed, loader.lessons
        )
        old_logs, training = folder.player_logs(), None

        @stack.callback
        def leave_refused_run_untouched() -> None:
            if not choice.inference and not (training and training.behaviors) and folder.is_used():
                remove_files(folder.player_logs() - old_logs)

        log_folder = None if choice.inference else folder.logs
        if not (settings.env_settings.env_path or run_options.ray):
            _load_trainer()  # the editor would stand frozen meanwhile, while builds use the time to start
        environment = stack.enter_context(open_game(run_options, log_folder))

        from sparring.run.checkpoint_manager import CheckpointManager
        from sparring.run.loop import Training

        checkpoints = None if choice.inference else CheckpointManager(folder, run_options, loader, old_logs)
        training = Training(run_options, environment, loader, curriculum, checkpoints)
        training.run(stopping)
    return _result(training, settings, curriculum, None if choice.inference else folder)


def _load_trainer() -> None:
    """Import torch, ONNX and the learners, which takes seconds."""
    importlib.import_module("sparring.run.loop")


def _require_something_trainable(settings: RunSettings, *, learns: bool) -> None:
    """Refuse a config with no usable behavior. Only warn of one bad block, which this scene may not use."""
    blocks, faults = settings.behavior_blocks(), {}
    for name, block in blocks.items():
        try:
            require_supported(name, block)
            for path in set(demo_paths(block).values()) if learns else ():
                read_demonstrations(path, warns=False)
        except SparringError as error:
            faults[name] = error
    if faults and len(faults) == len(blocks):
        raise next(iter(faults.values()))
    for name, fault in faults.items():
        log.warning("'%s' will be refused if the game has it. %s", name, fault)


def _result(
    training: Training, settings: RunSettings, curriculum: Curriculum, folder: RunFolder | None
) -> dict[str, Any]:
    behaviors = {}
    for name, behavior in training.behaviors.items():
        files = folder.files_of(name) if folder else None
        behaviors[name] = {
            "steps": behavior.step,
            "mean_return": behavior.mean_return,
            "mean_group_return": behavior.mean_group_return,
            "recent_return": behavior.recent_return,
            "random_return": training.diagnosis.random_returns.get(name),
            "bad_frames": behavior.bad_frames,
            "elo": behavior.elo,
            "best_elo": behavior.best.elo if behavior.best else None,
            "best_return": behavior.best.mean_return if behavior.best else None,
            "choices": [text for _, text in behavior.learner.choices],
            "model": str(files.model) if files else None,
            "for_package": describe_packages(packages_for(behavior.spec, behavior.model_format)),
            "best_model": str(files.best_model) if files and behavior.best else None,
            "checkpoint": str(files.checkpoint) if files else None,
        }
    steps = sum(behavior.step - behavior.first_step for behavior in training.behaviors.values())
    seconds = training.stopwatch.total
    return {
        "run_id": settings.checkpoint_settings.run_id,
        "seed": settings.env_settings.seed,
        "finished": training.is_finished,
        "behaviors": behaviors,
        "findings": [dataclasses.asdict(each) for each in training.diagnosis.board.findings()],
        "folder": str(folder.path) if folder and behaviors else None,
        "lessons": curriculum.stages,
        "seconds": seconds,
        "steps_per_second": steps / seconds if steps else 0.0,
        "seconds_by_phase": training.stopwatch.seconds,
    }
