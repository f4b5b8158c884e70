"""Standard output and standard error, which may be a Windows pipe or a terminal that has been closed."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator

# A closed pipe, a closed terminal, and what Windows says for either.
_READER_IS_GONE = {errno.EPIPE, errno.EIO, errno.EINVAL, errno.EBADF}


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    """Let any text be printed meanwhile. Afterwards, drop what could not be written."""
    streams = [stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)]
    # Windows would write `sparring config > my.yaml` in a local code page, and configs are read as UTF-8.
    encoding = "utf-8" if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING") else None
    for stream in streams:
        stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # Python would try again on exit, and then change the exit code to 120
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_result(text: str) -> None:
    """Print to standard output. It is no failure if nobody reads it any more, as with `| head`."""
    try:
        print(text, flush=True)
    except OSError as error:
        if error.errno not in _READER_IS_GONE:
            raise
