"""Helpers for the text of a finding."""

from __future__ import annotations

from collections.abc import Sequence

from sparring_bridge.core.findings import Level


def level_of(is_sure: object) -> Level:
    """A sign that a sound game can show too, or that the trainer copes with, is only a note."""
    return "warning" if is_sure else "note"


def listed(words: Sequence[object], most: int = 6) -> str:
    """Write `a, b and c`."""
    shown = [*map(str, words[:most]), *[f"{len(words) - most:,} more"] * (len(words) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def sentence(text: str) -> str:
    """Begin with a capital letter."""
    return text[:1].upper() + text[1:]
