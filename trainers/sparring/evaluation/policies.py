"""What MODEL means on the command line: an `.onnx` file, a network in text, a game's heuristic, or random."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx

from sparring.checkpoints.text_network import is_text_network, read_network
from sparring.environments.factory import GAMES, find_heuristic
from sparring.settings import SettingsError
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.steps import Agents
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import OnnxPolicy, load_model

Answer = Callable[[Sequence[Floats], Bools], Actions]


class BoundPolicy(Protocol):
    """An evaluation policy that has been fitted to one behavior."""

    def act(self, steps: Steps) -> Actions:
        """Answer the entries that ask for a decision."""

    def answer(self, observations: Sequence[Floats], allowed: Bools) -> Actions:
        """Answer observations that belong to no episode."""

    def forget(self, agents: Agents) -> None:
        """Drop what it remembers of some agents."""


class _Memoryless:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def act(self, steps: Steps) -> Actions:
        asking = steps.decisions()
        return self._answer(asking.observations, asking.allowed)

    def answer(self, observations: Sequence[Floats], allowed: Bools) -> Actions:
        return self._answer(observations, allowed)

    def forget(self, agents: Agents) -> None:
        pass


class EvaluationPolicy(ABC):
    """Is opened before any game is, so that a bad file is refused at once."""

    label: str

    @abstractmethod
    def bind(self, behavior: str, spec: BehaviorSpec) -> BoundPolicy:
        """Return its player of a behavior, or raise `ModelError` to say why it has none."""


class RandomPolicy(EvaluationPolicy):
    """Answers uniformly, among the actions that are allowed."""

    label = "random"

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])

    def bind(self, behavior: str, spec: BehaviorSpec) -> BoundPolicy:
        """It fits any."""
        return _Memoryless(lambda _, allowed: Actions.random(allowed, spec.actions, self._rng))


class _Heuristic(EvaluationPolicy):
    label = "heuristic"

    def __init__(self, game: str | None, seed: int, deterministic: bool) -> None:
        self._game, self._rng = game, None if deterministic else np.random.default_rng([seed, 2])

    def bind(self, behavior: str, spec: BehaviorSpec) -> BoundPolicy:
        heuristic = find_heuristic(self._game, behavior, spec)
        return _Memoryless(lambda observations, allowed: heuristic(observations, allowed, self._rng))


class _ModelFile(EvaluationPolicy):
    def __init__(self, path: Path, seed: int, deterministic: bool) -> None:
        self.label, self._path, self._seed, self._deterministic = path.name, path, seed, deterministic
        self._model = read_network(path) if is_text_network(path) else load_model(path)

    def bind(self, behavior: str, spec: BehaviorSpec) -> BoundPolicy:
        model = self._model
        if not isinstance(model, onnx.ModelProto):
            from sparring.checkpoints.restoring import export_checkpoint  # loads torch

            model = onnx.load_from_string(export_checkpoint(model.checkpoint(behavior, spec), "standard"))
        return OnnxPolicy(
            model, spec, label=str(self._path), deterministic=self._deterministic, seed=self._seed
        )


def open_evaluation_policy(
    name: str, mock: str | None, seed: int, *, deterministic: bool = False
) -> EvaluationPolicy:
    """`name` is a file, `random`, `heuristic`, or `heuristic:GAME` for that of another game than `mock`."""
    word, colon, game = name.partition(":")
    if name.lower() == "random":
        if deterministic:
            raise SettingsError("'random' has no best action. Leave out --deterministic.")
        return RandomPolicy(seed)
    if word.lower() == "heuristic":
        return _Heuristic(game if colon else mock, seed, deterministic)
    if name.lower() in GAMES and not Path(name).exists():
        raise ModelError(f"There is no model at {name}. For that game's heuristic, write heuristic:{name}.")
    return _ModelFile(Path(name).expanduser(), seed, deterministic)
