"""The Unity editor: a person presses Play, pauses, stops and plays again."""

from __future__ import annotations

import ipaddress
import logging
import math
import time

from sparring_bridge.errors import PlayerError, PlayerTimeoutError, ProtocolError
from sparring_bridge.unity.link import NO_DECISIONS_HINT, Link, LinkOptions, Stage
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK
from sparring_bridge.wire.session import SpecChangedError

log = logging.getLogger(__name__)

_PROXY_HINT = (
    "If Play is already running, press it again: Unity dials only once. If Unity has http_proxy in its "
    "environment, set no_proxy=localhost there too."
)
_EXPOSED_WARNING = (
    "Listening on %s, where other machines may reach port %d. The protocol has no password and no "
    "encryption: whoever connects can pose as your game, spoil the training and see the policy's actions."
)
_PROXY_HINT_SECONDS = 60.0
_CONNECTION_CHECK_SECONDS = 1.0
_TAKEOVER_SECONDS = 2.0


class Editor(Link):
    """Waits for Play, and waits again after a pause, a stop or a crash."""

    def __init__(
        self,
        port: int = EDITOR_PORT,
        options: LinkOptions | None = None,
        *,
        host: str = LOOPBACK,
        first_play_timeout: float = math.inf,
        pause_seconds: float = 5.0,
    ) -> None:
        """`host` is the IPv4 address to listen on. A silence of `pause_seconds` is mentioned in the log."""
        try:
            is_exposed = not ipaddress.IPv4Address(host).is_loopback
        except ValueError:
            raise PlayerError(
                f"Cannot listen on '{host}'. Give an IPv4 address of this machine, such as {LOOPBACK}."
            ) from None
        super().__init__(port, options or LinkOptions(), host=host)
        if is_exposed:
            log.warning(_EXPOSED_WARNING, host, self.port)
        self._first_play_timeout = first_play_timeout
        self._pause_seconds = pause_seconds
        self._connection_is_visible = False
        self._checked_at = 0.0  # seconds into the silence
        self._explained_silence = math.nan  # when that silence began
        elsewhere = "" if port == EDITOR_PORT else " (set the same in Project Settings > ML-Agents)"
        log.info("Listening on port %d%s. Press Play in the Unity editor.", self.port, elsewhere)

    @property
    def waiting_for(self) -> str:
        """What the user is shown that we wait for: Play, the end of a pause, or nothing."""
        if self._stage is Stage.ABSENT:
            return "Play in the Unity editor"
        return "Unity, which seems paused" if self._explained_silence == self._quiet_since else ""

    def _on_connected(self) -> None:
        # Where the system hides a process's sockets, one that is not listed proves nothing.
        self._connection_is_visible = self._server.is_connected(self._peer)
        log.info("Connected to Unity, package %s.", self.package)

    def _on_lost(self, stage: Stage, error: ProtocolError | None) -> None:
        if error is None:
            log.info("Play was stopped. Waiting: press Play to carry on, or Ctrl-C to finish.")
        elif isinstance(error, SpecChangedError):
            log.error(
                "Refused this Play, because %s. Waiting: undo the change and press Play again, "
                "or stop the trainer and resume the run, which carries over what it has learned.",
                error,
            )
        else:
            log.error("Ended this Play, because %s. Waiting: press Play to carry on.", error)

    def _on_second_client(self) -> None:
        if self._connection_is_visible:
            self._drop_if_gone()
            return
        # A crash then looks like a pause. Whoever pressed Play last is taken to be the one to serve.
        patience = self._quiet_since + _TAKEOVER_SECONDS - time.monotonic()
        if not self._server.wait_for_peer(self._peer, max(0.0, patience)):
            self._drop()
            log.warning("The Unity that was connected has gone quiet, so this Play takes its place.")

    def _drop_if_gone(self) -> None:
        if self._connection_is_visible and not self._server.is_connected(self._peer):
            self._drop()
            log.warning("Unity went away without a goodbye. Waiting: press Play to carry on.")

    def _on_silence(self, seconds: float) -> None:
        if self._stage is Stage.ABSENT:
            if self._sessions == 0 and seconds > self._first_play_timeout:
                raise PlayerTimeoutError(
                    f"Nobody pressed Play within the timeout_wait of {self._first_play_timeout:g} s. "
                    f"Leave that setting out to wait without limit. {_PROXY_HINT}"
                )
            if self._sessions == 0 and seconds > _PROXY_HINT_SECONDS:
                self._explain_silence(f"Still waiting for Play on port {self.port}. {_PROXY_HINT}")
            return
        if abs(seconds - self._checked_at) >= _CONNECTION_CHECK_SECONDS:
            self._checked_at = seconds
            self._drop_if_gone()
        if seconds > self._pause_seconds and self._stage is Stage.STEPPING:
            self._explain_silence(
                "Unity has gone quiet: it is paused, at a breakpoint, or out of focus with "
                "Run In Background off. Waiting for it."
            )
        elif seconds > self._pause_seconds and self._stage is Stage.READY:
            self._explain_silence(f"Waiting: no agent has asked for a decision yet. {NO_DECISIONS_HINT}")

    def _explain_silence(self, explanation: str) -> None:
        if self._explained_silence != self._quiet_since:
            self._explained_silence = self._quiet_since
            log.info("%s", explanation)
