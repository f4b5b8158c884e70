"""What the page says, as plain data for `--json`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sparring.report.comparisons import compare
from sparring.report.groups import Group
from sparring.report.runs import Run


def describe_verdicts(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Return the verdict on each behavior of each run."""
    return [
        {"run": run.name, "behavior": behavior, **run.verdict(behavior).as_data()}
        for run in runs
        for behavior in run.histories
    ]


def describe_groups(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Return each group's runs, and its figures for each behavior that has a return."""
    return [
        {
            "name": group.name,
            "runs": [run.name for run in group.runs],
            "seeds": [run.seed for run in group.runs],
            "behaviors": {
                behavior: {
                    "mean_return": figures.mean,
                    "interval": list(interval) if (interval := figures.interval) else None,
                    "returns": dict(zip(figures.runs, figures.returns.tolist(), strict=True)),
                    "steps": dict(zip(figures.runs, map(int, figures.steps), strict=True)),
                    "left_out": group.left_out(behavior),
                    "summary": str(figures),
                }
                for behavior in group.behaviors
                if (figures := group.figures(behavior))
            },
        }
        for group in groups
    ]


def describe_comparisons(groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Return every pair of groups, for each behavior."""
    behaviors = dict.fromkeys(behavior for group in groups for behavior in group.behaviors)
    return [each._asdict() for behavior in behaviors for each in compare(groups, behavior)]
