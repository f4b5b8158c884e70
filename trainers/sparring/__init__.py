"""Trains Unity ML-Agents agents, in place of `mlagents-learn`."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparring.api import Callback, evaluate, load_policy, train

if importlib.util.find_spec("sparring_bridge") is None:
    raise ImportError("Uninstalling sparring-bridge took files that Sparring shares. Install Sparring again.")

from sparring_bridge import __version__

__all__ = ["Callback", "__version__", "evaluate", "load_policy", "train"]


def __getattr__(name: str) -> Any:
    """Load the API only when it is used, so that `sparring --help` is quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("sparring.api"), name)
