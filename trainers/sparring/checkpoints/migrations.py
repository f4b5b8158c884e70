"""Bringing the arrays of a checkpoint in an earlier format up to the current one."""

from __future__ import annotations

import re
from collections.abc import Mapping

from sparring_bridge.arrays import Array

# Patterns of array names in format 1, each with what format 2 has in its place.
_RENAMED_IN_FORMAT_2 = {
    r"^rivals\.": "opponents.",
}


def migrate_arrays(arrays: Mapping[str, Array], format_version: int) -> dict[str, Array]:
    """Return a checkpoint's arrays under their current names."""
    return {
        _name_in_format_2(name) if format_version < 2 else name: values for name, values in arrays.items()
    }


def _name_in_format_2(name: str) -> str:
    for pattern, replacement in _RENAMED_IN_FORMAT_2.items():
        name = re.sub(pattern, replacement, name)
    return name
