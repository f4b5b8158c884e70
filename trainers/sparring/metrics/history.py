"""All that a verdict is made from, as plain data that a run can save."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from sparring.metrics.curve import Curve

Measure: TypeAlias = Literal["return", "ELO", "champion's return", "reward per step"]
MEANS = "return", "reward per step"
"""The measures that are means of what the game pays in training."""
Origin: TypeAlias = Literal["random play", "start", "lesson", "edit", "first summary"]
"""What a score is compared with: random weights, another run's, or the first play after a change."""
_EARLY_STEPS, _EARLY_SHARE = (100_000, 1_000_000), 0.25
# A rating wanders. With this, a rise of 30 is a clear one; the higher side then wins 54% of matches.
_RATING_VARIANCE = 50.0


class Sample(NamedTuple):
    """The mean of some values."""

    mean: float
    variance: float
    """Of one value."""
    size: float

    @staticmethod
    def of_rating(rating: float) -> Sample:
        """Return an ELO rating, with its uncertainty."""
        return Sample(rating, _RATING_VARIANCE, 1)

    def error_beside(self, other: Sample) -> float:
        """Return the standard error of the gap between two means.

        A handful of episodes can all be alike, so the smaller sample is given the larger variance.
        """
        small, large = sorted((self, other), key=lambda each: each.size)
        return math.sqrt(max(small.variance, large.variance) / small.size + large.variance / large.size)


@dataclass
class ScoreHistory:
    """A behavior's score since the game last changed. Scores from before are of another game."""

    measure: Measure = "reward per step"
    origin: Origin = "random play"
    first_step: int = 0
    step: int = 0
    curve: Curve = field(default_factory=Curve)
    first: Sample | None = None
    """The score at the `origin`."""
    latest: Sample | None = None
    episode_steps: float = 0
    """How many steps all agents take while one episode lasts."""
    random_return: float | None = None
    lessons_passed: int = 0
    has_learned_earlier: bool = False
    """In a lesson that it has passed."""
    early_steps: float = _EARLY_STEPS[0]
    """For so long, having gained nothing means nothing."""
    too_early: str = ""
    """Any other reason why a level score does not yet mean that it is done."""
    is_zero_sum: bool = False
    """Whether what one agent wins another loses, so that the return says nothing of skill."""
    is_untrained: bool = False
    learning_rate_decays: bool = False


def early_steps(max_steps: float) -> float:
    """Return how long a run that is planned for so many steps may show no gain."""
    return min(max(_EARLY_SHARE * max_steps, _EARLY_STEPS[0]), _EARLY_STEPS[1])
