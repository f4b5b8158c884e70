"""All that a run is told, checked as far as it can be before any game starts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sparring.export import ModelFormat
from sparring.settings import RunSettings
from sparring.where import Where


@dataclass(frozen=True)
class Plan:
    """The config, and what the command line adds to it."""

    settings: RunSettings
    """With the seed drawn, and neither `force` nor `initialize_from` beside `resume`."""
    where: Where
    model_format: ModelFormat | None = None
    """By default, what the connected Unity package loads."""
    autosave_seconds: float = 60
    """The most training that a killed process can lose."""
    on_update: Callable[[str, Mapping[str, float]], None] = field(default=lambda behavior, stats: None)
    """Hears each update's numbers, by TensorBoard tag."""
