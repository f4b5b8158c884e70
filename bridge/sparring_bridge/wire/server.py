"""The gRPC server that Unity dials. It moves bytes and understands none of them."""

from __future__ import annotations

import os
import queue
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc
import psutil

from sparring_bridge.errors import PlayerError
from sparring_bridge.wire import messages

LOOPBACK = "127.0.0.1"
_WORKERS = 4  # one for the game; the rest let strays be turned away while its call is held
_FAREWELL_SECONDS = 1.0
_BRISK_SECONDS = 0.003
_yield_core = getattr(os, "sched_yield", lambda: time.sleep(0))  # Windows has only the second


@dataclass
class Call:
    """One request. Unity's main thread is frozen until it is answered."""

    peer: str
    request: bytes
    _reply: queue.SimpleQueue[bytes] = field(default_factory=queue.SimpleQueue)
    _taken: queue.SimpleQueue[None] = field(default_factory=queue.SimpleQueue)

    def answer(self, reply: bytes) -> None:
        """Let the caller go on. Waiting for gRPC's thread keeps our next job from holding the reply up."""
        self._reply.put(reply)
        self._taken.get()

    def hold(self) -> bytes:
        """In gRPC's thread: wait for the reply."""
        reply = self._reply.get()
        self._taken.put(None)
        return reply

    def refuse(self) -> None:
        """Make the caller quit, unless it has been answered."""
        self._reply.put(messages.CLOSING)


class Server:
    """Listens on loopback and queues each call for the thread that owns the server."""

    def __init__(self, port: int, bell: threading.Event | None = None) -> None:
        """Port 0 takes any free port. `bell` is set on each call."""
        self._calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._bell = bell
        self._lock = threading.Lock()
        self._unanswered: dict[int, Call] = {}
        self._refusing = self._is_brisk = False
        self._workers = ThreadPoolExecutor(_WORKERS, "sparring-grpc")
        handler = grpc.unary_unary_rpc_method_handler(self._exchange)
        self._server = grpc.server(
            self._workers,
            [grpc.method_handlers_generic_handler(messages.SERVICE, {messages.METHOD: handler})],
            # gRPC drops an oversized request without telling the handler, so the owner checks sizes.
            options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 2**31 - 1)],
        )
        try:
            _probe_port(port)
            self.port: int = self._server.add_insecure_port(f"{LOOPBACK}:{port}")
        except (OSError, RuntimeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it was just taken"
            raise PlayerError(
                f"Cannot listen on port {port} ({reason}). If another trainer is using it, stop that one "
                "or choose another port with --base-port."
            ) from None
        self._server.start()

    def _exchange(self, request: bytes, context: grpc.ServicerContext) -> bytes:
        call = Call(context.peer(), request)
        with self._lock:
            if self._refusing:
                return messages.CLOSING
            self._unanswered[id(call)] = call
        self._calls.put(call)
        if self._bell is not None:
            self._bell.set()
        reply = call.hold()
        with self._lock:
            del self._unanswered[id(call)]
        return reply

    def next_call(self, timeout: float) -> Call | None:
        """Return the oldest call that has not been handed out, or None after `timeout` seconds."""
        started = time.perf_counter()
        # A core that has gone to sleep wakes slowly, with cold caches. A quick game is waited for awake.
        awake_until = started + min(timeout, _BRISK_SECONDS) * self._is_brisk
        while self._calls.empty() and time.perf_counter() < awake_until:
            _yield_core()
        try:
            return self._calls.get(timeout=timeout)
        except queue.Empty:
            return None
        finally:
            self._is_brisk = time.perf_counter() - started < _BRISK_SECONDS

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
            for call in self._unanswered.values():
                call.refuse()

    def close(self) -> None:
        """Let the last replies go out, then free the port."""
        self.refuse_calls()
        self._server.stop(_FAREWELL_SECONDS).wait()
        self._workers.shutdown()


def _probe_port(port: int) -> None:
    """Fail with the system's own reason. gRPC would print to standard error and give none."""
    with socket.socket() as probe:
        if sys.platform != "win32":  # there the option means sharing a live port, not reusing a closed one
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((LOOPBACK, port))
