"""Training the same settings with several seeds, each as a `sparring learn` of its own."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from sparring.checkpoints.folder import RunError, RunFolder, run_path
from sparring.checkpoints.format import read_header
from sparring.checkpoints.loader import require_free
from sparring.checkpoints.replacing import replacing
from sparring.files import FileBatch
from sparring.report.groups import group_runs
from sparring.report.live import LiveReport
from sparring.report.results import describe_groups
from sparring.report.runs import Run, RunReader
from sparring.rollout.capacity import machine_memory
from sparring.run.options import RunOptions
from sparring.run.seeds_folder import SeedsFolder, SeedsRecord
from sparring.settings import SettingsError
from sparring.settings.run import CheckpointSettings, EnvSettings
from sparring.settings.values import INT32_MAX
from sparring.sweep.process import LearnProcess, usable_cores
from sparring.sweep.seeds_progress import SeedsProgress
from sparring_bridge.wire.server import LOOPBACK

log = logging.getLogger(__name__)

MAX_SEEDS = 100
_POLL_SECONDS = 0.25
_USABLE_MEMORY = 0.75  # the rest is for the system, and for what a run takes only later
_FAILED_STARTS_TO_GIVE_UP = 2


def train_seeds(options: RunOptions, stopping: Callable[[], bool]) -> dict[str, Any]:
    """Train every seed that has not finished. Return each one's result, and their figures as a group."""
    _require_suited(options)
    choice = options.settings.checkpoint_settings
    folder = SeedsFolder(run_path(choice.results_dir, choice.run_id))
    with folder.locked(), tempfile.TemporaryDirectory(prefix="sparring-") as scratch:
        # The seeds read a copy, so that editing the config changes none of them.
        (config := Path(scratch, "config.yaml")).write_bytes(_shared_config(options))
        seeds = _Seeds(options, folder, _plan(options, folder), config)
        with seeds.report:
            seeds.run(stopping)
        runs = seeds.read_runs() if seeds.results else []
    results = [seeds.results[seed] for seed in seeds.record.seeds if seed in seeds.results]
    return {
        "run_id": choice.run_id,
        "seeds": seeds.record.seeds,
        "finished": len(seeds.record.results) == len(seeds.record.seeds),
        "runs": results,
        "failures": [{"seed": seed, "error": error} for seed, error in sorted(seeds.failures.items())],
        "findings": [{**each, "seed": own["seed"]} for own in results for each in own.get("findings", ())],
        "groups": describe_groups(group_runs(runs)),
        "report": seeds.report.written,
    }


def _require_suited(options: RunOptions) -> None:
    settings, spec = options.settings, options.env_spec
    if not 1 <= (options.seeds or 0) <= MAX_SEEDS:
        raise SettingsError(f"--seeds is {options.seeds}. Give how many runs to train, 1 to {MAX_SEEDS}.")
    if options.parallel is not None and options.parallel < 1:
        raise SettingsError(f"--parallel is {options.parallel}. Give how many to train at a time, from 1.")
    if settings.checkpoint_settings.inference:
        raise SettingsError("--seeds is for training. To play one seed, give --run-id ID/seed-1 without it.")
    if any(block.trainer_type == "offline" for block in settings.behavior_blocks().values()):
        raise SettingsError("--seeds is for comparing returns, and an offline fit has none. Leave it out.")
    if spec.base_env is not None or not (spec.mock or spec.gym or settings.env_settings.env_path):
        game = "the Unity editor" if spec.base_env is None else "a BaseEnv"
        raise SettingsError(
            f"--seeds starts a game for each seed, and cannot start {game}. Give --env, --mock or --gym. "
            "Or train with --seed 1, 2, … under a --run-id each: 'sparring report' groups those too."
        )
    if spec.editor_host != LOOPBACK:
        raise SettingsError("--listen is for the Unity editor, and does not apply to --seeds. Leave it out.")


def _shared_config(options: RunOptions) -> bytes:
    """Return the settings without those that each seed gets as flags."""
    settings = options.settings.changed("env_settings", seed=-1)
    return settings.model_copy(update={"checkpoint_settings": CheckpointSettings()}).as_run_file()


def _shared_flags(options: RunOptions) -> list[str]:
    spec = options.env_spec
    flags = [
        ("mock", spec.mock),
        ("gym", spec.gym),
        *(("option", f"{key}={value}") for key, value in spec.options.items()),
        ("raw-image-order", {True: "chw", False: "hwc", None: None}[spec.channels_first]),
        ("model-format", options.model_format),
        ("autosave", options.autosave_seconds),
        ("ray", options.ray),
        ("ray-workers", options.ray_workers),
    ]
    return [f"--{flag}={value}" for flag, value in flags if value is not None]


def _plan(options: RunOptions, folder: SeedsFolder) -> SeedsRecord:
    """Choose the seeds, and keep the results of those that have finished under these very settings."""
    choice, env, spec = options.settings.checkpoint_settings, options.settings.env_settings, options.env_spec
    assert options.seeds is not None
    if folder.is_used() and not (folder.holds_seeds() or folder.begun()):
        raise RunError(f"{folder.path} holds something other than seeds. Choose another --run-id.")
    require_free(folder, choice)
    record = SeedsRecord(seeds=[1 if env.seed == -1 else env.seed], initialize_from=choice.initialize_from)
    if choice.resume and (folder.holds_seeds() or folder.begun()):
        record = folder.read_record()
    elif choice.resume:
        raise RunError(f"There is nothing to resume in {folder.path}. Leave out --resume, or check --run-id.")
    if env.seed not in (-1, record.seeds[0]) or options.seeds < len(record.seeds):
        raise RunError(
            f"{folder.path} has the seeds {', '.join(map(str, record.seeds))}. Resuming can add to them, but "
            "not change them: leave out --seed and --seeds, and any seed in the config."
        )
    # Each copy of a game takes the next seed, and two runs must not play the same episodes.
    stride = env.num_envs * (env.num_areas if spec.gym else 1)
    record.seeds += [record.seeds[-1] + stride * (n + 1) for n in range(options.seeds - len(record.seeds))]
    if record.seeds[-1] > INT32_MAX:
        raise SettingsError(f"The last seed would be above {INT32_MAX}. Give a lower --seed.")
    game = repr((spec.mock, spec.gym, sorted(spec.options.items()), options.model_format)).encode()
    checksum = hashlib.sha256(_shared_config(options) + game).hexdigest()
    kept = set(record.seeds).intersection(folder.begun()) if checksum == record.settings_checksum else ()
    record.results = {seed: result for seed, result in record.results.items() if seed in kept}
    record.settings_checksum = checksum
    return record


def _stamp(run: RunFolder) -> tuple[int, int] | None:
    """Return what changes when a run begins, since it then writes its settings anew."""
    try:
        return (found := run.configuration.stat()).st_ino, found.st_mtime_ns
    except OSError:
        return None


def _buffer_bytes(run: RunFolder) -> int:
    """Return what a run's buffers will take once they are full."""
    from sparring.algorithms.base import traits_of  # loads torch

    headers = filter(None, map(read_header, run.latest_checkpoints()))
    return sum(traits_of(header.spec, header.settings).buffer_bytes for header in headers)


def runs_at_a_time(cores: int, cores_each: int, memory: int, memory_each: int) -> int:
    """Return how many runs fit the cores and the bytes of memory. One is always tried."""
    return max(1, min(cores // cores_each, int(_USABLE_MEMORY * memory / max(memory_each, 1))))


class _Seeds:
    """Starts one seed alone. Only once that trains is the folder changed, and are the others started.

    So a mistake is told once and costs no old run, and the first seed shows how much memory each takes.
    """

    def __init__(self, options: RunOptions, folder: SeedsFolder, record: SeedsRecord, config: Path) -> None:
        self.record, self.results = record, dict(record.results)
        self.failures: dict[int, str] = {}
        self._options, self._folder, self._config = options, folder, config
        self._waiting = deque(seed for seed in record.seeds if seed not in record.results)
        self._running: dict[int, LearnProcess] = {}
        self._starting: dict[int, tuple[int, int] | None] = {}  # each with its stamp from before
        self._failed_starts, self._has_begun, self._is_stopping = 0, False, False
        cores_each = usable_cores() if options.ray else 1  # a run on Ray takes every free CPU
        if options.settings.env_settings.env_path:
            cores_each = max(cores_each, options.settings.env_settings.num_envs)
        self._cores_each, self._parallel = cores_each, 1
        self._free_memory = min(psutil.virtual_memory().available, machine_memory())
        paths = [folder.run_of(seed).path for seed in record.seeds]
        self._readers = [RunReader(path, f"{folder.path.name}/{path.name}") for path in paths]
        self._progress = SeedsProgress(dict(zip(record.seeds, paths, strict=True)), self.results)
        self.report = LiveReport(folder.report, self.read_runs)

    def read_runs(self) -> list[Run]:
        """Read the seeds that have begun."""
        return [reader.read() for reader in self._readers if _stamp(RunFolder(reader.path))]

    def run(self, stopping: Callable[[], bool]) -> None:
        """Go on until every seed has ended, or until `stopping` and all are saved."""

        def is_stopping() -> bool:
            self._is_stopping = self._is_stopping or stopping()
            return self._is_stopping

        if not self._waiting:
            log.warning("Every seed has finished. To train on, add --set max_steps=MORE, or more --seeds.")
            self.report.begin()
        with contextlib.ExitStack() as ending, self._progress.showing():
            while self._running or self._waiting:
                if is_stopping():
                    self._waiting.clear()
                    for process in self._running.values():
                        process.ask_to_stop()
                elif self._waiting and len(self._running) < self._parallel:
                    ending.enter_context(self._start(self._waiting.popleft()))
                    continue
                time.sleep(_POLL_SECONDS)
                for seed in list(self._running):
                    self._watch(seed, is_stopping=is_stopping())
                if self._progress.refresh(self._running.keys() - self._starting.keys(), self._starting):
                    self.report.note_change()
        self.report.is_finished = len(self.record.results) == len(self.record.seeds)

    def _start(self, seed: int) -> LearnProcess:
        settings, run = self._options.settings, self._folder.run_of(seed)
        choice, env = settings.checkpoint_settings, settings.env_settings
        own = [f"--seed={seed}", f"--results-dir={choice.results_dir}"]
        own += [f"--run-id={choice.run_id}/{run.path.name}"]
        if choice.resume and run.latest_checkpoints():
            own += ["--resume"]
        else:
            # A seed that was cut off before its first save has settings, and nothing to lose.
            own += ["--force"] * (choice.force or (choice.resume and not any(run.path.glob("*.onnx"))))
            own += [f"--initialize-from={start}"] if (start := self.record.initialize_from) else []
        if env.env_path:  # a port that the user chose is kept, since a firewall may know it
            is_free = env.base_port in (0, EnvSettings().base_port)
            port = 0 if is_free else env.base_port + self.record.seeds.index(seed) * env.num_envs
            own += [f"--base-port={port}"]
        self._starting[seed] = _stamp(run)
        sharing = min(self._options.parallel or usable_cores() // self._cores_each or 1, len(self._readers))
        arguments = [str(self._config), *_shared_flags(self._options), *own]
        process = self._running[seed] = LearnProcess(arguments, sharing)
        return process

    def _watch(self, seed: int, *, is_stopping: bool) -> None:
        process, run = self._running[seed], self._folder.run_of(seed)
        code = process.wait()
        # A run writes its settings first. If it then cannot save its networks, it has not begun.
        has_settings = seed in self._starting and _stamp(run) not in (None, self._starting[seed])
        if has_settings and run.status.is_file() and run.latest_checkpoints():
            del self._starting[seed]
            self._begin(seed, process.memory() + _buffer_bytes(run))
        # A terminal's Ctrl-C reaches every seed, and ends one that is still loading with another code than 1.
        error = process.last_words() if code == 1 or (code and not is_stopping) else None
        self._progress.pass_on(seed, [each for each in process.new_warnings() if each not in (error or "")])
        if code is None:
            return
        del self._running[seed]
        never_began = self._starting.pop(seed, False) is not False
        if error and not self._has_begun:
            raise RunError(error)
        if error:
            self.failures[seed] = error
            self._progress.fail(seed, error)
            self._failed_starts += never_began
            if self._failed_starts >= _FAILED_STARTS_TO_GIVE_UP:
                self._waiting.clear()
        elif (result := process.result()) and result["behaviors"]:
            self.results[seed] = result
            self._progress.end(seed, result)
            if result["finished"]:
                self.record.results[seed] = result
                self._write_record(FileBatch())
        self.report.note_change()

    def _begin(self, seed: int, memory_each: int) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        if self._options.settings.checkpoint_settings.force:
            self._remove_old_seeds([each for each in self._folder.begun() if each != seed])
        self._options.write_to(self._folder, batch := FileBatch())
        self._write_record(batch)
        fitting = runs_at_a_time(usable_cores(), self._cores_each, self._free_memory, memory_each)
        self._parallel = min(self._options.parallel or fitting, len(self._waiting) + 1)
        if self._waiting:
            log.info(
                "Training %d seeds, %d at a time. Each takes about %.1f GB.",
                *(len(self._waiting) + 1, self._parallel, memory_each / 1e9),
            )
        self.report.begin()

    def _remove_old_seeds(self, seeds: Sequence[int]) -> None:
        for run in map(self._folder.run_of, seeds):
            with replacing(run, [], run.player_logs()):
                pass  # nothing takes its place

    def _write_record(self, batch: FileBatch) -> None:
        batch.write(self._folder.seeds, self.record.model_dump_json(indent=2).encode(), patience=1)
        for path, error in batch.failures.items():
            log.warning(
                "Cannot write %s (%s), which --resume reads.", path, getattr(error, "strerror", error)
            )
