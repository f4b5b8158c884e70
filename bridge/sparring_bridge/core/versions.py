"""What each release of the Unity package does differently."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sparring_bridge.errors import ProtocolError

COMMUNICATION_VERSION = (1, 5, 0)
Version = tuple[int, int, int]


def parse_version(text: str) -> Version:
    """Read the numbers of `2.0`, `1.0.8` or `3.0.0-exp.1`."""
    match = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", text)
    if match is None:
        raise ProtocolError(f"{text[:40]!r} is not a version number such as 3.0.0")
    major, minor, patch = (int(part or 0) for part in match.groups())
    return major, minor, patch


def format_version(version: Version) -> str:
    """Write a version with dots."""
    return ".".join(map(str, version))


@dataclass(frozen=True)
class UnityPackage:
    """A release of `com.unity.ml-agents`."""

    version: Version

    def __str__(self) -> str:
        return format_version(self.version)

    @property
    def trainer_version(self) -> str:
        """The version to claim. 1.0.6 and 1.0.7 warn above 0.20.0, and 1.0.8 hangs up above 0.25."""
        return "0.20.0" if self.version < (1, 1, 0) else "1.1.0"

    @property
    def has_samplers(self) -> bool:
        """Whether it can draw environment parameters itself."""
        return self.version >= (1, 2, 0)

    @property
    def has_action_spec(self) -> bool:
        """Whether continuous and discrete actions have fields of their own, and can be mixed."""
        return self.version >= (1, 7, 0)

    @property
    def needs_legacy_model(self) -> bool:
        """Whether it loads only models of `version_number` 2."""
        return self.version < (2, 0, 0)

    @property
    def labels_channels_first(self) -> bool:
        """Whether an image's shape is given as (C, H, W)."""
        return self.version >= (3, 0, 0)

    @property
    def writes_channels_first(self) -> bool:
        """Whether an uncompressed image's floats lie as C, H, W. Up to 4.0.0 they lie as H, W, C."""
        return self.version >= (4, 0, 1)
