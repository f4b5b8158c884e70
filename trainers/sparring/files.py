"""Writing files so that none is ever half there, under names that every system takes."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

Contents: TypeAlias = bytes | Sequence[bytes | memoryview]
PATIENCE_SECONDS = 5.0
_RETRY_SECONDS = 0.1
_PARTIAL, _SET_ASIDE = ".partial", ".replaced"
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 80  # in bytes; it appears twice in a path, and Windows stops at 260


class FileInUseError(PermissionError):
    """Windows will not rename or replace a file that another program has open."""

    def __init__(self, path: Path) -> None:
        reason = "another program has it open, such as Unity or a virus scanner, or it is read-only"
        super().__init__(errno.EACCES, reason, str(path))


def write_whole(path: Path, data: Contents, patience: float = PATIENCE_SECONDS) -> None:
    """Replace a file in one step. Whatever stops this leaves the old file as it was.

    `patience` is how many seconds to wait for another program to close it.
    """
    partial = path.with_name(f".{path.name}{_PARTIAL}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        _rename(partial, path, patience, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            error.filename, error.filename2 = str(path), None
        raise


def _rename(source: Path, target: Path, patience: float, blamed: Path) -> None:
    for _ in range(round(patience / _RETRY_SECONDS)):
        with contextlib.suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(_RETRY_SECONDS)
    try:
        source.replace(target)
    except PermissionError:
        raise FileInUseError(blamed) from None


class FileBatch:
    """Writes several files, so that one that fails or is in use holds up no other."""

    def __init__(self) -> None:
        self.failures: dict[Path, Exception] = {}
        self._in_use: dict[Path, Contents] = {}

    def write(self, path: Path, data: Contents, patience: float = 0) -> None:
        """Write a file, or note why that failed."""
        try:
            write_whole(path, data, patience)
            self.failures.pop(path, None)
        except OSError as error:
            self.failures[path] = error
            if isinstance(error, FileInUseError):
                self._in_use[path] = data

    @contextlib.contextmanager
    def making(self, path: Path) -> Iterator[None]:
        """Note any error of the block that makes a file's contents as that file's failure."""
        try:
            yield
        except Exception as error:  # ONNX, its runtime and torch have no common error class
            self.failures[path] = error

    def retry(self, patience: float) -> None:
        """Try the files that were in use again, for about so many seconds in all."""
        in_use, self._in_use = self._in_use, {}
        for path, data in in_use.items():
            self.write(path, data, patience)
            if path in self.failures:
                patience = 0


@contextlib.contextmanager
def set_aside(paths: Iterable[Path]) -> Iterator[None]:
    """Delete all these files if the block succeeds, and none if it fails or one of them is in use."""
    with contextlib.ExitStack() as undo:
        hidden = []
        for path in paths:
            hidden.append(path.with_name(f".{path.name}{_SET_ASIDE}"))
            _rename(path, hidden[-1], PATIENCE_SECONDS, path)
            undo.callback(_rename, hidden[-1], path, PATIENCE_SECONDS, path)
        yield
        undo.pop_all()
    remove_files(hidden)


def remove_files(paths: Iterable[Path]) -> list[Path]:
    """Delete files that do no harm if they stay. Return those that stay."""
    left = []
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except OSError:
            left.append(path)
    return left


def leftovers(folder: Path) -> list[Path]:
    """Return the hidden files that a process left in a folder when it was killed while writing."""
    return [*folder.glob(f".*{_PARTIAL}"), *folder.glob(f".*{_SET_ASIDE}")]


def is_safe_name(name: str) -> bool:
    """Whether `name` is one file's name on Windows, macOS and Linux."""
    return bool(name) and not _UNSAFE.search(name) and not _WINDOWS_DEVICE.fullmatch(name)


def safe_name(name: str, taken: tuple[str, ...] = ()) -> str:
    """Return `name` if it can be a file's, and otherwise a similar, unique name with a hash."""
    encoded = name.encode("utf-8", "replace")
    if is_safe_name(name) and len(encoded) <= _LONGEST_NAME and name.casefold() not in taken:
        return name
    likeness = _UNSAFE.sub("_", encoded[: _LONGEST_NAME - 9].decode("utf-8", "ignore")).replace(".", "_")
    return f"{likeness}_{hashlib.sha256(encoded).hexdigest()[:8]}"
