"""Writing files so that none is ever half there, under names that every system takes."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from pathlib import Path

_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 80  # in bytes; it appears twice in a path, and Windows stops at 260


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step. Whatever stops this leaves the old file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            error.filename, error.filename2 = str(path), None
        raise


def is_safe_name(name: str) -> bool:
    """Whether `name` is one file's name on Windows, macOS and Linux."""
    return bool(name) and not _UNSAFE.search(name) and not _WINDOWS_DEVICE.fullmatch(name)


def safe_name(name: str, taken: tuple[str, ...] = ()) -> str:
    """Return `name` if it can be a file's, and otherwise a likeness that no other name has."""
    encoded = name.encode("utf-8", "replace")
    if is_safe_name(name) and len(encoded) <= _LONGEST_NAME and name.casefold() not in taken:
        return name
    likeness = _UNSAFE.sub("_", encoded[: _LONGEST_NAME - 9].decode("utf-8", "ignore")).replace(".", "_")
    return f"{likeness}_{hashlib.sha256(encoded).hexdigest()[:8]}"
