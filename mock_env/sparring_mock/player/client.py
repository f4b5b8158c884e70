"""The conversation with a trainer, held as the C# package holds it."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable

import grpc

from sparring_bridge import Actions, BehaviorKey
from sparring_bridge.core.versions import UnityPackage, parse_version
from sparring_bridge.errors import ProtocolError, SparringError
from sparring_bridge.side_channel import SideChannels
from sparring_bridge.wire import messages
from sparring_bridge.wire.decoding import decode_actions
from sparring_bridge.wire.messages import Message
from sparring_mock.game import Entries, Game
from sparring_mock.player.encoding import BehaviorEncoder
from sparring_mock.scene_channels import EngineSettings

log = logging.getLogger(__name__)

# The first package with each capability, in the order of their fields, and the protocol version it spoke.
_HISTORY = [
    ((1, 0, 0), "1.0.0"),
    ((1, 4, 0), "1.1.0"),
    ((1, 5, 0), "1.2.0"),
    ((1, 7, 0), "1.3.0"),
    ((1, 8, 0), "1.4.0"),
    ((1, 9, 0), "1.5.0"),
    ((1, 9, 0), "1.5.0"),
]


class HandshakeError(SparringError):
    """No trainer was there, or it was unacceptable. Unity would play on without one."""


class _TrainerClosedError(Exception):
    """The trainer answered with a closing status, or went away."""


class MockPlayer:
    """One Play: a single attempt to connect, then steps until either side ends it."""

    def __init__(self, make_game: Callable[[int, int], Game], port: int, package: UnityPackage) -> None:
        """`make_game` takes the seed and the number of areas that the trainer sends."""
        self.game: Game | None = None
        self.engine = EngineSettings()
        self.exchanges = 0
        self.faults: list[str] = []
        """What Unity would have logged as exceptions."""
        self._make_game, self._port, self._package = make_game, port, package
        self._stopping = False
        self._encoders: dict[BehaviorKey, BehaviorEncoder] = {}
        self._waiting: dict[str, int] = {}
        # As in Unity: the host is fixed, http_proxy is obeyed, and a reply may hold 4 MiB.
        self._channel = grpc.insecure_channel(f"localhost:{port}", [("grpc.use_local_subchannel_pool", 1)])
        self._call = self._channel.unary_unary(f"/{messages.SERVICE}/{messages.METHOD}")

    def stop(self) -> None:
        """Press Stop: say goodbye once the open call has been answered. Safe from any thread."""
        self._stopping = True

    def play(self, wait_seconds: float = 0) -> None:
        """Run to the end. `wait_seconds` stands for a person who holds off Play until the trainer is up."""
        with self._channel:
            if wait_seconds:
                with contextlib.suppress(grpc.FutureTimeoutError):
                    grpc.channel_ready_future(self._channel).result(wait_seconds)
            welcome, first_input = self._shake_hands()
            with contextlib.suppress(_TrainerClosedError):
                self._run(welcome, first_input)

    def _exchange(self, request: Message) -> Message:
        request.header.status = messages.CONTINUE
        try:
            reply = messages.parse(messages.Envelope, self._call(request.SerializeToString()))
        except grpc.RpcError as error:
            raise _TrainerClosedError(f"the call failed: {error.code().name}") from None
        if reply.header.status != messages.CONTINUE:
            raise _TrainerClosedError("the trainer turned it away")
        return reply.input

    def _shake_hands(self) -> tuple[Message, Message]:
        hello = messages.Envelope()
        introduction = hello.output.introduction
        introduction.name, introduction.package_version = "AcademySingleton", str(self._package)
        for field, (since, protocol) in zip(
            introduction.capabilities.DESCRIPTOR.fields, _HISTORY, strict=True
        ):
            if self._package.version >= since:
                setattr(introduction.capabilities, field.name, True)
                introduction.communication_version = protocol
        try:
            welcome = self._exchange(hello).welcome
            first_input = self._exchange(messages.Envelope())
        except _TrainerClosedError as error:
            raise HandshakeError(
                f"Could not connect to a trainer on port {self._port} ({error}). Start the trainer first."
            ) from None
        if not welcome.HasField("capabilities") or not first_input.HasField("step"):
            raise HandshakeError("The trainer's handshake lacks its capabilities or its first input.")
        if self._package.version == (1, 0, 8) and parse_version(welcome.package_version) > (0, 25, 999):
            raise HandshakeError(f"Package 1.0.8 refuses a trainer of version {welcome.package_version}.")
        return welcome, first_input.step

    def _run(self, welcome: Message, first_input: Message) -> None:
        areas = welcome.num_areas if self._package.version >= (2, 2, 0) else 1
        game = self.game = self._make_game(welcome.seed, areas)
        game.parameters.accepts_samplers = self._package.has_samplers
        channels = SideChannels(game.side_channels, [self.engine])
        channels.deliver(first_input.side_channel)
        entries = game.start()
        while not self._stopping:
            request = self._request(game, entries, welcome.capabilities)
            request.output.step.side_channel = channels.pack()
            reply = self._exchange(request)
            self.exchanges += 1
            channels.deliver(reply.step.side_channel)
            if reply.step.command == messages.QUIT:
                if self._package.version >= (1, 1, 0):
                    return
                break
            if reply.step.command == messages.RESET:
                self._waiting = dict.fromkeys(self._waiting, 0)
                entries = game.reset()
            else:
                entries = game.step(self._actions(game, entries, reply))
        with contextlib.suppress(grpc.RpcError):
            self._call(messages.CLOSING)  # blocks until it is answered, as Unity does

    def _request(self, game: Game, entries: Entries, capabilities: Message) -> Message:
        request = messages.Envelope()
        for key, steps in entries.items():
            wire_key = str(key)
            if key not in self._encoders:
                self._encoders[key] = BehaviorEncoder(game.contracts[key.name], self._package, capabilities)
                self._encoders[key].describe(request.output.introduction.brains.add(), wire_key)
            self._encoders[key].add_entries(request.output.step.behaviors[wire_key].entries, steps)
            self._waiting[wire_key] = self._waiting.get(wire_key, 0) + steps.decision_count
        for wire_key in self._waiting:
            request.output.step.behaviors[wire_key].SetInParent()  # known behaviors are listed, if empty
        return request

    def _actions(self, game: Game, entries: Entries, reply: Message) -> dict[BehaviorKey, Actions]:
        """After a faulty reply the waiting agents stay listed, so later replies are too short as well."""
        if not reply.HasField("step"):
            return {}
        answers = reply.step.behaviors
        actions = {}
        try:
            for wire_key in answers:
                if wire_key not in self._waiting:
                    raise ProtocolError(f"the reply has the unknown key '{wire_key}'")
                given, waiting = answers[wire_key].actions, self._waiting[wire_key]
                if 0 < len(given) < waiting:
                    raise ProtocolError(f"{waiting} agents of '{wire_key}' got {len(given)} actions")
                key = BehaviorKey.parse(wire_key)
                if given and key in entries:
                    rows = given[waiting - entries[key].decision_count : waiting]
                    spec = game.contracts[key.name].actions
                    actions[key] = decode_actions(rows, spec, legacy=not self._package.has_action_spec)
        except ProtocolError as error:
            if len(self.faults) < 100:
                self.faults.append(str(error))
                log.error("Exception: %s", error)
            return {}
        self._waiting = dict.fromkeys(self._waiting, 0)
        return actions
