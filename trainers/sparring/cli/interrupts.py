"""Turning Ctrl-C and its relatives into a request that the loop honours between steps."""

from __future__ import annotations

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # a closed terminal; Ctrl-Break on Windows
_ECHO_SECONDS = 1.0  # launchers forward a Ctrl-C that the terminal has already delivered


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yield a test for whether a stop was asked for. A later, second Ctrl-C interrupts at once."""
    asked_at: list[float] = []

    def ask(number: int, _frame: object) -> None:
        if not asked_at:
            asked_at.append(time.monotonic())
        elif number == signal.SIGINT and time.monotonic() - asked_at[0] > _ECHO_SECONDS:
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for name in _NAMES:
                number = getattr(signal, name, None)
                if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # nohup
                    restoring.callback(signal.signal, number, signal.signal(number, ask))
        yield lambda: bool(asked_at)
