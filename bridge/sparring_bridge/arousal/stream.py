"""From poses at any frame rate to hand speeds at 50 Hz, leaving out whatever is not movement."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from sparring_bridge.arousal.features import SAMPLES, SCALE, STEP, Feature, directions, unit_vectors
from sparring_bridge.arousal.jitter import JitterFilter
from sparring_bridge.arrays import Floats
from sparring_bridge.errors import SparringError

log = logging.getLogger(__name__)

Vector: TypeAlias = Iterable[float] | None

LONGEST_FRAME = 0.25
"""Seconds. A longer gap is a pause, and what the hands did in it is unknown."""

# A hand jumped, through a snap turn, recentring or a tracking fault, if it outran its own recent top speed.
_JUMP_FACTOR, _JUMP_MARGIN = 3.0, 6.0  # the margin is in radians a second
_TOP_SPEED_SECONDS = 0.3
_MOST_JUMPS = 2  # in a row: out and back. A third is a real, sudden start
_SHORTEST_FRAME = 1 / 120  # over less, tracker jitter would pass for speed
_PAUSES_TO_DOUBT = 20  # in a row, before the clock is suspected
_FARTHEST = 1e9
_ROUNDING = 1e-5  # seconds; times in files have few decimals


class _JumpFilter:
    """Judges each frame's move of one hand, or turn of the head."""

    def __init__(self) -> None:
        self._top_speed, self._jumps = 0.0, 0

    def is_jump(self, radians: float, seconds: float) -> bool:
        if math.isnan(radians):
            return False
        speed = radians / max(seconds, _SHORTEST_FRAME)
        if speed > _JUMP_FACTOR * self._top_speed + _JUMP_MARGIN and self._jumps < _MOST_JUMPS:
            self._jumps += 1
            return True
        self._top_speed, self._jumps = (
            max(speed, self._top_speed * math.exp(-seconds / _TOP_SPEED_SECONDS)),
            0,
        )
        return False


class HandSpeeds:
    """Takes one frame at a time, and keeps the observation. Recordings are read through it too."""

    def __init__(self, feature: Feature = Feature.TRACKING) -> None:
        self.feature = feature
        self.window: Floats = np.zeros((SAMPLES, 2), np.float32)
        """Oldest first. It starts as zeros."""
        self.samples = 0
        """How many have entered the window."""
        self._hands, self._head = (_JumpFilter(), _JumpFilter()), _JumpFilter()
        self._jitter = JitterFilter(), JitterFilter()
        self._time = self._origin = self._seconds = math.nan
        self._steps = 0  # since the origin, so that rounding does not add up
        self._frame = self._sampled = self._velocity = np.full((2, 3), np.nan)  # of the directions
        self._rotation = [math.nan] * 4
        self._head_has_left_zero = False
        self._pauses = 0

    def push(
        self,
        time: float,
        head_position: Vector,
        head_rotation: Vector,
        left_position: Vector,
        right_position: Vector,
    ) -> list[tuple[float, Floats | None]]:
        """Take a frame. Return each 50 Hz step that it passes: its time, and the window if any was seen."""
        if not math.isfinite(time):
            raise SparringError(f"The time is {time}. Give seconds on any steady clock.")
        rotation = _read(head_rotation, "head_rotation", 4)
        frame = self._directions(head_position, rotation, left_position, right_position)
        seconds, passed = time - self._time, []
        if seconds == 0:
            return []
        if 0 < seconds <= LONGEST_FRAME:
            self._pauses = 0
            self._forget_jumps(frame, rotation, seconds)
            passed = self._sample(frame, time, seconds)
        else:  # the first frame, a pause, or a clock that was reset
            self._origin, self._steps, self._sampled, self._seconds = time, 0, frame, math.nan
            self._pauses += 1
            if self._pauses == _PAUSES_TO_DOUBT:
                log.warning("Frames are %g apart, so nothing is read. Give the time in seconds.", seconds)
        self._time, self._frame, self._rotation = time, frame, rotation
        return passed

    def _directions(
        self, head_position: Vector, rotation: list[float], left: Vector, right: Vector
    ) -> Floats:
        head = _read(head_position, "head_position", 3)
        # Trackers report a lost pose as zeros. A head that has never been elsewhere is the caller's origin.
        self._head_has_left_zero |= any(head) and not math.isnan(head[0])
        points = np.array(
            [
                _unless_zero(head) if self._head_has_left_zero else head,
                _unless_zero(_read(left, "left_position", 3)),
                _unless_zero(_read(right, "right_position", 3)),
            ]
        )
        return directions(self.feature, points[0], np.array(rotation), points[1:])

    def _forget_jumps(self, frame: Floats, rotation: list[float], seconds: float) -> None:
        """Forget where a hand jumped from. Hands that hang hardly show a snap turn, but the head does."""
        turn = 2 * min(math.dist(self._rotation, rotation), math.dist(self._rotation, [-x for x in rotation]))
        snapped = self._head.is_jump(turn, seconds)
        moves = map(math.dist, self._frame.tolist(), frame.tolist())
        known = [
            not hand.is_jump(move, seconds) and not snapped
            for hand, move in zip(self._hands, moves, strict=True)
        ]
        if not all(known):
            self._frame = np.where(np.array(known)[:, None], self._frame, np.nan)
            self._sampled = np.where(np.isnan(self._frame), np.nan, self._sampled)

    def _sample(self, frame: Floats, time: float, seconds: float) -> list[tuple[float, Floats | None]]:
        """Follow a parabola through the last three frames. A line would smooth more at lower frame rates."""
        velocity, passed = (frame - self._frame) / max(seconds, _ROUNDING), []
        while (due := self._origin + (self._steps + 1) * STEP) <= time + _ROUNDING:
            self._steps += 1
            now = frame + velocity * (due - time)
            if self._seconds > seconds / 2:  # over a much shorter frame, the velocity is mostly jitter
                bend = (velocity - self._velocity) * (
                    (due - time) * (due - self._time) / (seconds + self._seconds)
                )
                now += np.where(np.isnan(bend), 0, bend)
            now = unit_vectors(now)
            passed.append((due, self._add(now - self._sampled)))
            self._sampled = frame if due >= time - _ROUNDING else now
        self._velocity, self._seconds = velocity, seconds
        return passed

    def _add(self, steps: Floats) -> Floats | None:
        """Take each hand's change of direction [2, 3]. If one is lost, the other stands for both."""
        moves = [jitter.movement(step) for jitter, step in zip(self._jitter, steps.tolist(), strict=True)]
        seen = [move / (STEP * SCALE) for move in moves if not math.isnan(move)]
        if not seen:
            return None
        self.window = np.concatenate([self.window[1:], [[seen[0], seen[-1]]]], dtype=np.float32)
        self.samples += 1
        return self.window


def _read(vector: Any, name: str, size: int) -> list[float]:
    """Return NaNs for a pose that is missing, not finite or absurd."""
    try:
        values = (
            [math.nan] * size if vector is None else [math.nan if v is None else float(v) for v in vector]
        )
    except (TypeError, ValueError):
        values = []
    if len(values) != size:
        raise SparringError(
            f"{name} is {vector!r:.80}. Give {', '.join('xyzw'[:size])}, or None if it is lost."
        )
    return values if math.hypot(*values) < _FARTHEST else [math.nan] * size


def _unless_zero(point: list[float]) -> list[float]:
    return point if any(point) else [math.nan] * 3
