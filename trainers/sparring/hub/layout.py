"""Which files of a run are shared. A repository is laid out as the run's folder is."""

from __future__ import annotations

import re
from enum import Enum, auto

from sparring.files import is_safe_name

CARD, CONFIGURATION, JSON_CONFIGURATION = "README.md", "configuration.yaml", "config.json"
CURVE = "training_curve.png"
RECORD, MOCK = "run_logs/run.json", "run_logs/mock.json"
STATUS, TIMERS = "run_logs/training_status.json", "run_logs/timers.json"
EVENTS_PREFIX = "events.out.tfevents."


class Kind(Enum):
    """What a file holds, which decides how it is copied."""

    MODEL = auto()
    MODEL_WEIGHTS = auto()
    """Newer versions of torch export a model's weights to a second file. A copy has them in the model."""
    CHECKPOINT = auto()
    OFFICIAL_CHECKPOINT = auto()
    EVENTS = auto()
    RECORDS = auto()
    CARD = auto()


_NUMBERED = r"([^/]+)/\1-[0-9]+"
_PATTERNS = {
    Kind.MODEL: rf"[^/]+\.onnx|{_NUMBERED}\.onnx",
    Kind.MODEL_WEIGHTS: rf"[^/]+\.onnx\.data|{_NUMBERED}\.onnx\.data",
    Kind.CHECKPOINT: rf"[^/]+/(?:checkpoint|best)\.safetensors|{_NUMBERED}\.safetensors",
    Kind.OFFICIAL_CHECKPOINT: rf"[^/]+/checkpoint\.pt|{_NUMBERED}\.pt",
    Kind.EVENTS: rf"[^/]+/{re.escape(EVENTS_PREFIX)}[0-9]+[^/]*",
    Kind.RECORDS: "|".join(map(re.escape, [CONFIGURATION, JSON_CONFIGURATION, RECORD, MOCK, STATUS, TIMERS])),
    Kind.CARD: "|".join(map(re.escape, [CARD, CURVE])),
}


def kind_of(name: str) -> Kind | None:
    """Return what a path within a run holds, or None if it is not shared.

    Only what is listed here is shared, so that a kind of file that nobody thought of stays where it is.
    """
    if not all(map(is_safe_name, name.split("/"))):
        return None
    return next((kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, name)), None)


def listed(names: list[str], most: int = 6) -> str:
    """Name a few files for a message. A stranger's names cannot steer the terminal."""
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:most])
    return f"{shown} and {len(names) - most} more" if names[most:] else shown
