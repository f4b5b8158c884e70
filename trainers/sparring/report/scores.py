"""Each behavior's score history: from the run's `scores.json`, or else made from its summaries."""

from __future__ import annotations

import contextlib
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pydantic

from sparring.files import safe_name, write_whole
from sparring.metrics.curve import LEAST_POINTS
from sparring.metrics.history import Measure, Sample, ScoreHistory, early_steps
from sparring.metrics.recent_return import FEWEST_EPISODES, MOST_EPISODES
from sparring.metrics.verdict import judge
from sparring.report.history import EPISODES, SPREAD, Curve, last_step, until
from sparring.report.returns import at_steps, last_and_highest, lessons_passed
from sparring.run.callback import Callback
from sparring.run.summary import CHAMPION, ELO, GROUP_RETURN, LENGTH, RECENT_RETURN, RETURN, Summary
from sparring_bridge.arrays import Floats

if TYPE_CHECKING:
    from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_FILE = pydantic.TypeAdapter(
    dict[str, ScoreHistory], config=pydantic.ConfigDict(ser_json_inf_nan="constants")
)
_REFRESH_SECONDS = 2.0  # writing waits for the disk, and a quick game has many summaries in a second
_RANDOM_STEPS = 1000  # about the fewest before a first update


def read_scores(path: Path) -> dict[str, ScoreHistory]:
    """Return the histories by the names of their behaviors' folders. A missing or damaged file has none."""
    with contextlib.suppress(OSError, ValueError, ArithmeticError):
        found = _FILE.validate_json(path.read_text("utf-8-sig"))
        with np.errstate(all="raise"):
            for history in found.values():
                judge(history)  # numbers that were edited by hand may make no sense
        return found
    return {}


class ScoreFile(Callback):
    """Keeps `scores.json`, so that the report and a resumed run go by what this run has measured."""

    def __init__(self, path: Path, read_earlier: Callable[[], Mapping[str, ScoreHistory]]) -> None:
        """`read_earlier` gives the histories of a run that is resumed."""
        self._path, self._written_at = path, -math.inf
        self._histories = dict(read_earlier())

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Give each resumed behavior its history."""
        for trainer in trainers:
            if trainer.resumed_from and (history := self._histories.get(safe_name(trainer.name))):
                trainer.score.resume(history)

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Write it, unless that was just done."""
        if time.monotonic() - self._written_at >= _REFRESH_SECONDS:
            self._write(patience=0)

    def on_end(self, error: BaseException | None) -> None:
        """Write it for the last time."""
        if self.run.behaviors:
            self._write(patience=1)

    def _write(self, patience: float) -> None:
        self._histories |= {safe_name(name): each.score.history for name, each in self.run.behaviors.items()}
        try:
            write_whole(self._path, _FILE.dump_json(self._histories), patience)
            self._written_at = time.monotonic()
        except OSError as error:  # the next save tells of a full disk
            log.debug("Cannot write %s (%s).", self._path, error.strerror)


def from_summaries(
    curves: Mapping[str, Curve], settings: Mapping[str, str], random_return: float | None
) -> ScoreHistory:
    """Return the history of a run that kept none, as those of `mlagents-learn` do not."""
    history = ScoreHistory(step=int(last_step(curves)), origin="first summary", random_return=random_return)
    with contextlib.suppress(KeyError, ValueError):
        history.early_steps = early_steps(float(settings["max_steps"]))
    history.learning_rate_decays = settings.get("hyperparameters.learning_rate_schedule") == "linear"
    measures: dict[str, Measure] = {ELO: "ELO", CHAMPION: "champion's return", RETURN: "return"}
    if (tag := next((tag for tag in measures if tag in curves), None)) is None:
        history.too_early = (
            "No episode has ended. One ends when the agent calls EndEpisode, or at its Max Step."
        )
        return history
    history.measure, (steps, _, values) = measures[tag], curves[tag]
    if tag == RETURN:
        values = values + at_steps(curves, GROUP_RETURN, steps, 0)
    lessons = lessons_passed(curves, steps)
    if lessons[0] < lessons[-1]:  # each lesson is another game
        history.first_step = int(steps[lessons < lessons[-1]][-1])
        before = from_summaries(until(curves, history.first_step), settings, random_return)
        history.origin, history.has_learned_earlier = "lesson", bool(judge(before).learned.value)
    history.lessons_passed, is_kept = int(lessons[-1]), lessons == lessons[-1]
    steps, values = steps[is_kept], values[is_kept]
    for step, value in zip(steps.tolist(), values.tolist(), strict=True):
        history.curve.add(step, value)
    if tag == ELO:
        history.first, history.latest = Sample.of_rating(values[0]), Sample.of_rating(values[-1])
        return history
    history.first, history.latest = (_sample(curves, steps[::way], values[::way]) for way in (1, -1))
    if tag == CHAMPION and RETURN in curves and history.origin != "lesson":  # the first generations
        history.first = _sample(curves, curves[RETURN].steps, curves[RETURN].values)
    if tag == RETURN and (returns := last_and_highest(curves)):
        history.latest = history.latest._replace(mean=returns.last)
        if RECENT_RETURN in curves and history.origin != "lesson":
            history.first = history.first._replace(mean=float(curves[RECENT_RETURN].values[0]))
    if random_return is not None and history.origin != "lesson":
        # Random play ends at the first update, so with long episodes it has had only a few.
        length = max(curves[LENGTH].values[0], 1) if LENGTH in curves else 1
        size = float(np.clip(_RANDOM_STEPS / length, 3, MOST_EPISODES))
        history.origin, history.first = "random play", Sample(random_return, history.first.variance, size)
    elif len(steps) < 3 and not judge(history).learned.value:  # the first summary is much like the last
        history.first = history.first._replace(variance=math.inf)
    return history


def _sample(curves: Mapping[str, Curve], steps: Floats, values: Floats) -> Sample:
    """Return the first of these summaries, pooled with the next until they hold enough episodes."""
    if SPREAD in curves and GROUP_RETURN not in curves:
        counts, spreads = at_steps(curves, EPISODES, steps, 1), at_steps(curves, SPREAD, steps, 0)
        end = np.searchsorted(counts.cumsum(), 2 * FEWEST_EPISODES) + 1
        mean = np.average(values[:end], weights=counts[:end])
        variance = np.average(spreads[:end] ** 2 + (values[:end] - mean) ** 2, weights=counts[:end])
        return Sample(float(mean), float(variance), min(float(counts[:end].sum()), MOST_EPISODES))
    # Single episodes were not logged, so the noise is told from how the summaries scatter about a smooth
    # line. For normal noise, a second difference has 6 times the variance, and a median size of 0.6745.
    scatter = np.median(np.abs(np.diff(values, 2))) / 0.6745 if len(values) >= LEAST_POINTS else math.inf
    return Sample(float(values[0]), float(scatter**2 / 6 * MOST_EPISODES), MOST_EPISODES)
