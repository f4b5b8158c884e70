"""The trainer's side of one conversation with Unity, from its hello on. Messages in, bytes out."""

from __future__ import annotations

from collections.abc import Mapping

from sparring_bridge.core.environment import require_answers
from sparring_bridge.core.specs import BehaviorKey, BehaviorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.core.versions import COMMUNICATION_VERSION, UnityPackage, format_version, parse_version
from sparring_bridge.errors import ProtocolError
from sparring_bridge.wire import messages
from sparring_bridge.wire.decoding import StepDecoder
from sparring_bridge.wire.messages import Message


class SpecChangedError(ProtocolError):
    """A behavior came back with other sensors or actions."""


def is_hello(request: Message) -> bool:
    """Tell a hello from a step that introduces a behavior."""
    return bool(request.output.introduction.communication_version)


class Session:
    """Decodes one connection's steps and encodes the replies, in the dialect of its package."""

    def __init__(self, hello: Message, specs: dict[str, BehaviorSpec], channels_first: bool | None) -> None:
        """`specs` outlives the session: new behaviors are added to it, and known ones must match."""
        introduction = hello.output.introduction
        self.package = UnityPackage(parse_version(introduction.package_version))
        self._communication = parse_version(introduction.communication_version)
        if self._communication[0] != COMMUNICATION_VERSION[0]:  # Unity would carry on regardless
            raise ProtocolError(
                f"package {self.package} speaks protocol {format_version(self._communication)}, and Sparring "
                "speaks 1.x; use a com.unity.ml-agents package from 1.0 to 4.x"
            )
        self._specs = specs
        self._channels_first = (
            self.package.writes_channels_first if channels_first is None else channels_first
        )
        self._brains: dict[str, Message] = {}
        self._decoders: dict[str, tuple[BehaviorKey, StepDecoder]] = {}
        self._wire_keys: dict[BehaviorKey, str] = {}
        self._waiting: dict[BehaviorKey, int] = {}

    def welcome(self, seed: int, num_areas: int) -> bytes:
        """Answer the hello."""
        reply = messages.Envelope(header={"status": messages.CONTINUE})
        welcome = reply.input.welcome
        welcome.seed = seed % 2**31
        welcome.communication_version = format_version(min(self._communication, COMMUNICATION_VERSION))
        welcome.package_version = self.package.trainer_version
        welcome.num_areas = num_areas
        for capability in welcome.capabilities.DESCRIPTOR.fields:
            setattr(welcome.capabilities, capability.name, capability.name != "training_analytics")
        return reply.SerializeToString()

    def read_steps(self, request: Message) -> dict[BehaviorKey, Steps]:
        """Decode the entries of one request."""
        for brain in request.output.introduction.brains:
            self._brains[brain.key] = brain
        steps = {}
        # Protobuf maps have no order, and seeded runs need one.
        behaviors = request.output.step.behaviors
        for wire_key in sorted(behaviors):
            if entries := behaviors[wire_key].entries:
                key, decoder = self._decoders.get(wire_key) or self._meet(wire_key, entries[0])
                steps[key] = decoder.decode(entries)
        self._waiting = {key: entries.decision_count for key, entries in steps.items()}
        return steps

    def _meet(self, wire_key: str, first_entry: Message) -> tuple[BehaviorKey, StepDecoder]:
        if wire_key not in self._brains:
            raise ProtocolError(f"agents of '{wire_key}' arrived without its behavior parameters")
        key = BehaviorKey.parse(wire_key)
        if self._wire_keys.setdefault(key, wire_key) != wire_key:
            raise ProtocolError(f"'{wire_key}' and '{self._wire_keys[key]}' name the same behavior and team")
        decoder = StepDecoder(
            self._brains.pop(wire_key),
            first_entry,
            labelled_channels_first=self.package.labels_channels_first,
            channels_first=self._channels_first,
        )
        if changes := decoder.spec.changes_since(self._specs.setdefault(key.name, decoder.spec)):
            raise SpecChangedError(f"behavior '{key.name}' has changed: {'; '.join(changes)}")
        self._decoders[wire_key] = key, decoder
        return key, decoder

    def check_answers(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Refuse a reply that is short or has a wrong key: either would break the steps after it too."""
        require_answers(self._waiting, actions, self._specs)

    def reply(self, command: int, actions: Mapping[BehaviorKey, Actions], side_channel: bytes) -> bytes:
        """Encode a command with checked actions."""
        reply = messages.Envelope()
        reply.header.status = messages.CONTINUE
        step = reply.input.step
        step.SetInParent()  # Unity needs it even when it is empty
        step.command = command
        step.side_channel = side_channel
        for key, answer in actions.items():
            if len(answer.continuous):
                self._add_actions(step.behaviors[self._wire_keys[key]].actions, answer)
        data = reply.SerializeToString()
        if len(data) > messages.MAX_REPLY_BYTES:
            raise ProtocolError(
                f"A reply of {len(data):,} bytes is over Unity's limit of {messages.MAX_REPLY_BYTES:,}. "
                "Spread the agents over more builds, or send less on side channels at a time."
            )
        return data

    def _add_actions(self, target: Message, actions: Actions) -> None:
        add = target.add
        continuous, discrete = actions
        if not self.package.has_action_spec:
            for row in (continuous if continuous.shape[1] else discrete).astype("<f4"):
                add(legacy=row.tobytes())
            return
        for row, choices in zip(continuous.astype("<f4", copy=False), discrete.tolist(), strict=True):
            action = add()
            action.continuous = row.tobytes()
            if choices:
                action.discrete.extend(choices)
