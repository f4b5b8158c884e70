"""Which of a behavior's checkpoints is its latest, also when some are missing or damaged."""

from __future__ import annotations

import contextlib
from pathlib import Path

from sparring.checkpoints.folder import BehaviorFiles, RunFolder
from sparring.checkpoints.format import Checkpoint, DamagedCheckpointError, read_checkpoint, read_header
from sparring.checkpoints.inventory import behaviors_of
from sparring.checkpoints.official import OfficialCheckpoint, is_official, official_checksum, read_official
from sparring.checkpoints.status import was_last_trained_by_mlagents


def read_any_checkpoint(path: Path) -> Checkpoint | OfficialCheckpoint:
    """Read one of ours, or one of `mlagents-learn`."""
    return read_official(path) if is_official(path) else read_checkpoint(path)


def latest_checkpoints(run: RunFolder) -> dict[str, Path]:
    """Return the file that each behavior would resume from."""
    found = {name: path for name in behaviors_of(run) if (path := latest_checkpoint(run, name))}
    # A run that was put together by hand has no records, and only its folders' names to go by.
    return found or {path.parent.name: path for path in run.latest_checkpoints()}


def latest_checkpoint(run: RunFolder, behavior: str) -> Path | None:
    """Return the newer of `checkpoint.safetensors` and `checkpoint.pt`, or else the newest whole one."""
    files = run.files_of(behavior)
    own = files.checkpoint if files.checkpoint.is_file() else _newest_whole_of_ours(files)
    if files.official_checkpoint.is_file() and (own is None or _is_official_newer(run, files, own)):
        return files.official_checkpoint
    return own or _first_whole(_numbered_official(files))


def _is_official_newer(run: RunFolder, files: BehaviorFiles, own: Path) -> bool:
    """File times would not do, since copying a run changes them."""
    if (header := read_header(own)) is None:
        return False
    if header.official_checksum is not None:
        return header.official_checksum != official_checksum(files)
    return was_last_trained_by_mlagents(run) or read_official(files.official_checkpoint).step > header.step


def _newest_whole_of_ours(files: BehaviorFiles) -> Path | None:
    headers = files.numbered_headers()[::-1]
    paths = [files.numbered(header.step)[0] for header in headers]
    if best := read_header(files.best_checkpoint):
        place = next((i for i, header in enumerate(headers) if header.step < best.step), len(paths))
        paths.insert(place, files.best_checkpoint)
    return _first_whole(paths)


def _numbered_official(files: BehaviorFiles) -> list[Path]:
    return [files.numbered(step)[0].with_suffix(".pt") for step in files.numbered_steps(".pt")[::-1]]


def _first_whole(paths: list[Path]) -> Path | None:
    for path in paths:
        with contextlib.suppress(DamagedCheckpointError):
            read_any_checkpoint(path)
            return path
    return None


def read_latest(run: RunFolder, behavior: str, path: Path) -> Checkpoint | OfficialCheckpoint:
    """Read a behavior's latest checkpoint. If it is damaged, the error offers the newest whole one."""
    try:
        return read_any_checkpoint(path)
    except DamagedCheckpointError as error:
        files = run.files_of(behavior)
        whole = _newest_whole_of_ours(files) or _first_whole(_numbered_official(files))
        if whole is None:
            raise DamagedCheckpointError(
                f"{error} The run has no whole checkpoint of '{behavior}'."
            ) from None
        raise DamagedCheckpointError(
            f"{error} Otherwise, the newest whole checkpoint is {whole}, at step "
            f"{read_any_checkpoint(whole).step:,}. To take that, delete the damaged file, or add "
            f'--set "behaviors.{behavior}.init_path={whole.name}".'
        ) from None
