"""What the motion capture formats share: finding the head and wrists, and Unity's axes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_bridge.motion.recording import Recording, RecordingError
from sparring_bridge.motion.rotations import Rotations

MAX_JOINTS = 2000
CMU_UNIT = 0.0254 / 0.45
"""Metres. BVH states no unit, and this is the commonest. Arousal uses only directions."""


def _wrists(word: str) -> list[str]:
    """The wrist comes first: a skeleton that has both puts the hand's joint beyond it."""
    return [
        name for part in ("wrist", "hand") for side in (word, word[0]) for name in (side + part, part + side)
    ]


_USUAL_NAMES = {"head": ["head"], "left wrist": _wrists("left"), "right wrist": _wrists("right")}
_PREFIXES = re.compile(r".*[:|]|^(bip\d*|def|mixamorig\d*|cc_base|character\d*)[ _-]", re.IGNORECASE)


def find_joints(path: Path, lines: Mapping[str, int], named: Sequence[str] | None) -> list[str]:
    """Return the head, the left wrist and the right wrist. `lines` has where each joint is declared."""
    plain = {re.sub(r"[\W_]", "", _PREFIXES.sub("", name)).lower(): name for name in reversed(list(lines))}
    folded = {name.casefold(): name for name in lines}
    found = []
    for index, (part, usual) in enumerate(_USUAL_NAMES.items()):
        match = (
            folded.get(named[index].casefold())
            if named
            else next((plain[n] for n in usual if n in plain), None)
        )
        if match is None:
            lack = f"no joint '{named[index]}'." if named else f"no known {part}."
            raise RecordingError(
                f"{path}, lines {min(lines.values())} to {max(lines.values())}: the skeleton has {lack} "
                f"Give the option joints as HEAD,LEFT,RIGHT, from: {', '.join(list(lines)[:120])}."
            )
        found.append(match)
    return found


def in_unity_axes(
    path: Path, times: Floats, points: Sequence[Floats], head_rotation: Rotations, unit: float
) -> Recording:
    """Mirror right-handed data in x. `points` are the head and the wrists, each [N, 3]."""
    head, left, right = (each * [-unit, unit, unit] for each in points)
    quaternions = head_rotation.quaternions * [1, -1, -1, 1]
    quaternions *= np.where(quaternions[:, 3:] < 0, -1, 1)
    return Recording(str(path), times, head, quaternions, left, right)
