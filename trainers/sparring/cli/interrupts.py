"""Turning Ctrl-C, a closed terminal and the like into a request that the loop honours between steps."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")  # the last two: a closed terminal, Windows' Ctrl-Break
_ECHO_SECONDS = 1.0  # launchers forward a Ctrl-C that the terminal has already delivered
_CTRL_CLOSE_EVENT = 2  # the events below it are Ctrl-C and Ctrl-Break; those above, logoff and shutdown
_console_closed = threading.Event()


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
            for name in _SIGNALS:
                number = getattr(signal, name, None)
                if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # nohup
                    restoring.callback(signal.signal, number, signal.signal(number, ask))
            _watch_console()
        yield lambda: bool(asked_at) or _console_closed.is_set()


@functools.cache  # registers the handler once, and keeps it from being freed
def _watch_console() -> object:
    """Get time to save when a Windows console is closed.

    Windows calls the handler in a thread of its own, and ends the process when it returns, or after 5 s.
    Python's signal handling would return at once. This one never does: the process ends by itself.
    """
    handler = None
    if sys.platform == "win32":

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)
        def handler(event: int) -> bool:
            if event >= _CTRL_CLOSE_EVENT:
                _console_closed.set()
                threading.Event().wait()
            return False  # leaves Ctrl-C and Ctrl-Break to `signal`

        ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(handler, True)
    return handler
