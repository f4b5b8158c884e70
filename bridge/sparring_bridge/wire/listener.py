"""One gRPC method, served by whichever thread asks for the next event.

`grpc.server` passes each call among three threads, which costs more than all else in a quick game's step.
This uses the layer beneath it, which is private but the same in grpcio 1.48 and 1.86. CI runs both.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from grpc._cython import cygrpc

# gRPC drops an oversized request without a word, so the owner checks sizes.
_OPTIONS = (b"grpc.so_reuseport", 0), (b"grpc.max_receive_message_length", 2**31 - 1)


class Call(NamedTuple):
    """One request. Unity's main thread is frozen until it is answered."""

    peer: str
    request: bytes
    answer: Callable[[bytes], None]


class CompletionQueuePoller:
    """The events of any number of listeners. Nothing arrives unless some thread attends to it."""

    def __init__(self) -> None:
        self.events = cygrpc.CompletionQueue()
        self.lock = threading.Lock()
        self._has_rung = False

    def _pump(self, deadline: float) -> bool:
        """Deal with one event, if there is one in time. Its tag is its handler."""
        left = deadline - time.monotonic()
        event = self.events.poll(time.time() + left if left > 0 else 0)
        if event.completion_type != cygrpc.CompletionType.operation_complete:
            return False
        if event.tag:
            event.tag(event)
        return True

    def attend(self, until: Callable[[], bool], timeout: float) -> bool:
        """Deal with events until a condition holds, or time is up. Return whether it holds."""
        deadline = time.monotonic() + timeout
        with self.lock:
            while not until() and self._pump(deadline):
                pass
        return until()

    def tend(self) -> None:
        """Deal with the events that are there, unless another thread is at it."""
        if self.lock.acquire(blocking=False):
            try:
                while self._pump(0):
                    pass
            finally:
                self.lock.release()

    def ring(self) -> None:
        """Say that a request has come."""
        self._has_rung = True

    def clear(self) -> None:
        """Take in the requests that have come, and forget having rung for them."""
        self.tend()
        self._has_rung = False

    def wait(self, timeout: float) -> bool:
        """Return whether a request has come since `clear`, waiting so many seconds for one."""
        return self.attend(lambda: self._has_rung, timeout)


class Listener:
    """One port."""

    def __init__(
        self, board: CompletionQueuePoller, address: str, method: str, on_request: Callable[[Call], None]
    ) -> None:
        """Raise `RuntimeError` if the address cannot be had."""
        self._board, self._method, self._on_request = board, method.encode(), on_request
        self._server = cygrpc.Server(_OPTIONS, False)
        self._server.register_completion_queue(board.events)
        self.port: int = self._server.add_http2_port(address.encode())
        if not self.port:
            raise RuntimeError(address)
        self._is_closing = False
        self._server.start()
        self._expect_call()

    def _expect_call(self) -> None:
        if not self._is_closing:
            self._server.request_call(self._board.events, self._board.events, self._begin)

    def _begin(self, event: Any) -> None:
        if event.success and event.call_details.method == self._method:
            event.call.start_server_batch(
                [cygrpc.ReceiveMessageOperation(0)], partial(self._read, event.call)
            )
        elif event.success:
            event.call.cancel(cygrpc.StatusCode.unimplemented, b"This is an ML-Agents trainer.")
        self._expect_call()

    def _read(self, call: Any, event: Any) -> None:
        if (data := event.batch_operations[0].message()) is not None:  # else the caller has gone
            self._on_request(Call(call.peer().decode(), data, partial(_reply, call)))
            self._board.ring()

    def close(self, patience: float) -> None:
        """Give open calls so many seconds, and free the port."""
        if self._is_closing:
            return
        ended = threading.Event()
        with self._board.lock:  # or another thread could expect a call of a server that has shut down
            self._is_closing = True
            self._server.shutdown(self._board.events, lambda _: ended.set())
        while not self._board.attend(ended.is_set, patience):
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
