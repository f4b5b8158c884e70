"""Measuring whether each action makes any difference.

A policy's exploration is a randomised trial, but its actions also depend on what it observed, and under
`auto` on its last actions. So both the action and what followed it are first fitted from all that came
before, and only what the fits leave is compared. An effect may average to nothing, as steering does over
all headings, so it is also sought in products with functions of the observation.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN, TIME_LIMIT
from sparring.diagnosis.evidence.sample import Sample
from sparring.diagnosis.regression import curved, narrowed, residuals, standardized
from sparring_bridge import ActionSpec
from sparring_bridge.arrays import Array, Bools, Floats, Ints

CLEAR_SCORE = 5.5
"""Standard errors. Chance passes it in about one of 25 million comparisons."""
_CLEAN_BIAS = 3.5  # chance alone gives placebos a score of about 2
_CLEAR_POOLED_SCORE = 8.5  # summing samples also sums what little confounding each has
_LATER, _REWARD_SPANS = 3, (1, 4, 16)  # decisions
_REWARD = -1 - len(_REWARD_SPANS)  # the column of the outcomes that has the next reward
_LEAST_ROWS, _LEAST_RANDOM_SHARE = 300, 0.1
_MOST_CHOICES_PAIRED, _MOST_CONTRASTS_AT_ONCE = 12, 24
_MOST_DETAILED, _MOST_TRACED = 48, 256  # observations


class Contrast(NamedTuple):
    """A continuous action; or in a branch, one choice against another, or against all others."""

    action: int
    choice: int | None = None
    other: int | None = None


@dataclass
class Trial:
    """The evidence on one contrast, summed over samples."""

    decisions: float = 0
    """How many decisions at even odds that evidence is worth."""
    score: float = 0
    """The clearest effect, in standard errors."""
    has_effect: bool = False
    attempts: int = 0
    sums: dict[str, Floats] = field(default_factory=dict)


class _Transitions(NamedTuple):
    rows: Ints  # [T], in the sample
    controls: Floats  # [T, C]: what came before the action
    contexts: Floats  # [T, K]: what an effect may depend on
    outcomes: Floats  # [T, J]: changes at once and a little later, the motion in both, rewards and the end
    placebos: Floats  # [T, P]: what the action cannot have caused


def _one_hots(sample: Sample, spec: ActionSpec) -> Floats:
    firsts = np.array([branch.start for branch in spec.branch_slices], np.int64)
    marks = np.zeros(sample.allowed.shape, np.float32)
    np.put_along_axis(marks, np.clip(sample.discrete + firsts, 0, max(spec.choices - 1, 0)), 1, axis=1)
    return marks


def action_columns(sample: Sample, spec: ActionSpec) -> Floats:
    """Return [N, continuous + choices]."""
    return np.hstack([sample.continuous, _one_hots(sample, spec)])


def _less_own_past(changes: Floats, *pasts: Floats) -> Floats:
    """Fit each column from its own past, which the narrowed controls of a wide observation would lose."""
    for past in pasts:
        changes = changes - past * ((changes * past).sum(axis=0) / ((past * past).sum(axis=0) + 1e-9))
    return changes


def _motion(changes: Floats) -> Floats:
    """Return [T]: how much all observations move. A throttle shows there, even if no speed is observed."""
    sizes = np.minimum(np.abs(changes), 1)  # a respawn is no motion
    return sizes @ np.ones(sizes.shape[1], np.float32)


def _transitions(sample: Sample, columns: Ints, spec: ActionSpec) -> _Transitions:
    follows, seen, places = sample.follows, sample.features[:, columns], np.arange(len(sample.ages))
    # A row whose predecessor is missing from the sample lacks the last action, which this one may repeat.
    rows = np.flatnonzero(np.append(follows[1:], False) & (follows | (sample.ages == 0)))
    starts = np.maximum.accumulate(np.where(follows, 0, places))[rows]
    stops = np.minimum.accumulate(np.where(np.append(follows[1:], False), len(places), places)[::-1])[::-1][
        rows
    ]
    before, has_past = np.maximum(rows - 1, starts), follows[rows, None]
    now, trend = standardized(seen[rows]), standardized(seen[rows] - seen[before])
    past_actions = standardized(action_columns(sample, spec)[before] * has_past)
    state, masks = narrowed(now, 48), standardized(sample.allowed[rows])
    controls = [
        state,
        narrowed(trend, 24),
        curved(state, 32),
        narrowed(past_actions, 64),
        narrowed(masks, 16),
    ]
    controls.append(standardized(np.column_stack([has_past, sample.rewards[rows], _motion(trend)])))
    contexts = [narrowed(now, 24), curved(state, 16, 2), narrowed(standardized(seen[starts]), 4)]

    changes = [standardized(seen[np.minimum(rows + span, stops)] - seen[rows]) for span in (1, _LATER)]
    motions = standardized(np.column_stack([_motion(each) for each in changes]))
    if len(columns) > 24:
        changes = [_less_own_past(each, now, trend) for each in changes]
    totals = np.cumsum(sample.rewards)
    results = [totals[np.minimum(rows + span, stops)] - totals[rows] for span in _REWARD_SPANS]
    results.append((sample.endings[rows + 1] != OPEN) & (sample.endings[rows + 1] != TIME_LIMIT))
    outcomes = np.hstack([*changes, motions, standardized(np.column_stack(results))])
    placebos = np.hstack([curved(state, 8, 3), curved(narrowed(trend, 24), 8, 4)])
    return _Transitions(rows, np.hstack(controls), np.hstack(contexts), outcomes, placebos)


def _scores(sums: Floats) -> Floats:
    """Return the sizes of sums [2, ...] of products and of their squares, in standard errors."""
    return np.abs(sums[0]) / np.sqrt(sums[1] + 1e-6)


def _product_sums(treatments: Floats, outcomes: Floats) -> Floats:
    return np.array([treatments.T @ outcomes, (treatments**2).T @ outcomes**2], np.float64)


class ActionEffects:
    """Tests each contrast until it has shown an effect, which most do in the first sample."""

    def __init__(self, spec: ActionSpec, width: int) -> None:
        self._spec = spec
        contrasts = [Contrast(action) for action in range(spec.continuous)]
        for branch, size in enumerate(spec.branches):
            if size <= _MOST_CHOICES_PAIRED:
                contrasts += [Contrast(branch, *pair) for pair in itertools.combinations(range(size), 2)]
            else:
                contrasts += [Contrast(branch, int(each)) for each in np.linspace(0, size - 1, 8)]
        self.trials = {contrast: Trial() for contrast in contrasts}
        self.controlled = np.zeros(width, np.bool_)
        """The observations that some action was seen to move."""
        self.unexplained_reward = 0.0
        """The share of the rewards' mean square that nothing observed predicts."""
        self.moves_reward = False
        self._columns = np.zeros(0, np.int64)

    def add(self, sample: Sample, columns: Ints) -> None:
        """Take a sample, and the columns of its features to look at."""
        waiting = [each for each, trial in self.trials.items() if not trial.has_effect]
        if not waiting or np.count_nonzero(sample.follows) < _LEAST_ROWS:
            return
        if not np.array_equal(columns, self._columns):
            self._columns = columns
            for trial in self.trials.values():
                trial.sums = {}
        steps = _transitions(sample, columns, self._spec)
        if continuous := [each for each in waiting if each.choice is None]:
            actions = sample.continuous[steps.rows][:, [each.action for each in continuous]]
            self._compare(continuous, actions, steps, slice(None), sample)
        discrete = sorted((c for c in waiting if c.choice is not None), key=lambda c: self.trials[c].attempts)
        for contrast in discrete[:_MOST_CONTRASTS_AT_ONCE]:
            self.trials[contrast].attempts += 1
            chosen = sample.discrete[steps.rows, contrast.action]
            allowed = sample.allowed[steps.rows, self._spec.branch_slices[contrast.action]]
            counts = allowed[:, contrast.choice]
            if contrast.other is not None:
                counts = (
                    counts
                    & allowed[:, contrast.other]
                    & ((chosen == contrast.choice) | (chosen == contrast.other))
                )
            if np.count_nonzero(counts) >= _LEAST_ROWS:
                self._compare([contrast], (chosen == contrast.choice)[counts, None], steps, counts, sample)

    def _compare(
        self,
        contrasts: list[Contrast],
        actions: Array,
        steps: _Transitions,
        rows: Bools | slice,
        sample: Sample,
    ) -> None:
        count, controls = len(contrasts), steps.controls[rows]
        left = residuals(
            controls, np.hstack([standardized(actions), steps.placebos[rows], steps.outcomes[rows]])
        )
        noise, placebos, outcomes = np.split(left, [count, count + steps.placebos.shape[1]], axis=1)
        # Where a fit leaves next to nothing, what it leaves is its own rounding.
        outcomes = outcomes * ((outcomes**2).mean(axis=0) > 1e-4)
        rewards = sample.rewards[steps.rows[rows] + 1]
        unexplained = float((outcomes[:, _REWARD] ** 2).mean())
        self.unexplained_reward = unexplained * rewards.var() / ((rewards**2).mean() + 1e-30)
        # Both fits have used up some of the rows, which makes their leftovers seem more alike than they are.
        shrink = np.array([np.sqrt(max(1 - controls.shape[1] / len(left), 0.1)), 1])[:, None, None]
        direct, sham = _product_sums(noise, outcomes) * shrink, _product_sums(noise, placebos) * shrink
        for index, contrast in enumerate(contrasts):
            random_share, own = float((noise[:, index] ** 2).mean()), noise[:, index, None]
            if random_share < _LEAST_RANDOM_SHARE:
                continue
            trial, sums = self.trials[contrast], {"direct": direct[:, index]}
            bias = float(_scores(sham[:, index]).max())
            if _scores(sums["direct"]).max() < _bar(bias, len(own)):
                detailed = _detailed(outcomes)
                sums["in context"] = _product_sums(own * steps.contexts[rows], detailed) * shrink
            odds = 1 if contrast.choice is None else 4 * actions.var()
            self._judge(trial, sums, bias, len(own), len(own) * odds * min(1, 2 * random_share))
            if trial.has_effect:
                self._mark_moved(own, steps.contexts[rows], outcomes, _bar(bias, len(own)))

    def _mark_moved(self, noise: Floats, contexts: Floats, outcomes: Floats, bar: float) -> None:
        changes = outcomes[:, : 2 * len(self._columns)]
        treatments = np.hstack([noise, noise * contexts]) if len(self._columns) <= _MOST_TRACED else noise
        moved = _scores(_product_sums(treatments, changes)).max(axis=0) >= bar
        self.moves_reward |= bool(_scores(_product_sums(treatments, outcomes[:, [_REWARD]])).max() >= bar)
        self.controlled[self._columns] |= moved.reshape(2, -1).any(axis=0)

    def _judge(self, trial: Trial, sums: dict[str, Floats], bias: float, rows: int, worth: float) -> None:
        score = max(float(_scores(each).max()) for each in sums.values())
        if score >= _bar(bias, rows):
            trial.score, trial.has_effect, trial.sums = score, True, {}
            return
        # The more the policy has confounded a sample, the larger an effect that could hide in it.
        trial.decisions += worth * min(1, CLEAR_SCORE / max(bias, 1)) ** 2
        if bias < _CLEAN_BIAS:
            trial.sums = {name: each + trial.sums.get(name, 0) for name, each in sums.items()}
            trial.score = max(float(_scores(each).max()) for each in trial.sums.values())
            trial.has_effect = trial.score >= _CLEAR_POOLED_SCORE


def _bar(bias: float, rows: int) -> float:
    """Return the score that proves an effect, given the largest among things that cannot be one."""
    return max(CLEAR_SCORE, min(3 * bias, 0.3 * rows**0.5))


def _detailed(outcomes: Floats) -> Floats:
    """Return the outcomes, with those of many observations mixed into a few."""
    results = len(_REWARD_SPANS) + 1
    return np.hstack([narrowed(outcomes[:, :-results], _MOST_DETAILED - results), outcomes[:, -results:]])
