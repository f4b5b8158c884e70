"""Side channels: small messages that ride along with the steps, in either direction.

Names follow `mlagents_envs`, so that a channel written for it reads the same here.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from uuid import UUID

from sparring_bridge.errors import ProtocolError, SparringError

_FRAME_HEADER = struct.Struct("<16si")


class OutgoingMessage:
    """Builds a payload in the layout that C#'s `IncomingMessage` reads."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def write_bool(self, value: bool) -> None:
        """Append one byte."""
        self.buffer += struct.pack("<?", value)

    def write_int32(self, value: int) -> None:
        """Append a 32-bit integer."""
        self.buffer += struct.pack("<i", value)

    def write_float32(self, value: float) -> None:
        """Append a 32-bit float."""
        self.buffer += struct.pack("<f", value)

    def write_float32_list(self, values: Sequence[float]) -> None:
        """Append a count and the floats."""
        self.buffer += struct.pack(f"<i{len(values)}f", len(values), *values)

    def write_string(self, text: str) -> None:
        """Append a length and the text, which must be ASCII."""
        if not text.isascii():
            raise SparringError(f"Unity reads side channel text as ASCII, so {text!r} cannot be sent.")
        self.write_int32(len(text))
        self.buffer += text.encode("ascii")

    def set_raw_bytes(self, data: bytes) -> None:
        """Replace the whole payload."""
        self.buffer = bytearray(data)


class IncomingMessage:
    """Reads a payload. As in C#, a read that starts at its end gives the default."""

    def __init__(self, buffer: bytes) -> None:
        self.buffer = buffer
        self.offset = 0

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.buffer) - self.offset:
            raise ProtocolError(
                f"a side channel message of {len(self.buffer)} bytes has no {size} bytes at {self.offset}"
            )
        self.offset += size
        return self.buffer[self.offset - size : self.offset]

    def _read(self, layout: str, default: Any) -> Any:
        if self.offset == len(self.buffer):
            return default
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]

    def read_bool(self, default_value: bool = False) -> bool:
        """Read one byte."""
        return self._read("<?", default_value)

    def read_int32(self, default_value: int = 0) -> int:
        """Read a 32-bit integer."""
        return self._read("<i", default_value)

    def read_float32(self, default_value: float = 0.0) -> float:
        """Read a 32-bit float."""
        return self._read("<f", default_value)

    def read_float32_list(self, default_value: Sequence[float] = ()) -> list[float]:
        """Read a count and the floats."""
        count = self._read("<i", None)
        if count is None:
            return list(default_value)
        return [value for (value,) in struct.iter_unpack("<f", self._take(4 * count))]

    def read_string(self, default_value: str = "") -> str:
        """Read a length and the text."""
        size = self._read("<i", None)
        return default_value if size is None else self._take(size).decode("ascii", "replace")

    def get_raw_bytes(self) -> bytes:
        """Return the whole payload."""
        return self.buffer


class SideChannel:
    """One end of a channel. Subclass it with the UUID that the other end registers."""

    def __init__(self, channel_id: UUID) -> None:
        self.channel_id = channel_id
        self.message_queue: list[bytes] = []

    def queue_message_to_send(self, message: OutgoingMessage) -> None:
        """Send `message` with the next exchange."""
        self.message_queue.append(bytes(message.buffer))

    def on_message_received(self, message: IncomingMessage) -> None:
        """Handle one message from the other end. A channel that only sends need not override this."""
        raise ProtocolError(f"side channel {self.channel_id} takes no messages in this direction")


def split_frames(data: bytes) -> Iterator[tuple[UUID, bytes]]:
    """Yield the channel and the payload of each frame."""
    offset = 0
    while offset < len(data):
        start = offset + _FRAME_HEADER.size
        if start > len(data):
            raise ProtocolError(f"the side channel data ends inside a frame's header, at byte {offset}")
        channel_id, size = _FRAME_HEADER.unpack_from(data, offset)
        if not 0 <= size <= len(data) - start:
            raise ProtocolError(f"the side channel frame at byte {offset} claims {size} bytes that it lacks")
        offset = start + size
        yield UUID(bytes_le=channel_id), data[start:offset]  # .NET's byte order


class SideChannels:
    """The channels of one connection."""

    def __init__(self, channels: Iterable[SideChannel], defaults: Iterable[SideChannel] = ()) -> None:
        """A given channel replaces the one of `defaults` that has the same id."""
        self._channels: dict[UUID, SideChannel] = {}
        for channel in channels:
            if self._channels.setdefault(channel.channel_id, channel) is not channel:
                raise SparringError(f"Two side channels have the id {channel.channel_id}. Give each its own.")
        self._channels = {**{channel.channel_id: channel for channel in defaults}, **self._channels}

    def pack(self) -> bytes:
        """Empty every channel's queue into frames."""
        frames: list[bytes] = []
        for channel in self._channels.values():
            for payload in channel.message_queue:
                frames += _FRAME_HEADER.pack(channel.channel_id.bytes_le, len(payload)), payload
            channel.message_queue.clear()
        return b"".join(frames)

    def deliver(self, data: bytes) -> None:
        """Hand each frame to its channel. Projects add channels of their own, so unknown ones are skipped."""
        for channel_id, payload in split_frames(data):
            if channel_id in self._channels:
                self._channels[channel_id].on_message_received(IncomingMessage(payload))
