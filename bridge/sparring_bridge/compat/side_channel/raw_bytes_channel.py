"""Sending and receiving plain bytes."""

from __future__ import annotations

from uuid import UUID

from sparring_bridge.side_channel import IncomingMessage, SideChannel


class RawBytesChannel(SideChannel):
    """Bytes, both ways."""

    def __init__(self, channel_id: UUID) -> None:
        super().__init__(channel_id)
        self._received: list[bytes] = []

    def on_message_received(self, message: IncomingMessage) -> None:
        """Keep a message."""
        self._received.append(message.get_raw_bytes())

    def get_and_clear_received_messages(self) -> list[bytes]:
        """Return the messages since the last call."""
        received, self._received = self._received, []
        return received

    def send_raw_data(self, data: bytes) -> None:
        """Queue a message."""
        self.message_queue.append(bytes(data))
