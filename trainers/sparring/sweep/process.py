"""A `sparring learn` in a process of its own, as each trial of a sweep and each of several seeds is."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

_STOP_SECONDS = 660  # a run waits up to ten minutes for room on the disk
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/cpu.max")
_WARNING = re.compile(r"^(?:Warning|Error): (.*(?:\n[ \t]+.*)*)", re.MULTILINE)


def usable_cores() -> int:
    """Return how many cores this process, or this container, may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, _CONTAINER_LIMIT.read_text("ascii").split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class LearnProcess(contextlib.AbstractContextManager["LearnProcess"]):
    """Saves and ends when it is asked to, when the block is left, and when this process is killed."""

    def __init__(self, arguments: Sequence[str], parallel: int) -> None:
        """`parallel` is how many share the cores."""
        self._folder = tempfile.TemporaryDirectory(prefix="sparring-", ignore_cleanup_errors=True)
        # A file asks it to stop, since Windows has no signal for one process that lets it save.
        self._out, self._err, self._stop = (Path(self._folder.name, name) for name in ("out", "err", "stop"))
        self._heard = 0
        own = "--json", f"--parent={os.getpid()}", f"--stop-file={self._stop}"
        environ = {
            "OMP_NUM_THREADS": str(max(1, usable_cores() // parallel)),  # or each torch would take all
            **os.environ,
            "PYTHONIOENCODING": "utf-8",
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),  # a user's mock may lie beside their script
        }
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "sparring", "learn", *own, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=environ,
            )

    def wait(self, seconds: float = 0) -> int | None:
        """Return its exit code, or None if it is still running after so long."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode

    def ask_to_stop(self) -> None:
        """Have it save and end."""
        try:
            self._stop.touch()
        except OSError:  # a full disk
            self._process.terminate()

    def memory(self) -> int:
        """Return the bytes that it and its builds take now."""
        total = 0
        with contextlib.suppress(psutil.Error):
            own = psutil.Process(self._process.pid)
            for process in own, *own.children(recursive=True):
                total += process.memory_info().rss
        return total

    def new_warnings(self) -> list[str]:
        """Return the warnings and errors that it has given since the last call."""
        with self._err.open("rb") as file:
            file.seek(self._heard)
            lines, newline, _ = file.read().rpartition(b"\n")
        self._heard += len(lines + newline)
        return _WARNING.findall(lines.decode(errors="replace").replace("\r", ""))

    def result(self) -> dict[str, Any] | None:
        """Return what it printed, if it got so far. A library may have printed before it."""
        printed = self._out.read_text("utf-8", "replace")
        try:
            return json.JSONDecoder().raw_decode(printed, max(0, printed.rfind("\n{\n") + 1))[0]
        except ValueError:
            return None

    def last_words(self) -> str:
        """Say why it failed."""
        said = self._err.read_text("utf-8", "replace")
        if (code := self._process.returncode) != 1:
            return f"Its process ended with code {code}. If nobody ended it, memory may have run out."
        starts = [match.end() for match in re.finditer(r"^Error: |^(?=Traceback )", said, re.MULTILINE)]
        return said[max(starts, default=0) :][-2000:].strip()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self.wait() is None and kind is not KeyboardInterrupt:  # a second Ctrl-C does not wait
                self.ask_to_stop()
                self.wait(_STOP_SECONDS)
        finally:
            self._process.kill()
            self._process.wait()
            self._folder.cleanup()
