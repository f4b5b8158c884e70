"""What a run starts from: nothing, its own checkpoints, or another run's. Nothing here writes."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path
from typing import TypeAlias

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.checkpoints.format import (
    Checkpoint,
    DamagedCheckpointError,
    Header,
    read_checkpoint,
    read_header,
)
from sparring.checkpoints.inventory import stored_settings
from sparring.checkpoints.latest import latest_checkpoints, read_any_checkpoint, read_latest
from sparring.checkpoints.official import OfficialCheckpoint, is_official
from sparring.checkpoints.status import read_status_numbers
from sparring.checkpoints.text_network import TextNetwork, is_text_network, read_network
from sparring.settings import BehaviorSettings, RunSettings
from sparring.settings.run import CheckpointSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array

log = logging.getLogger(__name__)

_UNDO = "Undo the change, or start afresh under another --run-id."
_Start: TypeAlias = Checkpoint | OfficialCheckpoint | TextNetwork


def require_free(folder: RunFolder, choice: CheckpointSettings) -> None:
    """Refuse to start a new run in an old one's folder."""
    if not (choice.resume or choice.force or choice.inference) and folder.is_used():
        raise RunError(
            f"The run id '{choice.run_id}' is in use: {folder.path} holds a run. "
            "Add --resume to carry on with it, --force to replace it, or choose another --run-id."
        )


def require_resumable(folder: RunFolder) -> dict[str, Path]:
    """Return each behavior's latest checkpoint, or refuse to resume a run that has none."""
    return _require_checkpoints(folder, "resume", "Leave out --resume to start it, or check --run-id.")


def _require_checkpoints(folder: RunFolder, purpose: str, advice: str) -> dict[str, Path]:
    if paths := latest_checkpoints(folder):
        return paths
    if folder.is_used():
        advice = "It holds no whole checkpoint. Restore one from a copy, or start it anew with --force."
    others = sorted({path.parent.name for path in folder.path.parent.glob("*/configuration.yaml")})
    listed = f" The runs there are: {', '.join(others[:20])}." if others else ""
    raise RunError(f"There is nothing to {purpose} in {folder.path}. {advice}{listed}")


class CheckpointLoader:
    """Reads and checks all that it can before any game is started."""

    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        choice = settings.checkpoint_settings
        self.resumes = choice.resume
        self.lessons: dict[str, int] = {}
        """The lessons to begin in, by parameter."""
        self.serial = 0
        """The number of the last save."""
        self._settings, self._folder = settings, folder
        self._source: RunFolder | None = None  # the run that is resumed, or initialized from
        self._latest: dict[str, Path] = {}  # of that run, by behavior
        self._starts: dict[str, _Start] = {}
        self._rewound: set[str] = set()
        self.carried_over: set[str] = set()
        """The behaviors whose sensors or actions have changed, so that their files are of another game."""
        self._init_paths: dict[str, set[str]] = {}
        self._best: dict[str, Header] = {}
        self._files: dict[Path, _Start] = {}
        self._text_network: TextNetwork | None = None
        require_free(folder, choice)
        if choice.resume:
            self._read_own_run()
        else:
            self._read_others(choice)
        if choice.inference and not (self._starts or self._files or self._text_network):
            raise RunError("--inference plays a saved run. Add --resume, or --initialize-from RUN_ID.")
        for name, start in self._starts.items():
            if (own := settings.find_behavior(name)) and isinstance(start, Checkpoint):
                _require_fit(name, start, start.network_changes(own))

    def _read_others(self, choice: CheckpointSettings) -> None:
        """Read what `--initialize-from` and each `init_path` name."""
        if choice.initialize_from and is_text_network(Path(choice.initialize_from)):
            self._text_network = read_network(Path(choice.initialize_from).expanduser())
        elif choice.initialize_from is not None:
            self._source = RunFolder(Path(choice.results_dir).expanduser() / choice.initialize_from)
            advice = "Give the run id of an earlier run."
            self._latest = _require_checkpoints(self._source, "initialize from", advice)
        for name in {**self._settings.behaviors, **self._latest}:
            if init_path := self._init_path(name):
                self._starts[name] = self._read_file(self._locate(name, init_path))
            elif self._source and name in self._latest:
                self._starts[name] = self._read_latest(self._source, name)
        defaults = self._settings.default_settings
        if defaults and defaults.init_path and not self._is_bare(defaults.init_path):
            start = self._read_file(Path(defaults.init_path).expanduser())
            if isinstance(start, Checkpoint):
                _require_fit("default_settings", start, start.network_changes(defaults))

    def _read_own_run(self) -> None:
        self._source, self._latest = self._folder, require_resumable(self._folder)
        latest, rewound = [], []
        for name, path in self._latest.items():
            files, header = self._folder.files_of(name), read_header(path)
            latest += [header] if header else []
            headers = [*files.numbered_headers(), *([header] if header else [])]
            self.serial = max([self.serial, *(each.serial for each in headers)])
            if header and any(each.serial > header.serial for each in headers):
                self._rewound.add(name)  # an earlier checkpoint was copied over the latest
            self._init_paths[name] = self._used_init_paths(name, headers, trusts_headers=header is not None)
            if target := self._rewind_target(name):
                start = self._starts[name] = self._read_file(target)
                self._rewound.add(name)
                log.warning("'%s' goes back to its init_path, %s.", name, target)
                if isinstance(start, Checkpoint) and target.resolve().parent == files.folder.resolve():
                    rewound.append(start.header)
            else:
                self._starts[name] = self._read_latest(self._folder, name)
            self._read_best(name)
        if self.official or not (rewound or latest):
            numbers = read_status_numbers(self._folder, "lesson_num")
            self.lessons = {name: max(int(lesson), 0) for name, lesson in numbers.items()}
        else:
            self.lessons = max(rewound or latest, key=lambda each: each.serial).lessons

    def _used_init_paths(self, name: str, headers: list[Header], *, trusts_headers: bool) -> set[str]:
        blocks = [header.settings for header in headers]
        if not trusts_headers and (stored := stored_settings(self._folder)):
            blocks += filter(None, [stored.find_behavior(name)])
        used = {path for header in headers for path in header.init_paths}
        return used | {block.init_path for block in blocks if block.init_path}

    def _rewind_target(self, name: str) -> Path | None:
        """Return an `init_path` that is new to the behavior.

        One that it has started from before is still in the config of most resumed runs. To go back to it
        each time, as ML-Agents does, would undo all training since.
        """
        if not (init_path := self._init_path(name)):
            return None
        target = self._locate(name, init_path)
        if target.resolve() not in {self._locate(name, each).resolve() for each in self._init_paths[name]}:
            return target
        if target.parent == self._latest[name].parent:
            try:
                read_any_checkpoint(self._latest[name])
            except DamagedCheckpointError:
                return target
        log.info(
            "'%s' has started from %s before, so it carries on from its latest checkpoint. "
            "To go back again, give a copy of that file as init_path.",
            *(name, init_path),
        )
        return None

    def _read_latest(self, run: RunFolder, name: str) -> Checkpoint | OfficialCheckpoint:
        path, files = self._latest[name], run.files_of(name)
        checkpoint = read_latest(run, name, path)
        if path.stem != files.checkpoint.stem:
            notice = "%s is missing, so '%s' starts from %s, at step %s."
            log.warning(
                notice, files.checkpoint.with_suffix(path.suffix), name, path.name, f"{checkpoint.step:,}"
            )
        elif is_official(path) and files.checkpoint.is_file():
            log.warning("mlagents-learn has trained '%s' since Sparring did, so %s is taken.", name, path)
        return checkpoint

    def _read_best(self, name: str) -> None:
        files = self._folder.files_of(name)
        if files.best_checkpoint.is_file():
            try:
                self._best[name] = read_checkpoint(files.best_checkpoint).header
            except DamagedCheckpointError:
                log.warning("%s is damaged, so the best model is chosen anew.", files.best_checkpoint)
        elif files.best_model.is_file():
            log.warning("%s is missing, so the best model is chosen anew.", files.best_checkpoint)

    def _init_path(self, name: str) -> str | None:
        return block.init_path if (block := self._settings.find_behavior(name)) else None

    def _is_bare(self, init_path: str) -> bool:
        """As in ML-Agents, a file's name alone means one in the behavior's folder of the earlier run."""
        path = Path(init_path).expanduser()
        return self._source is not None and len(path.parts) == 1 and not path.exists()

    def _locate(self, name: str, init_path: str) -> Path:
        if self._source and self._is_bare(init_path):
            return self._source.files_of(name).folder / init_path
        return Path(init_path).expanduser()

    def _read_file(self, path: Path) -> _Start:
        if path not in self._files:
            self._files[path] = read_network(path) if is_text_network(path) else read_any_checkpoint(path)
        return self._files[path]

    @property
    def official(self) -> bool:
        """Whether the run is being taken over from `mlagents-learn`."""
        return self.resumes and any(map(is_official, self._latest.values()))

    def unfinished(self, settings: RunSettings) -> set[str]:
        """Return the resumed behaviors that still have steps to go."""
        return {
            name
            for name, start in self._starts.items()
            if self.resumes
            and (behavior := settings.find_behavior(name))
            and (isinstance(start, TextNetwork) or start.step < behavior.max_steps)
        }

    def has(self, name: str) -> bool:
        """Whether a behavior starts from a checkpoint."""
        return name in self._starts

    def is_resumed(self, name: str) -> bool:
        """Whether a behavior carries on from a checkpoint, step count and all."""
        return self.resumes and name in self._starts

    def is_up_to_date(self, name: str) -> bool:
        """Whether a behavior carries on from its last save, so that its files need no backup."""
        is_latest = self._latest.get(name) == self._folder.files_of(name).checkpoint
        return self.resumes and is_latest and name not in self._rewound | self.carried_over

    def init_paths(self, name: str) -> tuple[str, ...]:
        """Return each `init_path` that a behavior has started from, now or before."""
        return tuple(sorted({*self._init_paths.get(name, ()), *filter(None, [self._init_path(name)])}))

    def checkpoint_for(
        self, name: str, spec: BehaviorSpec, settings: BehaviorSettings, names_in_game: Collection[str]
    ) -> Checkpoint | None:
        """Return what a behavior that the game has shown starts from. Its sensors and actions may differ."""
        start = self._starts.get(name)
        if start is None and settings.init_path and not self._is_bare(settings.init_path):
            start = self._read_file(Path(settings.init_path).expanduser())
        start = start or self._text_network
        if start is None:
            self._allow_untrained(name, names_in_game)
            return None
        if isinstance(start, OfficialCheckpoint):
            return start.checkpoint(name, spec, settings)
        advice = "Give the run the file's settings, with --set." if isinstance(start, TextNetwork) else _UNDO
        checkpoint = start.checkpoint(name, spec) if isinstance(start, TextNetwork) else start
        _require_fit(name, checkpoint, checkpoint.network_changes(settings), advice)
        return checkpoint

    def _allow_untrained(self, name: str, names_in_game: Collection[str]) -> None:
        """A scene may have gained a behavior. One that has none of the earlier run's is the wrong scene."""
        if self._source is None:
            return
        named = self._settings.behaviors
        may_come_later = named if name in named and not self.resumes else ()
        lack = f"{self._source.path} has no checkpoint of the game's behavior '{name}'"
        if not self._latest.keys() & {*names_in_game, *may_come_later}:
            raise RunError(
                f"{lack}. It has: {', '.join(self._latest)}. Check the run id and the Behavior Name, "
                "or give this behavior an init_path."
            )
        log.warning("%s, so that one starts untrained. It has: %s.", lack, ", ".join(self._latest))

    def replay_state(self, name: str, settings: BehaviorSettings) -> dict[str, Array] | None:
        """Return the replay buffer of a resumed behavior that saves it."""
        from sparring.algorithms.base import traits_of  # it loads torch, which can wait until a game is open

        start = self._starts.get(name) if self.resumes and name not in self.carried_over else None
        if not (isinstance(start, Checkpoint) and traits_of(start.header.spec, settings).saves_replay_buffer):
            return None
        if not (path := self._folder.files_of(name).replay).exists():
            log.warning("There is no %s, so the buffer fills anew.", path)
            return None
        try:
            replay = read_checkpoint(path)
        except DamagedCheckpointError:
            log.warning("%s is damaged, so the buffer fills anew.", path)
            return None
        if replay.header.step != start.step:  # the run was killed, and the game may have changed in between
            steps = f"{replay.header.step:,}", f"{start.step:,}"
            log.warning(
                "%s is from step %s, and the run is at step %s, so the buffer fills anew.", path, *steps
            )
            return None
        return replay.arrays

    def best_of(self, name: str) -> Header | None:
        """Return the record that a resumed behavior has to beat."""
        return None if name in self.carried_over else self._best.get(name)


def _require_fit(name: str, checkpoint: Checkpoint, changes: list[str], advice: str = _UNDO) -> None:
    if changes:
        raise RunError(f"'{name}' cannot start from {checkpoint.source}: {'; '.join(changes)}. {advice}")
