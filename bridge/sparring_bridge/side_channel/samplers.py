"""The values that an environment parameter can take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np


@dataclass(frozen=True)
class Constant:
    """Always the same value."""

    value: float

    def draw(self, rng: np.random.Generator) -> float:
        """Return the value."""
        return self.value

    def __str__(self) -> str:
        return f"{self.value:g}"


@dataclass(frozen=True)
class Uniform:
    """Any value between two bounds."""

    min_value: float
    max_value: float
    seed: int = 0

    def draw(self, rng: np.random.Generator) -> float:
        """Draw one value."""
        return rng.uniform(self.min_value, self.max_value)

    def __str__(self) -> str:
        return f"uniform in [{self.min_value:g}, {self.max_value:g}]"


@dataclass(frozen=True)
class Gaussian:
    """A normal distribution."""

    mean: float
    st_dev: float
    seed: int = 0

    def draw(self, rng: np.random.Generator) -> float:
        """Draw one value."""
        return self.mean + self.st_dev * rng.standard_normal()

    def __str__(self) -> str:
        return f"normal with mean {self.mean:g} and deviation {self.st_dev:g}"


@dataclass(frozen=True)
class MultiRange:
    """Uniform over several intervals, each picked in proportion to its width."""

    intervals: tuple[tuple[float, float], ...]
    seed: int = 0

    def draw(self, rng: np.random.Generator) -> float:
        """Draw one value."""
        widths = np.array([high - low for low, high in self.intervals])
        shares = widths / widths.sum() if widths.any() else None
        return rng.uniform(*self.intervals[rng.choice(len(widths), p=shares)])

    def __str__(self) -> str:
        return "uniform in " + " or ".join(f"[{low:g}, {high:g}]" for low, high in self.intervals)


Sampler: TypeAlias = Constant | Uniform | Gaussian | MultiRange


def seeded_rng(sampler: Sampler) -> np.random.Generator:
    """Return the start of a sampler's own random sequence."""
    return np.random.default_rng(0 if isinstance(sampler, Constant) else sampler.seed % 2**32)
