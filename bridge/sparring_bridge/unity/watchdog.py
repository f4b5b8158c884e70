"""Runs a player, and ends it when standard input closes. Prints how it ended.

The trainer holds the other end of that pipe, and the system closes it however the trainer dies. So not
even `kill -9` leaves behind a player that hangs or never connected. This is a script: it imports only
the standard library, to start fast and stay small.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

_TERMINATE_SECONDS = 2


def _end_tree(player: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        if player.poll() is None:
            subprocess.run(
                ["taskkill", "/F", "/T", "/PID", str(player.pid)], capture_output=True, check=False
            )
    else:
        # macOS reports a group of zombies as a permission error.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(player.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                player.wait(_TERMINATE_SECONDS)
            os.killpg(player.pid, signal.SIGKILL)


def _keep(command: list[str]) -> str:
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
    report = _keep(sys.argv[1:])
    with contextlib.suppress(OSError):  # the trainer may be gone
        os.write(sys.stdout.fileno(), report.encode("utf-8"))
