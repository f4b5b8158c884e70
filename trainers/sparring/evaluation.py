"""Playing a model, or chance, and measuring its return. Needs no torch."""

from __future__ import annotations

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sparring.episodes import Roster, rounds
from sparring_bridge import Actions, BehaviorSpec, Environment, Steps, Tick
from sparring_bridge.errors import ModelError
from sparring_bridge.onnx_model import OnnxPolicy, choose, load_model

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
# Behaviors can appear late, but a mistake must not wait for ever.
_TICKS_TO_FIND_A_FIT = 200
_TICKS_TO_FIND_A_NAME = 5000


def random_actions(steps: Steps, spec: BehaviorSpec, rng: np.random.Generator) -> Actions:
    """Answer uniformly, among the actions that are allowed."""
    allowed = steps.decisions().allowed
    continuous = rng.uniform(-1, 1, (len(allowed), spec.actions.continuous)).astype(np.float32)
    return Actions(continuous, choose(np.where(allowed, 0.0, -np.inf), spec.actions, rng))


class Evaluation:
    """Scores one behavior, while any others act at random.

    It counts the first episodes to *begin*. The first to end would be the short ones.
    """

    def __init__(
        self,
        model: Path | None,
        episodes: int,
        seed: int,
        *,
        behavior: str | None = None,
        deterministic: bool = False,
    ) -> None:
        """Without a model the scored behavior acts at random too."""
        self._path, self._model = model, load_model(model) if model else None
        self._wanted_name, self._seed, self._deterministic = behavior, seed, deterministic
        self._rng = np.random.default_rng([seed, 1])
        self._behavior: str | None = None
        self._policy: OnnxPolicy | None = None
        self._misfits: dict[str, ModelError] = {}
        self._roster = Roster()
        self._episodes = self._serial_limit = episodes
        self._returns: list[float] = []
        self._lengths: list[int] = []

    def run(self, environment: Environment, stopping: Callable[[], bool] = lambda: False) -> dict[str, Any]:
        """Play, and return the result. If stopped early it covers the episodes that had ended."""
        ticks = 0
        while len(self._returns) < self._episodes and not stopping():
            tick = environment.receive(_POLL_SECONDS)
            if self._behavior is None and tick.steps:
                ticks += 1
                self._find_behavior(environment.specs, ticks)
            self._forget(tick)
            actions = {}
            for key, steps in tick.steps.items():
                spec, is_scored = environment.specs[key.name], key.name == self._behavior
                steps.require_finite(key.name, spec)
                policy = self._policy if is_scored else None
                actions[key] = policy.act(steps) if policy else random_actions(steps, spec, self._rng)
                if is_scored:
                    self._count(steps)
            environment.send(actions)
        count = len(self._returns)
        return {
            "behavior": self._behavior,
            "episodes": count,
            "mean_return": float(np.mean(self._returns)) if count else None,
            "std_return": float(np.std(self._returns)) if count else None,
            "mean_length": float(np.mean(self._lengths)) if count else None,
            "seed": self._seed,
        }

    def _find_behavior(self, specs: dict[str, BehaviorSpec], ticks: int) -> None:
        fits: dict[str, OnnxPolicy | None] = {}
        for name in sorted(specs.keys() - self._misfits.keys()):
            if self._wanted_name in (None, name):
                try:
                    fits[name] = self._bind(specs[name])
                except ModelError as error:
                    if self._wanted_name:
                        raise
                    self._misfits[name] = error
        namesakes = [
            name for name in fits if self._path and self._path.name.startswith((f"{name}.", f"{name}-"))
        ]
        if len(candidates := namesakes or list(fits)) > 1:
            raise ModelError(
                f"The game has the behaviors {', '.join(candidates)}. Choose one with --behavior."
            )
        if candidates:
            self._behavior, self._policy = candidates[0], fits[candidates[0]]
            log.info("Playing %d episodes of '%s'.", self._episodes, self._behavior)
        elif self._wanted_name and ticks > _TICKS_TO_FIND_A_NAME:
            raise ModelError(
                f"The game has shown no behavior '{self._wanted_name}', only: {', '.join(specs)}."
            )
        elif not self._wanted_name and ticks > _TICKS_TO_FIND_A_FIT:
            raise ModelError("\n".join(f"'{name}': {error}" for name, error in self._misfits.items()))

    def _bind(self, spec: BehaviorSpec) -> OnnxPolicy | None:
        if self._model is None:
            return None
        return OnnxPolicy(
            self._model, spec, label=str(self._path), deterministic=self._deterministic, seed=self._seed
        )

    def _forget(self, tick: Tick) -> None:
        for source in tick.abandoned:
            if self._policy:
                self._policy.forget(source)
            _, serials = self._roster.abandon(source)
            for serial in sorted(serials.tolist()):  # the next to begin takes the place of each that counted
                self._serial_limit += serial < self._serial_limit

    def _count(self, steps: Steps) -> None:
        for part, _ in rounds(steps):
            if ended := self._roster.enter(part)[1]:
                counted = ended.serials < self._serial_limit
                self._returns += ended.returns[counted].tolist()
                self._lengths += ended.lengths[counted].tolist()
