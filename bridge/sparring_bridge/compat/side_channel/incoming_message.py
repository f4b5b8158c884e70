"""`IncomingMessage`, where scripts look for it."""

from sparring_bridge.side_channel import IncomingMessage

__all__ = ["IncomingMessage"]
