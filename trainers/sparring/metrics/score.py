"""A behavior's one score. The best model, the lessons, the findings and the verdict all go by it."""

from __future__ import annotations

import math
import statistics
from collections import deque
from collections.abc import Collection, Sequence

from sparring.metrics.curve import Curve
from sparring.metrics.history import MEANS, Measure, Origin, Sample, ScoreHistory
from sparring.metrics.recent_return import FEWEST_EPISODES, MOST_EPISODES, Episode, Estimate, RecentReturn
from sparring.metrics.verdict import judge
from sparring.rollout.episodes import Episodes, EpisodeTracker
from sparring_bridge import Steps

_BLOCK_STEPS, _MOST_BLOCKS = 200, 50
_FIRST_EPISODES = 20
# At 10 decisions a second, this is over an hour of play. No Max Step is so long.
_ENDLESS_DECISIONS = 50_000


class Score:
    """The recent return, or the reward per step until an episode has ended, unless it is given another."""

    def __init__(self, tracker: EpisodeTracker, summary_freq: int, history: ScoreHistory) -> None:
        self.recent = RecentReturn(tracker, summary_freq)
        self.counted: list[Episode] = []
        """The episodes whose turn came with the last message, in the order in which they began."""
        self.reasons_to_wait: dict[str, str] = {}
        """Why a level score would not mean that it is done, by the feature that says so."""
        self.ranks_models = True
        """False for a rating against other behaviors: the less favoured side loses some while it improves."""
        self.is_at_peak: bool | None = None
        """For a rating that is fitted anew each time: whether no earlier policy is clearly stronger."""
        self._tracker = tracker
        self._take_up(history)

    def _take_up(self, history: ScoreHistory) -> None:
        """Carry on with a history. Only episodes that begin from now on count."""
        self._history = history
        self._first_values: list[float] = []
        self._first_until = -1 if history.first else math.inf  # the step of the first update
        if history.origin == "random play" and not (history.first or history.is_untrained):
            history.origin = "start"
        self._blocks: deque[Episode] = deque(maxlen=_MOST_BLOCKS)  # they stand in for episodes
        self._block_began, self._block_reward = history.step, 0.0
        self.recent.restart()

    def resume(self, history: ScoreHistory) -> None:
        """Carry on with the history of an earlier part of the run, unless that is of another score."""
        own = self._history
        is_same = own.measure == history.measure or (own.measure in MEANS and history.measure in MEANS)
        if history.first_step > own.step or not is_same:
            own.random_return = history.random_return
            return
        history.curve.drop_after(own.step)
        if history.step > own.step + history.curve.width + history.episode_steps:  # the run has gone back
            history.latest = None
        history.latest = own.latest or history.latest  # a rating comes from the checkpoint
        history.step, history.early_steps = own.step, own.early_steps
        history.is_untrained, history.learning_rate_decays = own.is_untrained, own.learning_rate_decays
        self._take_up(history)

    def restart(self, origin: Origin | None = None) -> None:
        """Begin anew after a lesson or an edit, or with no `origin` drop what has come since the last."""
        old = self._history
        new = ScoreHistory(old.measure, origin or old.origin, old.step, old.step, early_steps=old.early_steps)
        if origin == "edit":  # even the length of episodes and the teams may be different now
            new.measure = "reward per step" if old.measure == "return" else old.measure
        else:
            new.random_return, new.is_zero_sum = old.random_return, old.is_zero_sum
            new.has_learned_earlier = bool(judge(self.history).learned.value)
        if old.measure == "ELO":  # a rating carries over
            new.first = new.latest = old.latest
        new.lessons_passed = old.lessons_passed + (origin == "lesson")
        new.is_untrained, new.learning_rate_decays = old.is_untrained, old.learning_rate_decays
        self._take_up(new)

    @property
    def measure(self) -> Measure:
        """What the score is."""
        return self._history.measure

    @property
    def shows_skill(self) -> bool:
        """False for a return that is won from agents who learn just as fast."""
        return not (self._history.is_zero_sum and self.measure == "return")

    @property
    def value(self) -> float | None:
        """The score now, if there is one yet."""
        if self.measure in MEANS:
            return estimate.total if (estimate := self.estimate) else None
        return latest.mean if (latest := self._history.latest) else None

    @property
    def elo(self) -> float | None:
        """The rating, under self-play."""
        return self.value if self.measure == "ELO" else None

    @property
    def elo_margin(self) -> float | None:
        """How far a fitted rating's 95% interval reaches on each side."""
        latest = self._history.latest
        return 1.96 * math.sqrt(latest.variance) if latest and self.is_at_peak is not None else None

    @property
    def estimate(self) -> Estimate | None:
        """The recent return, or before there is any, the recent reward per step."""
        if self.measure != "reward per step":
            return self.recent.estimate
        if not self._blocks:
            return None
        values = [each.own for each in self._blocks]
        middle = (self._blocks[0].first_step + self._blocks[-1].last_step) / 2
        return Estimate(statistics.fmean(values), 0, middle, len(values), statistics.pvariance(values))

    @property
    def history(self) -> ScoreHistory:
        """The score so far, brought up to date."""
        history, reasons = self._history, list(self.reasons_to_wait.values())
        estimate = self.estimate if self.measure in MEANS else None
        # After a resume, a first handful of episodes says less than the figure from before.
        if estimate and estimate.episodes >= min(
            FEWEST_EPISODES, history.latest.size if history.latest else 0
        ):
            history.latest = Sample(estimate.total, estimate.variance, estimate.episodes)
        if (
            self.measure == "reward per step"
            and self._tracker.open_lengths.max(initial=0) < _ENDLESS_DECISIONS
        ):
            reasons.insert(0, "No episode has ended yet, and its end may be what counts.")
        history.too_early = next(filter(None, reasons), "")
        return history

    def add(self, steps: Steps, ended: Sequence[Episodes], step: int, left_out: Collection[int] = ()) -> None:
        """Take a message's entries, the episodes that they ended, and the count of decisions so far."""
        self._history.step = step
        self.counted = self.recent.add(ended, step, left_out)
        if self.counted:
            self._add_episodes(self.counted)
        elif self._history.measure == "reward per step":
            self._block_reward += float(steps.rewards.sum() + steps.group_rewards.sum())
            if (size := step - self._block_began) >= _BLOCK_STEPS:
                self._blocks.append(Episode(self._block_reward / size, 0, self._block_began, step))
                self._add_values([self._blocks[-1]])
                self._block_began, self._block_reward = step, 0.0

    def _add_episodes(self, episodes: Sequence[Episode]) -> None:
        if self.measure == "reward per step":
            self._measure_by("return")
        # Long episodes count for more, since it is they that hold up the score.
        history, longest = self._history, max(each.last_step - each.first_step for each in episodes)
        history.episode_steps = max(longest, history.episode_steps * 0.99 ** len(episodes))
        if self.measure != "ELO":
            self._add_values(episodes)

    def _add_values(self, episodes: Sequence[Episode]) -> None:
        history, first = self._history, self._first_values
        if self.measure != "champion's return":
            middle = (episodes[0].first_step + episodes[-1].last_step) / 2
            history.curve.add(middle, sum(each.total for each in episodes), len(episodes))
        if self._first_until < 0 or len(first) >= MOST_EPISODES:
            return
        # Only random play is over with the first update. Trained weights play much the same after it.
        is_random = history.origin == "random play"
        least = 1 if is_random else _FIRST_EPISODES
        if len(first) < least or episodes[0].first_step <= self._first_until:
            first += [e.total for e in episodes if len(first) < least or e.first_step <= self._first_until]
            history.first = Sample(statistics.fmean(first), statistics.pvariance(first), len(first))
            if is_random and self.measure != "reward per step":
                history.random_return = history.first.mean

    def _measure_by(self, measure: Measure) -> None:
        history, self._first_values = self._history, []
        if self._first_until < 0 and history.origin == "random play":  # a stop cut off its episodes
            history.origin = "start"
        self._first_until = history.step if self._first_until < 0 else self._first_until
        history.measure, history.curve, history.first, history.latest = measure, Curve(), None, None

    def add_update(self) -> None:
        """Note that the weights have changed."""
        self._first_until = min(self._first_until, self._history.step)
        self._history.is_untrained = False

    def set(self, measure: Measure, value: Sample) -> None:
        """Take a score that says more than the return does: a rating, or a learner's own trial."""
        if measure != self.measure:
            self._measure_by(measure)
        history = self._history
        history.first, history.latest = history.first or value, value
        history.curve.add(history.step, value.mean)

    def set_fitted(
        self, anchor: Sample, earlier: Sequence[tuple[float, float]], latest: Sample, *, is_at_peak: bool
    ) -> None:
        """Take a rating, and what the same fit says of earlier steps. `anchor` is that of random play."""
        self.set("ELO", latest)
        history, self.is_at_peak = self._history, is_at_peak
        history.first, history.origin, history.curve = anchor, "random play", Curve()
        for step, rating in [*earlier, (history.step, latest.mean)]:
            if step >= history.first_step:
                history.curve.add(step, rating)
