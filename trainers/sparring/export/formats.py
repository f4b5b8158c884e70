"""Which kind of model file a Unity package loads."""

from __future__ import annotations

from sparring.export import ModelFormat
from sparring_bridge import BehaviorSpec
from sparring_bridge.core.versions import UnityPackage


def choose_format(
    spec: BehaviorSpec, asked: ModelFormat | None, package: UnityPackage | None, so_far: ModelFormat
) -> ModelFormat:
    """Return the format that the user `asked` for, or else the connected package's, or else the run's own."""
    if asked or package is None:
        return asked or so_far
    return "legacy" if package.needs_legacy_model else "standard"
