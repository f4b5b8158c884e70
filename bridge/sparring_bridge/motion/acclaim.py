"""Acclaim's ASF skeletons and AMC motions, in which CMU's database is published."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_bridge.motion.recording import Lines, ReadOptions, Recording, RecordingError
from sparring_bridge.motion.rotations import Rotations
from sparring_bridge.motion.skeleton import MAX_JOINTS, find_joints, in_unity_axes

CMU_FPS = 120
"""An .amc states no rate. Most of CMU's have this one, and some 60."""
_INCH = 0.0254
_FREEDOMS = {"tx", "ty", "tz", "rx", "ry", "rz"}


@dataclass
class _Bone:
    name: str = ""
    line: int = 0
    parent: str = ""
    direction: list[float] = field(default_factory=lambda: [0.0] * 3)
    length: float = 0
    axis: list[float] = field(default_factory=lambda: [0.0] * 3)
    axis_order: str = "xyz"
    freedoms: list[str] = field(default_factory=list)


class _Skeleton:
    def __init__(self, path: Path) -> None:
        self.path, self.unit, self.to_radians = path, _INCH, np.pi / 180
        lines, section = Lines(path), ""
        bone = _Bone("root")
        self.bones = {"root": bone}
        for first, *words in lines:
            keyword = first.lower()
            if keyword.startswith(":"):
                section = keyword
                if section == ":root":
                    bone = self.bones["root"]
                    bone.line = lines.number
            elif section == ":units":
                self._read_unit(lines, keyword, words)
            elif section == ":bonedata" and keyword == "begin":
                bone = _Bone(line=lines.number)
            elif section in (":root", ":bonedata"):
                self._read_field(lines, bone, keyword, words)
            elif section == ":hierarchy" and keyword == "end":
                return
            elif section == ":hierarchy" and keyword != "begin":
                self._adopt(lines, keyword, [word.lower() for word in words])
        raise lines.error(
            "the file ends before its :hierarchy does, so it is cut off or is not ASF. Get it again."
        )

    def _read_unit(self, lines: Lines, keyword: str, words: list[str]) -> None:
        if keyword == "length":
            (per_inch,) = lines.numbers(words, 1, "length")
            if per_inch <= 0:
                raise lines.error("the unit of length must be above 0.")
            self.unit = _INCH / per_inch
        elif keyword == "angle" and "".join(words).lower().startswith("rad"):
            self.to_radians = 1

    def _read_field(self, lines: Lines, bone: _Bone, keyword: str, words: list[str]) -> None:
        if keyword == "name":
            bone.name = " ".join(words).lower()
            self.bones[bone.name] = bone
            if len(self.bones) > MAX_JOINTS:
                raise lines.error(f"the skeleton is over the limit of {MAX_JOINTS:,} bones.")
        elif keyword == "direction":
            bone.direction = lines.numbers(words, 3, keyword)
        elif keyword == "length":
            (bone.length,) = lines.numbers(words, 1, keyword)
        elif keyword == "orientation":
            bone.axis = lines.numbers(words, 3, keyword)
        elif keyword == "axis":
            bone.axis_order = "".join(words[-1:]).lower()
            if sorted(bone.axis_order) != ["x", "y", "z"]:
                raise lines.error("axis must end in an order, such as XYZ. The file is cut off or damaged.")
            if bone.name != "root":
                bone.axis = lines.numbers(words[:-1], 3, keyword)
        elif keyword in ("dof", "order"):
            bone.freedoms = [word.lower() for word in words]
            if not set(bone.freedoms) <= _FREEDOMS:
                raise lines.error(f"{keyword} may list only {', '.join(sorted(_FREEDOMS))}.")

    def _adopt(self, lines: Lines, parent: str, children: list[str]) -> None:
        for name in (parent, *children):
            if name not in self.bones:
                raise lines.error(f"the hierarchy names the bone '{name[:40]}', which :bonedata lacks.")
        for child in children:
            self.bones[child].parent = parent

    def chain(self, name: str) -> list[_Bone]:
        """Return a bone and its ancestors, up to the root."""
        chain = [self.bones[name]]
        while chain[-1].name != "root":
            if not chain[-1].parent or len(chain) > len(self.bones):
                raise RecordingError(
                    f"{self.path}, line {chain[0].line}: the hierarchy does not join {name} to root."
                )
            chain.append(self.bones[chain[-1].parent])
        return chain


def read_amc(path: Path, options: ReadOptions) -> Recording:
    """Read the head and the wrists. A joint is the start of the bone of its name."""
    skeleton = _Skeleton(options.skeleton or _find_skeleton(path))
    wanted = find_joints(
        skeleton.path, {name: bone.line for name, bone in skeleton.bones.items()}, options.joints
    )
    chains = [skeleton.chain(name) for name in wanted]
    frames, values = _read_frames(Lines(path), skeleton)
    (head, rotation), (left, _), (right, _) = (_pose(chain, values, skeleton.to_radians) for chain in chains)
    times = (frames - frames[0]) / (options.fps or CMU_FPS)
    return in_unity_axes(path, times, (head, left, right), rotation, skeleton.unit)


def _find_skeleton(path: Path) -> Path:
    """CMU names a subject's skeleton 01.asf, and the trials 01_01.amc and so on."""
    beside = {each.stem.lower(): each for each in path.parent.iterdir() if each.suffix.lower() == ".asf"}
    subject = path.stem.partition("_")[0]
    found = beside.get(path.stem.lower()) or beside.get(subject.lower())
    if found is None:
        raise RecordingError(
            f"{path} needs its skeleton. Put {subject}.asf beside it, or give the option skeleton."
        )
    return found


def _read_frames(lines: Lines, skeleton: _Skeleton) -> tuple[Floats, dict[str, Floats]]:
    """Return the frames' numbers [N], and each moving bone's values [N, freedoms] with angles in radians."""
    moving = {name: bone for name, bone in skeleton.bones.items() if bone.freedoms}
    values, frames, to_radians = {name: array("d") for name in moving}, array("d"), skeleton.to_radians
    owed: set[str] = set()

    def require_whole_frame() -> None:
        if owed:
            raise lines.error(
                f"frame {frames[-1]:g} lacks the bone {min(owed)}. The file is cut off or damaged."
            )

    for first, *words in lines:
        name = first.lower()
        if name.startswith(":"):
            to_radians = {":degrees": np.pi / 180, ":radians": 1}.get(name, to_radians)
        elif name.isdecimal() and not words:
            require_whole_frame()
            (number,) = lines.numbers([name], 1, "the frame's number")
            if frames and number <= frames[-1]:
                raise lines.error(
                    f"time runs backwards: frame {number:g} follows {frames[-1]:g}. Split the file."
                )
            frames.append(number)
            owed = set(moving)
        elif name in owed:
            owed.remove(name)
            values[name].extend(lines.numbers(words, len(moving[name].freedoms), name))
        elif frames and (words or name not in skeleton.bones or name in moving):
            raise lines.error(
                f"'{first[:40]}' is cut off, repeated, or not a moving bone of {skeleton.path}."
            )
    require_whole_frame()
    if len(frames) < 2:
        raise lines.error("the file has fewer than two frames, so it is cut off or is not AMC.")
    tables: dict[str, Floats] = {name: np.empty((len(frames), 0)) for name in skeleton.bones}
    for name, bone in moving.items():
        scales = [to_radians if freedom.startswith("r") else 1 for freedom in bone.freedoms]
        tables[name] = np.array(values[name]).reshape(len(frames), -1) * scales
    return np.array(frames), tables


def _pose(chain: list[_Bone], values: dict[str, Floats], to_radians: float) -> tuple[Floats, Rotations]:
    """Return where the chain's first bone starts [N, 3], and its rotations, in the world."""
    count = len(values["root"])
    start, end, rotation = np.zeros((count, 3)), np.zeros((count, 3)), Rotations.identity(count)
    for bone in reversed(chain):
        columns = dict(zip(bone.freedoms, values[bone.name].T, strict=True))
        shift = np.column_stack([columns.get(f"t{axis}", np.zeros(count)) for axis in "xyz"])
        start = end + rotation.apply(shift)
        # Acclaim turns about fixed axes, which is the reverse order about moving ones.
        order = bone.axis_order[::-1]
        angles = np.array([[bone.axis["xyz".index(axis)] for axis in order]])
        own_axes = Rotations.from_euler(order, to_radians * angles)
        turns = [index for index, freedom in enumerate(bone.freedoms) if freedom.startswith("r")][::-1]
        motion = Rotations.from_euler(
            [bone.freedoms[index][1] for index in turns], values[bone.name][:, turns]
        )
        rotation = rotation * own_axes * motion * own_axes.inverse()
        end = start + rotation.apply(np.multiply(bone.direction, bone.length))
    return start, rotation
