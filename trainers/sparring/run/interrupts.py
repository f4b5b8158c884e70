"""Turning Ctrl-C, a closed terminal and the like into a request that the loop honours between steps."""

from __future__ import annotations

import _thread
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


@contextlib.contextmanager
def stop_requests(*, pass_on: bool = False, at_once: bool = False) -> Iterator[Callable[[], bool]]:
    """Yield a test for whether a stop was asked for. A later, second Ctrl-C raises `KeyboardInterrupt`.

    With `at_once` the first request raises it too, for work that has nothing to save. With `pass_on` the
    signal is raised again on leaving, so that the program around us reacts to it as it would have.
    """
    received: list[tuple[int, float]] = []

    def ask(number: int, _frame: object) -> None:
        received.append((number, time.monotonic()))
        is_repeat = number == signal.SIGINT and received[-1][1] - received[0][1] > _ECHO_SECONDS
        if is_repeat or (at_once and len(received) == 1):
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restoring:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)):
                # None is a handler that Python could not put back. `nohup` ignores SIGHUP on purpose, but
                # a shell ignores SIGINT for any command that ends in &, and that one must still be stoppable.
                handler = signal.getsignal(number)
                is_ignored = handler == signal.SIG_IGN and (pass_on or number != signal.SIGINT)
                if handler is not None and not is_ignored:
                    restoring.callback(signal.signal, number, signal.signal(number, ask))
            _watch_console()
        yield lambda: bool(received)
    if pass_on and received:
        signal.raise_signal(received[0][0])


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
            if event >= _CTRL_CLOSE_EVENT and callable(signal.getsignal(signal.SIGBREAK)):
                _thread.interrupt_main(signal.SIGBREAK)
                threading.Event().wait()
            return False  # leaves Ctrl-C and Ctrl-Break to `signal`

        ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(handler, True)
    return handler
