"""BVH motion capture.

The libraries for it fall short on users' files: pybvh 0.9 refuses joints with position channels, which
Blender writes, and bvhio 1.5 never returns from a file that is cut off.
"""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_bridge.motion.recording import HIGHEST_RATE, LOWEST_RATE, Lines, ReadOptions, Recording
from sparring_bridge.motion.rotations import Rotations
from sparring_bridge.motion.skeleton import CMU_UNIT, MAX_JOINTS, find_joints, in_unity_axes

_CHANNELS = {f"{axis}{kind}" for axis in "xyz" for kind in ("position", "rotation")}


@dataclass
class _Joint:
    name: str
    line: int
    parent: _Joint | None
    offset: list[float] = field(default_factory=lambda: [0.0] * 3)
    columns: dict[str, int] = field(default_factory=dict)  # by channel, in the file's order


def read_bvh(path: Path, options: ReadOptions) -> Recording:
    """Read the head and the wrists."""
    lines = Lines(path)
    joints = _read_hierarchy(lines)
    named = {joint.name: joint for joint in joints if joint.name}
    wanted = find_joints(path, {name: joint.line for name, joint in named.items()}, options.joints)
    fps, table = _read_motion(lines, sum(len(joint.columns) for joint in joints), options.fps)
    (head, rotation), (left, _), (right, _) = (_pose(named[name], table) for name in wanted)
    return in_unity_axes(path, np.arange(len(table)) / fps, (head, left, right), rotation, CMU_UNIT)


def _read_hierarchy(lines: Lines) -> list[_Joint]:
    joints: list[_Joint] = []
    joint, width = None, 0
    for first, *words in lines:
        keyword = first.upper()
        if keyword == "MOTION" and any(each.name for each in joints):
            if joint:
                raise lines.error(f"the joint {joint.name} is never closed with }}. Export the file again.")
            return joints
        if keyword in ("ROOT", "JOINT") or (keyword == "END" and joint):
            name = "" if keyword == "END" else " ".join(words).rstrip("{ ")
            joints.append(joint := _Joint(name, lines.number, joint))
            if len(joints) > MAX_JOINTS:
                raise lines.error(f"the skeleton is over the limit of {MAX_JOINTS:,} joints.")
        elif joint and keyword == "}":
            joint = joint.parent
        elif joint and keyword == "OFFSET":
            joint.offset = lines.numbers(words, 3, "OFFSET")
        elif joint and keyword == "CHANNELS":
            joint.columns = {word.lower(): width + index for index, word in enumerate(words[1:])}
            if words[:1] != [str(len(joint.columns))] or not joint.columns.keys() <= _CHANNELS:
                raise lines.error("the CHANNELS are cut off or unknown. Export the file again.")
            width += len(words) - 1
        elif joints and keyword != "{":
            raise lines.error(f"'{first[:40]}' does not belong in a BVH skeleton. Export the file again.")
    raise lines.error("the file ends before its MOTION, so it is cut off or is not BVH. Export it again.")


def _read_motion(lines: Lines, width: int, fps: float | None) -> tuple[float, Floats]:
    header = []
    for label in ("Frames", "Frame Time"):
        name, _, value = " ".join(next(iter(lines), [])).partition(":")
        if name.strip().lower() != label.lower():
            raise lines.error(
                f"'{label}:' should stand here. The file is cut off or damaged: export it again."
            )
        header += lines.numbers(value.split(), 1, label)
    frames, frame_time = header
    if fps is None and not 1 / HIGHEST_RATE <= frame_time <= 1 / LOWEST_RATE:
        raise lines.error(f"Frame Time is {frame_time:g} s, which cannot be right. Give the option fps.")
    values, count = array("d"), 0
    for count, words in enumerate(lines, 1):
        values.extend(lines.numbers(words, width, f"frame {count}"))
    if count != frames or count < 2:
        cause = (
            "It is cut off: export it again" if count < frames else "Correct that line, or export it again"
        )
        raise lines.error(f"the file ends after {count} frames, and 'Frames:' says {frames:g}. {cause}.")
    return fps or 1 / frame_time, np.frombuffer(values).reshape(count, width)


def _pose(joint: _Joint, table: Floats) -> tuple[Floats, Rotations]:
    """Return a joint's positions [N, 3] and rotations in the world, working from it up to the root."""
    position: Floats = np.zeros((len(table), 3))
    rotation = Rotations.identity(len(table))
    link: _Joint | None = joint
    while link:
        turns = {
            channel[0]: column for channel, column in link.columns.items() if channel.endswith("rotation")
        }
        own = Rotations.from_euler(list(turns), np.radians(table[:, list(turns.values())]))
        position, rotation = own.apply(position), own * rotation
        for index, axis in enumerate("xyz"):  # a position channel takes the place of the offset
            column = link.columns.get(f"{axis}position")
            position[:, index] += link.offset[index] if column is None else table[:, column]
        link = link.parent
    return position, rotation
