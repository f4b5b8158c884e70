"""Settings that change over a run."""

from __future__ import annotations


def scheduled(first: float, schedule: str, progress: float, last: float = 1e-10) -> float:
    """Return the value at a share of `max_steps`. ML-Agents ends a linear learning rate at this `last`."""
    return first + (last - first) * min(progress, 1.0) if schedule == "linear" else first
