"""Which run a request means, and whether that begins, carries on or replaces an old one."""

from __future__ import annotations

import logging
from pathlib import Path

from sparring.checkpoints.folder import RunError, RunFolder, run_path
from sparring.run.seeds_folder import SeedsFolder
from sparring.settings import RunSettings
from sparring.settings.run import DEFAULT_RUN_IDS, CheckpointSettings

log = logging.getLogger(__name__)


def run_id_to_resume(results_dir: str, usual_id: str | None) -> str:
    """Find the run that was given no id: `usual_id` if it is there, or else the latest to begin."""
    began = {}
    for run_id in DEFAULT_RUN_IDS:
        folder = SeedsFolder(run_path(results_dir, run_id))
        if folder.is_used():
            files = folder.configuration, folder.single_configuration
            began[run_id] = max((path.stat().st_mtime for path in files if path.is_file()), default=0)
    if not began or usual_id in began:
        return usual_id or DEFAULT_RUN_IDS[0]
    latest, *others = sorted(began, key=began.__getitem__, reverse=True)
    for other in others:
        log.warning(
            "Taking '%s', the later of two runs with no id. For the other, add --run-id %s.", latest, other
        )
    return latest


def settle_start(
    settings: RunSettings, typed: CheckpointSettings, config: Path | None, *, has_config: bool
) -> RunSettings:
    """Name the run, and leave `resume` or else `force` and `initialize_from`.

    What was `typed` wins over the config: a run's own `configuration.yaml` tells how that run once began.
    Otherwise resuming wins, as in ML-Agents.
    """
    is_named = "run_id" in settings.checkpoint_settings.model_fields_set
    choice = settings.with_run_id(has_config=has_config).checkpoint_settings
    resume, is_typed = choice.resume or choice.load_model, typed.resume or typed.load_model
    if resume and not is_typed and (typed.force or typed.initialize_from):
        flag, resume = "--force" if typed.force else "--initialize-from", False
        log.warning("%s has resume: true, which gives way to %s.", config, flag)
    run_id = run_id_to_resume(choice.results_dir, choice.run_id) if resume and not is_named else choice.run_id
    if resume and not is_typed and not RunFolder(path := run_path(choice.results_dir, run_id)).is_used():
        raise RunError(
            f"{config} has resume: true, and there is nothing to resume in {path}. "
            "To begin a new run, remove that line or add --set resume=false."
        )
    overruled = [name for name in ("initialize_from", "force") if resume and getattr(choice, name)]
    overruled += ["force"] * (choice.inference and choice.force and not resume)
    if overruled:
        log.warning(
            "%s: no effect when %s.", " and ".join(overruled), "resuming" if resume else "only playing"
        )
    cleared = {name: CheckpointSettings.model_fields[name].default for name in ("load_model", *overruled)}
    settings = settings.changed("checkpoint_settings", run_id=run_id, resume=resume, **cleared)
    for name in "force", "inference", "initialize_from":  # later messages speak of these as flags
        if (value := getattr(settings.checkpoint_settings, name)) and not getattr(typed, name):
            log.warning(
                "%s has %s: %s, which acts as --%s.",
                *(config, name, "true" if value is True else value, name.replace("_", "-")),
            )
    return settings
