"""Vector helpers. Vectors lie along the last axis."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Floats

TINY = 1e-12
_ONES = np.ones(3)


def dot(a: Floats, b: Floats) -> Floats:
    """Dot products. For rows of three, a matrix product is several times faster than `sum`."""
    return (a * b) @ _ONES


def length(vectors: Floats) -> Floats:
    """Lengths, kept above zero so that they can divide."""
    return np.sqrt(dot(vectors, vectors) + TINY**2)


def clamp(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """`np.clip`, without the checks that outweigh the work on small arrays."""
    return np.minimum(np.maximum(values, low), high)


def rotation(pitch: Floats, yaw: Floats, roll: Floats | None = None) -> Floats:
    """Return [..., 3, 3] whose rows are the right, up and forward axes, so that `local @ it` is world.

    The angles are Unity's, in degrees: roll about z, then pitch about x (nose down), then yaw about y.
    """
    pitch, yaw = np.radians(pitch), np.radians(yaw)
    sin_p, cos_p, sin_y, cos_y = np.sin(pitch), np.cos(pitch), np.sin(yaw), np.cos(yaw)
    right = cos_y, np.zeros_like(yaw), -sin_y
    up = sin_y * sin_p, cos_p, cos_y * sin_p
    forward = sin_y * cos_p, -sin_p, cos_y * cos_p
    axes = np.stack([*right, *up, *forward], axis=-1).reshape(*yaw.shape, 3, 3)
    if roll is not None:
        sin_r, cos_r = np.sin(np.radians(roll))[..., None], np.cos(np.radians(roll))[..., None]
        flat_right, flat_up = axes[..., 0, :].copy(), axes[..., 1, :].copy()
        axes[..., 0, :] = cos_r * flat_right + sin_r * flat_up
        axes[..., 1, :] = cos_r * flat_up - sin_r * flat_right
    return axes


def quaternion(pitch: Floats, yaw: Floats) -> Floats:
    """Return [..., 4] as x, y, z, w. Its sign follows the yaw as given, unwrapped."""
    half_pitch, half_yaw = np.radians(pitch) / 2, np.radians(yaw) / 2
    sin_p, cos_p, sin_y, cos_y = np.sin(half_pitch), np.cos(half_pitch), np.sin(half_yaw), np.cos(half_yaw)
    return np.stack([cos_y * sin_p, sin_y * cos_p, -sin_y * sin_p, cos_y * cos_p], axis=-1)
