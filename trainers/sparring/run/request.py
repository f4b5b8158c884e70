"""From what a user asked for to a run's options. A resumed run supplies what was left out."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError, RunFolder, run_path
from sparring.checkpoints.format import read_header
from sparring.checkpoints.inventory import stored_settings
from sparring.checkpoints.loader import require_resumable
from sparring.checkpoints.record import RunRecord, read_record
from sparring.checkpoints.status import was_last_trained_by_mlagents
from sparring.environments.factory import EnvironmentSpec, find_config
from sparring.run.options import AUTOSAVE_SECONDS, RunOptions, settle_start, with_seed
from sparring.run.seeds_folder import SeedsFolder
from sparring.settings import RunSettings, SettingsError, load_settings
from sparring.settings.document import fold
from sparring.settings.hyperparameters import AutoSettings, PpoSettings
from sparring.settings.loading import AUTO_CONFIG
from sparring.settings.run import CheckpointSettings
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK

log = logging.getLogger(__name__)

_MOST_CHANGES_NAMED = 8


@dataclass(frozen=True)
class RunRequest:
    """The arguments of `sparring learn`, or of `sparring.train`."""

    config: str | None
    assignments: Sequence[str]
    """As `--set` takes them."""
    flags: Mapping[str, Any]
    """Those that are settings, by name."""
    given: RunRecord
    """The other flags."""
    base_env: object = None
    listen: str = LOOPBACK
    """Never taken from a stored run, so that only the user opens a port to the network."""
    seeds: int | None = None
    parallel: int | None = None


def resolve(request: RunRequest) -> RunOptions:
    """Return the options of a run.

    With a config, the request says everything, as it does to `mlagents-learn`. Without one, a resumed run
    carries on as it was, except where the request says otherwise.
    """
    if not (request.given.autosave_seconds or 0) >= 0:
        raise SettingsError(
            f"--autosave is {request.given.autosave_seconds}. Give a number of seconds, 0 or more."
        )
    folder = _folder_to_resume(request) if request.config is None else None
    if folder:
        settings, notices, record = _as_it_was(request, folder)
    else:
        (settings, notices), record = _load_new(request), request.given
    for notice in notices:
        log.warning("%s", notice)
    initializes = "initialize_from" in request.flags and not {"resume", "load_model"} & request.flags.keys()
    settings = settle_start(settings, only_flag_initializes=initializes)
    _mention_unused(request, settings.checkpoint_settings)
    _require_single_source(settings.checkpoint_settings)
    port = settings.env_settings.base_port if "base_port" in request.flags else record.editor_port
    env_spec = EnvironmentSpec(
        mock=record.mock,
        options=record.options,
        editor_port=EDITOR_PORT if port is None else port,
        channels_first=record.channels_first,
        gym=record.gym,
        base_env=request.base_env,
        editor_host=request.listen,
    )
    options = RunOptions(
        settings,
        env_spec,
        model_format=record.model_format,
        autosave_seconds=AUTOSAVE_SECONDS if record.autosave_seconds is None else record.autosave_seconds,
        ray=None if record.ray == "none" else record.ray,
        ray_workers=record.ray_workers,
        seeds=_count_seeds(request, settings.checkpoint_settings),
        parallel=request.parallel,
    )
    if options.seeds is not None:
        return options
    options = _with_history(options) if settings.checkpoint_settings.resume else options
    return dataclasses.replace(options, settings=with_seed(options.settings))


def _require_single_source(choice: CheckpointSettings) -> None:
    source = choice.initialize_from
    if source and (folder := SeedsFolder(Path(choice.results_dir).expanduser() / source)).holds_seeds():
        example = folder.run_of(folder.read_record().seeds[0]).path.name
        raise RunError(
            f"'{source}' holds several seeds. Name one, as in --initialize-from {source}/{example}."
        )


def _count_seeds(request: RunRequest, choice: CheckpointSettings) -> int | None:
    """Return how many seeds were asked for, or else how many the resumed folder has."""
    folder = SeedsFolder(run_path(choice.results_dir, choice.run_id))
    if request.seeds is not None:
        return request.seeds
    if folder.holds_seeds() and choice.resume:
        return len(folder.read_record().seeds)
    if folder.holds_seeds() and not choice.inference:
        raise RunError(
            f"The run id '{choice.run_id}' is in use: {folder.path} holds the runs of several seeds. Add "
            "--resume to carry on with them, --seeds N --force to replace them, or choose another --run-id."
        )
    if request.parallel is not None:
        raise SettingsError("--parallel needs --seeds. For more copies of the game, give --num-envs.")
    return None


def _load_new(request: RunRequest) -> tuple[RunSettings, list[str]]:
    config = find_config(request.given.mock, request.config)
    if config != AUTO_CONFIG or request.config:
        return load_settings(config, request.assignments, request.flags)
    if reason := _reason_for_ppo(request):
        log.info("No config was given, and %s, so every behavior has the default settings of ppo.", reason)
        return load_settings(None, request.assignments, request.flags)
    return load_settings(config, request.assignments, request.flags)


def _reason_for_ppo(request: RunRequest) -> str | None:
    """Say why a request with no config cannot mean auto, if so."""
    keys = [fold(each.partition("=")[0].rpartition(".")[2].strip()) for each in request.assignments]
    if "trainer_type" in keys:
        return None
    # To auto, buffer_size is how much it remembers, and a value meant for ppo would be far too small.
    ppo_keys = {"buffer_size", *(PpoSettings.model_fields.keys() - AutoSettings.model_fields.keys())}
    if key := next((key for key in keys if key in ppo_keys), None):
        return f"{key} is set"
    choice = _checkpoint_settings(request)
    if choice.initialize_from:
        source = stored_settings(RunFolder(run_path(choice.results_dir, choice.initialize_from)))
        if not source or all(each.trainer_type != "auto" for each in source.behavior_blocks().values()):
            return f"'{choice.initialize_from}' is no run of auto"
    return None


def _mention_unused(request: RunRequest, choice: CheckpointSettings) -> None:
    if choice.train_model:
        log.warning("--train (train_model) has no effect: training is the default.")
    for flag, value in {
        "--model-format": request.given.model_format,
        "--autosave": request.given.autosave_seconds,
    }.items():
        if choice.inference and value is not None:
            log.warning("%s has no effect with --inference, which writes nothing.", flag)


def _checkpoint_settings(request: RunRequest) -> CheckpointSettings:
    """Read only which runs are meant, since the other settings make sense only on top of theirs."""
    keys = {CheckpointSettings.title, *CheckpointSettings.model_fields}
    own = [each for each in request.assignments if fold(each.partition("=")[0].partition(".")[0]) in keys]
    return load_settings(None, own, request.flags)[0].checkpoint_settings


def _folder_to_resume(request: RunRequest) -> RunFolder | None:
    choice = _checkpoint_settings(request)
    if not (choice.resume or choice.load_model):
        return None
    seeds = SeedsFolder(run_path(choice.results_dir, choice.run_id))
    return seeds if seeds.holds_seeds() else RunFolder(seeds.path)


def _as_it_was(request: RunRequest, folder: RunFolder) -> tuple[RunSettings, list[str], RunRecord]:
    """Lay the request over the run's own configuration and record."""
    checkpoints = {} if isinstance(folder, SeedsFolder) else require_resumable(folder)
    try:
        stored = load_settings(folder.configuration)[0]
    except SettingsError as error:
        raise RunError(
            f"The run's own settings cannot be read. {error}\nTo resume it, give its config and flags again."
        ) from None

    def load(*emptied: str) -> tuple[RunSettings, list[str]]:
        resets = [f"{section}={{}}" for section in (CheckpointSettings.title, *emptied)]
        return load_settings(folder.configuration, [*resets, *request.assignments], request.flags)

    settings, notices = load()
    given, record = request.given, read_record(folder)
    if was_last_trained_by_mlagents(folder):
        record = RunRecord()
    elif not (folder.record.is_file() or record.mock or stored.env_settings.env_path):
        record = RunRecord(gym=_unrecorded_task(checkpoints, given.gym))
    was = "build" if stored.env_settings.env_path else _kind_of_game(record)
    now = _kind_of_game(given) or ("build" if settings.env_settings.env_path else None)
    if now is None and was != "build" and "base_port" not in request.flags:  # a port is the editor's
        now = was
    if now == "base_env" and not given.base_env:
        raise RunError(f"{folder.path} was trained on a BaseEnv. Give it to sparring.train() again, as env.")
    if now != was:  # how many copies to play, and how, was meant for another kind of game
        settings, notices = load("env_settings", "engine_settings")
        record = RunRecord(model_format=record.model_format, autosave_seconds=record.autosave_seconds)
    is_same_game = (given.mock or given.gym or "").lower() in ("", (record.mock or record.gym or "").lower())
    options = {**record.options} if is_same_game else {}
    options = {key: v for key, v in options.items() if fold(key) not in map(fold, given.options)}
    changes: dict[str, Any] = {"ray_workers": None} if given.ray else {}
    changes |= {**given.model_dump(exclude_defaults=True), "options": options | given.options}
    log.info("Resuming with the settings of %s.", folder.configuration)
    return settings, notices, record.model_copy(update=changes)


def _kind_of_game(record: RunRecord) -> str | None:
    return next((kind for kind in ("mock", "gym", "base_env") if getattr(record, kind)), None)


def _unrecorded_task(checkpoints: Mapping[str, Path], given: str | None) -> str | None:
    """Return the Gymnasium task of a run that has no record: it names its behavior after the task."""
    for name, path in checkpoints.items():
        if (header := read_header(path)) and [each.name for each in header.spec.sensors] == ["observation"]:
            if given is None:
                log.warning(
                    "The run did not record its Gymnasium task, so it gets the latest version of %s, with no "
                    "options. For another, give --gym and --option.",
                    name,
                )
            return given or name
    return None


def _with_history(options: RunOptions) -> RunOptions:
    """Keep a resumed run's seed unless another was given, and say which of its settings change."""
    settings, choice = options.settings, options.settings.checkpoint_settings
    folder = RunFolder(run_path(choice.results_dir, choice.run_id))
    stored, record = stored_settings(folder), read_record(folder)
    seed = stored.env_settings.seed if stored else -1
    if settings.env_settings.seed == -1:
        env = settings.env_settings.model_copy(update={"seed": seed})
        settings = settings.model_copy(update={"env_settings": env})
    if stored and not choice.inference:
        spec, game = options.env_spec, {"mock", "gym", "options"}
        before = {**record.model_dump(include=game), **stored.as_dict(), CheckpointSettings.title: None}
        now = {"mock": spec.mock, "gym": spec.gym, "options": dict(spec.options), **settings.as_dict()}
        if changes := list(_changes(before, {**now, CheckpointSettings.title: None})):
            more = f"; and {n} more" if (n := len(changes[_MOST_CHANGES_NAMED:])) else ""
            log.info("Changed since the run was saved: %s%s.", "; ".join(changes[:_MOST_CHANGES_NAMED]), more)
    first_seed = record.first_seed if record.first_seed is not None or seed == -1 else seed
    return dataclasses.replace(options, settings=settings, first_seed=first_seed)


def _changes(before: Any, now: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in {**before, **now}:
            yield from _changes(before.get(key), now.get(key), (*path, key))
    elif before != now:
        is_block = any(isinstance(each, (dict, list)) for each in (before, now))
        verb = "is gone" if now is None else "is new" if before is None else "differs"
        yield f"{'.'.join(path)} {verb if is_block else f'was {before} and is now {now}'}"
