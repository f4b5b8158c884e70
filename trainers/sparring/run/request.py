"""From what a user asked for to a run's options. A resumed run supplies what was left out."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.carry_over.moves import read_moves
from sparring.checkpoints.folder import RunError, RunFolder, run_path
from sparring.checkpoints.format import read_header
from sparring.checkpoints.inventory import stored_settings
from sparring.checkpoints.loader import require_resumable
from sparring.checkpoints.record import RunRecord, read_record
from sparring.checkpoints.status import was_last_trained_by_mlagents
from sparring.checkpoints.text_network import is_text_network
from sparring.environments.factory import EnvironmentSpec, find_config
from sparring.run.options import AUTOSAVE_SECONDS, RunOptions, with_seed
from sparring.run.seeds_folder import SeedsFolder
from sparring.run.start import run_id_to_resume, settle_start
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
    moved: Sequence[str] = ()


def resolve(request: RunRequest) -> RunOptions:
    """Return the options of a run.

    With a config, the request says everything, as it does to `mlagents-learn`. Without one, a resumed run
    carries on as it was, except where the request says otherwise.
    """
    if not (request.given.autosave_seconds or 0) >= 0:
        raise SettingsError(
            f"--autosave is {request.given.autosave_seconds}. Give a number of seconds, 0 or more."
        )
    typed = _typed_settings(request)
    if request.config is None and (typed.resume or typed.load_model):
        config = None
        settings, notices, record = _as_it_was(request, typed)
    else:
        config, record = find_config(request.given.mock, request.config), request.given
        settings, notices = _load_new(request, typed, config)
    for notice in notices:
        log.warning("%s", notice)
    settings = settle_start(settings, typed, config, has_config=request.config is not None)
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
        moves=read_moves(request.moved),
        model_to=Path(record.model_to).expanduser() if record.model_to else None,
    )
    if options.seeds is not None and (options.moves or options.model_to):
        raise SettingsError("--moved and --model-to are for one run. Leave them out, or leave out --seeds.")
    if request.given.model_to and settings.checkpoint_settings.inference:
        raise SettingsError("--model-to has no effect with --inference, which writes nothing. Leave it out.")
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


def _load_new(request: RunRequest, typed: CheckpointSettings, config: Path) -> tuple[RunSettings, list[str]]:
    assignments, notices = list(request.assignments), []
    keys = [fold(each.partition("=")[0]) for each in assignments]
    names_type = any("trainer_type" in fold(each) for each in assignments)
    if config == AUTO_CONFIG and not (request.config or names_type):
        trainer_type, reason = _implied_trainer_type(keys, typed)
        if trainer_type != "auto":
            assignments.append(f"trainer_type={trainer_type}")
            notices.append(
                f"This run trains with {trainer_type} and its default settings, and not with auto, since "
                f"{reason}. If you mean that, add --set trainer_type={trainer_type}."
            )
    settings, others = load_settings(config, assignments, request.flags)
    has_typed_build = "env_path" in request.flags or any(key.endswith("env_path") for key in keys)
    if settings.env_settings.env_path and _kind_of_game(request.given) and not has_typed_build:
        notices.append(f"{config} has an env_path, which gives way to the game that you named.")
        settings = settings.changed("env_settings", env_path=None)
    return settings, notices + others


def _implied_trainer_type(keys: Sequence[str], typed: CheckpointSettings) -> tuple[str, str]:
    """Return the trainer type of a request that has no config, and the reason if that is not auto."""
    ppo_keys = PpoSettings.model_fields.keys() - AutoSettings.model_fields.keys()
    if any("behavioral_cloning" in key or key == "demo_path" for key in keys):
        ppo_keys -= {"num_epoch"}  # cloning has one too
    for key in keys:
        if (name := key.rpartition("hyperparameters.")[2]) in ppo_keys:
            return "ppo", f"only ppo has the setting {name}"
    if "default_settings" in keys:
        return "ppo", "default_settings was replaced by a block with no trainer_type"
    if (source := typed.initialize_from) and is_text_network(Path(source)):
        return "genetic", f"it starts from {source}"
    stored = source and stored_settings(RunFolder(Path(typed.results_dir).expanduser() / source))
    types = [block.trainer_type for block in stored.behavior_blocks().values()] if stored else ["auto"]
    if "auto" in types:
        return "auto", ""
    return types[0] if len(set(types)) == 1 else "ppo", f"it starts from '{source}', which is no run of auto"


def _mention_unused(request: RunRequest, choice: CheckpointSettings) -> None:
    if choice.train_model:
        log.warning("--train (train_model) has no effect: training is the default.")
    for flag, value in {
        "--model-format": request.given.model_format,
        "--autosave": request.given.autosave_seconds,
    }.items():
        if choice.inference and value is not None:
            log.warning("%s has no effect with --inference, which writes nothing.", flag)


def _typed_settings(request: RunRequest) -> CheckpointSettings:
    """Read only which runs are meant, since the other settings make sense only on top of theirs."""
    keys = {CheckpointSettings.title, *CheckpointSettings.model_fields}
    own = [each for each in request.assignments if fold(each.partition("=")[0].partition(".")[0]) in keys]
    return load_settings(None, own, request.flags)[0].checkpoint_settings


def _as_it_was(request: RunRequest, typed: CheckpointSettings) -> tuple[RunSettings, list[str], RunRecord]:
    """Lay the request over the run's own configuration and record."""
    run_id = typed.run_id if "run_id" in typed.model_fields_set else run_id_to_resume(typed.results_dir, None)
    seeds = SeedsFolder(run_path(typed.results_dir, run_id))
    folder = seeds if seeds.holds_seeds() else RunFolder(seeds.path)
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
        record = RunRecord(**record.model_dump(include={"model_format", "autosave_seconds", "model_to"}))
    is_same_game = (given.mock or given.gym or "").lower() in ("", (record.mock or record.gym or "").lower())
    options = {**record.options} if is_same_game else {}
    options = {key: v for key, v in options.items() if fold(key) not in map(fold, given.options)}
    changes: dict[str, Any] = {"ray_workers": None} if given.ray else {}
    changes |= {**given.model_dump(exclude_defaults=True), "options": options | given.options}
    log.info("Resuming with the settings of %s.", folder.configuration)
    return settings.changed("checkpoint_settings", run_id=run_id), notices, record.model_copy(update=changes)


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
        settings = settings.changed("env_settings", seed=seed)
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
