"""The gRPC server that Unity dials. It moves bytes and understands none of them."""

from __future__ import annotations

import os
import socket
import sys
import threading
import time
from collections import deque

import psutil

from sparring_bridge.errors import PlayerError
from sparring_bridge.wire import messages
from sparring_bridge.wire.listener import Call, CompletionQueuePoller, Listener

LOOPBACK = "127.0.0.1"
_METHOD = f"/{messages.SERVICE}/{messages.METHOD}"
_FAREWELL_SECONDS = 1.0
_TENDING_SECONDS = 0.05
_BRISK_SECONDS = 0.002
_HAS_CORES = (os.cpu_count() or 1) > 1


class Server:
    """Listens on loopback and queues each call for the thread that owns the server.

    The owner fetches calls itself. A thread tends the port only while the owner is busy with other things.
    """

    def __init__(self, port: int, board: CompletionQueuePoller | None = None) -> None:
        """Port 0 takes any free port. Servers that share a `board` can be waited for together."""
        self._calls: deque[Call] = deque()
        self._board, self._is_alone = board or CompletionQueuePoller(), board is None
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._unanswered: dict[int, Call] = {}
        self._refusing = self._is_brisk = False
        try:
            _probe_port(port)
            self._listener = Listener(self._board, f"{LOOPBACK}:{port}", _METHOD, self._admit)
        except (OSError, RuntimeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it was just taken"
            raise PlayerError(
                f"Cannot listen on port {port} ({reason}). If another trainer is using it, stop that one "
                "or choose another port with --base-port."
            ) from None
        self.port = self._listener.port
        self._thread = threading.Thread(target=self._tend, name="sparring-grpc", daemon=True)
        self._thread.start()

    def _tend(self) -> None:
        while not self._closing.wait(_TENDING_SECONDS):
            self._board.tend()

    def _admit(self, call: Call) -> None:
        with self._lock:
            if self._refusing:
                call.answer(messages.CLOSING)
                return
            self._unanswered[id(call)] = call

        def answer_once(reply: bytes) -> None:
            with self._lock:
                if self._unanswered.pop(id(call), None):
                    call.answer(reply)

        self._calls.append(call._replace(answer=answer_once))

    def next_call(self, timeout: float) -> Call | None:
        """Return the oldest call that has not been handed out, or None after `timeout` seconds."""
        if timeout > 0 or self._is_alone:
            started = time.perf_counter()
            # A quick game is waited for awake. Else the system tends to run it on our core, in turns.
            while (
                self._is_brisk
                and not self._calls
                and time.perf_counter() - started < min(timeout, _BRISK_SECONDS)
            ):
                self._board.tend()
            self._board.attend(lambda: bool(self._calls), timeout)
            self._is_brisk = _HAS_CORES and time.perf_counter() - started < _BRISK_SECONDS
        return self._calls.popleft() if self._calls else None

    def is_connected(self, peer: str) -> bool:
        """Whether the system shows an open connection from `peer`. The protocol has no heartbeat."""
        ports = self.port, peer.rpartition(":")[2]
        try:
            connections = psutil.Process().net_connections("tcp")
        except (psutil.Error, OSError):
            return False
        return any(
            each.status == psutil.CONN_ESTABLISHED and (each.laddr[1], str(each.raddr[1])) == ports  # type: ignore[misc]
            for each in connections
        )

    def refuse_calls(self) -> None:
        """Answer every open and later call with the reply that makes Unity quit."""
        with self._lock:
            self._refusing = True
            while self._unanswered:
                self._unanswered.popitem()[1].answer(messages.CLOSING)

    def close(self) -> None:
        """Let the last replies go out, then free the port."""
        self.refuse_calls()
        self._closing.set()
        self._thread.join()
        self._listener.close(_FAREWELL_SECONDS)


def _probe_port(port: int) -> None:
    """Fail with the system's own reason. gRPC would print to standard error and give none."""
    with socket.socket() as probe:
        if sys.platform != "win32":  # there the option means sharing a live port, not reusing a closed one
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((LOOPBACK, port))
