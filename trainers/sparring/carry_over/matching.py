"""Matching each value that a behavior now observes, and each action, to what it was before."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.carry_over.layouts import NEW, Layout, old_layout, sources
from sparring.carry_over.moves import Move
from sparring.carry_over.pairing import CarryOverError, find_part, pair_parts
from sparring.carry_over.parts import BRANCH, CONTINUOUS, Part, parts_of
from sparring.checkpoints.format import Checkpoint
from sparring.diagnosis.evidence.features import ray_size
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Floats, Ints

_FAR = 8  # standard deviations from a value's old mean
_UNITS = {
    "image": "channels",
    "variable-length": "values for each entry",
    CONTINUOUS: "actions",
    BRANCH: "choices",
}


class Matching(NamedTuple):
    """How a behavior's new parts follow from its old ones."""

    old: list[Part]
    new: list[Part]
    pairs: dict[Part, Part]
    """The old part of each new one that has any."""
    origins: dict[Part, Ints]
    """For each value of each new part: its index among the values of all old parts, or `NEW`."""
    lines: list[str]
    """The same, in words."""

    def start_of(self, part: Part) -> int:
        """Return the index of an old part's first value."""
        return sum(each.size for each in self.old[: self.old.index(part)])

    def within(self, part: Part) -> Ints:
        """Return `origins` as indexes into the part's own old one."""
        origins = self.origins[part]
        return np.where(origins == NEW, NEW, origins - self.start_of(self.pairs[part]))


def match(start: Checkpoint, spec: BehaviorSpec, seen: Sequence[Floats], moves: Sequence[Move]) -> Matching:
    """`seen` are the game's first observations, which show which sensors cast rays."""
    old, new = parts_of(start.header.spec), parts_of(spec)
    matching = Matching(old, new, pair_parts(old, new, moves), {}, [])
    for part in new:
        matching.origins[part] = np.full(part.size, NEW)
        if not (before := matching.pairs.get(part)):
            continue
        if before.sides != part.sides:
            raise CarryOverError(
                f"The pictures of {part} had the size {before.sides} and now have {part.sides}, so its "
                f"weights no longer fit. Change that back, or add --moved {before.word}=none to learn to see "
                "anew."
            )
        own = [move for move in moves if find_part(move.old, old, move) == before]
        hints = {move.new for move in own if move.is_hint}
        now = _layout(part, spec, seen, is_plain="end" in hints or any(move.old_values for move in own))
        was = old_layout(before, now, hints)
        indexes = sources(was, now)
        if not own and part.kind == "vector" and was.values < now.values and not now.has_rays:
            _require_added_at_end(
                start, matching.start_of(before), before, was, seen[part.number][:, -now.values :]
            )
        matching.origins[part] = np.where(indexes == NEW, NEW, indexes + matching.start_of(before))
        matching.lines.extend(
            _describe(before, part, was, now, is_moved=any(move.old_values for move in own))
        )
    _apply_ranges(matching, [move for move in moves if move.old_values])
    matching.lines.extend(_describe_rest(matching))
    return matching


def _layout(part: Part, spec: BehaviorSpec, seen: Sequence[Floats], *, is_plain: bool) -> Layout:
    stacks = part.stacks or 1
    frame = part.size // stacks
    may_cast = part.kind == "vector" and not is_plain and frame
    if may_cast and (size := ray_size(seen[part.number][:, -frame:], spec.sensors[part.number])):
        return Layout(stacks, frame // size, size, has_rays=True)
    return Layout(stacks, 1, frame)


def _require_added_at_end(start: Checkpoint, first: int, before: Part, was: Layout, seen: Floats) -> None:
    """Ask if the first observations fit the old ones' ranges only with the new values somewhere else."""
    if (mean := start.arrays.get("policy.normalizer.mean")) is None:
        return
    first -= sum(each.size for each in parts_of(start.header.spec)[: before.number] if each.kind != "vector")
    newest = slice(first + before.size - was.values, first + before.size)
    variance = start.arrays["policy.normalizer.squares"] / start.arrays["policy.normalizer.count"].clip(1)
    reach, added = _FAR * np.sqrt(variance[newest]) + 1e-4 * abs(mean[newest]), seen.shape[1] - was.values
    kept, pushed = (
        (abs(part - mean[newest]) <= reach).all(axis=0) for part in (seen[:, :-added], seen[:, added:])
    )
    if not kept.all() and pushed[(place := int(kept.argmin())) :].all():
        word, last = before.word, was.values - 1
        raise CarryOverError(
            f"Value {place} of {before} no longer looks as it did, so the new values may not be at the end. "
            f"If they begin there, add --moved {word}:{place}-{last}={word}:{place + added}-{last + added}, "
            f"or the like for an earlier place. If they are at the end, add --moved {word}=end."
        )


def _apply_ranges(matching: Matching, moves: Sequence[Move]) -> None:
    """Values count within one frame, and move in all frames alike."""
    changes = []
    for move in moves:
        before, now = find_part(move.old, matching.old, move), find_part(move.new, matching.new, move)
        stacks = before.stacks or now.stacks or 1, now.stacks or 1
        frames = np.arange(-min(stacks), 0)[:, None]
        places = []
        for part, count, values in zip((before, now), stacks, move[-2:], strict=True):
            if values[-1] >= (size := part.size // count):  # type: ignore[index]
                raise CarryOverError(f"--moved {move.text}: {part} has only the values 0 to {size - 1}.")
            places.append(((count + frames) * size + np.array(values)).ravel())
        changes.append((now, places[1], places[0] + matching.start_of(before)))
        matching.lines.append(f"{move.text}, as --moved says.")
    for _, _, origins in changes:  # a value that has moved is no longer where it was
        for own in matching.origins.values():
            own[np.isin(own, origins)] = NEW
    for part, places, origins in changes:
        matching.origins[part][places] = origins


def _describe(before: Part, part: Part, was: Layout, now: Layout, *, is_moved: bool) -> list[str]:
    name = f"{part}" if str(before) == str(part) or not before.name else f"{part} (was {before})"
    if was == now:
        return [f"{name}: as before."]
    unit = "" if now.has_rays else f" {_UNITS.get(part.kind, 'values')}"
    sizes = [
        str(each).replace(",", f"{unit},") if each.stacks > 1 else f"{each}{unit}" for each in (was, now)
    ]
    line = f"{name} had {sizes[0]}, and now {sizes[1]}."
    if was.values != now.values and not is_moved:
        line += f" They were {'added at' if was.values < now.values else 'removed from'} the end."
    if was.rays != now.rays:
        line += (
            " Each old ray goes to the nearest new one, as is right if Max Ray Degrees is the same and the "
            f"order is alternating. If the fan has only grown wider, use --moved {before.word}=end."
        )
    return [line]


def _describe_rest(matching: Matching) -> list[str]:
    used = np.concatenate(list(matching.origins.values()))
    lines = [f"{part} is new." for part in matching.new if (matching.origins[part] == NEW).all()]
    for part in matching.old:
        if not np.isin(matching.start_of(part) + np.arange(part.size), used).any():
            lines.append(f"{part} is gone.")
    lists = [part in matching.pairs for part in matching.new if part.kind == "variable-length"]
    if any(lists) and not all(lists):
        lines.append("All Buffer Sensors are read together, so a new one has some effect from the start.")
    return lines
