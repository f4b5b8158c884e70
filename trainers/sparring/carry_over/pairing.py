"""Which of the old sensors and branches each new one is."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sparring.carry_over.moves import Move
from sparring.carry_over.parts import Part
from sparring_bridge import SparringError
from sparring_bridge.errors import suggest

_MOST_UNNAMED = 12  # sensors of one kind; every way to pair them is tried


class CarryOverError(SparringError):
    """A change that needs the user's word, or that no weights can be carried over."""


def find_part(word: str, parts: Sequence[Part], move: Move) -> Part:
    """Return the part with this name, or the sensor with this number."""
    for part in parts:
        if word.casefold() == part.name.casefold() or (part.is_sensor and word == str(part.number)):
            return part
    advice = suggest(word, [part.word for part in parts])
    raise CarryOverError(f"--moved {move.text} names '{word}', which is not there. {advice}")


def pair_parts(old: Sequence[Part], new: Sequence[Part], moves: Sequence[Move]) -> dict[Part, Part]:
    """Return the old part of each new one that has any."""
    pairs, left = dict[Part, Part](), list(old)
    for move in (move for move in moves if move.new == "none" or not move.is_hint):
        before = find_part(move.old, old, move)
        if move.new != "none":
            now = find_part(move.new, new, move)
            if (now.kind, now.sides) != (before.kind, before.sides):
                raise CarryOverError(f"--moved {move.text}: the two are of different kinds or picture sizes.")
            if move.old_values and (before.kind != "vector" or before.name == now.name != ""):
                pairs.setdefault(now, before)
            elif move.old_values:
                continue  # only some values have gone to another sensor
            elif pairs.setdefault(now, before) != before:
                raise CarryOverError(
                    f"--moved {move.text}: another --moved has already given {now} its past."
                )
        left = [each for each in left if each != before]
    for now in (each for each in new if each.name and each not in pairs):
        if before_or_none := next(
            (each for each in left if (each.kind, each.name) == (now.kind, now.name)), None
        ):
            left.remove(pairs.setdefault(now, before_or_none))
    for kind in dict.fromkeys(each.kind for each in left if each.is_sensor):
        gone, come = (
            [p for p in side if p.kind == kind and p not in taken]
            for side, taken in ((left, ()), (new, pairs))
        )
        pairs |= _pair_by_place(gone, come, [move for move in moves if move.old_values])
    return pairs


def _pair_by_place(gone: list[Part], come: list[Part], moves: Sequence[Move]) -> dict[Part, Part]:
    """With no names to go by, sensors keep their order. Of the ways to pair them, one must fit best."""
    if not come:
        return {}
    if not all(each.name for each in (*gone, *come)) and max(len(gone), len(come)) <= _MOST_UNNAMED:
        count = min(len(gone), len(come))
        ways = [
            dict(zip(now, before, strict=True))
            for now in itertools.combinations(come, count)
            for before in itertools.combinations(gone, count)
        ]
        fits = [sum((a.size, a.sides) == (b.size, b.sides) for a, b in way.items()) for way in ways]
        if len(ways) == 1 or (fits.count(max(fits)) == 1 and max(fits) == count):
            return ways[fits.index(max(fits))]
    if not (
        gone := [part for part in gone if all(move.old.casefold() != part.word.casefold() for move in moves)]
    ):
        return {}
    options = " or ".join(f"--moved {gone[0].word}={each.word}" for each in come[:3])
    raise CarryOverError(
        f"It cannot tell what has become of the old {gone[0]}. If the game still has it, say which it is, "
        f"as with {options}. If it is gone, add --moved {gone[0].word}=none."
    )
