"""`updates-too-small` and `updates-too-large`: settings that freeze the policy, or wreck it."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Iterator, Mapping

from sparring.diagnosis.symptom import Picture, Symptom, bars, level_of, lines, number
from sparring.metrics.curve import Curve, Trend
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import BatchSettings
from sparring_bridge import ActionSpec

_SMALL, _LARGE = "updates-too-small", "updates-too-large"
_KL, _CLIPPED = "Policy/Approx KL", "Policy/Clip Fraction"
_LEAST_UPDATES, _PATIENCE, _BUFFER_PATIENCE = 3, 24_000, 40_000
_TINY_KL, _LARGE_KL, _WRECKING_KL, _MOSTLY_CLIPPED = 1e-5, 0.1, 1.0, 0.35  # KL for each action
_USUAL_KL = 0.01
_LOW_RATE, _HIGH_RATE, _SMALL_BATCH = 3e-6, 0.03, 16
_FEW_UPDATES, _LARGE_BUFFER = 15, 30_000
_SETTLED_ENTROPY, _DECAYED = 0.2, 0.7


class UpdateWatch:
    """Goes by the KL divergence where a trainer reports it, and otherwise by the rate and the return."""

    def __init__(self, settings: BehaviorSettings, actions: ActionSpec) -> None:
        self._settings, self._actions = settings, actions
        self._curve = Curve()
        self._latest: deque[tuple[float, float]] = deque(maxlen=5)  # KL for each action, and clip fraction
        self._largest_kl = 0.0
        self.entropy = 1.0

    def add(self, step: int, stats: Mapping[str, float]) -> None:
        """Take one update's stats. Those late in a run are left out, since the rate may rightly decay."""
        if _KL in stats and (
            step < _DECAYED * self._settings.max_steps or len(self._latest) < _LEAST_UPDATES
        ):
            kl = min(stats[_KL], 1e9) / max(self._actions.continuous + len(self._actions.branches), 1)
            self._latest.append((kl, stats.get(_CLIPPED, 0)))
            self._largest_kl = max(self._largest_kl, kl)
            self._curve.add(step, kl)

    def _picture(self, rate: float) -> Picture:
        if not self._latest:
            return bars(
                "The learning rate", ("", "rate"), ["this run's", "usual"], {"rate": [rate, 3e-4]}, [0]
            )
        steps, values = self._curve.points()
        series = {"this run": values, "usual": 0 * steps + _USUAL_KL}
        return lines("How far each update changes the policy", ("step", "KL divergence"), steps, series)

    def symptoms(
        self, steps: int, updates: int, returns: Trend | None, *, is_over: bool
    ) -> Iterator[Symptom]:
        """`steps` are those since the run was last started, and `updates` all that the policy has had."""
        own, is_learning = self._settings.hyperparameters, bool(returns and returns.has_risen)
        if is_over and not updates:
            problem = (
                f"It had its max_steps, {self._settings.max_steps:,}, before its first update, and is "
                "untrained."
            )
            picture = bars("Updates", ("", "updates"), ["this run"], {"updates": [0]}, [0])
            yield Symptom(_SMALL, "warning", problem, "Raise max_steps, or lower buffer_size.", picture)
        if isinstance(own, BatchSettings) and own.learning_rate is not None:  # auto may choose its own
            is_stuck = steps >= _PATIENCE and updates >= _LEAST_UPDATES and not is_learning
            yield from self._too_large(own, is_stuck, is_learning, knows_returns=returns is not None)
            yield from self._too_small(own, is_stuck)
            yield from self._too_few(own, steps, updates)

    def _too_large(
        self, own: BatchSettings, is_stuck: bool, is_learning: bool, *, knows_returns: bool
    ) -> Iterator[Symptom]:
        kl, clipped = map(statistics.median, zip(*self._latest or [(0, 0)], strict=True))
        is_rash = own.learning_rate >= _HIGH_RATE or own.batch_size < _SMALL_BATCH
        if len(self._latest) >= _LEAST_UPDATES and (kl > _LARGE_KL or clipped > _MOSTLY_CLIPPED):
            problem = (
                "Each update changes the policy so much that it undoes what was learned: by a KL divergence "
                f"of {number(kl)}, where about 0.01 is usual, and {clipped:.0%} of its steps are clipped."
            )
        elif self._largest_kl > _WRECKING_KL and (is_rash or is_stuck):
            problem = (
                f"One update changed the policy by a KL divergence of {number(self._largest_kl)}, where "
                "about 0.01 is usual. A policy seldom recovers from that."
            )
        elif is_stuck and knows_returns and own.learning_rate >= _HIGH_RATE:
            problem = f"The return has not risen, and learning_rate is {own.learning_rate:g}."
        else:
            return
        fix = (
            f"Lower learning_rate, which is {own.learning_rate:g}; 0.0003 is usual. Or raise batch_size, "
            f"which is {own.batch_size:,}; 128 to 2,048 is usual."
        )
        is_sure = is_rash or (is_stuck and not is_learning)
        yield Symptom(_LARGE, level_of(is_sure), problem, fix, self._picture(own.learning_rate))

    def _too_small(self, own: BatchSettings, is_stuck: bool) -> Iterator[Symptom]:
        kl = statistics.median(each for each, _ in self._latest) if self._latest else None
        # A policy that has made up its mind no longer changes either.
        is_undecided = self._actions.continuous or self.entropy > _SETTLED_ENTROPY
        if not is_stuck:
            return
        if kl is not None and kl < _TINY_KL and is_undecided and own.learning_rate < _HIGH_RATE:
            problem = (
                f"An update hardly changes the policy: by a KL divergence of {kl:.1g}, where about 0.01 is "
                "usual."
            )
        elif own.learning_rate <= _LOW_RATE:
            problem = "The return has not risen, and the learning rate is too low for it to."
        else:
            return
        fix = f"Raise learning_rate, which is {own.learning_rate:g}; 0.0003 is usual."
        fix += (
            ""
            if own.replays
            else " A batch_size of about a tenth of buffer_size makes each update longer too."
        )
        yield Symptom(_SMALL, "warning", problem, fix, self._picture(own.learning_rate))

    def _too_few(self, own: BatchSettings, steps: int, updates: int) -> Iterator[Symptom]:
        if own.replays or own.buffer_size < _LARGE_BUFFER or steps < _BUFFER_PATIENCE:
            return
        planned = self._settings.max_steps // own.buffer_size
        if planned < _FEW_UPDATES or (not updates and steps >= 2 * _BUFFER_PATIENCE):
            problem = (
                f"It learns only once in every {own.buffer_size:,} steps, its buffer_size: {updates} times "
                f"so far, and {planned:,} in the whole run. Most games need hundreds of updates."
            )
            series = {"updates": [updates, planned, 100]}
            picture = bars("Updates", ("", "updates"), ["so far", "in the whole run", "usual"], series, [1])
            fix = "Lower buffer_size; 2,048 to 20,480 is usual. Or raise max_steps."
            yield Symptom(_SMALL, level_of(planned < _FEW_UPDATES), problem, fix, picture)
