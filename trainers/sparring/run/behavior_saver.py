"""Writing one behavior's checkpoints, models and replay buffer."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import BehaviorFiles
from sparring.checkpoints.format import Checkpoint, read_checkpoint
from sparring.checkpoints.restoring import export_checkpoint
from sparring.checkpoints.status import describe_checkpoint
from sparring.files import FileBatch, remove_files
from sparring.run.trainer import BehaviorTrainer


class BehaviorSaver:
    """A save calls `write_checkpoints`, then `write_models`, and then `take_stock`."""

    def __init__(self, behavior: BehaviorTrainer, files: BehaviorFiles, origin: Mapping[str, Any]) -> None:
        """`origin` has the fields of a checkpoint's header that say what the behavior started from."""
        self.files, self._behavior, self._origin = files, behavior, origin
        # In the order of writing, which is not that of the steps once a run has gone back.
        self._kept = {header.step: describe_checkpoint(files, header) for header in files.numbered_headers()}
        self._new_numbered: Checkpoint | None = None
        self._unexported: dict[Path, Checkpoint] = {}

    def mend_best_model(self) -> None:
        """Export the best checkpoint at the next save, if a kill came between it and its model."""
        checkpoint, model = self.files.best_checkpoint, self.files.best_model
        if not model.is_file() or model.stat().st_mtime < checkpoint.stat().st_mtime:
            self._unexported[model] = read_checkpoint(checkpoint)

    def write_checkpoints(
        self, batch: FileBatch, lessons: Mapping[str, int], serial: int, *, numbered: bool
    ) -> None:
        """Write the latest checkpoint, any new best one, and if `numbered` a copy to keep."""
        behavior, files = self._behavior, self.files
        if not behavior.is_broken:
            with batch.making(files.checkpoint):
                latest = behavior.checkpoint(lessons, serial).with_header(**self._origin)
                places = [(files.checkpoint, files.model), *[files.numbered(latest.step)] * numbered]
                self._write(batch, latest, places)
                self._new_numbered = latest if numbered else None
        self.write_best(batch)

    def write_best(self, batch: FileBatch) -> None:
        """Write the best checkpoint if it is new, or if its model is not in the run's format."""
        behavior, files = self._behavior, self.files
        if behavior.best and (behavior.unsaved_best or behavior.best.model_format != behavior.model_format):
            with batch.making(files.best_checkpoint):
                best = behavior.unsaved_best or read_checkpoint(files.best_checkpoint)
                best = behavior.unsaved_best = best.with_header(
                    model_format=behavior.model_format, **self._origin
                )
                behavior.best = best.header
                self._write(batch, best, [(files.best_checkpoint, files.best_model)])

    def _write(self, batch: FileBatch, checkpoint: Checkpoint, places: list[tuple[Path, Path]]) -> None:
        data = checkpoint.to_pieces()
        for path, model in places:
            batch.write(path, data)
            self._unexported[model] = checkpoint

    def forget_best(self) -> None:
        """Delete the best model, of which there is a copy by now."""
        self._unexported.pop(self.files.best_model, None)
        remove_files([self.files.best_checkpoint, self.files.best_model])

    def write_models(self, batch: FileBatch) -> None:
        """Export each checkpoint once. A failure is noted in the batch, and stops nothing else."""
        exported: dict[int, bytes] = {}
        for path, checkpoint in self._unexported.items():
            with batch.making(path):
                if id(checkpoint) not in exported:
                    exported[id(checkpoint)] = export_checkpoint(checkpoint, checkpoint.header.model_format)
                batch.write(path, exported[id(checkpoint)])

    def write_replay_buffer(self, batch: FileBatch, lessons: Mapping[str, int]) -> None:
        """Write the replay buffer, if the behavior saves one."""
        with batch.making(self.files.replay):
            if stored := self._behavior.learner.replay_state():
                batch.write(self.files.replay, Checkpoint(self._behavior.header(lessons), stored).to_pieces())

    def take_stock(self, batch: FileBatch) -> None:
        """Keep what failed for the next save, and delete the numbered files beyond `keep_checkpoints`."""
        files, new, self._new_numbered = self.files, self._new_numbered, None
        if files.best_checkpoint not in batch.failures:
            self._behavior.unsaved_best = None
        self._unexported = {
            path: checkpoint
            for path, checkpoint in self._unexported.items()
            if path in batch.failures and path in (files.model, files.best_model)
        }
        if new is None:
            return
        checkpoint, model = files.numbered(new.step)
        if not checkpoint.is_file():
            remove_files([model])  # only its checkpoint would show it to be the run's
        if checkpoint in batch.failures:
            return
        self._kept.pop(new.step, None)
        self._kept[new.step] = describe_checkpoint(files, new.header)
        for step in list(self._kept)[: -max(self._behavior.settings.keep_checkpoints, 0)]:
            checkpoint, model = files.numbered(step)
            if not (remove_files([model]) or remove_files([checkpoint])):  # or else next time
                del self._kept[step]

    def status(self) -> dict[str, Any]:
        """Return the behavior's entry in `training_status.json`."""
        entry: dict[str, Any] = {"checkpoints": list(self._kept.values())}
        if self._kept:
            entry["final_checkpoint"] = {**entry["checkpoints"][-1], "file_path": str(self.files.model)}
        if (elo := self._behavior.score.elo) is not None:
            entry["elo"] = elo
        if choices := self._behavior.learner.chosen_settings:
            entry["choices"] = [{"step": step, "choice": text} for step, text in choices]
        return entry
