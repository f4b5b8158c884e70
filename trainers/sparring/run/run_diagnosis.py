"""The diagnosis during a run: feeding it, saying what it finds, and keeping its file."""

from __future__ import annotations

import contextlib
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.board import Board
from sparring.diagnosis.checks.progress import unmeasured_lesson
from sparring.diagnosis.checks.value_sizes import bad_frames
from sparring.diagnosis.evidence.episodes import PENALTY, REWARD, TIME_LIMIT
from sparring.diagnosis.record import DiagnosisFile, Earlier
from sparring.diagnosis.scene import SceneDiagnosis
from sparring.diagnosis.setup import Setup
from sparring.diagnosis.symptom import Symptom
from sparring.diagnosis.trend import Curve
from sparring.policies.base import Decision
from sparring.rollout.guard import FaultyTick
from sparring.run.curriculum import Curriculum
from sparring.run.recent_return import Episode
from sparring.run.trainer import BehaviorTrainer
from sparring.run.training_watch import TrainingWatch
from sparring_bridge import Actions, Steps, Tick
from sparring_bridge.arrays import Ints

log = logging.getLogger(__name__)

ENDINGS = {
    "Environment/Ended by Time Limit": TIME_LIMIT,
    "Environment/Ended on a Reward": REWARD,
    "Environment/Ended on a Penalty": PENALTY,
}
_MOST_FAULTS = 3
_FIRST_REVIEW, _REVIEW_INTERVAL, _LATER_REVIEW_INTERVAL, _LATER = 2000, 4000, 30_000, 100_000  # decisions


def _answers_to(recorded: Steps, steps: Steps, actions: Actions) -> Actions:
    """Return the actions of those entries that a decider has chosen to record."""
    asking = steps.ids[~steps.done]
    order = np.argsort(asking, kind="stable")
    return actions.take(order[np.searchsorted(asking[order], recorded.ids[~recorded.done])])


class RunDiagnosis:
    """Nothing in here stops a run: after an error of its own it says so, and does no more."""

    def __init__(
        self, curriculum: Curriculum, muted: Collection[str], file: Path | None, *, resumes: bool
    ) -> None:
        """Without a `file` the run only plays, so only the game is judged."""
        self.board, self._scene, self._curriculum = Board(muted), SceneDiagnosis(), curriculum
        self._file = DiagnosisFile(file) if file else None
        self._earlier = Earlier.read(file) if file and resumes else Earlier()
        self._trainers: dict[str, BehaviorTrainer] = {}
        self._watches: dict[str, TrainingWatch] = {}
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

    def admit(self, trainer: BehaviorTrainer) -> None:
        """Begin to follow a behavior."""
        self._trainers[trainer.name] = trainer
        setup = Setup.of(trainer.settings, has_parameters=bool(self._curriculum.lessons))
        self._scene.behaviors[trainer.name] = BehaviorDiagnosis(trainer.spec, setup)
        if self._file:
            self._watches[trainer.name] = TrainingWatch(
                trainer, self._earlier, is_untrained=trainer.is_untrained
            )

    def observe(self, tick: Tick) -> None:
        """Take a tick, before its steps are added."""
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

    def add(self, name: str, steps: Steps, decision: Decision, episodes: Sequence[Episode]) -> None:
        """Take a message's entries, their answer, and the episodes that now count."""
        if self._has_failed:
            return
        if episodes and name in self._watches:
            self._watches[name].add_episodes(episodes)
        actions = decision.actions
        if decision.recorded is not None:
            steps, actions = decision.recorded, _answers_to(decision.recorded, steps, actions)
        if self._scene.behaviors[name].evidence.add(steps, actions):
            with self._harmlessly():
                if self._review(name):
                    self._judge(name)

    def add_update(self, name: str, stats: dict[str, float]) -> None:
        """Take an update's stats."""
        self._watches[name].add_update(stats)

    def begin_lesson(self) -> None:
        """Note that a lesson was passed."""
        for watch in self._watches.values():
            watch.begin_lesson()

    def summarize(self, name: str) -> dict[str, float]:
        """Bring the findings up to date. Return the shares of `ENDINGS` since the last call."""
        if not self._has_failed:
            with self._harmlessly():
                self._review(name)
                self._judge(name)
        counts = self._scene.behaviors[name].evidence.episodes.ending_counts
        new, self._endings[name] = counts - self._endings.get(name, 0), counts.copy()
        return {tag: float(new[kind] / new.sum()) for tag, kind in ENDINGS.items()} if new.any() else {}

    def finish(self) -> None:
        """Judge by all that has come."""
        for name, trainer in self._trainers.items():
            if trainer.decisions and not self._has_failed:
                with self._harmlessly():
                    self._scene.behaviors[name].evidence.finish()
                    self._review(name, is_over=True)
                    self._judge(name, is_over=True)

    @property
    def random_returns(self) -> dict[str, float]:
        """By behavior, where it is known."""
        known = {name: each.random_return for name, each in self._watches.items()}
        return self._earlier.random_returns | {name: each for name, each in known.items() if each is not None}

    def _review(self, name: str, *, is_over: bool = False) -> bool:
        """Digest the waiting steps, and check the game if that is due. Return whether it was."""
        evidence = self._scene.behaviors[name].evidence
        evidence.digest()
        if evidence.decisions < self._next_review[name] and not is_over:
            return False
        interval = _REVIEW_INTERVAL if evidence.decisions < _LATER else _LATER_REVIEW_INTERVAL
        self._next_review[name] = evidence.decisions + interval
        self_play = {each: bool(trainer.opponents) for each, trainer in self._trainers.items()}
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
        if name in self._watches:
            symptoms += self._lesson_faults(trainer, is_over=is_over)
            lessons = [each for each in self._curriculum.measures(self._elos()) if each.behavior == name]
            symptoms += self._watches[name].symptoms(lessons, is_over=is_over)
        self.board.update(name, trainer.step, symptoms, is_last=is_over)
        if self._file:
            self._file.write(self.board, self.random_returns, is_last=is_over)

    def _elos(self) -> Mapping[str, float | None]:
        return {name: trainer.elo for name, trainer in self._trainers.items()}

    def _lesson_faults(self, trainer: BehaviorTrainer, *, is_over: bool) -> list[Symptom]:
        """A lesson that waits on a behavior which the game lacks is reported with the first that it has."""
        if not (trainer.last_summary_step > trainer.first_step or is_over):
            return []
        problems = [
            problem
            for behavior, problem in self._curriculum.missing_measures(self._elos())
            if (behavior if behavior in self._trainers else next(iter(self._trainers))) == trainer.name
        ]
        return [unmeasured_lesson(" ".join(problems), trainer.step)] if problems else []
