"""Runs that differ only in seed, and their figures together."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparring.report.chart import brief
from sparring.report.history import last_step, until
from sparring.report.returns import last_and_highest
from sparring.report.runs import Run
from sparring.report.statistics import RUNS_FOR_AN_INTERVAL, margin_of_mean
from sparring.run.summary import RETURN
from sparring_bridge.arrays import Floats

SEED = "env_settings.seed"
_WITHOUT_EFFECT = {SEED, "env_settings.base_port", "debug", "mute"}
_LEAST_LENGTH = 0.5  # of an unfinished run, as a share of its group's longest


class Figures(NamedTuple):
    """The last returns of N runs of a group, for one behavior."""

    runs: list[str]
    returns: Floats  # [N]
    steps: Floats  # [N], at which each return was taken
    lessons: Floats  # [N] passed by then

    @property
    def mean(self) -> float:
        """Of the returns."""
        return float(self.returns.mean())

    @property
    def interval(self) -> tuple[float, float] | None:
        """Holds the mean of all possible seeds, with 95% confidence. Few runs, or equal ones, have none."""
        margin = margin_of_mean(self.returns)
        if margin is None or not np.ptp(self.returns):
            return None
        return self.mean - float(margin), self.mean + float(margin)

    def __str__(self) -> str:
        low, high = self.steps.min(), self.steps.max()
        length = f"{low:,.0f} steps" if high - low < 0.01 * high else f"{low:,.0f} to {high:,.0f} steps"
        if len(self.runs) == 1:
            return f"Return {brief(self.mean, 3)} in a single run, after {length}."
        first, last = (brief(each, 3) for each in self.interval or (self.returns.min(), self.returns.max()))
        if first == last:
            spread = "all alike, though other seeds may not be"
        elif self.interval:
            spread = f"95% interval {first} to {last}"
        else:
            spread = f"from {first} to {last}; an interval takes {RUNS_FOR_AN_INTERVAL} runs"
        mixed = " They are in different lessons, so this mixes different games." * bool(np.ptp(self.lessons))
        runs = f"over {len(self.runs)} runs ({spread})"
        return f"Mean return {brief(self.mean, 3)} {runs}, after {length}.{mixed}"


@dataclass(frozen=True)
class Group:
    """One set of settings, and its runs."""

    name: str
    runs: Sequence[Run]

    @property
    def behaviors(self) -> list[str]:
        """All that any of its runs has."""
        return list(dict.fromkeys(behavior for run in self.runs for behavior in run.histories))

    def having(self, behavior: str) -> list[Run]:
        """Return the runs that have logged a behavior."""
        return [run for run in self.runs if behavior in run.histories]

    def left_out(self, behavior: str) -> dict[str, str]:
        """Return the reason for each run that would bend the group's figures."""
        runs, reasons = self.having(behavior), {}
        longest = max((last_step(run.histories[behavior]) for run in runs), default=0)
        originals: dict[tuple[int | None, bytes], str] = {}
        for run in runs if len(runs) > 1 else ():
            history = run.histories[behavior]
            if run.is_cut_short(behavior) and last_step(history) < _LEAST_LENGTH * longest:
                reasons[run.name] = "it has had less than half the steps of the longest"
            elif RETURN in history:
                first = originals.setdefault((run.seed, history[RETURN].values.tobytes()), run.name)
                if first != run.name:  # it would make the result look surer than it is
                    reasons[run.name] = f"it repeats {first}, with the same seed and the same returns"
        return reasons

    def counted(self, behavior: str) -> list[Run]:
        """Return the runs that the figures and the mean curves are of."""
        left_out = self.left_out(behavior)
        return [run for run in self.having(behavior) if run.name not in left_out]

    def figures(self, behavior: str, step: float = np.inf) -> Figures | None:
        """Return the returns at the runs' ends, or at a step. If any run is unfinished, all are cut to it."""
        runs = self.counted(behavior)
        step = min([step, *(last_step(r.histories[behavior]) for r in runs if r.is_cut_short(behavior))])
        rows = {}
        for run in runs:
            if returns := last_and_highest(history := until(run.histories[behavior], step)):
                rows[run.name] = returns.last, last_step(history), returns.lessons_passed
        return Figures(list(rows), *np.array(list(rows.values()), np.float64).T) if rows else None


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """Put together the runs with the same settings and game. One whose settings are unknown stays alone."""
    members: dict[object, list[Run]] = {}
    for index, run in enumerate(runs):
        if run.histories:
            is_known = bool(run.configuration.keys() - {"mock", "gym"})
            members.setdefault(_settings_key(run) if is_known else index, []).append(run)
    names = [_name(own) for own in members.values()]
    uses = Counter(names)
    return [
        Group(name if uses[name] == 1 or len(own) == 1 else f"{own[0].name} and {len(own) - 1} more", own)
        for name, own in zip(names, members.values(), strict=True)
    ]


def _settings_key(run: Run) -> object:
    return frozenset(
        (behavior, key, value)
        for behavior in run.histories
        for key, value in run.settings(behavior).items()
        if key not in _WITHOUT_EFFECT
    )


def _name(runs: Sequence[Run]) -> str:
    """Name a group by its folder, or by what its runs' ids share, as `fast-*` for fast-1 and fast-2."""
    if len(runs) == 1:
        return runs[0].name
    ids = list(dict.fromkeys(run.seeds_folder or run.name for run in runs))
    alike = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*ids, strict=False))
    if len(ids) > 1 and len(shared := "".join(each[0] for each in alike).rstrip("0123456789")) > 1:
        return f"{shared}*"
    return " + ".join(ids) if len(ids) <= 3 else f"{ids[0]} and {len(ids) - 1} more"


def mean_curve(points: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats, Floats | None] | None:
    """Given each run's xs and ys, return xs, their mean and any 95% margin, over the xs that all cover.

    Beyond that, the mean would jump wherever a run ends.
    """
    first, last = max(xs[0] for xs, _ in points), min(xs[-1] for xs, _ in points)
    if first > last:
        return None
    grid = np.unique(np.clip(max((xs for xs, _ in points), key=len), first, last))
    table = np.array([np.interp(grid, xs, ys) for xs, ys in points])  # [runs, xs]
    return grid, table.mean(axis=0), margin_of_mean(table)
