"""Choosing what the page shows."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jinja2

from sparring.report import chart
from sparring.report.chart import Chart, Series, brief, draw
from sparring.report.history import Curve, pace
from sparring.report.runs import Run
from sparring.run.summary import LESSON, RETURN

_MOST_TAGS = 60  # a game's own stats can be legion
_FIRST = "Genetic/Champion", "Genetic/Best", LESSON, "Losses/"
_LEFT_OUT = {RETURN, "Is Training"}
_History = Mapping[str, Curve]


def _charts(histories: Mapping[int, _History]) -> Iterator[Chart]:
    def series(tag: str) -> list[Series]:
        return [Series(run, own[tag].steps, own[tag].values) for run, own in histories.items() if tag in own]

    if returns := {run: own[RETURN] for run, own in histories.items() if RETURN in own}:
        yield draw("Return", "steps", series(RETURN))
        longest = max(curve.seconds[-1] for curve in returns.values())
        unit, size = (
            ("hours", 3600) if longest > 3 * 3600 else ("minutes", 60) if longest > 300 else ("seconds", 1)
        )
        yield draw(
            "Return by time", unit, [Series(run, c.seconds / size, c.values) for run, c in returns.items()]
        )
    if paces := [Series(run, c.steps, c.values) for run, own in histories.items() if (c := pace(own))]:
        yield draw("Steps per second", "steps", paces, from_zero=True)
    tags = {tag for own in histories.values() for tag in own} - _LEFT_OUT
    for tag in sorted(tags, key=lambda tag: ([not tag.startswith(each) for each in _FIRST], tag))[
        :_MOST_TAGS
    ]:
        if tag.startswith(LESSON):
            counted = [each._replace(ys=each.ys + 1) for each in series(tag)]
            yield draw(f"Lesson of {tag.removeprefix(LESSON)}", "steps", counted, stairs=True)
        else:
            yield draw(tag, "steps", series(tag))


def _standing(history: _History, settings: Mapping[str, str]) -> list[str]:
    steps = max((curve.steps[-1] for curve in history.values()), default=0)
    seconds = min(max((curve.seconds[-1] for curve in history.values()), default=0), 1e10)
    returns = history[RETURN].values if RETURN in history else None
    return [
        settings.get("trainer_type", "-"),
        f"{steps:,.0f}",
        str(datetime.timedelta(seconds=round(seconds))),
        f"{steps / seconds:,.0f}" if seconds else "-",
        *(["-", "-"] if returns is None else [brief(returns[-1]), brief(returns.max())]),
    ]


def _section(behavior: str, runs: Sequence[Run]) -> dict[str, Any]:
    histories = {
        index: run.histories[behavior] for index, run in enumerate(runs) if behavior in run.histories
    }
    settings = {index: runs[index].settings(behavior) for index in histories}
    keys = dict.fromkeys(key for own in settings.values() for key in own)
    rows = {key: [own.get(key, "-") for own in settings.values()] for key in keys}
    return {
        "behavior": behavior,
        "standings": {index: _standing(histories[index], settings[index]) for index in histories},
        "charts": list(_charts(histories)),
        "differing": {key: values for key, values in rows.items() if len(set(values)) > 1},
        "shared": {key: values[0] for key, values in rows.items() if len(set(values)) == 1},
    }


def report_page(runs: Sequence[Run]) -> bytes:
    """Return the page, with a section for each behavior. It has no script, and fetches nothing."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sparring.report", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    behaviors = dict.fromkeys(behavior for run in runs for behavior in run.histories)
    sections = [_section(behavior, runs) for behavior in behaviors]
    page = templates.get_template("page.html").render(
        names=[run.name for run in runs], sections=sections, box=chart
    )
    return page.encode("utf-8", "replace")
