"""Starting a run, and saying how it ended."""

from __future__ import annotations

import contextlib
import importlib
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.checkpoints.folder import RunFolder, run_path
from sparring.checkpoints.loader import CheckpointLoader
from sparring.diagnosis.record import in_order
from sparring.environments.factory import open_environment
from sparring.export.formats import describe_packages, packages_for
from sparring.files import remove_files
from sparring.rollout.demonstrations import demo_paths, read_demonstrations
from sparring.run.callback import Callback
from sparring.run.curriculum import Curriculum
from sparring.run.options import RunOptions
from sparring.settings import RunSettings
from sparring.settings.support import require_supported
from sparring_bridge import Environment, SparringError

if TYPE_CHECKING:
    from sparring.run.loop import Training
    from sparring.run.trainer import BehaviorTrainer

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
    *,
    callbacks: Sequence[Callback] = (),
    outputs: Sequence[Callback] = (),
) -> dict[str, Any]:
    """Train until every behavior is finished, or until `stopping`. Return the result.

    `callbacks` hear of each event before it is saved, and `outputs` after.
    """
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

        from sparring.networks.devices import explaining_full_gpu
        from sparring.run.assembly import assemble

        stack.enter_context(explaining_full_gpu())
        training = assemble(
            run_options, environment, loader, curriculum, folder, old_logs, callbacks, outputs
        )
        training.run(stopping)
    return _result(training, settings, None if choice.inference else folder)


def _load_trainer() -> None:
    """Import torch, ONNX and the learners, which takes seconds."""
    importlib.import_module("sparring.run.assembly")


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


def _describe_behavior(trainer: BehaviorTrainer, folder: RunFolder | None) -> dict[str, Any]:
    files, score, best = folder and folder.files_of(trainer.name), trainer.score, trainer.best
    estimate, elo, margin = score.recent.estimate, score.elo, score.elo_margin
    return {
        "steps": trainer.step,
        "measure": score.measure if score.shows_skill else None,
        "score": score.value if score.shows_skill else None,
        "verdict": trainer.verdict().as_data() if folder else None,
        "mean_return": estimate and estimate.own,
        "mean_group_return": estimate.group if estimate and trainer.has_group_rewards else None,
        "recent_return": estimate and estimate.total,
        "random_return": score.history.random_return,
        "bad_frames": trainer.bad_frames,
        "elo": elo,
        "elo_interval": None if margin is None or elo is None else [elo - margin, elo + margin],
        "best_elo": best and best.elo,
        "best_return": best and best.mean_return,
        "best_reward_per_step": best and best.reward_per_step,
        "choices": [text for _, text in trainer.learner.chosen_settings],
        "is_untrained": trainer.is_untrained,
        "model": files and str(files.model),
        "for_package": describe_packages(packages_for(trainer.spec, trainer.model_format)),
        "best_model": files and best and str(files.best_model),
        "checkpoint": files and str(files.checkpoint),
    }


def _result(training: Training, settings: RunSettings, folder: RunFolder | None) -> dict[str, Any]:
    behaviors = {name: _describe_behavior(trainer, folder) for name, trainer in training.behaviors.items()}
    findings = in_order(each for trainer in training.behaviors.values() for each in trainer.findings)
    steps = sum(behavior.step - behavior.first_step for behavior in training.behaviors.values())
    seconds = training.stopwatch.total
    return {
        "run_id": settings.checkpoint_settings.run_id,
        "seed": settings.env_settings.seed,
        "finished": training.is_finished,
        "behaviors": behaviors,
        "findings": [each.as_data() for each in findings],
        "folder": str(folder.path) if folder and behaviors else None,
        "lessons": training.curriculum.stages,
        "seconds": seconds,
        "steps_per_second": steps / seconds if steps else 0.0,
        "seconds_by_phase": training.stopwatch.seconds,
    }
