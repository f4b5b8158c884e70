"""Drawing what a ray sensor sees."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import GREY, PANEL, Canvas, Colour, mix
from sparring_mock.ray_sensor import RaySensor


def paint_rays(
    canvas: Canvas,
    sensor: RaySensor,
    observation: Floats,
    position: Floats,
    yaw: float,
    to_pixels: Callable[[Floats], Floats],
    colours: Mapping[str, Colour],
) -> None:
    """Draw one agent's rays up to their hits, in the colour of the tag that each reports."""
    readings, angles = observation.reshape(len(sensor.angles), -1), np.radians(yaw + sensor.angles)
    ends = position + sensor.ray_length * readings[:, -1:] * np.stack(
        [np.sin(angles), np.cos(angles)], axis=1
    )
    for reading, end in zip(readings, to_pixels(ends), strict=True):
        colour = colours[sensor.detectable_tags[reading[:-2].argmax()]] if reading[:-2].any() else GREY
        canvas.line([to_pixels(position), end], mix(PANEL, colour, 5 / 9))
        if not reading[-2]:
            canvas.disc(end, 2.5, colour)
