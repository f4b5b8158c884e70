"""What a server needs from gRPC, and how `grpc.server` provides it. `completion_queue.py` is a faster way."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, NamedTuple, Protocol

import grpc

from sparring_bridge.wire.messages import METHOD, SERVICE

# gRPC drops an oversized request without a word, so `Link` checks sizes instead.
OPTIONS = ("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 2**31 - 1)
_HANDLER_THREADS = 4  # Unity has one call open at a time; the others are for clients to be turned away


class Call(NamedTuple):
    """One request. Unity's main thread is frozen until it is answered."""

    peer: str
    request: bytes
    answer: Callable[[bytes], None]


class Listener(Protocol):
    """One open port."""

    port: int

    def close(self, grace: float) -> None:
        """Give open calls `grace` seconds to finish, then free the port."""


class Poller(Protocol):
    """Opens ports, and waits for a call on any of them."""

    def listen(self, address: str, on_call: Callable[[Call], None]) -> Listener:
        """Open `HOST:PORT`, or raise `RuntimeError`. `on_call` may be called from any thread."""

    def wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Take in calls until `condition` holds or `timeout` seconds have passed. Return whether it holds."""

    def clear(self) -> None:
        """Take in the calls that have come, so that `wait` waits for a later one."""

    def wait(self, timeout: float) -> bool:
        """Return whether a call has come since `clear`, waiting up to `timeout` seconds for one."""


class ThreadedPoller:
    """A `Poller` on grpcio's public interface, whose own threads take in the calls."""

    def __init__(self) -> None:
        self._arrival = threading.Condition()
        self._has_call = False

    def listen(self, address: str, on_call: Callable[[Call], None]) -> Listener:
        """Start a `grpc.server`."""

        def exchange(request: bytes, context: grpc.ServicerContext) -> bytes:
            replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
            if not context.add_callback(partial(replies.put, b"")):  # frees this thread if the caller goes
                return b""
            on_call(Call(context.peer(), request, replies.put))
            with self._arrival:
                self._has_call = True
                self._arrival.notify_all()
            return replies.get()

        return _ThreadedListener(address, exchange)

    def wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Test `condition` after each call."""
        with self._arrival:
            return self._arrival.wait_for(condition, min(timeout, threading.TIMEOUT_MAX))

    def clear(self) -> None:
        """Forget the calls so far."""
        self._has_call = False

    def wait(self, timeout: float) -> bool:
        """Wait for a call since `clear`."""
        return self.wait_until(lambda: self._has_call, timeout)


class _ThreadedListener:
    def __init__(self, address: str, exchange: Callable[[bytes, grpc.ServicerContext], bytes]) -> None:
        methods = {METHOD: grpc.unary_unary_rpc_method_handler(exchange)}
        self._threads = _DaemonThreads()
        self._server = grpc.server(
            self._threads, [grpc.method_handlers_generic_handler(SERVICE, methods)], options=OPTIONS
        )
        self.port: int = self._server.add_insecure_port(address)
        self._threads.start()
        self._server.start()

    def close(self, grace: float) -> None:
        self._server.stop(grace).wait()
        self._threads.stop()


class _DaemonThreads(Executor):
    """Python waits for a `ThreadPoolExecutor` on exit, so a program that left a call open would never end."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()

    def start(self) -> None:
        for _ in range(_HANDLER_THREADS):
            threading.Thread(target=self._work, name="sparring-grpc", daemon=True).start()

    def stop(self) -> None:
        for _ in range(_HANDLER_THREADS):
            self._jobs.put(None)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, partial(function, *args, **kwargs)))
        return future

    def _work(self) -> None:
        for future, job in iter(self._jobs.get, None):
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
