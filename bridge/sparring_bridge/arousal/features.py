"""The observation: how fast each hand's direction from the head changes, over the last second.

Training, generated motion and live play all go through these functions, at this one rate and scale.
"""

from __future__ import annotations

from enum import Enum

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_bridge.core.specs import ActionSpec, BehaviorSpec, SensorSpec

STEP = 0.02
"""Seconds between samples."""
SCALE = 15.0
"""Radians a second that read as 1."""
SAMPLES = 50
WINDOW = 2 * SAMPLES
"""Floats in an observation: left, right, left, right and so on, oldest first."""


class Feature(str, Enum):
    """The axes in which a hand's direction is taken."""

    TRACKING = "tracking"  # the play area's, so that turning the head gives zero
    HEAD = "head"  # the head's, as in Don't Panic, where looking around reads as movement

    @property
    def sensor_name(self) -> str:
        """The sensor's name carries the feature through the wire, checkpoints and model files."""
        return f"HandSpeeds_{self.value}"

    @property
    def spec(self) -> BehaviorSpec:
        """The behavior that observes this feature, and answers with one number in [-1, 1]."""
        return BehaviorSpec((SensorSpec(self.sensor_name, (WINDOW,)),), ActionSpec(continuous=1))

    @classmethod
    def of_sensor(cls, name: str) -> Feature | None:
        """Tell the feature from a sensor's name, which Unity prefixes if it does the stacking."""
        return next((feature for feature in cls if name.endswith(feature.sensor_name)), None)


def directions(feature: Feature, head: Floats, rotation: Floats, hands: Floats) -> Floats:
    """Return unit vectors [..., 2, 3] from `head` [..., 3] to `hands` [..., 2, 3]. NaN where there is none.

    `rotation` [..., 4] is the head's quaternion as x, y, z, w.
    """
    offsets = hands - head[..., None, :]
    if feature is Feature.HEAD:
        unit = unit_vectors(rotation)[..., None, :]
        twist = 2 * _cross(offsets, unit[..., :3])
        offsets = offsets + unit[..., 3:] * twist + _cross(twist, unit[..., :3])
    return unit_vectors(offsets)


def speeds(before: Floats, after: Floats) -> Floats:
    """Return the observation's values [..., 2], from directions that are one `STEP` apart."""
    return lengths(after - before) / (STEP * SCALE)


def lengths(vectors: Floats) -> Floats:
    """Return lengths along the last axis."""
    return np.sqrt((vectors * vectors).sum(axis=-1))


def unit_vectors(vectors: Floats) -> Floats:
    """Scale the last axis to length 1. A vector of no length becomes NaN."""
    sizes = lengths(vectors)[..., None]
    return vectors / np.where(sizes > 1e-9, sizes, np.nan)


def _cross(a: Floats, b: Floats) -> Floats:
    """`np.cross` takes several times as long on one frame."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def is_estimate(spec: BehaviorSpec) -> bool:
    """Whether a behavior's action is a reading of arousal, to which sampling would add only noise."""
    return any(Feature.of_sensor(sensor.name) for sensor in spec.sensors)


def windows(samples: Floats, stride: int = 1) -> Floats:
    """Return every `stride`-th full observation [W, 100] of samples [N, 2]."""
    if len(samples) < SAMPLES:
        return np.empty((0, WINDOW), samples.dtype)
    return np.lib.stride_tricks.sliding_window_view(samples.reshape(-1), WINDOW)[:: 2 * stride]
