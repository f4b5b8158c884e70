"""`still-improving`, `plateau` and `lesson-stuck`: what the trend of a behavior's score promises."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sparring.diagnosis.pictures import lines
from sparring.diagnosis.wording import level_of
from sparring.metrics.history import ScoreHistory
from sparring.metrics.verdict import Verdict, number
from sparring_bridge.core.findings import Finding, Picture

VERDICTS = "still-improving", "plateau"
_LESSON_PATIENCE = 60_000  # steps
_FAR = 0.2  # of the threshold
_PATIENCE_FACTOR = 3  # times the steps that the lesson has had


class LessonMeasure(NamedTuple):
    """What the current lesson of one parameter waits on."""

    behavior: str
    lesson: str
    is_first: bool
    measure: str
    threshold: float
    best: float
    """The highest that the measure has been in this lesson."""
    is_stat: bool


def _picture(history: ScoreHistory, threshold: float | None = None) -> Picture:
    (steps, values), measure = history.curve.points(), history.measure
    series = {str(measure): values} | ({} if threshold is None else {"threshold": 0 * steps + threshold})
    return lines(f"The {measure} so far", ("step", measure), steps, series)


def verdict_note(behavior: str, history: ScoreHistory, verdict: Verdict) -> Iterator[Finding]:
    """Put the verdict among the findings, where scripts read it, if it says whether more steps will help."""
    if (answer := verdict.more_steps).value is not None and not history.is_untrained:
        code, problem = "still-improving" if answer.value else "plateau", str(verdict.learned)
        yield Finding(
            code, "note", problem, str(answer), _picture(history), behavior=behavior, step=history.step
        )


def lesson_stuck(lesson: LessonMeasure, history: ScoreHistory, max_steps: int) -> Iterator[Finding]:
    """Warn once the score has levelled off, with the lesson's measure far below its threshold."""
    trend, waited = history.curve.trend(), history.step - history.first_step
    if trend is None or waited < _LESSON_PATIENCE or lesson.best == -float("inf"):
        return
    gap, gained = lesson.threshold - lesson.best, max(trend.best - trend.first, 0)
    if lesson.is_stat:  # its units are not the score's
        is_lost = gap > 0 and not trend.is_rising
    else:
        is_slowing = not trend.is_rising or (trend.gain < 0.25 * gained and gap > 3 * gained)
        # Learning slows down, so a threshold that its present pace would take this long to reach is lost.
        hope = max(trend.gain + 2 * trend.error, 0) * _PATIENCE_FACTOR * waited / trend.span
        is_lost = is_slowing and gap > max(hope, 4 * trend.noise, 0.1 * gained)
    if not is_lost:
        return
    problem = (
        f"The lesson {lesson.lesson} waits for {lesson.measure} to pass {number(lesson.threshold)}. In "
        f"{waited:,} steps that has been {number(lesson.best)} at best, and learning has levelled off."
    )
    fix = (
        "Lower the threshold in the lesson's completion_criteria to what a good agent really earns, or add "
        "an easier lesson before it. It may also be that the agent has yet to discover a better way to play."
    )
    # A ladder of ever harder lessons is meant to end at one that the agent nearly passes.
    is_far = gap > _FAR * abs(lesson.threshold)
    # Before any learning, a flat start is usual.
    has_tried = trend.has_risen or not lesson.is_first or waited > min(0.4 * max_steps, 1e6)
    picture = _picture(history, None if lesson.is_stat else lesson.threshold)
    yield Finding("lesson-stuck", level_of(has_tried and is_far), problem, fix, picture)


def unmeasured_lesson(problem: str) -> Finding:
    """Report a lesson whose measure has had no value."""
    fix = "Make the names in its completion_criteria match the game's exactly, or it is never passed."
    return Finding("lesson-stuck", "warning", problem, fix)
