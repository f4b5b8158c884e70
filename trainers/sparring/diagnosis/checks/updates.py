"""`updates-too-small` and `updates-too-large`: settings that freeze the policy, or wreck it."""

from __future__ import annotations

import statistics
from collections import deque
from collections.abc import Iterator, Mapping

from sparring.algorithms.traits import Traits
from sparring.diagnosis.pictures import bars, lines
from sparring.diagnosis.wording import level_of
from sparring.metrics.curve import Curve
from sparring.metrics.verdict import number
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec
from sparring_bridge.core.findings import Finding, Picture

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

    def __init__(self, settings: BehaviorSettings, traits: Traits, actions: ActionSpec) -> None:
        self._max_steps, self._traits, self._actions = settings.max_steps, traits, actions
        self._usual_rate = (
            "auto chooses it, if it is left out" if settings.trainer_type == "auto" else "0.0003 is usual"
        )
        self._curve = Curve()
        self._latest: deque[tuple[float, float]] = deque(maxlen=5)  # KL for each action, and clip fraction
        self._largest_kl = 0.0
        self.entropy = 1.0

    def add(self, step: int, stats: Mapping[str, float]) -> None:
        """Take one update's stats. Those late in a run are left out, since the rate may rightly decay."""
        if _KL in stats and (step < _DECAYED * self._max_steps or len(self._latest) < _LEAST_UPDATES):
            kl = min(stats[_KL], 1e9) / max(self._actions.continuous + len(self._actions.branches), 1)
            self._latest.append((kl, stats.get(_CLIPPED, 0)))
            self._largest_kl = max(self._largest_kl, kl)
            self._curve.add(step, kl)

    def _picture(self) -> Picture | None:
        if not self._latest:
            return None
        steps, values = self._curve.points()
        series = {"this run": values, "usual": 0 * steps + _USUAL_KL}
        return lines("How far each update changes the policy", ("step", "KL divergence"), steps, series)

    def findings(
        self, steps: int, updates: int, *, may_have_learned: bool, ends_untrained: bool
    ) -> Iterator[Finding]:
        """`steps` are those since the run was last started, and `updates` all that the policy has had."""
        traits = self._traits
        if ends_untrained:
            problem = f"It had its max_steps, {self._max_steps:,}, before its first update."
            sooner = f", or lower {traits.first_update_setting}" if traits.first_update_setting else ""
            yield Finding(_SMALL, "warning", problem, f"Raise max_steps{sooner}.")
        if traits.learning_rate is not None and traits.batch_size:
            is_stuck = steps >= _PATIENCE and updates >= _LEAST_UPDATES and not may_have_learned
            yield from self._too_large(traits.learning_rate, traits.batch_size, is_stuck)
            yield from self._too_small(traits.learning_rate) if is_stuck else ()
        if traits.rollout_size and traits.rollout_size >= _LARGE_BUFFER and steps >= _BUFFER_PATIENCE:
            yield from self._too_few(traits.rollout_size, steps, updates)

    def _too_large(self, rate: float, batch_size: int, is_stuck: bool) -> Iterator[Finding]:
        kl, clipped = map(statistics.median, zip(*self._latest or [(0, 0)], strict=True))
        is_rash = rate >= _HIGH_RATE or batch_size < _SMALL_BATCH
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
        elif is_stuck and rate >= _HIGH_RATE:
            problem = f"The return has not risen, and learning_rate is {rate:g}."
        else:
            return
        fix = f"Lower learning_rate, which is {rate:g}; {self._usual_rate}."
        if self._traits.rollout_size or batch_size < _SMALL_BATCH:
            fix += f" Or raise batch_size, which is {batch_size:,}; 128 to 2,048 is usual."
        yield Finding(_LARGE, level_of(is_rash or is_stuck), problem, fix, self._picture())

    def _too_small(self, rate: float) -> Iterator[Finding]:
        kl = statistics.median(each for each, _ in self._latest) if self._latest else None
        # A policy that has made up its mind no longer changes either.
        is_undecided = self._actions.continuous or self.entropy > _SETTLED_ENTROPY
        if kl is not None and kl < _TINY_KL and is_undecided and rate < _HIGH_RATE:
            problem = (
                f"An update hardly changes the policy: by a KL divergence of {kl:.1g}, where about 0.01 is "
                "usual."
            )
        elif rate <= _LOW_RATE:
            problem = "The return has not risen, and the learning rate is too low for it to."
        else:
            return
        fix = f"Raise learning_rate, which is {rate:g}; {self._usual_rate}."
        if self._traits.rollout_size:
            fix += " A batch_size of about a tenth of buffer_size makes each update longer too."
        yield Finding(_SMALL, "warning", problem, fix, self._picture())

    def _too_few(self, buffer_size: int, steps: int, updates: int) -> Iterator[Finding]:
        planned = self._max_steps // buffer_size
        if planned < _FEW_UPDATES or (not updates and steps >= 2 * _BUFFER_PATIENCE):
            problem = (
                f"It learns only once in every {buffer_size:,} steps, its buffer_size: {updates} times "
                f"so far, and {planned:,} in the whole run. Most games need hundreds of updates."
            )
            series = {"updates": [updates, planned, 100]}
            picture = bars("Updates", ("", "updates"), ["so far", "in the whole run", "usual"], series, [1])
            fix = "Lower buffer_size; 2,048 to 20,480 is usual. Or raise max_steps."
            yield Finding(_SMALL, level_of(planned < _FEW_UPDATES), problem, fix, picture)
