"""The diagnosis during a run: feeding it, saying what it finds, and keeping its file."""

from __future__ import annotations

import contextlib
import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.board import Board
from sparring.diagnosis.checks.progress import VERDICTS, LessonWatch, unmeasured_lesson, verdict_note
from sparring.diagnosis.checks.updates import UpdateWatch
from sparring.diagnosis.checks.value_sizes import bad_frames
from sparring.diagnosis.evidence.episodes import PENALTY, REWARD, TIME_LIMIT
from sparring.diagnosis.record import DiagnosisFile
from sparring.diagnosis.scene import SceneDiagnosis
from sparring.diagnosis.setup import Setup
from sparring.diagnosis.symptom import Symptom
from sparring.metrics.curve import Curve
from sparring.metrics.verdict import judge
from sparring.rollout.guard import FaultyTick
from sparring.run.callback import Callback, Change
from sparring.run.summary import ENDINGS, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Actions, Steps, Tick
from sparring_bridge.arrays import Ints

log = logging.getLogger(__name__)

_ENDINGS = dict(zip(ENDINGS, (TIME_LIMIT, REWARD, PENALTY), strict=True))
_MOST_FAULTS = 3
_FIRST_REVIEW, _REVIEW_INTERVAL, _LATER_REVIEW_INTERVAL, _LATER = 2000, 4000, 30_000, 100_000  # decisions


class Diagnosis(Callback):
    """Nothing in here stops a run: after an error of its own it says so, and does no more."""

    def __init__(self, muted: Collection[str], file: Path | None) -> None:
        """Without a `file` the run only plays, so only the game is judged."""
        self.board, self._scene = Board(muted), SceneDiagnosis()
        self._file = DiagnosisFile(file) if file else None
        self._trainers: dict[str, BehaviorTrainer] = {}
        self._updates: dict[str, UpdateWatch] = {}
        self._lessons: dict[str, LessonWatch] = {}
        self._next_review: dict[str, int] = defaultdict(lambda: _FIRST_REVIEW)
        self._game_symptoms: dict[str, list[Symptom]] = defaultdict(list)
        self._faults: dict[str, list[str]] = defaultdict(list)
        self._bad_frames: dict[str, Curve] = defaultdict(Curve)
        self._endings: dict[str, Ints] = {}
        self._has_failed = False

    @contextlib.contextmanager
    def _harmlessly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._has_failed = True
            log.warning(
                "The search for mistakes in the game has failed (%r). Training goes on without it.", error
            )
            log.debug("Where it failed:", exc_info=True)

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Begin to follow them."""
        for trainer in trainers:
            self._trainers[trainer.name] = trainer
            setup = Setup.of(trainer.settings, has_parameters=bool(self.run.curriculum.lessons))
            self._scene.behaviors[trainer.name] = BehaviorDiagnosis(trainer.spec, setup)
            self._updates[trainer.name] = UpdateWatch(trainer.settings, trainer.spec.actions)

    def on_message(self, tick: Tick) -> None:
        """Take what it says beyond one behavior's steps."""
        if self._has_failed:
            return
        if not (tick.abandoned or tick.dropped or isinstance(tick, FaultyTick)):
            self._scene.observe(tick)  # this is every step, so it is kept clear of the cost of a `with`
            return
        with self._harmlessly():
            self._scene.observe(tick)
            if isinstance(tick, FaultyTick):
                self._add_faults(tick)

    def _add_faults(self, tick: FaultyTick) -> None:
        for name, faults in tick.faults.items():
            self._faults[name] = [*self._faults[name], *faults][:_MOST_FAULTS]
            if tick.is_logged:
                self.board.take_as_said(name, "wild-values")
            if name in self._trainers:
                self._judge(name)

    def on_steps(self, trainer: BehaviorTrainer, steps: Steps, actions: Actions) -> None:
        """Keep them, and check the game if that is due."""
        if not self._has_failed and self._scene.behaviors[trainer.name].evidence.add(steps, actions):
            with self._harmlessly():
                if self._review(trainer.name):
                    self._judge(trainer.name)

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        """Take its stats."""
        self._updates[trainer.name].add(trainer.step, stats)

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """The measures of different lessons cannot be compared."""
        self._lessons = {}

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Bring the findings up to date, and log how the period's episodes ended."""
        name = trainer.name
        if not self._has_failed:
            with self._harmlessly():
                self._review(name)
                self._judge(name)
        counts = self._scene.behaviors[name].evidence.episodes.ending_counts
        new, self._endings[name] = counts - self._endings.get(name, 0), counts.copy()
        summary.add_means({tag: float(new[kind] / new.sum()) for tag, kind in _ENDINGS.items() if new.any()})

    def on_end(self, error: BaseException | None) -> None:
        """Judge by all that has come."""
        for name, trainer in self._trainers.items():
            if trainer.decisions and not self._has_failed:
                with self._harmlessly():
                    self._scene.behaviors[name].evidence.finish()
                    self._review(name, is_over=True)
                    self._judge(name, is_over=True)

    def _review(self, name: str, *, is_over: bool = False) -> bool:
        """Digest the waiting steps, and check the game if that is due. Return whether it was."""
        evidence = self._scene.behaviors[name].evidence
        evidence.digest()
        if evidence.decisions < self._next_review[name] and not is_over:
            return False
        interval = _REVIEW_INTERVAL if evidence.decisions < _LATER else _LATER_REVIEW_INTERVAL
        self._next_review[name] = evidence.decisions + interval
        self_play = {each: bool(trainer.settings.self_play) for each, trainer in self._trainers.items()}
        is_whole_run = is_over and self._trainers[name].is_finished
        self._game_symptoms[name] = self._scene.symptoms(
            name, self_play if self._file else None, is_over=is_whole_run
        )
        return True

    def _judge(self, name: str, *, is_over: bool = False) -> None:
        trainer, symptoms = self._trainers[name], list(self._game_symptoms[name])
        if self._faults[name]:
            self._bad_frames[name].add(trainer.step, trainer.bad_frames)
            symptoms.insert(0, bad_frames(self._faults[name], *self._bad_frames[name].points()))
        if self._file:
            symptoms += [
                *self._lesson_faults(trainer, is_over=is_over),
                *self._training(trainer, is_over=is_over),
            ]
        self.board.update(name, trainer.step, symptoms, is_last=is_over)
        trainer.findings = [each for each in self.board.findings() if each.behavior == name]
        if self._file:
            findings = [each for each in trainer.findings if each.code not in VERDICTS]
            symptoms += verdict_note(trainer.score.history, judge(trainer.score.history, findings))
            self.board.update(name, trainer.step, symptoms, is_last=is_over)
            trainer.findings = [each for each in self.board.findings() if each.behavior == name]
            self._file.write(self.board, is_last=is_over)

    def _training(self, trainer: BehaviorTrainer, *, is_over: bool) -> Iterator[Symptom]:
        updates, settings = self._updates[trainer.name], trainer.settings
        updates.entropy = trainer.summary.scalars().get("Policy/Entropy", updates.entropy)
        yield from updates.symptoms(
            trainer.decisions,
            trainer.policy.version,
            trainer.score.history.curve.trend(),
            is_over=is_over and trainer.progress >= 1 and trainer.is_untrained,
        )
        for lesson in self.run.curriculum.measures(self._elos()):
            if lesson.behavior == trainer.name:
                watch = self._lessons.setdefault(lesson.lesson, LessonWatch(trainer.step))
                watch.add(trainer.step, lesson)
                max_steps = settings.max_steps if settings.has_max_steps else math.inf
                yield from watch.symptoms(trainer.step, lesson, max_steps)

    def _elos(self) -> Mapping[str, float | None]:
        return {name: trainer.score.elo for name, trainer in self._trainers.items()}

    def _lesson_faults(self, trainer: BehaviorTrainer, *, is_over: bool) -> list[Symptom]:
        """A lesson that waits on a behavior which the game lacks is reported with the first that it has."""
        if not (trainer.last_summary_step > trainer.first_step or is_over):
            return []
        problems = [
            problem
            for behavior, problem in self.run.curriculum.missing_measures(self._elos())
            if (behavior if behavior in self._trainers else next(iter(self._trainers))) == trainer.name
        ]
        return [unmeasured_lesson(" ".join(problems), trainer.step)] if problems else []
