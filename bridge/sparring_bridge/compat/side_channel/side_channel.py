"""What a channel of one's own is made of."""

from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel

__all__ = ["IncomingMessage", "OutgoingMessage", "SideChannel"]
