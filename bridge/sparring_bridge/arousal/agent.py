"""Arousal in a running game."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from typing import NamedTuple

from sparring_bridge.arousal.features import SAMPLES, STEP, WINDOW, Feature
from sparring_bridge.arousal.model import LEAST_SPAN, ArousalModel, ArousalRange
from sparring_bridge.arousal.stream import HandSpeeds, Vector
from sparring_bridge.errors import SparringError


class Inference(NamedTuple):
    """Don't Panic's `Vector3`: the filtered arousal twice, then 0."""

    x: float
    y: float
    z: float = 0.0


class HandEmpathyAgent:
    """Reads how agitated a player is. Subclass it and write `on_new_prediction`, or pass a callback.

    Call `update` on every frame. Predictions come 50 times a second, whatever the frame rate.
    """

    def __init__(
        self,
        callback: Callable[[Inference], object] | None = None,
        *,
        model: str | os.PathLike[str] | None = None,
        filter_beta: float = 0.5,
        feature: Feature | str | None = None,
    ) -> None:
        """`filter_beta` is the share of each prediction that is let through. Don't Panic plays with 0.01."""
        if not 0 < filter_beta <= 1:
            raise SparringError(f"filter_beta is {filter_beta}. Give a number above 0 and at most 1.")
        if callback is not None and not callable(callback):
            raise SparringError("The first argument is the callback. Give a model as model=PATH.")
        self.model = ArousalModel(model, feature)
        self.filter_beta = filter_beta
        self.range = self.model.range
        """What `panic_level` takes for 0 and 1. Store it to keep a calibration."""
        self._callback = callback
        self.reset()

    def reset(self) -> None:
        """Forget all movement, as for a new scene. A finished calibration stays."""
        self.arousal = 0.0
        """The filtered prediction, in [-1, 1]."""
        self.prediction = 0.0
        """The latest prediction, before the filter."""
        self.prediction_time, self.is_tracking = math.nan, False
        """When the latest prediction was for, and whether a hand was seen then."""
        self._speeds = HandSpeeds(self.model.feature)
        self._baseline_total, self._baseline_count, self._baseline_wanted = 0.0, 0, 0

    @property
    def panic_level(self) -> float:
        """The arousal within `range`, from 0 for calm to 1 for panic."""
        return self.range.level(self.arousal)

    def on_new_prediction(self, inference: Inference) -> None:
        """React to a prediction. This does nothing unless overridden."""

    def update(
        self,
        time: float,
        head_position: Vector,
        head_rotation: Vector,
        left_position: Vector,
        right_position: Vector,
    ) -> float:
        """Take one frame's poses in the tracking space, and return the arousal.

        `time` is in seconds, and the rotation a quaternion x, y, z, w. A lost pose may be None, NaN or zeros.
        """
        for due, window in self._speeds.push(
            time, head_position, head_rotation, left_position, right_position
        ):
            self.prediction_time, self.is_tracking = due, window is not None
            if window is not None:  # with nothing seen, the reading holds
                self.prediction = self.model.predict(window.reshape(1, WINDOW)).item()
                self.arousal += self.filter_beta * (self.prediction - self.arousal)
                if self.is_calibrating and self._speeds.samples >= SAMPLES:
                    self._add_to_baseline()
            inference = Inference(self.arousal, self.arousal)
            self.on_new_prediction(inference)
            if self._callback:
                self._callback(inference)
        return self.arousal

    def calibrate(self, seconds: float = 10) -> None:
        """Take the next so many seconds of tracked movement for this player's calm."""
        if not STEP <= seconds < math.inf:
            raise SparringError(f"A calibration of {seconds} s is not possible. Give a few seconds.")
        self._baseline_total, self._baseline_count, self._baseline_wanted = 0.0, 0, round(seconds / STEP)

    @property
    def is_calibrating(self) -> bool:
        """Whether `calibrate` is still gathering."""
        return self._baseline_count < self._baseline_wanted

    def _add_to_baseline(self) -> None:
        self._baseline_total += self.prediction
        self._baseline_count += 1
        if not self.is_calibrating:
            # A restless player must still be able to reach panic.
            calm = min(self._baseline_total / self._baseline_count, 1 - LEAST_SPAN)
            self.range = ArousalRange(calm, max(self.model.range.panic, calm + LEAST_SPAN))
