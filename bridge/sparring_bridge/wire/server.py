"""The gRPC server that Unity dials. It moves bytes, and leaves their meaning to `session.py`."""

from __future__ import annotations

import contextlib
import errno
import functools
import logging
import os
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import psutil

from sparring_bridge.errors import PlayerError
from sparring_bridge.wire import messages
from sparring_bridge.wire.listener import Call, Poller, ThreadedPoller

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 1.0


def make_poller() -> Poller:
    """Return the fast poller if it works with this grpcio, and else the one on grpcio's public interface.

    The environment variable `SPARRING_GRPC` forces the choice: `private` or `public`.
    """
    choice = os.environ.get("SPARRING_GRPC", "").lower()
    if choice not in ("", "private", "public"):
        raise PlayerError(f"SPARRING_GRPC is '{choice}'. Set it to private or public, or unset it.")
    if choice != "public" and (fast_poller := _find_fast_poller()):
        return fast_poller()
    if choice == "private":
        raise PlayerError("SPARRING_GRPC is 'private', which does not work with this grpcio. Unset it.")
    return ThreadedPoller()


@functools.cache
def _find_fast_poller() -> Callable[[], Poller] | None:
    try:
        from sparring_bridge.wire import completion_queue

        completion_queue.self_test()
    except Exception as error:  # a private interface can change in any way
        log.info("Using grpcio's public server, which is slower: the fast one failed with %r.", error)
        return None
    return completion_queue.CompletionQueuePoller


class Server:
    """Listens on one port, and queues each call for the thread that owns the server."""

    def __init__(self, port: int, poller: Poller | None = None, host: str = LOOPBACK) -> None:
        """Port 0 takes any free port. Servers that share a `poller` can be waited for together."""
        self._calls: deque[Call] = deque()
        self._poller, self._is_alone = poller or make_poller(), poller is None
        self._lock = threading.Lock()
        self._unanswered: dict[int, Call] = {}
        self._refusing = False
        try:
            _probe_port(host, port)
            self._listener = self._poller.listen(f"{host}:{port}", self._admit)
        except (OSError, RuntimeError) as error:
            raise PlayerError(_explain_closed_port(host, port, error)) from None
        self.port = self._listener.port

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
        if timeout > 0 or self._is_alone:  # a pool has just polled for all its members
            self._poller.wait_until(lambda: bool(self._calls), timeout)
        return self._calls.popleft() if self._calls else None

    def wait_for_peer(self, peer: str, timeout: float) -> bool:
        """Return whether `peer` calls within `timeout` seconds. Its call stays queued."""
        return self._poller.wait_until(lambda: any(call.peer == peer for call in list(self._calls)), timeout)

    def is_connected(self, peer: str) -> bool:
        """Whether the system shows an open connection from `peer`. The protocol has no heartbeat."""
        ports = self.port, peer.rpartition(":")[2]
        connections: Sequence[Any] = []
        with contextlib.suppress(psutil.Error, OSError):
            # Our own include the listening socket, so none at all means that the system hides their owners.
            connections = psutil.Process().net_connections("tcp") or psutil.net_connections("tcp")
        return any(
            each.status == psutil.CONN_ESTABLISHED and (each.laddr[1], str(each.raddr[1])) == ports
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
        self._listener.close(_GRACE_SECONDS)


def _probe_port(host: str, port: int) -> None:
    """Fail with the system's own reason. gRPC would print to standard error and give none."""
    with socket.socket() as probe:
        if sys.platform != "win32":  # there the option means sharing a live port, not reusing a closed one
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((host, port))


def _explain_closed_port(host: str, port: int, error: Exception) -> str:
    reason = error.strerror if isinstance(error, OSError) else "it was just taken"
    if isinstance(error, OSError) and error.errno == errno.EADDRNOTAVAIL:
        return f"Cannot listen on {host}, which is not an address of this machine. Give --listen one that is."
    if isinstance(error, PermissionError):  # on Windows, Hyper-V and WSL reserve whole ranges
        return f"Cannot listen on port {port}: the system reserves it. Choose another with --base-port."
    return (
        f"Cannot listen on port {port} ({reason}). If another trainer is using it, stop that one "
        "or choose another port with --base-port."
    )
