"""A frame to draw on, in the few colours that all games share."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

Colour: TypeAlias = tuple[int, int, int]

WIDTH, HEIGHT = 640, 360
TOP = 32
"""Above this lies the caption."""

NIGHT: Colour = 15, 20, 30
PANEL: Colour = 30, 39, 55
GREY: Colour = 112, 126, 148
WHITE: Colour = 236, 240, 246
RED: Colour = 242, 92, 92
BLUE: Colour = 84, 156, 255
GREEN: Colour = 78, 204, 144
YELLOW: Colour = 255, 205, 86
_COLOURS = NIGHT, PANEL, GREY, WHITE, RED, BLUE, GREEN, YELLOW
_OVERSAMPLING = 2  # Pillow draws no smooth edges itself


def mix(first: Colour, second: Colour, share: float) -> Colour:
    """Return `first`, with this share of `second`."""
    red, green, blue = (round(a + share * (b - a)) for a, b in zip(first, second, strict=True))
    return red, green, blue


@functools.cache
def _palette() -> Image.Image:
    """One for all frames, so that nothing flickers and only what moved has to be stored."""
    blends = [mix(a, b, share / 9) for a, b in itertools.combinations(_COLOURS, 2) for share in range(1, 9)]
    image = Image.new("P", (1, 1))
    image.putpalette([channel for colour in (*_COLOURS, *blends) for channel in colour])
    return image


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size * _OVERSAMPLING)


def _scaled(points: ArrayLike) -> list[float]:
    # Kept near the frame, since Pillow takes its time over a shape that is miles wide.
    return (_OVERSAMPLING * np.clip(points, -10 * WIDTH, 10 * WIDTH)).ravel().tolist()


class Canvas:
    """Points are (x, y) in pixels from the top left."""

    def __init__(self) -> None:
        self._image = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), NIGHT)
        self._draw = ImageDraw.Draw(self._image)

    def box(self, corner: ArrayLike, opposite: ArrayLike, colour: Colour, radius: float = 0) -> None:
        """Fill a rectangle, with corners rounded by `radius`."""
        bounds = [round(each) for each in _scaled(np.sort([corner, opposite], axis=0))]  # type: ignore[arg-type]
        most = min(bounds[2] - bounds[0], bounds[3] - bounds[1]) // 2 - 1
        self._draw.rounded_rectangle(bounds, max(0, min(round(radius * _OVERSAMPLING), most)), colour)

    def paste(self, corner: tuple[float, float], size: tuple[float, float], pixels: ArrayLike) -> None:
        """Stretch [H, W, 3] values from 0 to 255 over a rectangle."""
        left, top, width, height = (max(1, round(each * _OVERSAMPLING)) for each in (*corner, *size))
        image = Image.fromarray(np.ascontiguousarray(pixels, np.uint8))
        self._image.paste(image.resize((width, height), Image.Resampling.NEAREST), (left, top))

    def disc(self, centre: ArrayLike, radius: float, colour: Colour, rim: float = 0) -> None:
        """Fill a circle, or draw only a rim this wide."""
        bounds = _scaled(np.add(centre, [[-radius], [radius]]))
        self._draw.ellipse(bounds, None if rim else colour, colour, round(rim * _OVERSAMPLING))

    def line(self, points: ArrayLike | Sequence[ArrayLike], colour: Colour, width: float = 1) -> None:
        """Join [N, 2] points."""
        self._draw.line(_scaled(np.array(points)), colour, round(width * _OVERSAMPLING), "curve")

    def polygon(self, points: ArrayLike | Sequence[ArrayLike], colour: Colour) -> None:
        """Fill the shape with these [N, 2] corners."""
        self._draw.polygon(_scaled(np.array(points)), colour)

    def text(
        self, at: ArrayLike, words: str, colour: Colour = GREY, size: int = 12, align: str = "left"
    ) -> None:
        """Write one line, centred on the point's height. `align` is left, middle or right."""
        x, y = _scaled(at)
        self._draw.text((x, y), " ".join(words.split()), colour, _font(size), anchor=f"{align[0]}m")

    def frame(self) -> Image.Image:
        """Return the finished picture, in the shared palette."""
        return self._image.reduce(_OVERSAMPLING).quantize(palette=_palette(), dither=Image.Dither.NONE)
