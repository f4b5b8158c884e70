"""Where each value of a sensor was before it grew or shrank."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from sparring.carry_over.pairing import CarryOverError
from sparring.carry_over.parts import Part
from sparring_bridge.arrays import Ints

NEW = -1
"""In place of the old index of a value that has none."""


class Layout(NamedTuple):
    """A sensor's values are [stacks, rays, values]. One that casts no rays counts as having 1."""

    stacks: int
    rays: int
    values: int
    has_rays: bool = False

    def __str__(self) -> str:
        frame = f"{self.rays} rays of {self.values - 2} tags" if self.has_rays else str(self.values)
        return frame + f", stacked {self.stacks} times" * (self.stacks > 1)


def _candidates(before: Part, now: Layout, hints: Collection[str]) -> Iterator[Layout]:
    """Yield the old layouts that differ from the new one in just one way, apart from what is known."""
    told = {hint.lstrip("0123456789"): int(hint.rstrip("raystck") or 0) for hint in hints if hint != "end"}
    stacks = told.get("stacks", before.stacks)
    frame = now.rays * now.values
    for count in (
        [stacks] if stacks else dict.fromkeys([now.stacks, *[before.size // frame] * ("end" not in hints)])
    ):
        size, rest = divmod(before.size, max(count, 1))
        if rest or not count or not (stacks or count == now.stacks or size == frame):
            continue
        if not now.has_rays:
            yield Layout(count, 1, size)
            continue
        for rays in [told["rays"]] if "rays" in told else dict.fromkeys([now.rays, size // now.values]):
            is_one_change = "rays" in told or rays == now.rays or rays * now.values == size
            if rays % 2 and size % rays == 0 and size // rays >= 2 and is_one_change:
                yield Layout(count, rays, size // rays, has_rays=True)


def old_layout(before: Part, now: Layout, hints: Collection[str]) -> Layout:
    """Return how a sensor was laid out, or ask."""
    if (
        before.size == now.stacks * now.rays * now.values
        and before.stacks in (None, now.stacks)
        and not hints
    ):
        return now
    if len(found := list(_candidates(before, now, hints))) == 1:
        return found[0]
    said, options = f"--moved {before.word}=", []
    for each in found:
        hint = f"{each.rays}rays" if each.has_rays and each.stacks == now.stacks else f"{each.stacks}stacks"
        options.append(f"If it had {each}, add {said}{hint}.")
    if not found:
        rays = f", and how many rays, as with {said}7rays" * now.has_rays
        options.append(f"Say how many stacks it had, as with {said}1stacks{rays}.")
    raise CarryOverError(
        f"It cannot tell how {before} has changed, from {before.size} values to {now}. {' '.join(options)}"
    )


def _ray_angles(count: int) -> np.ndarray:
    """As shares of Max Ray Degrees, in Unity's order: forward, then right and left in turn."""
    places = np.arange(count)
    return (places + 1) // 2 * (-1.0) ** places / max(count // 2, 1)


def sources(before: Layout, now: Layout) -> Ints:
    """Return, for each new value, its index among the old ones, or `NEW`.

    The newest frame comes last. A ray's last two values follow its tags. Each old ray goes to the new one
    that points nearest its way.
    """
    old = np.arange(before.stacks * before.rays * before.values).reshape(before[:3])
    new, frames, rays = np.full(now[:3], NEW), min(before.stacks, now.stacks), np.arange(now.rays)
    gaps = abs(_ray_angles(now.rays)[:, None] - _ray_angles(before.rays))  # [new, old]
    old_rays, rays = (
        (gaps.argmin(axis=1), rays) if now.rays <= before.rays else (slice(None), gaps.argmin(axis=0))
    )
    tail = 2 * now.has_rays
    kept = np.r_[: min(before.values, now.values) - tail, -tail:0]
    new[np.ix_(np.arange(-frames, 0), rays, kept)] = old[-frames:, old_rays][..., kept]
    return new.ravel()
