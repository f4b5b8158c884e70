"""The errors that are a user's to fix. Each message stands alone, without a traceback."""

import difflib
from collections.abc import Iterable


class SparringError(Exception):
    """Base of every error that Sparring raises on purpose."""


class ProtocolError(SparringError):
    """Bytes that are not what the ML-Agents protocol allows."""


class ObservationError(ProtocolError):
    """Observations that do not fit their behavior's sensors."""


class PlayerError(SparringError):
    """A Unity player or editor that cannot be reached, started or kept running."""


class PlayerTimeoutError(PlayerError):
    """Unity has said nothing for too long."""


class PlayerQuitError(PlayerError):
    """A build has said goodbye and quit, as opposed to crashing."""


class PortInUseError(PlayerError):
    """The port that Unity would dial is taken, or reserved."""


class ModelError(SparringError):
    """A model file that cannot be read or written, or does not fit a behavior."""


class NonFiniteError(SparringError):
    """NaN or infinity where a number is needed."""


def nearest(wrong: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `wrong` could be a misspelling of."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(wrong.casefold()[:100], by_folded, n=1)
    return by_folded[close[0]] if close else None


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the nearest of `choices`, or all of them if none is near."""
    names = list(dict.fromkeys(choices))
    meant = nearest(wrong, names)
    return f"Did you mean '{meant}'?" if meant else f"Choose from: {', '.join(names)}."
