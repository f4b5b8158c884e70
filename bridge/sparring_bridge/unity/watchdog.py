"""Runs a player, and ends it when standard input closes. Prints how it ended.

The trainer holds the other end of that pipe, and the system closes it however the trainer dies. So not
even `kill -9` leaves behind a player that hangs or never connected. This is a script: it imports only
the standard library, to start fast and stay small.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading

_TERMINATE_SECONDS = 2


def _join_job_object() -> None:
    """Have Windows end every process started from here on when this one ends, however it ends."""
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.CreateJobObjectW.restype = kernel32.GetCurrentProcess.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, on 64 bits
        limits[4] = 0x2000  # LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        kernel32.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))  # 9 names that structure
        kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(kernel32.GetCurrentProcess()))


def _end_tree(player: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        player.kill()  # the job object ends its children; even without one, the player itself ends
    else:
        # macOS reports a group of zombies as a permission error.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(player.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                player.wait(_TERMINATE_SECONDS)
            os.killpg(player.pid, signal.SIGKILL)


def _run_player(command: list[str]) -> str:
    _join_job_object()
    try:
        player = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
        )
    except OSError as error:
        return f"could not be started ({error.strerror})"
    over = threading.Event()

    def watch_trainer() -> None:
        os.read(sys.stdin.fileno(), 1)
        over.set()

    def watch_player() -> None:
        player.wait()
        over.set()

    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=over.set).start())
    for watcher in (watch_trainer, watch_player):
        threading.Thread(target=watcher, daemon=True).start()
    over.wait()
    _end_tree(player)
    code = player.wait()
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


if __name__ == "__main__":
    report = _run_player(sys.argv[1:])
    with contextlib.suppress(OSError):  # the trainer may be gone
        os.write(sys.stdout.fileno(), report.encode("utf-8"))
