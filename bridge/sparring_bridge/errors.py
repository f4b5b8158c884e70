"""The errors that are a user's to fix. Each message stands alone, without a traceback."""

import difflib
from collections.abc import Iterable


class SparringError(Exception):
    """Base of every error that Sparring raises on purpose."""


class ProtocolError(SparringError):
    """Bytes that are not what the ML-Agents protocol allows."""


class PlayerError(SparringError):
    """A Unity player or editor that cannot be reached, started or kept running."""


class ModelError(SparringError):
    """A model file that cannot be read or written, or does not fit a behavior."""


class NonFiniteError(SparringError):
    """NaN or infinity where a number is needed."""


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the nearest of `choices`, or all of them if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(wrong.casefold()[:100], by_folded, n=1)
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}."
