"""Whether groups of runs differ by more than chance, in plain words."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.report.chart import brief
from sparring.report.groups import Figures, Group
from sparring.report.statistics import CONFIDENCE, Difference, difference, holm, least_p_value
from sparring.run.summary import ELO

_ALIKE_IN_LENGTH = 0.9
_MOST_GROUPS_IN_FULL = 3  # with more, only the leader's pairs are shown


class Comparison(NamedTuple):
    """Two groups, of which the first has the higher mean."""

    behavior: str
    groups: tuple[str, str]
    step: float | None
    """Where both were cut. None means at their ends."""
    difference: float
    interval: tuple[float, float] | None
    p_value: float | None
    """Raised for the number of comparisons. None if no test can be made."""
    differ: bool | None
    headline: str
    details: str
    is_shown: bool


class _Pair(NamedTuple):
    names: tuple[str, str]
    figures: tuple[Figures, Figures]
    step: float | None
    obstacle: str | None
    """Why no test can be made."""


def compare(groups: Sequence[Group], behavior: str) -> list[Comparison]:
    """Test each pair at its ends. If one trained longer, test also at the step that all runs reached."""
    ends = [(group, figures) for group in groups if (figures := group.figures(behavior))]
    ends.sort(key=lambda each: (-each[1].lessons.mean(), -each[1].mean))
    pairs = []
    for (first, one), (second, other) in itertools.combinations(ends, 2):
        pairs.append(_pair(behavior, (first, one), (second, other), None))
        shorter, longer = sorted([one.steps.mean(), other.steps.mean()])
        step = float(min(*one.steps, *other.steps))
        if shorter < _ALIKE_IN_LENGTH * longer and len(one.runs) > 1 and len(other.runs) > 1:
            cut = [
                (group, figures) for group in (first, second) if (figures := group.figures(behavior, step))
            ]
            pairs += [_pair(behavior, cut[0], cut[1], step)] if len(cut) == 2 else []
    tests = {
        index: difference(*(each.returns for each in pair.figures))
        for index, pair in enumerate(pairs)
        if not pair.obstacle
    }
    raised = holm([each.p_value for each in tests.values()]) if tests else []
    for (index, test), p_value in zip(tests.items(), raised, strict=True):
        # Where seeds either reach a ceiling or fail, Welch's test alone finds too many differences.
        is_doubted = p_value < 1 - CONFIDENCE <= test.permutation_p_value
        tests[index] = test._replace(
            p_value=max(p_value, test.permutation_p_value), interval=None if is_doubted else test.interval
        )
    has_seeds = any(len(figures.runs) > 1 for _, figures in ends)
    comparisons = []
    for index, pair in enumerate(pairs):
        is_shown = has_seeds and (len(ends) <= _MOST_GROUPS_IN_FULL or ends[0][0].name in pair.names)
        comparisons.append(_worded(behavior, pair, tests.get(index), len(tests), is_shown=is_shown))
    return comparisons


def _pair(
    behavior: str, first: tuple[Group, Figures], second: tuple[Group, Figures], step: float | None
) -> _Pair:
    (high, one), (low, other) = sorted([first, second], key=lambda each: -each[1].mean)
    obstacle = None
    if any(ELO in run.histories[behavior] for group in (high, low) for run in group.having(behavior)):
        obstacle = "Under self-play, return and ELO depend on each run's own opponents."
    elif np.ptp(np.append(one.lessons, other.lessons)):
        passed = " and ".join(brief(each.lessons.mean(), 2) for each in (one, other))
        obstacle = f"Each lesson is another game, and on average their runs have passed {passed} lessons."
    elif singles := [group.name for group, own in (first, second) if len(own.runs) < 2]:
        obstacle = f"One run cannot tell luck from skill: train {' and '.join(singles)} with --seeds 5."
    elif (luck := least_p_value(len(one.runs), len(other.runs))) >= 1 - CONFIDENCE:
        obstacle = (
            f"With {len(one.runs)} and {len(other.runs)} runs, luck alone would set them wholly apart "
            f"at least {luck:.0%} of the time: train each with --seeds 5."
        )
    return _Pair((high.name, low.name), (one, other), step, obstacle)


def _worded(behavior: str, pair: _Pair, test: Difference | None, tests: int, *, is_shown: bool) -> Comparison:
    (high, low), (one, other) = pair.names, pair.figures
    size, when = one.mean - other.mean, "" if pair.step is None else f" after {pair.step:,.0f} steps each"
    lengths = sorted([one.steps.mean(), other.steps.mean()])
    if pair.step is None and lengths[0] < _ALIKE_IN_LENGTH * lengths[1]:
        when = f" at their ends ({one.steps.mean():,.0f} and {other.steps.mean():,.0f} steps)"
    details = f"Their mean returns are {brief(one.mean, 3)} and {brief(other.mean, 3)}."
    if test is None:
        headline, details = (
            f"Cannot tell whether {high} and {low} differ{when}.",
            f"{details} {pair.obstacle}",
        )
        return Comparison(
            behavior, pair.names, pair.step, size, None, None, None, headline, details, is_shown
        )
    if test.interval:
        ends = " to ".join(brief(each, 2) for each in test.interval)
        details += f" The gap is {brief(size, 2)} (95% interval {ends})."
    odds = "less than 0.1%" if test.p_value < 0.001 else f"{test.p_value:.{int(test.p_value < 0.1)}%}"
    allowing = f", allowing for {tests} comparisons" if tests > 1 else ""
    details += f" If they were equally good, luck would give such a gap {odds} of the time{allowing}."
    if differ := test.p_value < 1 - CONFIDENCE:
        headline = f"{high} is better than {low}{when}, by more than chance."
    else:
        headline = f"{high} and {low} do not differ by more than chance{when}."
        details += " That does not show them to be equal: more seeds can find a smaller gap."
    figures = size, test.interval, test.p_value, differ
    return Comparison(behavior, pair.names, pair.step, *figures, headline, details, is_shown)
