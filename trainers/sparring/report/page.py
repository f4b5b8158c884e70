"""Choosing what the page shows."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jinja2

from sparring.report import chart
from sparring.report.chart import Chart, Series, brief, draw
from sparring.report.history import EPISODES, Curve, pace
from sparring.report.returns import LEAST_EPISODES, last_and_highest
from sparring.report.runs import Run
from sparring.run.summary import LESSON, RECENT_RETURN, RETURN

_MOST_GAME_STATS = 200  # the page names the rest; a game can make up a new stat for each episode
_TRAINER_TAGS = (
    RECENT_RETURN,
    "Genetic/Champion",
    "Genetic/Best",
    LESSON,
    "Losses/",
    "Environment/",
    "Genetic/",
    "Policy/",
    "Self-play/",
)
_LEFT_OUT = {RETURN, EPISODES, "Is Training"}
_History = Mapping[str, Curve]


def _tags(histories: Mapping[int, _History]) -> tuple[list[str], list[str]]:
    """Return the tags to draw, the trainer's before the game's, and those that there is no room for."""
    found = {tag for own in histories.values() for tag in own} - _LEFT_OUT
    tags = sorted(found, key=lambda tag: ([not tag.startswith(each) for each in _TRAINER_TAGS], tag))
    room = sum(tag.startswith(_TRAINER_TAGS) for tag in tags) + _MOST_GAME_STATS
    return tags[:room], tags[room:]


def _charts(histories: Mapping[int, _History], tags: Sequence[str]) -> Iterator[Chart]:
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
    for tag in tags:
        if tag.startswith(LESSON):
            counted = [each._replace(ys=each.ys + 1) for each in series(tag)]
            yield draw(f"Lesson of {tag.removeprefix(LESSON)}", "steps", counted, stairs=True)
        else:
            yield draw(tag, "steps", series(tag))


def _standing(history: _History, settings: Mapping[str, str], *, has_lessons: bool) -> list[str]:
    steps = max((curve.steps[-1] for curve in history.values()), default=0)
    seconds = min(max((curve.seconds[-1] for curve in history.values()), default=0), 1e10)
    returns = last_and_highest(history)
    return [
        settings.get("trainer_type", "-"),
        f"{steps:,.0f}",
        str(datetime.timedelta(seconds=round(seconds))),
        f"{steps / seconds:,.0f}" if seconds else "-",
        *[str(returns.lessons_passed) if returns else "-"] * has_lessons,
        *([brief(returns.last), brief(returns.highest)] if returns else ["-", "-"]),
    ]


def _section(behavior: str, runs: Sequence[Run]) -> dict[str, Any]:
    histories = {
        index: run.histories[behavior] for index, run in enumerate(runs) if behavior in run.histories
    }
    settings = {index: runs[index].settings(behavior) for index in histories}
    keys = dict.fromkeys(key for own in settings.values() for key in own)
    rows = {key: [own.get(key, "-") for own in settings.values()] for key in keys}
    tags, undrawn = _tags(histories)
    has_lessons = any(
        tag.startswith(LESSON) and curve.values.any()
        for own in histories.values()
        for tag, curve in own.items()
    )
    return {
        "behavior": behavior,
        "undrawn": undrawn,
        "pooled": [index for index, own in histories.items() if RETURN in own and RECENT_RETURN not in own],
        "has_lessons": has_lessons,
        "standings": {i: _standing(histories[i], settings[i], has_lessons=has_lessons) for i in histories},
        "charts": list(_charts(histories, tags)),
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
        names=[run.name for run in runs],
        notes=[note for run in runs for note in run.notes],
        sections=sections,
        box=chart,
        least_episodes=LEAST_EPISODES,
    )
    return page.encode("utf-8", "replace")
