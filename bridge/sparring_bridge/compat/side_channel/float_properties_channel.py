"""Named floats, shared with the game."""

from __future__ import annotations

from uuid import UUID

from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel

_PROPERTIES_ID = UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7")


class FloatPropertiesChannel(SideChannel):
    """Named floats that both ends can set."""

    def __init__(self, channel_id: UUID | None = None) -> None:
        super().__init__(channel_id or _PROPERTIES_ID)
        self._properties: dict[str, float] = {}

    def on_message_received(self, message: IncomingMessage) -> None:
        """Take the game's value."""
        key = message.read_string()
        self._properties[key] = message.read_float32()

    def set_property(self, key: str, value: float) -> None:
        """Set one at both ends."""
        self._properties[key], message = value, OutgoingMessage()
        message.write_string(key)
        message.write_float32(value)
        self.queue_message_to_send(message)

    def get_property(self, key: str) -> float | None:
        """Return one, if either end has set it."""
        return self._properties.get(key)

    def list_properties(self) -> list[str]:
        """Return their names."""
        return list(self._properties)

    def get_property_dict_copy(self) -> dict[str, float]:
        """Return all."""
        return dict(self._properties)
