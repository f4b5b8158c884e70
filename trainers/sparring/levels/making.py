"""Playing a run's candidates for levels, and writing those that are chosen."""

from __future__ import annotations

import functools
import itertools
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import EvaluationPolicy, ModelsByBehavior
from sparring.evaluation.referee import Referee, share_of_points, total
from sparring.files import safe_name, write_whole
from sparring.levels.ladder import Ladder
from sparring.levels.search import LEAST_SHARE, MOST_SHARE, heights_by_matches, heights_by_return
from sparring.settings import RunSettings
from sparring_bridge import Environment, SparringError
from sparring_bridge.arrays import Floats

log = logging.getLogger(__name__)

_NAMES = {2: ("easy", "hard"), 3: ("easy", "medium", "hard")}


class LevelMaker:
    """Every figure that it returns is from fresh games, which had no part in the choice."""

    def __init__(
        self,
        ladder: Ladder,
        environment: Environment,
        settings: RunSettings,
        games: int,
        stopping: Callable[[], bool],
    ) -> None:
        self._ladder, self._environment, self._games, self._stopping = ladder, environment, games, stopping
        self._parameters, self._seeds = (
            settings.environment_parameters,
            itertools.count(settings.env_settings.seed),
        )
        self._models = functools.lru_cache(maxsize=8)(ladder.models)

    def _player(self, height: float) -> EvaluationPolicy:
        models = {safe_name(name): onnx.load_from_string(data) for name, data in self._models(height).items()}
        return ModelsByBehavior("the run", models, next(self._seeds))

    def _require_going_on(self) -> None:
        if self._stopping():
            raise SparringError("Stopped before the levels were found. Nothing was written.")

    def against_opponents(self, count: int, folder: Path) -> list[dict[str, Any]]:
        """Return the levels from the easiest, each with its results against the one below."""
        referee = Referee(self._environment, next(self._seeds), self._stopping, self._parameters)

        def play(height: float, other: float) -> dict[str, Any]:
            by_team = referee.play(self._player(height), self._player(other), self._games)
            self._require_going_on()
            return {**total(by_team)._asdict(), "share_of_points": share_of_points(by_team)}

        heights = heights_by_matches(lambda *pair: play(*pair)["share_of_points"], count)
        results = [{}, *(play(upper, lower) for lower, upper in itertools.pairwise(heights))]
        if not all(LEAST_SHARE <= each["share_of_points"] <= MOST_SHARE for each in results[1:]):
            log.warning(
                "Not every level takes %.0f to %.0f%% of the points from the one below. If they are too "
                "close, ask for fewer levels or train longer. If luck plays a part, raise --games.",
                *(100 * LEAST_SHARE, 100 * MOST_SHARE),
            )
        return self._write(dict.fromkeys(self._ladder.tops, heights), results, folder)

    def by_return(self, count: int, folder: Path) -> list[dict[str, Any]]:
        """Return the levels from the easiest. Each behavior is played by itself, beside random others."""
        levels, heights = [], {}
        for name in self._ladder.tops:
            returns = functools.partial(self._returns, name)
            heights[name] = heights_by_return(returns, count)
            played, results = list(map(returns, heights[name])), []
            for own, below in zip(played, [None, *played], strict=False):
                results.append({"mean_return": float(own.mean())})
                if below is not None:  # how often an episode is better than one of the level below
                    results[-1]["share_of_points"] = float(np.sign(own[:, None] - below).mean() + 1) / 2
            levels.append(({name: heights[name]}, results))
        return [level for each in levels for level in self._write(*each, folder)]

    def _returns(self, behavior: str, height: float) -> Floats:
        if self._environment.specs:  # the open episodes are another player's
            self._environment.reset()
        how: dict[str, Any] = {
            "behavior": behavior,
            "parameters": self._parameters,
            "on_start": lambda _: None,
        }
        evaluation = Evaluation(self._player(height), self._games, next(self._seeds), **how)
        result = evaluation.run(self._environment, self._stopping)
        self._require_going_on()
        return np.add(evaluation.returns, result["mean_group_return"] or 0)

    def _write(
        self, heights: Mapping[str, list[float]], results: list[dict[str, Any]], folder: Path
    ) -> list[dict[str, Any]]:
        levels, names = [], _NAMES.get(len(results)) or [f"level-{n + 1}" for n in range(len(results))]
        for index, (level, result) in enumerate(zip(names, results, strict=True)):
            paths = {name: folder / f"{safe_name(name)}.{level}.onnx" for name in heights}
            for name, path in paths.items():
                write_whole(path, self._models(heights[name][index])[name])
            levels.append({"name": level, "models": {name: str(p) for name, p in paths.items()}, **result})
        return levels
