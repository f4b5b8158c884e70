"""`still-improving`, `plateau` and `lesson-stuck`: what the trend of a score promises."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.symptom import Symptom, level_of, lines, number
from sparring.metrics.curve import Curve
from sparring.metrics.history import ScoreHistory
from sparring.metrics.verdict import Verdict

VERDICTS = "still-improving", "plateau"
_LESSON_PATIENCE = 60_000  # steps
_FAR = 0.2  # of the threshold
_PATIENCE_FACTOR = 3  # times the steps that the lesson has had


def verdict_note(history: ScoreHistory, verdict: Verdict) -> Iterator[Symptom]:
    """Put the verdict among the findings, where scripts read it, if it says whether more steps will help."""
    if (answer := verdict.more_steps).value is not None and not history.is_untrained:
        (steps, values), measure = history.curve.points(), history.measure
        picture = lines(f"The {measure} so far", ("step", measure), steps, {measure: values})
        code = "still-improving" if answer.value else "plateau"
        yield Symptom(code, "note", str(verdict.learned), str(answer), picture)


class LessonMeasure(NamedTuple):
    """What the current lesson of one parameter waits on, with all its values since the lesson began."""

    behavior: str
    lesson: str
    is_first: bool
    measure: str
    threshold: float
    total: float
    count: int  # type: ignore[assignment]
    highest: float


class LessonWatch:
    """Follows one lesson's measure."""

    def __init__(self, step: int) -> None:
        self._curve, self._began = Curve(), step
        self._total, self._count = 0.0, 0

    def add(self, step: int, lesson: LessonMeasure) -> None:
        """Take the values that have come since the last call."""
        if lesson.count > self._count:
            self._curve.add(step, lesson.total - self._total, lesson.count - self._count)
        self._total, self._count = lesson.total, lesson.count

    def symptoms(self, step: int, lesson: LessonMeasure, max_steps: float) -> Iterator[Symptom]:
        """Warn once learning has levelled off far below. Before any learning, a flat start is usual."""
        trend, waited = self._curve.trend(), step - self._began
        if trend is None or waited < _LESSON_PATIENCE:
            return
        gap, gained = lesson.threshold - trend.best, max(trend.best - trend.first, 0)
        is_slowing = not trend.is_rising or (trend.gain < 0.25 * gained and gap > 3 * gained)
        # Learning slows down, so a threshold that its present pace would take this long to reach is lost.
        hope = max(trend.gain + 2 * trend.error, 0) * _PATIENCE_FACTOR * waited / trend.span
        if gap <= max(hope, 4 * trend.noise, 0.1 * gained) or not is_slowing:
            return
        problem = (
            f"The lesson {lesson.lesson} waits for {lesson.measure} to pass {number(lesson.threshold)}. "
            f"After {waited:,} steps in it, that has levelled off at {number(trend.last)}, and the highest "
            f"single value was {number(lesson.highest)}."
        )
        fix = (
            "Lower the threshold in the lesson's completion_criteria to what a good agent really earns, or "
            "add an easier lesson before it. It may also be that the agent has yet to discover a better way "
            "to play."
        )
        steps, values = self._curve.points()
        series = {lesson.measure: values, "threshold": np.full(len(steps), lesson.threshold)}
        picture = lines(f"The lesson {lesson.lesson}", ("step", lesson.measure), steps, series)
        # A ladder of ever harder lessons is meant to end at one that the agent nearly passes.
        is_far = gap > _FAR * abs(lesson.threshold)
        has_tried = trend.has_risen or not lesson.is_first or waited > min(0.4 * max_steps, 1e6)
        yield Symptom("lesson-stuck", level_of(has_tried and is_far), problem, fix, picture)


def unmeasured_lesson(problem: str, step: int) -> Symptom:
    """Report a lesson whose measure has had no value."""
    fix = (
        "Make the names in its completion_criteria match the game's, in letter case too, or it is never "
        "passed."
    )
    picture = lines("Values that the lesson has had", ("step", "values"), [0, step], {"values": [0, 0]})
    return Symptom("lesson-stuck", "warning", problem, fix, picture)
