"""The part of one behavior's diagnosis that needs its trainer: its scores, updates and lessons."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from sparring.diagnosis.checks.progress import LessonMeasure, LessonWatch, verdict
from sparring.diagnosis.checks.updates import UpdateWatch
from sparring.diagnosis.record import Earlier
from sparring.diagnosis.symptom import Symptom
from sparring.diagnosis.trend import Curve
from sparring.run.recent_return import MOST_EPISODES, Episode
from sparring.run.trainer import BehaviorTrainer


class TrainingWatch:
    """Follows a behavior that learns."""

    def __init__(self, trainer: BehaviorTrainer, earlier: Earlier, *, is_untrained: bool) -> None:
        self._trainer = trainer
        self._measure = "ELO" if trainer.opponents else "return"
        self._scores = Curve()
        for step, score in earlier.scores(trainer.name, self._measure):
            if step <= trainer.step:
                self._scores.add(step, score)
        self.updates = UpdateWatch(trainer.settings, trainer.spec.actions)
        self._lessons: dict[str, LessonWatch] = {}
        self.random_return = earlier.random_returns.get(trainer.name)
        """The mean return of the first episodes: those that began before the first update."""
        self._random_until = math.inf if is_untrained else -1
        self._random_episodes = 0

    def add_update(self, stats: dict[str, float]) -> None:
        """Take an update's stats."""
        self._random_until = min(self._random_until, self._trainer.decisions)
        self.updates.add(self._trainer.step, stats)

    def add_episodes(self, episodes: Sequence[Episode]) -> None:
        """Take episodes in the order in which they began."""
        returns = [each.own + (each.group or 0) for each in episodes]
        if self._measure == "return":
            self._scores.add(self._trainer.step, sum(returns), len(returns))
        if episodes[0].first_step <= self._random_until and self._random_episodes < MOST_EPISODES:
            early = [
                r for r, each in zip(returns, episodes, strict=True) if each.first_step <= self._random_until
            ]
            total = (self.random_return or 0) * self._random_episodes + sum(early)
            self._random_episodes += len(early)
            self.random_return = total / self._random_episodes

    def begin_lesson(self) -> None:
        """Scores of different lessons cannot be compared."""
        self._scores, self._lessons, self._random_until = Curve(), {}, -1

    def symptoms(self, lessons: Sequence[LessonMeasure], *, is_over: bool) -> Iterator[Symptom]:
        """`lessons` are those that wait on this behavior."""
        trainer, settings = self._trainer, self._trainer.settings
        if trainer.elo is not None:
            self._scores.add(trainer.step, trainer.elo)
        self.updates.entropy = trainer.summary.scalars().get("Policy/Entropy", self.updates.entropy)
        yield from self.updates.symptoms(
            trainer.decisions,
            trainer.policy.version,
            self._scores.trend(),
            is_over=is_over and trainer.progress >= 1,
        )
        for lesson in lessons:
            watch = self._lessons.setdefault(lesson.lesson, LessonWatch(trainer.step))
            watch.add(trainer.step, lesson)
            yield from watch.symptoms(
                trainer.step, lesson, settings.max_steps if settings.has_max_steps else math.inf
            )
        if trainer.policy.version:
            decays = getattr(settings.hyperparameters, "learning_rate_schedule", "") == "linear"
            is_done = bool(trainer.plateau and trainer.plateau.is_reached)
            yield from verdict(
                self._scores, self._measure, is_done=is_done, decays=decays and trainer.progress > 0.8
            )
