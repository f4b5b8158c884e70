"""Choosing what the page shows."""

from __future__ import annotations

import base64
import datetime
import functools
import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import jinja2

from sparring.checkpoints.folder import RunError
from sparring.diagnosis.checks.progress import VERDICTS
from sparring.metrics.verdict import Answer, Verdict
from sparring.report import chart
from sparring.report.chart import brief
from sparring.report.comparisons import compare
from sparring.report.curves import BehaviorCharts
from sparring.report.findings import draw_picture
from sparring.report.groups import Group, group_runs
from sparring.report.history import Curve, last_step
from sparring.report.returns import LEAST_EPISODES, last_and_highest
from sparring.report.runs import Run
from sparring.run.summary import LESSON, RECENT_RETURN, RETURN

MAX_GROUPS = 30
State: TypeAlias = Literal["training", "finished", "stopped", "failed"]
_LEVELS = "error", "warning", "note"
_MOST_VALUES_LISTED = 10


def _group_verdict(group: Group, behavior: str, *, is_live: bool) -> Verdict:
    """Count the verdicts of a group's runs."""
    runs = group.counted(behavior)
    verdicts = [run.verdict(behavior, is_live=is_live and not run.is_finished) for run in runs]
    if len(verdicts) == 1:
        return verdicts[0]
    count, tones = len(verdicts), {each.tone for each in verdicts}
    learned = sum(bool(each.learned.value) for each in verdicts)
    if len({each.learned.headline for each in verdicts}) == 1:
        headline = f"{verdicts[0].learned.headline[:-1]}, in {'both' if count == 2 else f'all {count}'} runs."
    else:
        headline = f"{learned} of {count} runs {'have learned so far' if is_live else 'learned'}."
    first = Answer(learned == count, headline, str(group.figures(behavior) or verdicts[0].learned.details))
    trends = [each.more_steps.value for each in verdicts]
    rising, level = trends.count(True), trends.count(False)
    helps = True if 2 * rising >= count else False if 2 * level > count else None
    model = next((each.more_steps for each in verdicts if each.more_steps.value is helps), None)
    details = f"Still improving: {rising} of {count}. Level: {level}."
    second = Answer(
        helps, model.headline if model else "The runs disagree on whether more steps will help.", details
    )
    return Verdict(tones.pop() if len(tones) == 1 else "warning", first, second)


def _findings(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Show each kind of finding once for each game, as the first run has it, and name the other runs."""
    owners: dict[tuple[str, str, str], list[str]] = {}
    shown = []
    for run in runs:
        for finding in (each for each in run.diagnosis.findings if each.code not in VERDICTS):
            names = owners.setdefault((run.game, finding.behavior, finding.code), [])
            names += [run.name] * (run.name not in names)
            if names[0] == run.name:
                picture = finding.picture and draw_picture(finding.picture)
                shown.append({"finding": finding, "runs": names, "picture": picture})
    return sorted(shown, key=lambda each: _LEVELS.index(each["finding"].level))


def _standing(history: Mapping[str, Curve], settings: Mapping[str, str], *, has_lessons: bool) -> list[str]:
    steps = last_step(history)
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


def _settings(behavior: str, groups: Mapping[int, Group]) -> dict[str, list[str]]:
    """Return each setting's value in each group. A group has several seeds, and perhaps several ports."""
    settings = [[run.settings(behavior) for run in group.having(behavior)] for group in groups.values()]

    def cell(key: str, members: Sequence[Mapping[str, str]]) -> str:
        values = list(dict.fromkeys(own.get(key, "-") for own in members))
        return ", ".join(values[:_MOST_VALUES_LISTED] + ["…"] * (len(values) > _MOST_VALUES_LISTED))

    keys = dict.fromkeys(key for members in settings for key in members[0])
    return {key: [cell(key, members) for members in settings] for key in keys}


def _section(behavior: str, all_groups: Sequence[Group], *, is_live: bool) -> dict[str, Any]:
    groups = {look: group for look, group in enumerate(all_groups) if group.having(behavior)}
    runs = [(look, run, run.histories[behavior]) for look, g in groups.items() for run in g.having(behavior)]
    rows, charts = _settings(behavior, groups), BehaviorCharts(behavior, groups)
    has_lessons = any(
        tag.startswith(LESSON) and curve.values.any() for _, _, own in runs for tag, curve in own.items()
    )
    return {
        "behavior": behavior,
        "groups": groups,
        "has_means": len(runs) > len(groups),
        "verdicts": {look: _group_verdict(g, behavior, is_live=is_live) for look, g in groups.items()},
        "comparisons": [each for each in compare(all_groups, behavior) if each.is_shown],
        "left_out": {
            name: why for group in groups.values() for name, why in group.left_out(behavior).items()
        },
        "undrawn": charts.undrawn,
        "pooled": [run.name for _, run, own in runs if RETURN in own and RECENT_RETURN not in own],
        "has_lessons": has_lessons,
        "standings": [
            (look, run.name, _standing(own, run.settings(behavior), has_lessons=has_lessons))
            for look, run, own in runs
        ],
        "charts": charts.by_heading(),
        "differing": {key: values for key, values in rows.items() if len(set(values)) > 1},
        "shared": {key: values[0] for key, values in rows.items() if len(set(values)) == 1},
    }


@functools.cache
def templates() -> jinja2.Environment:
    """Return the pages' templates, which escape all that they are given."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("sparring.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def report_page(runs: Sequence[Run], state: State | None = None, next_write_seconds: float = 0) -> bytes:
    """Return the page, with a section for each behavior. It fetches nothing.

    `state` is known only to the run itself. While that is training, the page has a script that reloads it,
    and that takes the run for killed if the next page is long overdue.
    """
    groups, is_live = group_runs(runs), state == "training"
    if len(groups) > MAX_GROUPS:
        raise RunError(
            f"These runs have {len(groups)} different settings, and a page can tell at most {MAX_GROUPS} "
            "apart. Name fewer."
        )
    script = templates().get_template("reload.js").render() if is_live else ""
    behaviors = dict.fromkeys(behavior for group in groups for behavior in group.behaviors)
    page = (
        templates()
        .get_template("page.html")
        .render(
            names=[group.name for group in groups]
            or list(dict.fromkeys(r.seeds_folder or r.name for r in runs)),
            run_count=len(runs),
            notes=[note for run in runs for note in run.notes],
            findings=_findings(runs),
            is_diagnosed=all(run.diagnosis.model_fields_set for run in runs),
            sections=[_section(behavior, groups, is_live=is_live) for behavior in behaviors],
            state=state,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            written=round(time.time()),
            next_write_seconds=round(next_write_seconds),
            box=chart,
            least_episodes=LEAST_EPISODES,
        )
    )
    return page.encode("utf-8", "replace")
