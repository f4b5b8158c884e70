"""A fast path for `listener.Poller`. Nothing else needs to know how it works.

`grpc.server` passes each call among three threads, which is a large part of a quick game's step. Here the
thread that wants a call polls gRPC's completion queue itself. That takes `cygrpc`, which is private to
grpcio, so `server.make_poller` uses this module only if `self_test` passes.
"""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc
from grpc._cython import cygrpc

from sparring_bridge.wire.listener import OPTIONS, Call, Listener
from sparring_bridge.wire.messages import METHOD, SERVICE

BUSY_WAIT_SECONDS = 0.002 if (os.cpu_count() or 1) > 1 else 0.0
"""A game that answers this quickly is waited for without sleeping. 0 turns that off.

If the trainer slept, the system would tend to run the game on the trainer's core, and they would take turns.
"""
_BACKGROUND_POLL_SECONDS = 0.05
_SELF_TEST_SECONDS = 5.0
_PATH = f"/{SERVICE}/{METHOD}"


class CompletionQueuePoller:
    """One completion queue for any number of ports. No call arrives unless some thread polls it."""

    def __init__(self) -> None:
        self.queue = cygrpc.CompletionQueue()
        self.lock = threading.Lock()
        self._has_call = self._was_quick = False

    def listen(self, address: str, on_call: Callable[[Call], None]) -> Listener:
        """Open a port."""

        def note(call: Call) -> None:
            on_call(call)
            self._has_call = True

        return _Listener(self, address, note)

    def _handle_event(self, deadline: float) -> bool:
        """Return False if no event came in time. An event's tag is the function that handles it."""
        left = deadline - time.monotonic()
        event = self.queue.poll(time.time() + left if left > 0 else 0)
        if event.completion_type != cygrpc.CompletionType.operation_complete:
            return False
        if event.tag:
            event.tag(event)
        return True

    def poll(self) -> None:
        """Handle the events that are there, unless another thread is doing so."""
        if self.lock.acquire(blocking=False):
            try:
                while self._handle_event(0):
                    pass
            finally:
                self.lock.release()

    def sleep_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Handle events until `condition` holds, asleep between them."""
        deadline = time.monotonic() + timeout
        with self.lock:
            while not condition() and self._handle_event(deadline):
                pass
        return condition()

    def wait_until(self, condition: Callable[[], bool], timeout: float) -> bool:
        """Start with busy waiting if the last wait was short."""
        started = time.perf_counter()
        busy_until = started + min(timeout, BUSY_WAIT_SECONDS)
        while self._was_quick and not condition() and time.perf_counter() < busy_until:
            self.poll()
        holds = self.sleep_until(condition, timeout)
        self._was_quick = time.perf_counter() - started < BUSY_WAIT_SECONDS
        return holds

    def clear(self) -> None:
        """Take in the calls so far, and forget them."""
        self.poll()
        self._has_call = False

    def wait(self, timeout: float) -> bool:
        """Wait for a call since `clear`."""
        return self.sleep_until(lambda: self._has_call, timeout)


class _Listener:
    def __init__(self, poller: CompletionQueuePoller, address: str, on_call: Callable[[Call], None]) -> None:
        self._poller, self._on_call = poller, on_call
        self._server = cygrpc.Server(tuple((key.encode(), value) for key, value in OPTIONS), False)
        self._server.register_completion_queue(poller.queue)
        self.port: int = self._server.add_http2_port(address.encode())
        if not self.port:
            raise RuntimeError(address)
        self._closing = threading.Event()
        self._server.start()
        self._expect_call()
        self._thread = threading.Thread(target=self._poll_in_background, name="sparring-grpc", daemon=True)
        self._thread.start()

    def _poll_in_background(self) -> None:
        """Keep connections alive, and replies going out, while the trainer is busy with an update."""
        while not self._closing.wait(_BACKGROUND_POLL_SECONDS):
            self._poller.poll()

    def _expect_call(self) -> None:
        if not self._closing.is_set():
            self._server.request_call(self._poller.queue, self._poller.queue, self._begin)

    def _begin(self, event: Any) -> None:
        if event.success and event.call_details.method == _PATH.encode():
            event.call.start_server_batch(
                [cygrpc.ReceiveMessageOperation(0)], partial(self._read, event.call)
            )
        elif event.success:
            event.call.cancel(cygrpc.StatusCode.unimplemented, b"This is an ML-Agents trainer.")
        self._expect_call()

    def _read(self, call: Any, event: Any) -> None:
        if (data := event.batch_operations[0].message()) is not None:  # else the caller has gone
            self._on_call(Call(call.peer().decode(), data, partial(_reply, call)))

    def close(self, grace: float) -> None:
        if self._closing.is_set():
            return
        ended = threading.Event()
        with self._poller.lock:  # or another thread could expect a call of a server that has shut down
            self._closing.set()
            self._server.shutdown(self._poller.queue, lambda _: ended.set())
        self._thread.join()
        while not self._poller.sleep_until(ended.is_set, grace):
            self._server.cancel_all_calls()
        self._server.destroy()


def _reply(call: Any, data: bytes) -> None:
    operations = [
        cygrpc.SendInitialMetadataOperation(None, 0),
        cygrpc.SendMessageOperation(data, 0),
        cygrpc.SendStatusFromServerOperation(None, cygrpc.StatusCode.ok, b"", 0),
        cygrpc.ReceiveCloseOnServerOperation(0),
    ]
    call.start_server_batch(operations, None)


def self_test() -> None:
    """Make one call to ourselves on loopback, and raise if any step of it fails with this grpcio."""
    poller, calls = CompletionQueuePoller(), list[Call]()
    listener = poller.listen("127.0.0.1:0", calls.append)
    try:
        with grpc.insecure_channel(f"127.0.0.1:{listener.port}", [("grpc.enable_http_proxy", 0)]) as channel:
            reply = channel.unary_unary(_PATH).future(b"ping", timeout=_SELF_TEST_SECONDS)
            poller.sleep_until(lambda: bool(calls), _SELF_TEST_SECONDS)
            calls[0].answer(calls[0].request.upper())
            if reply.result() != b"PING":
                raise RuntimeError("the reply was garbled")
    finally:
        listener.close(0.1)
