"""What a run starts from: nothing, its own checkpoints, or another run's. Nothing here writes."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.checkpoints.format import Checkpoint, Header, read_checkpoint
from sparring.checkpoints.official import OfficialCheckpoint, is_official, read_official, read_status
from sparring.checkpoints.text_network import TextNetwork, is_text_network, read_network
from sparring.settings import BehaviorSettings, RunSettings
from sparring.settings.run import CheckpointSettings
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array

log = logging.getLogger(__name__)

_UNDO = "Undo the change, or start afresh under another --run-id."


def require_free(folder: RunFolder, choice: CheckpointSettings) -> None:
    """Refuse to start a new run in an old one's folder."""
    if not (choice.resume or choice.force or choice.inference) and folder.is_used():
        raise RunError(
            f"The run id '{choice.run_id}' is in use: {folder.path} holds a run. "
            "Add --resume to carry on with it, --force to replace it, or choose another --run-id."
        )


class CheckpointLoader:
    """Reads and checks all that it can before any game is started."""

    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        choice = settings.checkpoint_settings
        self.resumes = choice.resume
        self._folder = folder
        self._donor: RunFolder | None = None
        self._saved: dict[str, Checkpoint | OfficialCheckpoint] = {}
        self._initial: dict[
            str, Checkpoint | OfficialCheckpoint | TextNetwork
        ] = {}  # from init_path, by the block that gives it
        self._text_network: TextNetwork | None = None
        require_free(folder, choice)
        if choice.resume:
            self._saved = _read_run(folder, "resume", "Leave out --resume to start it, or check --run-id.")
        elif choice.initialize_from and is_text_network(Path(choice.initialize_from)):
            self._text_network = read_network(Path(choice.initialize_from).expanduser())
        elif choice.initialize_from is not None:
            self._donor = RunFolder(Path(choice.results_dir).expanduser() / choice.initialize_from)
            self._saved = _read_run(self._donor, "initialize from", "Give the run id of an earlier run.")
        for name, behavior in settings.behavior_blocks().items():
            if behavior.init_path and not self.is_resumed(name):
                self._read_initial(name, behavior)
        if choice.inference and not (self._saved or self._initial or self._text_network):
            raise RunError("--inference plays a saved run. Add --resume, or --initialize-from RUN_ID.")
        for name, checkpoint in self._saved.items():
            own = settings.find_behavior(name)
            if own and isinstance(checkpoint, Checkpoint) and (self.resumes or not own.init_path):
                self._require_fit(name, checkpoint, checkpoint.network_changes(own))

    def _read_initial(self, name: str, behavior: BehaviorSettings) -> None:
        assert behavior.init_path is not None
        path = Path(behavior.init_path).expanduser()
        if self._donor and len(path.parts) == 1 and not path.exists():
            path = (
                self._donor.files_of(name).folder / path
            )  # as in ML-Agents, a bare name is one of that run's
        if is_text_network(path) or is_official(path):
            self._initial[name] = read_official(path) if is_official(path) else read_network(path)
            return
        checkpoint = self._initial[name] = read_checkpoint(path)
        self._require_fit(name, checkpoint, checkpoint.network_changes(behavior))

    def _require_fit(
        self, name: str, checkpoint: Checkpoint, changes: list[str], advice: str = _UNDO
    ) -> None:
        if changes:
            raise RunError(f"'{name}' cannot start from {checkpoint.source}: {'; '.join(changes)}. {advice}")

    def _newest(self) -> Header | None:
        headers = [c.header for c in self._saved.values() if isinstance(c, Checkpoint) and self.resumes]
        return max(headers, key=lambda header: header.serial, default=None)

    @property
    def official(self) -> list[OfficialCheckpoint]:
        """The checkpoints of `mlagents-learn` that are being resumed."""
        return [
            each for each in self._saved.values() if isinstance(each, OfficialCheckpoint) and self.resumes
        ]

    @property
    def lessons(self) -> dict[str, int]:
        """The lessons to begin in, by parameter."""
        if newest := self._newest():
            return newest.lessons
        saved = read_status(self._folder, "lesson_num") if self.official else {}
        return {name: max(int(lesson), 0) for name, lesson in saved.items()}

    @property
    def serial(self) -> int:
        """The number of the last save."""
        return newest.serial if (newest := self._newest()) else 0

    def unfinished(self, settings: RunSettings) -> set[str]:
        """Return the resumed behaviors that still have steps to go."""
        saved = self._saved if self.resumes else {}
        return {
            name
            for name, checkpoint in saved.items()
            if (behavior := settings.find_behavior(name)) and checkpoint.step < behavior.max_steps
        }

    def is_resumed(self, name: str) -> bool:
        """Whether a behavior carries on from its own checkpoint, step count and all."""
        return self.resumes and name in self._saved

    def checkpoint_for(
        self, name: str, spec: BehaviorSpec, settings: BehaviorSettings, names_in_game: Collection[str]
    ) -> Checkpoint | None:
        """Return what a behavior that the game has shown starts from."""
        checkpoint: Checkpoint | OfficialCheckpoint | TextNetwork
        if settings.init_path and not self.is_resumed(name):
            checkpoint = self._initial.get(name) or self._initial["default_settings"]
        elif self._text_network:
            checkpoint = self._text_network
        elif name in self._saved:
            checkpoint = self._saved[name]
        elif self._donor or (self.resumes and not self._saved.keys() & names_in_game):
            raise RunError(
                f"{(self._donor or self._folder).path} has no checkpoint of the game's behavior '{name}'. "
                f"It has: {', '.join(self._saved)}. Check the run id and the Behavior Name, "
                "or give this behavior an init_path."
            )
        else:
            if self.resumes:
                log.warning("'%s' is new to this run, and starts untrained.", name)
            return None
        if isinstance(checkpoint, OfficialCheckpoint):
            return checkpoint.checkpoint(name, spec, settings)
        if isinstance(checkpoint, TextNetwork):
            checkpoint = checkpoint.checkpoint(name, spec)
            advice = "Give the run the file's settings, with --set."
            self._require_fit(name, checkpoint, checkpoint.network_changes(settings), advice)
        self._require_fit(name, checkpoint, spec.changes_since(checkpoint.header.spec))
        return checkpoint

    def replay_state(self, name: str, settings: BehaviorSettings) -> dict[str, Array] | None:
        """Return the replay buffer of a resumed behavior that saves it."""
        if not (self.is_resumed(name) and getattr(settings.hyperparameters, "save_replay_buffer", False)):
            return None
        if (path := self._folder.files_of(name).replay).exists():
            return read_checkpoint(path).arrays
        log.warning("There is no %s, so the buffer fills anew.", path)
        return None

    def best_of(self, name: str) -> Header | None:
        """Return the record that a resumed behavior has to beat."""
        path = self._folder.files_of(name).best_checkpoint
        return (
            read_checkpoint(path, header_only=True).header
            if self.is_resumed(name) and path.exists()
            else None
        )


def _read_run(folder: RunFolder, purpose: str, advice: str) -> dict[str, Checkpoint | OfficialCheckpoint]:
    paths = folder.latest_checkpoints()
    checkpoints = [read_checkpoint(path) for path in paths if not is_official(path)]
    if not paths:
        others = sorted({path.parent.name for path in folder.path.parent.glob("*/configuration.yaml")})
        listed = f" The runs there are: {', '.join(others[:20])}." if others else ""
        raise RunError(f"There is nothing to {purpose} in {folder.path}. {advice}{listed}")
    # A copy of a behavior's folder, kept as a backup, must not stand in for the original.
    checkpoints.sort(key=lambda each: each.source == str(folder.files_of(each.header.behavior).checkpoint))
    official = {path.parent.name: read_official(path) for path in paths if is_official(path)}
    return {**official, **{checkpoint.header.behavior: checkpoint for checkpoint in checkpoints}}
