"""`OutgoingMessage`, where scripts look for it."""

from sparring_bridge.side_channel import OutgoingMessage

__all__ = ["OutgoingMessage"]
