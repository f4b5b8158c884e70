"""Which format of model file each Unity package loads."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import TypeAlias

from sparring.export import ModelFormat
from sparring_bridge import BehaviorSpec
from sparring_bridge.core.versions import UnityPackage

Package: TypeAlias = tuple[int, int]
"""A major and a minor version of `com.unity.ml-agents`."""
PACKAGES: tuple[Package, ...] = (
    *((1, minor) for minor in range(10)),
    *((2, minor) for minor in range(4)),
    (3, 0),
    (4, 0),  # stands for all of 4.x
)


def choose_format(
    spec: BehaviorSpec, asked: ModelFormat | None, package: UnityPackage | None, so_far: ModelFormat
) -> ModelFormat:
    """Return the format that the user `asked` for, or else the connected package's, or else the run's own."""
    if asked or package is None:
        return asked or so_far
    return "legacy" if package.needs_legacy_model else "standard"


def between(first: Package, last: Package = PACKAGES[-1]) -> tuple[Package, ...]:
    """Return the packages from one to another, with both."""
    return tuple(each for each in PACKAGES if first <= each <= last)


def packages_for(spec: BehaviorSpec, model_format: ModelFormat) -> tuple[Package, ...]:
    """Return the packages that a model is written for: those of its format that can have the behavior."""
    if model_format == "standard":
        return between((2, 0))
    return between((1, 7) if spec.actions.continuous and spec.actions.branches else (1, 0), (1, 9))


def describe_packages(packages: Collection[Package]) -> str:
    """Write packages as ranges, such as "2.2 to 2.3, 4.x"."""
    ranges = []
    for is_in, group in itertools.groupby(PACKAGES, packages.__contains__):
        names = ["4.x" if each == PACKAGES[-1] else f"{each[0]}.{each[1]}" for each in group]
        if is_in:
            ranges.append(names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}")
    return ", ".join(ranges) or "none"
