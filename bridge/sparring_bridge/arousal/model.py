"""An `.onnx` model that turns a second of hand speeds into arousal."""

from __future__ import annotations

import json
import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring_bridge.arousal.features import WINDOW, Feature
from sparring_bridge.arrays import Floats
from sparring_bridge.errors import ModelError, SparringError
from sparring_bridge.formats.onnx_model import OnnxPolicy, load_model, recorded_sensors

SHIPPED_MODEL = Path(__file__).with_name("hand_empathy.onnx")
RANGE_KEY = "arousal_range"
"""In a model's metadata: [calm, panic] as JSON."""

_PROBE_SPEEDS = 0.012, 0.25  # the 5th and 95th percentiles of CMU's acted scenes
LEAST_SPAN = 0.25


class ArousalRange(NamedTuple):
    """The readings that a game takes for fully calm and for full panic."""

    calm: float
    panic: float

    def level(self, arousal: float) -> float:
        """Return where a reading lies, clamped to [0, 1]."""
        return min(max((arousal - self.calm) / (self.panic - self.calm), 0.0), 1.0)


class ArousalModel:
    """Any ML-Agents model of 100 observations and one continuous action. It never samples."""

    def __init__(
        self, path: str | os.PathLike[str] | None = None, feature: Feature | str | None = None
    ) -> None:
        """By default the shipped model. `feature` is for files that do not record theirs."""
        path = SHIPPED_MODEL if path is None else Path(path).expanduser()
        model = load_model(path)
        recorded = next(filter(None, map(Feature.of_sensor, recorded_sensors(model))), None)
        if feature not in (None, *Feature):
            raise SparringError(f"The feature '{feature}' is neither 'tracking' nor 'head'.")
        if recorded and feature not in (None, recorded):
            raise ModelError(f"{path} was trained on the feature '{recorded.value}', and needs that one.")
        self.feature = recorded or Feature(feature or Feature.TRACKING)
        self._label = str(path)
        self._policy = OnnxPolicy(model, self.feature.spec, label=self._label, deterministic=True)
        self.range = self._read_range({each.key: each.value for each in model.metadata_props}.get(RANGE_KEY))

    def predict(self, windows: Floats) -> Floats:
        """Return [W] in [-1, 1] for observations [W, 100]."""
        answers = self._policy.answer([np.asarray(windows, np.float32)]).continuous[:, 0]
        if not np.isfinite(answers).all():
            raise ModelError(f"{self._label} answered with NaN or infinity. Train or export it again.")
        return np.minimum(np.maximum(answers, -1), 1)

    def _read_range(self, text: str | None) -> ArousalRange:
        if text is None:
            calm, panic = self.predict(np.outer(_PROBE_SPEEDS, np.ones(WINDOW))).tolist()
            return ArousalRange(calm, panic) if panic - calm >= LEAST_SPAN else ArousalRange(-1, 1)
        try:
            calm, panic = map(float, json.loads(text))
        except (TypeError, ValueError, RecursionError):
            calm = panic = math.nan
        if not -1 <= calm < panic <= 1:
            raise ModelError(
                f"{self._label} has the {RANGE_KEY} {text!r:.40}. It should rise, as in [-0.5, 0.8]."
            )
        return ArousalRange(calm, panic)
