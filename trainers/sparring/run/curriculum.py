"""Moving environment parameters through their lessons, by the rules of ML-Agents."""

from __future__ import annotations

import itertools
import logging
import math
import statistics
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sparring.checkpoints.folder import RunError
from sparring.diagnosis.checks.progress import LessonMeasure
from sparring.metrics.recent_return import FEWEST_EPISODES, MOST_EPISODES, Episode
from sparring.metrics.verdict import number
from sparring.settings.parameters import CompletionCriteria, ParameterSettings, sampler_seeds
from sparring_bridge import Environment
from sparring_bridge.errors import suggest
from sparring_bridge.side_channel.built_in import Stat

if TYPE_CHECKING:
    from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

_SMOOTHING = 0.25
_FEWEST_TO_BE_SURE, _STANDARD_ERRORS = 20, 3
_Series = tuple[str, str]


class _Window:
    """The latest values of one series, in the current lesson."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.values: deque[float] = deque(maxlen=max(size, MOST_EPISODES))
        self.mean: float | None = None
        """Of the last `size` values, as in ML-Agents."""
        self._sure_mean: tuple[int, float] = 0, -math.inf  # with the count that it was worked out at
        self.has_had_values = self.has_had_nonzero = False
        self.count, self.highest = 0, -math.inf  # of the whole lesson; the highest mean of a full window

    def extend(self, values: Sequence[float]) -> None:
        if values:
            self.values.extend(values)
            self.mean = statistics.fmean(itertools.islice(reversed(self.values), self.size))
            self.count += len(values)
            self.highest = max(self.highest, self.mean) if self.count >= self.size else self.highest
            self.has_had_values, self.has_had_nonzero = True, self.has_had_nonzero or any(values)

    def sure_mean(self) -> float:
        """Return a mean that is no luck: that of a full window, or else well below that of fewer values."""
        if self._sure_mean[0] != self.count and len(self.values) >= _FEWEST_TO_BE_SURE:
            values = np.array(self.values)
            latest = values[-max(self.size, _FEWEST_TO_BE_SURE) :]
            mean = latest.mean() - _STANDARD_ERRORS * latest.std() / math.sqrt(len(latest))
            is_full = len(values) == self.values.maxlen
            self._sure_mean = self.count, float(max(mean, values.mean()) if is_full else mean)
        return self._sure_mean[1]

    def clear(self) -> None:
        self._sure_mean = 0, -math.inf
        self.values.clear()
        self.mean = None
        self.count, self.highest = 0, -math.inf


def _series(criteria: CompletionCriteria) -> list[_Series]:
    """Return which values a lesson may be measured by."""
    if criteria.stat:
        return [("stat", criteria.stat)]
    return [("reward", criteria.behavior), ("group_reward", criteria.behavior)]


def _name_of(criteria: CompletionCriteria) -> str:
    names = {"progress": "the share of max_steps", "elo": "the ELO"}
    return criteria.stat or names.get(criteria.measure, f"the mean {criteria.measure.replace('_', ' ')}")


class Curriculum:
    """Each parameter has its own lessons. A behavior's latest returns serve all that wait on it."""

    def __init__(
        self, parameters: Mapping[str, ParameterSettings], seed: int, lessons: Mapping[str, int]
    ) -> None:
        self._curricula = {name: parameter.curriculum for name, parameter in parameters.items()}
        self.lessons = {name: lessons.get(name, 0) for name in parameters}
        for name, lesson in self.lessons.items():
            if lesson >= len(self._curricula[name]):
                raise RunError(
                    f"The run had reached lesson {lesson + 1} of {name}, and the config now has only "
                    f"{len(self._curricula[name])}. Put them back, or use --initialize-from for a new run."
                )
        self._smoothed: dict[str, float] = {}
        self._seeds = sampler_seeds(parameters, seed)
        sizes: dict[_Series, int] = {}
        for each in (each for curriculum in self._curricula.values() for each in curriculum):
            if criteria := each.completion_criteria:
                for series in _series(criteria):
                    sizes[series] = max(sizes.get(series, 1), criteria.min_lesson_length)
        self._windows = {series: _Window(size) for series, size in sizes.items()}
        self._ratings: dict[str, _Window] = {}
        self._warnings: set[str] = set()

    @property
    def stages(self) -> dict[str, int]:
        """The current lesson of each parameter that has several."""
        return {name: lesson for name, lesson in self.lessons.items() if len(self._curricula[name]) > 1}

    def describe(self, name: str) -> str:
        """Name a parameter's current lesson, counting from 1."""
        lesson, curriculum = self.lessons[name], self._curricula[name]
        return f"{name} {lesson + 1}/{len(curriculum)} ({curriculum[lesson].name})"

    def missing_measures(self, elos: Mapping[str, float | None]) -> Iterator[tuple[str, str]]:
        """Yield what the current lessons wait on in vain, each with its behavior. `elos` has all so far."""
        for criteria in filter(None, map(self._criteria, self.lessons)):
            name, lacking = criteria.behavior, "which the game has not shown."
            if name not in elos:
                yield (
                    name,
                    f"A lesson waits on the behavior '{name}', {lacking} {suggest(name, elos)}".strip(),
                )
            elif criteria.stat and not self._window(criteria).has_had_values:
                yield name, f"A lesson waits on the stat '{criteria.stat}', {lacking}"
            elif criteria.measure == "elo" and elos[name] is None:
                yield name, f"A lesson waits on the ELO of '{name}', which has one only in self-play."

    def measures(self, elos: Mapping[str, float | None]) -> Iterator[LessonMeasure]:
        """Yield how the current lessons stand, other than those that only wait for steps to pass."""
        for name, lesson in self.lessons.items():
            if (criteria := self._criteria(name)) is None or criteria.measure == "progress":
                continue
            window, measure = self._window(criteria), _name_of(criteria)
            if criteria.measure == "elo":
                window = self._ratings.setdefault(name, _Window(1))
                window.extend([] if (elo := elos.get(criteria.behavior)) is None else [elo])
            lesson_name, is_stat = self.describe(name), bool(criteria.stat)
            yield LessonMeasure(
                criteria.behavior,
                lesson_name,
                lesson == 0,
                measure,
                criteria.threshold,
                window.highest,
                is_stat,
            )

    def _warn(self, text: str, advice: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            log.warning("%s %s", text, advice)

    def begin(self, environment: Environment) -> None:
        """Give the game every parameter's current value."""
        for name in self.lessons:
            self._send(name, environment)

    def _send(self, name: str, environment: Environment) -> None:
        lesson = self.lessons[name]
        sampler = self._curricula[name][lesson].value.sampler_parameters.sampler(self._seeds[name, lesson])
        environment.set_parameter(name, sampler)
        if len(self._curricula[name]) > 1:
            log.info("Lesson: %s, with the value %s.", self.describe(name), sampler)

    def add_episodes(self, behavior: str, episodes: Sequence[Episode]) -> None:
        """Take episodes that began in the current lesson, in the order in which they began."""
        if window := self._windows.get(("reward", behavior)):
            window.extend([each.own for each in episodes])
            self._windows["group_reward", behavior].extend([e.group for e in episodes if e.group is not None])

    def add_stat(self, stat: Stat) -> None:
        """Take a value from the game's `StatsRecorder`."""
        if window := self._windows.get(("stat", stat.name)):
            window.extend([stat.value])

    def advance(self, behaviors: Mapping[str, BehaviorTrainer], environment: Environment) -> bool:
        """Pass each lesson whose criteria are met. Return whether there was any."""
        passed = [name for name in self.lessons if self._is_passed(name, behaviors)]
        for name in passed:
            criteria = self._criteria(name)
            if criteria and criteria.require_reset:
                environment.reset()
            self.lessons[name] += 1
            self._send(name, environment)
        if passed:
            self._smoothed.clear()
            self._ratings.clear()
            for window in self._windows.values():
                window.clear()
        return bool(passed)

    def _criteria(self, name: str) -> CompletionCriteria | None:
        lesson, curriculum = self.lessons[name], self._curricula[name]
        return curriculum[lesson].completion_criteria if lesson + 1 < len(curriculum) else None

    def _window(self, criteria: CompletionCriteria) -> _Window:
        own, *others = (self._windows[series] for series in _series(criteria))
        if criteria.measure != "reward" or not others[0].has_had_nonzero:
            return others[0] if criteria.measure == "group_reward" else own
        lesson = f"A lesson measures the reward of '{criteria.behavior}'"
        advice = "To measure the group's, write 'measure: group_reward'."
        if own.has_had_nonzero:
            self._warn(f"{lesson}. As in ML-Agents, that leaves out its group rewards.", advice)
            return own
        self._warn(f"{lesson}, which has had only group rewards. They count until it gets its own.", advice)
        return others[0]

    def _is_passed(self, name: str, behaviors: Mapping[str, BehaviorTrainer]) -> bool:
        criteria = self._criteria(name)
        if criteria is None or (trainer := behaviors.get(criteria.behavior)) is None:
            return False
        window = self._window(criteria)
        if window.count < criteria.min_lesson_length:
            return False
        is_mean = criteria.measure not in ("progress", "elo")
        value = {"progress": trainer.progress, "elo": trainer.score.elo}.get(criteria.measure, window.mean)
        if value is None:
            return False
        if criteria.signal_smoothing and criteria.measure != "progress":
            before = self._smoothed.get(name, value)  # ML-Agents starts from 0
            value = self._smoothed[name] = value + _SMOOTHING * (before - value)
        if value <= criteria.threshold:
            return False
        is_sure = not is_mean or window.sure_mean() > criteria.threshold
        if not is_sure and trainer.settings.trainer_type == "auto":
            return False
        count = min(window.count, window.size)
        if trainer.settings.trainer_type == "auto" and is_mean:
            is_all = statistics.fmean(window.values) > criteria.threshold
            count = len(window.values) if is_all else max(count, _FEWEST_TO_BE_SURE)
            value = statistics.fmean(list(window.values)[-count:])
        over = f" over {count:,} {'value' if criteria.stat else 'episode'}{'s' * (count > 1)}" * is_mean
        log.info(
            "At step %s, '%s' passed the lesson %s: %s was %s%s, and had to be above %g.",
            *(
                f"{trainer.step:,}",
                trainer.name,
                self.describe(name),
                _name_of(criteria),
                number(value),
                over,
            ),
            criteria.threshold,
        )
        if not is_sure and count < FEWEST_EPISODES:
            advice = f"Give its completion_criteria a min_lesson_length, such as {MOST_EPISODES}."
            self._warn(f"A lesson of {name} was passed on so few values that it may have been luck.", advice)
        return True
