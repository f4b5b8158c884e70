"""A player process that cannot outlive the trainer."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

_WATCHDOG = Path(__file__).with_name("watchdog.py")
_TAIL_BYTES = 8192
_TAIL_LINES = 15


class PlayerProcess:
    """Runs a command under a watchdog (see `watchdog.py`), and keeps the end of its log."""

    def __init__(self, command: Sequence[str], log_file: Path) -> None:
        self._log_file = log_file
        self._console = tempfile.TemporaryFile()  # noqa: SIM115
        self._exit_reason: str | None = None
        self.log_tail = ""
        """The end of the player's log and console output, once `end` has been called."""
        # Unity would dial even localhost through a proxy.
        no_proxy = ",".join(filter(None, [os.environ.get("no_proxy"), "localhost,127.0.0.1"]))
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", str(_WATCHDOG), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._console,
            env={**os.environ, "no_proxy": no_proxy},
            # Out of reach of Ctrl-C and of the terminal's closing, which are the trainer's to handle.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def exit_reason(self) -> str | None:
        """Say how the player ended, or None while it runs."""
        if self._exit_reason is None and self._watchdog.poll() is not None:
            assert self._watchdog.stdout is not None
            self._exit_reason = (
                self._watchdog.stdout.read().decode("utf-8", "replace").strip() or "was killed"
            )
        return self._exit_reason

    def end(self, grace: float) -> None:
        """Give the player `grace` seconds to quit by itself, then end it and all that it started."""
        if self._console.closed:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._watchdog.wait(grace)
        report, _ = self._watchdog.communicate()  # closes the watchdog's input, which is its signal
        self._exit_reason = self._exit_reason or report.decode("utf-8", "replace").strip()
        parts = []
        with contextlib.suppress(OSError), self._log_file.open("rb") as log:
            parts.append(_tail(f"End of {self._log_file}:", log))
        with self._console:
            parts.append(_tail("End of its console output:", self._console))
        self.log_tail = "\n".join(filter(None, parts)) or f"It wrote nothing to {self._log_file}."


def _tail(title: str, file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
    lines = [line for line in file.read().decode("utf-8", "replace").splitlines() if line.strip()]
    return "\n  | ".join([title, *lines[-_TAIL_LINES:]]) if lines else ""
