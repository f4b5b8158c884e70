"""The picture of a game that has no painter: what an agent observes, and what it does."""

from __future__ import annotations

import numpy as np

from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Floats
from sparring_mock.film.canvas import (
    BLUE,
    GREY,
    HEIGHT,
    NIGHT,
    PANEL,
    TOP,
    WHITE,
    YELLOW,
    Canvas,
    Colour,
    mix,
)

_LEFT, _RIGHT = 200, 624
_MOST_ROWS, _MOST_VALUES, _MOST_LABELLED = 14, 140, 10


def paint_dials(spec: BehaviorSpec, entry: Steps, answer: Actions, canvas: Canvas, moment: float) -> None:
    """Draw bars or a picture for each sensor, and then the actions. `entry` and `answer` hold one agent."""
    actions = spec.actions
    rows = [(s.name, values[0], BLUE) for s, values in zip(spec.sensors, entry.observations, strict=True)]
    rows = rows[: _MOST_ROWS - 2]
    if actions.continuous:
        rows.append(("continuous actions", answer.continuous[0], YELLOW))
    branches = list(zip(answer.discrete[0], actions.branch_slices, strict=True))[: _MOST_ROWS - len(rows)]
    pitch = min(90, (HEIGHT - TOP - 16) / (len(rows) + len(branches) or 1))
    middle = (TOP + HEIGHT - pitch * (len(rows) + len(branches) - 1)) / 2
    for name, values, colour in rows:
        canvas.text((_LEFT - 10, middle), name if len(name) <= 28 else f"...{name[-25:]}", align="right")
        if values.ndim == 3:
            _picture(canvas, values, middle, 0.42 * pitch)
        else:
            _bars(canvas, values.ravel()[:_MOST_VALUES], middle, 0.42 * pitch, colour)
        middle += pitch
    for index, (choice, branch) in enumerate(branches):
        canvas.text((_LEFT - 10, middle), f"branch {index}", align="right")
        allowed = entry.allowed[0, branch][:_MOST_VALUES]
        width, reach = min(60, (_RIGHT - _LEFT) / len(allowed)), min(16, 0.42 * pitch)
        for each, is_allowed in enumerate(allowed):
            left, colour = _LEFT + each * width, YELLOW if each == choice else PANEL if is_allowed else NIGHT
            canvas.box((left, middle - reach), (left + 0.9 * width, middle + reach), colour, 4)
            if width > 20:
                label = NIGHT if each == choice else WHITE if is_allowed else mix(NIGHT, GREY, 0.5)
                canvas.text((left + 0.45 * width, middle), str(each), label, align="middle")
        middle += pitch


def _picture(canvas: Canvas, planes: Floats, middle: float, reach: float) -> None:
    """Draw [C, H, W]: three planes as colours, and any other number as their mean in grey."""
    colours = planes if len(planes) == 3 else planes.mean(axis=0, keepdims=True).repeat(3, axis=0)
    width = min(2 * reach * planes.shape[2] / planes.shape[1], _RIGHT - _LEFT)
    canvas.paste((_LEFT, middle - reach), (width, 2 * reach), (255 * colours.clip(0, 1)).transpose(1, 2, 0))


def _bars(canvas: Canvas, values: Floats, middle: float, reach: float, colour: Colour) -> None:
    canvas.box((_LEFT, middle - reach), (_RIGHT, middle + reach), PANEL, 4)
    width = (_RIGHT - _LEFT) / max(len(values), 1)
    heights = 0.95 * reach * values / max(1, np.abs(values).max(initial=0))
    for index, (value, height) in enumerate(zip(values, heights, strict=True)):
        left = _LEFT + index * width
        canvas.box((left + 0.15 * width, middle), (left + 0.85 * width, middle - height), colour)
        if len(values) <= _MOST_LABELLED and reach > 20:
            at = left + width / 2, middle + (10 if value >= 0 else -10)
            canvas.text(at, f"{value:.2f}".rstrip("0").rstrip("."), WHITE, 11, "middle")
