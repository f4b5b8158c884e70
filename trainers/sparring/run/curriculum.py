"""Moving environment parameters through their lessons, by the rules of ML-Agents."""

from __future__ import annotations

import logging
import math
import statistics
from collections import deque
from collections.abc import Collection, Iterable, Mapping

from sparring.checkpoints.folder import RunError
from sparring.settings.parameters import CompletionCriteria, ParameterSettings
from sparring_bridge import Environment
from sparring_bridge.side_channel.built_in import Stat

log = logging.getLogger(__name__)

_SMOOTHING = 0.25
_Series = tuple[str, str]


def _series(criteria: CompletionCriteria) -> _Series:
    """Return which values a lesson is measured by."""
    return ("stat", criteria.stat) if criteria.stat else ("returns", criteria.behavior)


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
        self._smoothed = dict.fromkeys(parameters, 0.0)
        self._seeds: dict[tuple[str, int], int] = {}
        windows: dict[_Series, int] = {}
        for name, curriculum in self._curricula.items():
            for index, each in enumerate(curriculum):
                own_seed = each.value.sampler_parameters.seed
                self._seeds[name, index] = (seed + len(self._seeds)) % 2**31 if own_seed == -1 else own_seed
                if criteria := each.completion_criteria:
                    windows[_series(criteria)] = max(
                        windows.get(_series(criteria), 1), criteria.min_lesson_length
                    )
        self._latest: dict[_Series, deque[float]] = {key: deque(maxlen=size) for key, size in windows.items()}
        self._means: dict[_Series, float] = {}
        self._stats_seen: set[str] = set()

    @property
    def stages(self) -> dict[str, int]:
        """The current lesson of each parameter that has several."""
        return {name: lesson for name, lesson in self.lessons.items() if len(self._curricula[name]) > 1}

    def describe(self, name: str) -> str:
        """Name a parameter's current lesson, counting from 1."""
        lesson, curriculum = self.lessons[name], self._curricula[name]
        return f"{name} {lesson + 1}/{len(curriculum)} ({curriculum[lesson].name})"

    def unseen(self, behaviors: Collection[str]) -> set[str]:
        """Name what the current lessons wait on, and the game has not shown."""
        waiting = [criteria for name in self.lessons if (criteria := self._criteria(name))]
        absent = {f"the behavior '{each.behavior}'" for each in waiting if each.behavior not in behaviors}
        return absent | {f"the stat '{e.stat}'" for e in waiting if e.stat and e.stat not in self._stats_seen}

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

    def add_returns(self, behavior: str, returns: Iterable[float]) -> None:
        """Take the returns of episodes that have just ended."""
        self._extend(("returns", behavior), returns)

    def add_stat(self, stat: Stat) -> None:
        """Take a value from the game's `StatsRecorder`."""
        if ("stat", stat.name) in self._latest and math.isfinite(stat.value):
            self._stats_seen.add(stat.name)
            self._extend(("stat", stat.name), [stat.value])

    def _extend(self, series: _Series, values: Iterable[float]) -> None:
        if series in self._latest:
            self._latest[series].extend(values)
            self._means[series] = statistics.fmean(self._latest[series])

    def advance(self, progress: Mapping[str, float], environment: Environment) -> bool:
        """Pass each lesson whose criteria are met, given each behavior's share of its `max_steps`."""
        passed = [name for name in self.lessons if self._is_passed(name, progress)]
        for name in passed:
            criteria = self._criteria(name)
            if criteria and criteria.require_reset:
                environment.reset()
            self.lessons[name] += 1
            self._send(name, environment)
        if passed:
            self._means.clear()
            for values in self._latest.values():
                values.clear()
        return bool(passed)

    def _criteria(self, name: str) -> CompletionCriteria | None:
        lesson, curriculum = self.lessons[name], self._curricula[name]
        return curriculum[lesson].completion_criteria if lesson + 1 < len(curriculum) else None

    def _is_passed(self, name: str, progress: Mapping[str, float]) -> bool:
        criteria = self._criteria(name)
        if criteria is None or criteria.behavior not in progress:
            return False
        if len(self._latest[_series(criteria)]) < criteria.min_lesson_length:
            return False
        if criteria.measure == "progress":
            return progress[criteria.behavior] > criteria.threshold
        if (measure := self._means.get(_series(criteria))) is None:
            return False
        if criteria.signal_smoothing:
            measure = self._smoothed[name] = _SMOOTHING * self._smoothed[name] + (1 - _SMOOTHING) * measure
        return measure > criteria.threshold
