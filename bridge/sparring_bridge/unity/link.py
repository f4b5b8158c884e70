"""The base of `Editor` and `Build`: one port, and the handshake and steps of the Unity that dials it."""

from __future__ import annotations

import errno
import logging
import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from sparring_bridge.core.environment import Environment, Tick
from sparring_bridge.core.specs import BehaviorKey
from sparring_bridge.core.steps import Actions
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import ObservationError, PlayerError, PortInUseError, ProtocolError
from sparring_bridge.side_channel import SideChannel, SideChannels
from sparring_bridge.side_channel.built_in import EngineChannel, EngineConfig, ParametersChannel, StatsChannel
from sparring_bridge.side_channel.samplers import Sampler
from sparring_bridge.wire import messages
from sparring_bridge.wire.listener import Call, Poller
from sparring_bridge.wire.messages import Message
from sparring_bridge.wire.server import LOOPBACK, Server
from sparring_bridge.wire.session import Session, SpecChangedError, is_hello

log = logging.getLogger(__name__)

NO_DECISIONS_HINT = (
    "Check that an agent has a Decision Requester and that its Behavior Parameters have Behavior Type "
    "set to Default."
)
_NOTABLE_SILENCE_SECONDS = 0.05  # a pool polls far more often than a player needs checking
RESEED_STRIDE = 1_000_003  # with its old seed, a restarted game would replay its episodes and its crash


@dataclass(frozen=True)
class LinkOptions:
    """What Unity is told on connecting, and how its messages are read."""

    seed: int = 0
    num_areas: int = 1
    engine: EngineConfig | None = field(default_factory=EngineConfig)
    side_channels: Sequence[SideChannel] = ()
    channels_first: bool | None = None
    """Whether uncompressed images come as [C, H, W]. By default the package's version decides."""
    max_request_bytes: int = 256 * 2**20


class Stage(Enum):
    """How far a connection has come. The values finish the phrase "it failed ..."."""

    ABSENT = "before it connected"
    GREETED = "during the handshake"
    READY = "after connecting, before any agent asked for a decision"
    STEPPING = "while stepping"


class Link(Environment):
    """Holds one session at a time and turns every other caller away."""

    def __init__(
        self, port: int, options: LinkOptions, poller: Poller | None = None, host: str = LOOPBACK
    ) -> None:
        self.specs = {}
        self._options = options
        self._engine, self._parameters, self._stats = EngineChannel(), ParametersChannel(), StatsChannel()
        self._channels = SideChannels(options.side_channels, [self._engine, self._parameters, self._stats])
        self._stage = Stage.ABSENT
        self._session: Session | None = None
        self._peer = ""
        self._sessions = 0
        self._pending: Call | None = None
        self._reset_wanted = False
        self._abandoned = self._disconnected = False
        self._quiet_since = time.monotonic()
        try:
            self._server = Server(port, poller, host)
        except PlayerError as error:
            refusal = error.__context__  # the system's or gRPC's
            if refusal is None or getattr(refusal, "errno", None) == errno.EADDRNOTAVAIL:
                raise
            raise PortInUseError(str(error)) from None

    @property
    def port(self) -> int:
        """The port that Unity must dial."""
        return self._server.port

    @property
    def package(self) -> UnityPackage | None:
        """The package of the latest connection."""
        return self._session.package if self._session else None

    @abstractmethod
    def _on_connected(self) -> None:
        """React to a completed hello."""

    @abstractmethod
    def _on_lost(self, stage: Stage, error: ProtocolError | None) -> None:
        """React to a goodbye, or to a message for which the connection was dropped."""

    @abstractmethod
    def _on_silence(self, seconds: float) -> None:
        """Check on a game that has made no call for `seconds`."""

    def _on_second_client(self) -> None:
        """Before a second client is refused, drop the first if it is really gone."""

    def wait_for_hello(self) -> None:
        """Wait until Unity has connected. Its first episode begins only with the next `receive`."""
        while self._stage is Stage.ABSENT:
            if call := self._server.next_call(_NOTABLE_SILENCE_SECONDS):
                self._serve(call)
            else:
                self._on_silence(time.monotonic() - self._quiet_since)

    def receive(self, timeout: float) -> Tick:
        """Handle handshakes, goodbyes and other clients, and return the next step if one comes in time."""
        deadline = time.monotonic() + timeout
        tick = Tick()
        while self._pending is None and not self._disconnected:
            call = self._server.next_call(max(0.0, deadline - time.monotonic()))
            if call is None:
                if (silence := time.monotonic() - self._quiet_since) > _NOTABLE_SILENCE_SECONDS:
                    self._on_silence(silence)
                break
            tick = self._serve(call)
        if self._abandoned:
            tick.abandoned = (0,)
        tick.disconnected = self._disconnected
        self._abandoned = self._disconnected = False
        return tick

    def _serve(self, call: Call) -> Tick:
        try:
            request = self._parse(call)
            if is_hello(request):
                self._greet(call, request)
            elif call.peer != self._peer:
                call.answer(messages.CLOSING)  # the rest of a conversation that was refused or dropped
            elif request.header.status != messages.CONTINUE:
                call.answer(messages.CLOSING)
                self._on_lost(self._drop(), None)
            else:
                return self._step(call, request)
        except ProtocolError as error:
            call.answer(messages.CLOSING)
            if call.peer == self._peer:
                self._on_lost(self._drop(), error)
            else:
                log.warning("Turned away a client on port %d: %s.", self.port, error)
        return Tick()

    def _parse(self, call: Call) -> Message:
        limit = self._options.max_request_bytes
        if len(call.request) > limit:
            raise ProtocolError(
                f"a message of {len(call.request):,} bytes is over the limit of {limit:,}; "
                "use fewer agents in the scene, or PNG compression on its cameras"
            )
        return messages.parse(messages.Envelope, call.request)

    def _greet(self, call: Call, hello: Message) -> None:
        if self._peer == call.peer:
            self._drop()  # gRPC can carry a new Play over the old connection
        elif self._peer:
            self._on_second_client()
        if self._peer:
            raise ProtocolError("another Unity is already connected; give each its own trainer and port")
        self._peer = call.peer
        self._session = Session(hello, self.specs, self._options.channels_first)
        seed = self._options.seed + RESEED_STRIDE * self._sessions
        self._sessions += 1
        self._stage = Stage.GREETED
        self._on_connected()
        self._answer(call, self._session.welcome(seed, self._options.num_areas))

    def _step(self, call: Call, request: Message) -> Tick:
        assert self._session is not None
        if self._stage is Stage.GREETED:
            # Sent with this reply, settings take effect before the first episode begins.
            if self._options.engine:
                self._engine.configure(self._options.engine)
            self._parameters.restart(self._session.package.has_samplers)
            self._answer(call, self._session.reply(messages.RESET, {}, self._channels.pack()))
            self._stage, self._reset_wanted = Stage.READY, False
            return Tick()
        try:
            steps = self._session.read_steps(request)
        except SpecChangedError:
            raise
        except ProtocolError as error:
            raise ObservationError(str(error)) from None
        self._channels.deliver(request.output.step.side_channel)
        if not steps:
            self._answer(call, self._session.reply(messages.STEP, {}, self._channels.pack()))
            return Tick()
        if self._parameters.draws_here and any(entries.done.any() for entries in steps.values()):
            self._parameters.redraw()
        self._stage, self._pending = Stage.STEPPING, call
        return Tick(steps, self._stats.take())

    def _answer(self, call: Call, reply: bytes) -> None:
        self._quiet_since = time.monotonic()
        call.answer(reply)

    def _drop(self) -> Stage:
        """Forget the connection, and return how far it had come."""
        stage, self._stage, self._peer = self._stage, Stage.ABSENT, ""
        self._abandoned = self._disconnected = stage is Stage.STEPPING
        self._quiet_since = time.monotonic()
        return stage

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Answer the open call. Actions that are refused leave it open, for another try."""
        if self._pending is None:
            return
        assert self._session is not None
        if self._reset_wanted:
            reply = self._session.reply(messages.RESET, {}, self._channels.pack())
            self._reset_wanted, self._abandoned = False, True
        else:
            self._session.check_answers(actions)
            reply = self._session.reply(messages.STEP, actions, self._channels.pack())
        call, self._pending = self._pending, None
        self._answer(call, reply)

    def reset(self) -> None:
        """Send RESET in place of the next actions."""
        self._reset_wanted = True

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Send the parameter with the next reply."""
        self._parameters.set(name, sampler)

    def hang_up(self) -> None:
        """Make Unity quit, or leave Play mode, at its next call."""
        self._server.refuse_calls()

    def close(self) -> None:
        """Stop listening."""
        self._server.close()
