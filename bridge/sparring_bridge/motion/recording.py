"""What every format is read into."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparring_bridge.arousal.features import Feature
from sparring_bridge.arousal.stream import HandSpeeds
from sparring_bridge.arrays import Floats
from sparring_bridge.errors import SparringError
from sparring_bridge.formats.tables import read_lines

MAX_BYTES = 2**29
LOWEST_RATE, HIGHEST_RATE = 5, 10_000


class RecordingError(SparringError):
    """A recording that cannot be read."""


@dataclass(frozen=True)
class ReadOptions:
    """What a motion capture file may not say, or say wrongly."""

    fps: float | None = None
    joints: tuple[str, str, str] | None = None
    """The names of the head, the left wrist and the right wrist."""
    skeleton: Path | None = None
    """The .asf of an .amc."""

    def __post_init__(self) -> None:
        if self.fps is not None and not LOWEST_RATE <= self.fps <= HIGHEST_RATE:
            raise RecordingError(
                f"fps is {self.fps}. Give a frame rate from {LOWEST_RATE} to {HIGHEST_RATE:,}."
            )

    @staticmethod
    def split_joints(text: str | None) -> tuple[str, str, str] | None:
        """Read `HEAD,LEFT,RIGHT`."""
        if text is None:
            return None
        names = [name.strip() for name in text.split(",")]
        if len(names) != 3:
            raise RecordingError(
                f"joints is '{text}'. Name the head and both wrists, as in Head,LHand,RHand."
            )
        return names[0], names[1], names[2]


@dataclass(frozen=True)
class Recording:
    """N frames in Unity's axes (left-handed, y up), in metres. NaN is lost tracking."""

    source: str
    times: Floats  # [N] seconds, never falling
    head: Floats  # [N, 3]
    rotation: Floats  # [N, 4] as x, y, z, w; all NaN if the file has none
    left: Floats  # [N, 3]
    right: Floats  # [N, 3]

    def frames(self) -> Iterator[tuple[Any, ...]]:
        """Yield the arguments of `HandEmpathyAgent.update`."""
        for row, time in enumerate(self.times.tolist()):
            yield time, *(part[row].tolist() for part in (self.head, self.rotation, self.left, self.right))

    def require_feature(self, feature: Feature) -> None:
        """Refuse a feature that the file lacks the data for."""
        if feature is Feature.HEAD and np.isnan(self.rotation).all():
            raise RecordingError(f"{self.source} has no head rotation, which the feature 'head' needs.")

    def speeds(self, feature: Feature) -> Floats:
        """Return the samples [S, 2] that an agent would take from these frames."""
        self.require_feature(feature)
        stream = HandSpeeds(feature)
        samples = [w[-1].tolist() for frame in self.frames() for _, w in stream.push(*frame) if w is not None]
        return np.array(samples, np.float32).reshape(-1, 2)


class Lines:
    """A text file's lines that hold something, as words, with errors that name the line."""

    def __init__(self, path: Path) -> None:
        self.path, self.number = path, 0
        self._lines = self._read()

    def _read(self) -> Iterator[list[str]]:
        if self.path.stat().st_size > MAX_BYTES:
            raise RecordingError(f"{self.path} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
        for line in read_lines(self.path, RecordingError):
            self.number += 1
            if "\0" in line:
                raise self.error("this is not plain text. Save the file as UTF-8.")
            if (words := line.split()) and not words[0].startswith("#"):
                yield words

    def __iter__(self) -> Iterator[list[str]]:
        return self._lines

    def error(self, fault: str) -> RecordingError:
        """Return an error at the line last read."""
        return RecordingError(f"{self.path}, line {max(self.number, 1)}: {fault}")

    def numbers(self, words: list[str], count: int, what: str) -> list[float]:
        """Read exactly `count` finite numbers, with decimal points or commas."""
        if len(words) != count:
            cause = "The file is cut off or damaged" if len(words) < count else "The file is damaged"
            raise self.error(f"{what} has {len(words)} numbers, not {count}. {cause}: export it again.")
        try:
            values = [float(word.replace(",", ".")) for word in words]
        except ValueError:
            values = [math.nan]
        if not math.isfinite(sum(values)):
            raise self.error(f"{what} holds something that is not a number. Export the file again.")
        return values
