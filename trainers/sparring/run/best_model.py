"""Which weights are saved as a behavior's best. A new lesson starts the choice afresh."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Mapping

from sparring.checkpoints.format import Checkpoint, Header
from sparring.run.recent_return import FEWEST_EPISODES, Estimate

_STANDARD_ERRORS = 2
_FEWEST_STEPS_APART = 256


def _lower_bound(estimate: Estimate, variance: float) -> float:
    return estimate.total - _STANDARD_ERRORS * math.sqrt(variance / estimate.episodes)


class BestModel:
    """The latest weights whose return is as good as any so far, give or take its noise.

    The highest of many noisy returns would be the luckiest, and its figure too high.
    """

    def __init__(self, snapshot: Callable[[], Checkpoint | None]) -> None:
        """`snapshot` copies the current weights, unless they are broken."""
        self.header: Header | None = None
        self.unsaved: Checkpoint | None = None
        self._snapshot = snapshot
        self._earlier: deque[tuple[int, Checkpoint]] = deque(maxlen=6)  # each with the last step it played
        self._peak: Estimate | None = None
        self._last_offer: Estimate | None = None

    def before_update(self, step: int, estimate: Estimate, steps_to_summary: int) -> None:
        """Copy the weights if the next summary's return may be theirs, since that return lags the updates."""
        lag = step - estimate.step
        while self._earlier and self._earlier[0][0] < estimate.step:
            self._earlier.popleft()
        is_apart = not self._earlier or step - self._earlier[-1][0] >= max(_FEWEST_STEPS_APART, lag / 4)
        if is_apart and steps_to_summary <= 2 * lag and (weights := self._snapshot()):
            self._earlier.append((step, weights))

    def offer_return(self, estimate: Estimate, lessons: Mapping[str, int]) -> None:
        """Keep the weights that played these episodes, unless an earlier return was clearly higher."""
        if estimate.episodes < FEWEST_EPISODES or estimate is self._last_offer:
            return
        self._last_offer, peak = estimate, estimate
        if (best := self._best_of(lessons)) and best.mean_return is not None:
            peak = self._peak or Estimate(best.mean_return)  # after a resume, only the figure is known
        # A handful of episodes can be all wins, so it is given the larger variance of the two.
        pooled = max(estimate.variance, peak.variance)
        is_as_sure, is_surer = 2 * estimate.episodes > peak.episodes, estimate.episodes >= 2 * peak.episodes
        own_bound = _lower_bound(estimate, estimate.variance if is_as_sure else pooled)
        is_higher = own_bound >= _lower_bound(peak, pooled if is_surer else peak.variance)
        self._peak = estimate if is_higher else peak
        if is_higher or (is_as_sure and estimate.total >= _lower_bound(peak, pooled)):
            played = (weights for last_step, weights in self._earlier if last_step >= estimate.step)
            self._keep(next(played, None) or self._snapshot(), estimate.total, lessons)

    def offer_score(self, score: float, lessons: Mapping[str, int]) -> None:
        """Keep the current weights, which their learner has tested itself, unless earlier ones did better."""
        best = self._best_of(lessons)
        if best is None or best.mean_return is None or score >= best.mean_return:
            self._keep(self._snapshot(), score, lessons)

    def offer_elo(self, elo: float | None, estimate: Estimate, lessons: Mapping[str, int]) -> None:
        """Keep the current weights unless earlier ones were rated higher. With no `elo`, keep them anyway."""
        best = self._best_of(lessons)
        if elo is None or best is None or best.elo is None or elo >= best.elo:
            self._keep(self._snapshot(), estimate.total, lessons)

    def _best_of(self, lessons: Mapping[str, int]) -> Header | None:
        return self.header if self.header and self.header.lessons == lessons else None

    def _keep(self, weights: Checkpoint | None, figure: float, lessons: Mapping[str, int]) -> None:
        if weights:
            self.unsaved = weights.with_header(mean_return=figure, lessons=dict(lessons))
            self.header = self.unsaved.header
