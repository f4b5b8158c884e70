"""Starting a run, and saying how it ended."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sparring.imitation.examples import demo_paths, read_examples
from sparring.run.curriculum import Curriculum
from sparring.run.folder import RunFolder, run_path
from sparring.run.origin import Origin
from sparring.run.plan import Plan
from sparring.settings import RunSettings, SettingsError
from sparring.settings.support import require_supported
from sparring.where import open_environment
from sparring_bridge import Environment, SparringError

if TYPE_CHECKING:
    from sparring.run.loop import Training

log = logging.getLogger(__name__)

_NOT_ON_RAY = {"offline": "plays no game", "genetic": "chooses a network for each episode as it begins"}


def learn(plan: Plan, stopping: Callable[[], bool] = lambda: False) -> dict[str, Any]:
    """Train until every behavior has had its `max_steps`, or until `stopping`. Return the result."""
    settings, choice = plan.settings, plan.settings.checkpoint_settings
    _require_suited_to_ray(plan)
    if any(block.trainer_type == "offline" for block in settings.behavior_blocks().values()):
        from sparring.offline.fit import fit_offline

        return fit_offline(plan, stopping)
    _require_something_trainable(settings, learns=not choice.inference)
    folder = RunFolder(run_path(choice.results_dir, choice.run_id))
    with contextlib.ExitStack() as stack:
        if not choice.inference:
            stack.enter_context(folder.locked())
        origin = Origin(settings, folder)
        curriculum = Curriculum(
            settings.environment_parameters or {}, settings.env_settings.seed, origin.lessons
        )
        old_logs, training = folder.player_logs(), None

        @stack.callback
        def leave_refused_run_untouched() -> None:
            if not choice.inference and not (training and training.behaviors) and folder.is_used():
                for path in folder.player_logs() - old_logs:
                    path.unlink(missing_ok=True)

        log_folder = None if choice.inference else folder.logs
        environment: Environment
        if plan.ray:
            from sparring.remote.cluster import joined

            stack.enter_context(joined(plan.ray, plan.ray_workers))
            from sparring.remote.crew import Crew

            environment = stack.enter_context(Crew(plan, log_folder))
        else:
            environment = stack.enter_context(open_environment(plan.where, settings, log_folder))

        # Loading torch takes seconds, in which builds start and a person finds the Play button.
        from sparring.run.archive import Archive
        from sparring.run.loop import Training

        archive = None if choice.inference else Archive(folder, plan, origin, old_logs)
        training = Training(plan, environment, origin, curriculum, archive)
        training.run(stopping)
    return _result(training, settings, curriculum, None if choice.inference else folder)


def _require_suited_to_ray(plan: Plan) -> None:
    if plan.ray_workers is not None and (not plan.ray or plan.ray_workers < 1):
        raise SettingsError("--ray-workers needs --ray, and a number from 1.")
    if not plan.ray:
        return
    if plan.where.base_env or not (plan.where.mock or plan.where.gym or plan.settings.env_settings.env_path):
        raise SettingsError("Ray workers start their own games. Give --env, --mock or --gym.")
    for name, block in plan.settings.behavior_blocks().items():
        if reason := _NOT_ON_RAY.get(block.trainer_type):
            raise SettingsError(
                f"'{name}' has trainer_type {block.trainer_type}, which {reason}. Leave out --ray."
            )


def _require_something_trainable(settings: RunSettings, *, learns: bool) -> None:
    """One config often serves several scenes, so a behavior is otherwise refused only when it appears."""
    blocks, faults = settings.behavior_blocks(), {}
    for name, block in blocks.items():
        try:
            require_supported(name, block)
            for path in set(demo_paths(block).values()) if learns else ():
                read_examples(path, warns=False)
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
            "elo": behavior.elo,
            "best_elo": behavior.best.elo if behavior.best else None,
            "best_return": behavior.best.mean_return if behavior.best else None,
            "model": str(files.model) if files else None,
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
        "report": str(folder.report) if folder and behaviors and folder.report.exists() else None,
        "lessons": curriculum.stages,
        "seconds": seconds,
        "steps_per_second": steps / seconds if steps else 0.0,
        "seconds_by_phase": training.stopwatch.seconds,
    }
