"""`--force`: the old run stays whole until the new one has its first files."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from sparring.checkpoints.folder import EVENT_FILES, RunError, RunFolder
from sparring.checkpoints.inventory import behaviors_of, files_written
from sparring.files import FileInUseError, remove_files, set_aside

log = logging.getLogger(__name__)


@contextlib.contextmanager
def replacing(run: RunFolder, behaviors: Iterable[str], old_logs: Iterable[Path]) -> Iterator[None]:
    """Delete what a trainer wrote in a run, if the block succeeds. `behaviors` are those of the new run."""
    names = sorted({*behaviors_of(run), *behaviors})
    logs = [*old_logs, *(path for name in names for path in run.files_of(name).folder.glob(EVENT_FILES))]
    old = files_written(run, names)
    users_models = set(run.path.glob("*.onnx")) - set(old)
    try:
        with set_aside(old):
            try:
                yield
            except BaseException:
                remove_files(set(files_written(run, names)) - users_models)  # the new run's
                raise
    except FileInUseError as error:
        raise RunError(
            f"Cannot replace {error.filename}: {error.strerror}. The old run is as it was. "
            "Close that program, or choose another --run-id."
        ) from None
    for path in remove_files(logs):
        log.warning("Another program, such as TensorBoard, has %s open, so this old log stays.", path)
