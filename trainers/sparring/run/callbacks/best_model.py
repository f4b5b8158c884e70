"""Which weights are saved as a behavior's best. A new lesson starts the choice afresh."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

from sparring.checkpoints.format import Checkpoint
from sparring.checkpoints.restoring import learner_arrays
from sparring.metrics.history import MEANS
from sparring.metrics.matches import Ended
from sparring.metrics.recent_return import FEWEST_EPISODES, Estimate
from sparring.run.callback import Callback, Change
from sparring.run.summary import Summary
from sparring.run.trainer import BehaviorTrainer

_STANDARD_ERRORS = 2
_FEWEST_STEPS_APART = 256
_FIELDS = {"ELO": "elo", "reward per step": "reward_per_step"}  # of a header; the rest are `mean_return`


def _lower_bound(estimate: Estimate, variance: float) -> float:
    return estimate.total - _STANDARD_ERRORS * math.sqrt(variance / estimate.episodes)


def challenge(peak: Estimate, estimate: Estimate) -> tuple[Estimate, bool]:
    """Return the surer high of the two, and whether the new one is as good, give or take its noise.

    The highest of many noisy returns would be the luckiest, and its figure too high.
    """
    # A handful of episodes can be all wins, so it is given the larger variance of the two.
    pooled = max(estimate.variance, peak.variance)
    is_as_sure, is_surer = 2 * estimate.episodes > peak.episodes, estimate.episodes >= 2 * peak.episodes
    own_bound = _lower_bound(estimate, estimate.variance if is_as_sure else pooled)
    if own_bound >= _lower_bound(peak, pooled if is_surer else peak.variance):
        return estimate, True
    return peak, is_as_sure and estimate.total >= _lower_bound(peak, pooled)


class BestModel(Callback):
    """Keeps the latest weights whose score is as good as any so far."""

    def __init__(self) -> None:
        self._earlier: dict[BehaviorTrainer, deque[tuple[int, Checkpoint]]] = defaultdict(
            lambda: deque(maxlen=6)
        )  # weights, each with the last step that it played
        self._peaks: dict[BehaviorTrainer, Estimate] = {}
        self._last_offers: dict[BehaviorTrainer, object] = {}

    def on_step(self, ended: Ended) -> None:
        """Before an update, copy the weights if the next summary's return may be theirs, since that lags."""
        for trainer in self.run.behaviors.values():
            if trainer.updater.is_due and trainer.is_learning and trainer.score.measure == "return":
                self._copy_if_needed(trainer)

    def _copy_if_needed(self, trainer: BehaviorTrainer) -> None:
        if (estimate := trainer.score.estimate) is None or trainer.is_untrained:
            return
        earlier, step, settings = self._earlier[trainer], trainer.steps_played, trainer.settings
        while earlier and earlier[0][0] < estimate.step:
            earlier.popleft()
        lag = step - estimate.step
        steps_left = min(-trainer.step % settings.summary_freq, settings.max_steps - trainer.step)
        is_near = steps_left - trainer.learner.traits.max_steps_ahead <= 2 * lag
        is_apart = not earlier or step - earlier[-1][0] >= max(_FEWEST_STEPS_APART, lag / 4)
        if is_near and is_apart and (weights := _snapshot(trainer)):
            earlier.append((step, weights))

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        """A learner that tests its own policy may have a new result."""
        if trainer.score.measure == "champion's return":
            self._offer(trainer)

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Choose anew."""
        if trainer.score.measure != "champion's return":
            self._offer(trainer)

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """Forget the scores of the game as it was."""
        self._peaks.pop(trainer, None)

    def _offer(self, trainer: BehaviorTrainer) -> None:
        score = trainer.score
        if trainer.is_untrained or trainer.holds_best or (value := score.value) is None:
            return
        field, lessons = _FIELDS.get(score.measure, "mean_return"), self.run.curriculum.lessons
        best = trainer.best if trainer.best and trainer.best.lessons == lessons else None
        record, weights = getattr(best, field, None), None
        offer = score.estimate if score.measure in MEANS else score.history.latest
        if offer is self._last_offers.get(trainer) or (
            field == "reward_per_step" and best and record is None
        ):
            return
        self._last_offers[trainer] = offer
        if not isinstance(offer, Estimate):
            is_best = record is None or (value >= record if score.is_at_peak is None else score.is_at_peak)
        elif offer.episodes < FEWEST_EPISODES:
            return
        else:
            # After a resume, only the figure is known.
            peak = offer if record is None else self._peaks.get(trainer) or Estimate(record)
            self._peaks[trainer], is_best = challenge(peak, offer)
            played = (each for last_step, each in self._earlier[trainer] if last_step >= offer.step)
            weights = next(played, None) if score.shows_skill else None
        # Where the score cannot tell models apart, the latest is the safest.
        if (is_best or not (score.shows_skill and score.ranks_models)) and (
            weights := weights or _snapshot(trainer)
        ):
            recent = score.recent.estimate
            figures: dict[str, Any] = {"mean_return": recent and recent.total, field: value}
            trainer.unsaved_best = weights.with_header(lessons=dict(lessons), **figures)
            trainer.best = trainer.unsaved_best.header


def _snapshot(trainer: BehaviorTrainer) -> Checkpoint | None:
    trainer.updater.wait()
    return None if trainer.is_broken else Checkpoint(trainer.header({}), learner_arrays(trainer.learner))
