"""Random shifts of camera images, as in DrQ-v2, so that the critics cannot learn pictures by heart."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sparring.rollout.features import sensor_columns
from sparring_bridge import BehaviorSpec, SensorKind, SensorSpec

_PIXELS_PER_SHIFT = 21  # DrQ-v2 shifts 84 pixels by up to 4
_SMALLEST_CAMERA = 36  # below this, a pixel is likely to be a cell of a board


def is_camera(sensor: SensorSpec) -> bool:
    """Tell a picture from a grid, in which a shift would move things to other cells."""
    if sensor.kind is not SensorKind.IMAGE or "grid" in sensor.name.lower():
        return False
    channels, *sides = sensor.shape
    has_colours = channels == 1 or channels % 3 == 0 or sensor.name.startswith("Stacking")
    return has_colours and min(sides) >= _SMALLEST_CAMERA


class RandomShifts:
    """Repeats the pixels at the edge that a shift uncovers."""

    def __init__(self, spec: BehaviorSpec, rng: np.random.Generator) -> None:
        places = zip(sensor_columns(spec), spec.sensors, strict=True)
        self._cameras, self._rng = [(part, each.shape) for part, each in places if is_camera(each)], rng

    def __call__(self, features: Tensor) -> Tensor:
        """Shift each camera of [B, inputs], in place."""
        for columns, (channels, height, width) in self._cameras:
            most = round(min(height, width) / _PIXELS_PER_SHIFT)
            images = features[:, columns].unflatten(1, (channels, height, width))
            crops = (
                functional.pad(images, [most] * 4, mode="replicate").unfold(2, height, 1).unfold(3, width, 1)
            )
            down, right = torch.from_numpy(self._rng.integers(2 * most + 1, size=(2, len(features))))
            images.copy_(crops[torch.arange(len(features)), :, down, right])
        return features
