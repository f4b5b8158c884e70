"""The side channels of `mlagents_envs`, in its modules."""

from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel

__all__ = ["IncomingMessage", "OutgoingMessage", "SideChannel"]
