"""Generated people, moving their hands at a known arousal.

Arousal sets the pace: the hands' mean speed around the head rises geometrically with it, across the range
found in CMU's acted scenes. It also quickens the rhythm. All else is drawn apart from it: build, tempo, the
share of each hand, the activity, unsteadiness, tracker noise, walking and looking around.

Real people also differ in pace at one arousal. These do not, because no second of movement could tell the
two apart; that is what calibration is for. So this tests a learner, and says nothing about players.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring_bridge.arousal.features import SCALE, STEP, Feature, directions, lengths, speeds, unit_vectors
from sparring_bridge.arrays import Floats, Ints

ACTIVITIES = ("waving", "circling", "jabbing", "scribbling")
MOST_AROUSAL = 0.9
_PACES = 0.012, 0.25  # at an arousal of -1 and of 1, in the observation's units
_TEMPOS = 1.0, 1.6  # cycles a second when calm; at full arousal, twice that
_UNSTEADINESS = 0.03  # of a stroke's size and timing
_TRACKER_NOISE = 0.00002, 0.0001  # metres
_UP = np.array([0.0, 1.0, 0.0])


class Takes(NamedTuple):
    """T takes of F frames at 50 Hz, each by another person."""

    arousal: Floats  # [T]
    activity: Ints  # [T], an index of ACTIVITIES
    head: Floats  # [T, F, 3]
    rotation: Floats  # [T, F, 4]
    hands: Floats  # [T, F, 2, 3]

    def speeds(self, feature: Feature) -> Floats:
        """Return the observation's samples, [T, F - 1, 2]."""
        ways = directions(feature, self.head, self.rotation, self.hands)
        return speeds(ways[:, :-1], ways[:, 1:]).astype(np.float32)


def generate_takes(rng: np.random.Generator, count: int, frames: int, arousal: Floats | None = None) -> Takes:
    """Draw `count` people, each with an activity and, unless it is given, an arousal."""
    arousal = rng.uniform(-MOST_AROUSAL, MOST_AROUSAL, count) if arousal is None else arousal
    activity, time = rng.integers(len(ACTIVITIES), size=count), STEP * np.arange(frames)
    excitement = (arousal + 1) / 2

    tempo = rng.uniform(*_TEMPOS, count) * (1 + excitement)
    lag = rng.choice([0, 0.5], count) + rng.normal(0, 0.1, count)  # the hands move together, or in turn
    cycles = tempo[:, None] * time + rng.random((count, 1)) + _UNSTEADINESS * _wander(rng, count, time)
    strokes = _strokes(activity, np.stack([cycles, cycles + lag[:, None]], axis=2))
    strokes *= 1 + _UNSTEADINESS * np.stack([_wander(rng, count, time) for _ in range(2)], axis=2)[..., None]

    left_share = rng.uniform(0.1, 0.9, count)
    pace = SCALE * _PACES[0] * (_PACES[1] / _PACES[0]) ** excitement
    ways = _ways(rng, strokes, 2 * pace[:, None] * np.column_stack([left_share, 1 - left_share]))

    height = rng.uniform(1.45, 1.9, count)
    head, rotation = _walk_and_look(rng, height, time)
    reach = height[:, None] * rng.uniform(0.25, 0.38, (count, 2))
    stretch = 1 + 0.15 * strokes[..., 0] / np.abs(strokes[..., 0]).max() * (activity == 2)[:, None, None]
    hands = head[:, :, None] + ways * (reach[:, None] * stretch)[..., None]
    hands += rng.uniform(*_TRACKER_NOISE, (count, 1, 1, 1)) * rng.standard_normal(hands.shape)
    return Takes(arousal, activity, head, rotation, hands)


def _wander(rng: np.random.Generator, count: int, time: Floats) -> Floats:
    """Return slow, smooth noise [T, F], mostly within ±1."""
    rates, phases = rng.uniform(0.2, 0.8, (2, count, 1)), rng.random((2, count, 1))
    return 0.5 * np.sin(2 * np.pi * (rates * time + phases)).sum(axis=0)


def _strokes(activity: Ints, cycles: Floats) -> Floats:
    """Return each hand's place on its path, [T, F, 2, 2], from the cycles that it has made [T, F, 2]."""
    strokes = np.zeros((*cycles.shape, 2))
    for index, name in enumerate(ACTIVITIES):
        rows = activity == index
        angle = 2 * np.pi * cycles[rows]
        if name == "jabbing":  # out and back with the least jerk, resting at each end
            share = np.clip((2 * np.abs(cycles[rows] % 1 - 0.5) - 0.1) / 0.8, 0, 1)
            strokes[rows, ..., 0] = 2 * share**3 * (10 - 15 * share + 6 * share**2) - 1
        else:
            strokes[rows, ..., 0] = np.sin(angle)
            strokes[rows, ..., 1] = {"waving": 0, "circling": 0.7, "scribbling": 0.5}[name] * np.cos(
                angle * (1.7 if name == "scribbling" else 1)
            )
    return strokes


def _ways(rng: np.random.Generator, strokes: Floats, paces: Floats) -> Floats:
    """Lay the paths around the head, as directions [T, F, 2, 3], at the size that gives `paces` [T, 2]."""
    count = len(strokes)
    bearing = rng.uniform(-np.pi, np.pi, (count, 1)) + rng.uniform(0.2, 0.8, (count, 2)) * [-1, 1]
    dip = rng.uniform(0.3, 1.1, (count, 2))
    rest = np.stack([np.cos(dip) * np.sin(bearing), -np.sin(dip), np.cos(dip) * np.cos(bearing)], axis=2)
    sideways = unit_vectors(np.cross(_UP, rest))
    upward, tilt = np.cross(rest, sideways), rng.uniform(0, 2 * np.pi, (count, 2, 1))
    along, across = (
        np.cos(tilt) * sideways + np.sin(tilt) * upward,
        np.cos(tilt) * upward - np.sin(tilt) * sideways,
    )
    moves = strokes[..., :1] * along[:, None] + strokes[..., 1:] * across[:, None]
    extent, ways, size = lengths(moves)[..., None] + 1e-12, moves, np.ones((count, 1, 2, 1))
    for _ in range(2):  # a large path on a sphere is shorter than on a plane, which the second pass mends
        size *= (paces * STEP / lengths(np.diff(ways, axis=1)).mean(axis=1))[:, None, :, None]
        ways = np.cos(size * extent) * rest[:, None] + np.sin(size * extent) / extent * moves
    return ways


def _walk_and_look(rng: np.random.Generator, height: Floats, time: Floats) -> tuple[Floats, Floats]:
    """Return the head's positions [T, F, 3] and rotations [T, F, 4]. Half stand, and half keep their gaze."""
    count = len(height)
    stride = rng.uniform(0.3, 1.2, (count, 1)) * (rng.random((count, 1)) < 0.5)
    x, z = (stride * _wander(rng, count, time / 4) for _ in range(2))
    y = 0.93 * height[:, None] + 0.02 * stride * np.sin(2 * np.pi * (1.8 * time + rng.random((count, 1))))
    glance = rng.uniform(0.2, 1.0, (count, 1)) * (rng.random((count, 1)) < 0.5)
    yaw = (rng.uniform(-np.pi, np.pi, (count, 1)) + glance * _wander(rng, count, time)) / 2
    pitch = 0.3 * glance * _wander(rng, count, time) / 2
    sin_p, cos_p, sin_y, cos_y = np.sin(pitch), np.cos(pitch), np.sin(yaw), np.cos(yaw)
    return np.stack([x, y, z], axis=2), np.stack(
        [cos_y * sin_p, sin_y * cos_p, -sin_y * sin_p, cos_y * cos_p], axis=2
    )
