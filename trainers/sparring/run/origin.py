"""What a run starts from: nothing, its own checkpoints, or another run's. Nothing here writes."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path

from sparring.algorithms.genetic.text_file import TextNetwork, is_text_network, read_network
from sparring.checkpoint import Checkpoint, Header, read_checkpoint
from sparring.run.folder import RunError, RunFolder
from sparring.settings import BehaviorSettings, RunSettings
from sparring_bridge import BehaviorSpec

log = logging.getLogger(__name__)

_UNDO = "Undo the change, or start afresh under another --run-id."


class Origin:
    """Reads and checks all that it can before any game is started."""

    def __init__(self, settings: RunSettings, folder: RunFolder) -> None:
        choice = settings.checkpoint_settings
        self.resumes = choice.resume
        self._folder = folder
        self._donor: RunFolder | None = None
        self._saved: dict[str, Checkpoint] = {}
        self._initial: dict[str, Checkpoint | TextNetwork] = {}  # from init_path, by the block that gives it
        self._text_network: TextNetwork | None = None
        if choice.resume:
            self._saved = _read_run(folder, "resume", "Leave out --resume to start it, or check --run-id.")
        elif not choice.force and not choice.inference and folder.is_used():
            raise RunError(
                f"The run id '{choice.run_id}' is in use: {folder.path} holds a run. "
                "Add --resume to carry on with it, --force to replace it, or choose another --run-id."
            )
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
            if (own := settings.find_behavior(name)) and (self.resumes or not own.init_path):
                self._require_fit(name, checkpoint, checkpoint.network_changes(own))

    def _read_initial(self, name: str, behavior: BehaviorSettings) -> None:
        assert behavior.init_path is not None
        path = Path(behavior.init_path).expanduser()
        if self._donor and len(path.parts) == 1 and not path.exists():
            path = (
                self._donor.files_of(name).folder / path
            )  # as in ML-Agents, a bare name is one of that run's
        if is_text_network(path):
            self._initial[name] = read_network(path)
            return
        checkpoint = self._initial[name] = read_checkpoint(path)
        self._require_fit(name, checkpoint, checkpoint.network_changes(behavior))

    def _require_fit(
        self, name: str, checkpoint: Checkpoint, changes: list[str], advice: str = _UNDO
    ) -> None:
        if changes:
            raise RunError(f"'{name}' cannot start from {checkpoint.source}: {'; '.join(changes)}. {advice}")

    def _newest(self) -> Header | None:
        headers = [checkpoint.header for checkpoint in self._saved.values()] if self.resumes else []
        return max(headers, key=lambda header: header.serial, default=None)

    @property
    def lessons(self) -> dict[str, int]:
        """The lessons to begin in, by parameter."""
        return newest.lessons if (newest := self._newest()) else {}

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
            if (behavior := settings.find_behavior(name)) and checkpoint.header.step < behavior.max_steps
        }

    def is_resumed(self, name: str) -> bool:
        """Whether a behavior carries on from its own checkpoint, step count and all."""
        return self.resumes and name in self._saved

    def checkpoint_for(
        self, name: str, spec: BehaviorSpec, settings: BehaviorSettings, names_in_game: Collection[str]
    ) -> Checkpoint | None:
        """Return what a behavior that the game has shown starts from."""
        checkpoint: Checkpoint | TextNetwork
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
        if isinstance(checkpoint, TextNetwork):
            checkpoint = checkpoint.checkpoint(name, spec)
            advice = "Give the run the file's settings, with --set."
            self._require_fit(name, checkpoint, checkpoint.network_changes(settings), advice)
        self._require_fit(name, checkpoint, spec.changes_since(checkpoint.header.spec))
        return checkpoint

    def best_of(self, name: str) -> Header | None:
        """Return the record that a resumed behavior has to beat."""
        path = self._folder.files_of(name).best_checkpoint
        return (
            read_checkpoint(path, header_only=True).header
            if self.is_resumed(name) and path.exists()
            else None
        )


def _read_run(folder: RunFolder, purpose: str, advice: str) -> dict[str, Checkpoint]:
    checkpoints = [read_checkpoint(path) for path in folder.latest_checkpoints()]
    if not checkpoints and folder.is_official():
        raise RunError(f"{folder.path} is a run of mlagents-learn, which Sparring cannot {purpose}.")
    if not checkpoints:
        others = sorted({path.parent.name for path in folder.path.parent.glob("*/configuration.yaml")})
        listed = f" The runs there are: {', '.join(others[:20])}." if others else ""
        raise RunError(f"There is nothing to {purpose} in {folder.path}. {advice}{listed}")
    # A copy of a behavior's folder, kept as a backup, must not stand in for the original.
    checkpoints.sort(key=lambda each: each.source == str(folder.files_of(each.header.behavior).checkpoint))
    return {checkpoint.header.behavior: checkpoint for checkpoint in checkpoints}
