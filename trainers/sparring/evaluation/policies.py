"""What MODEL means on the command line: an `.onnx`, a run, a network in text, a heuristic, or random."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import onnx

from sparring.checkpoints.text_network import is_text_network, read_network
from sparring.environments.factory import GAMES, find_heuristic
from sparring.files import safe_name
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

    def is_named_after(self, behavior: str) -> bool:
        """Whether it is a file that a run of this behavior wrote, by its name."""
        return self.label.startswith((f"{behavior}.", f"{behavior}-"))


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

    def __init__(self, game: str | None, options: Mapping[str, str], seed: int, deterministic: bool) -> None:
        self._options = options
        self._game, self._rng = game, None if deterministic else np.random.default_rng([seed, 2])

    def bind(self, behavior: str, spec: BehaviorSpec) -> BoundPolicy:
        heuristic = find_heuristic(self._game, behavior, spec, self._options)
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
        self._seed += 1000  # two teams that draw the same numbers would mirror each other
        return OnnxPolicy(
            model, spec, label=str(self._path), deterministic=self._deterministic, seed=self._seed - 1000
        )


class ModelsByBehavior(EvaluationPolicy):
    """The models of a run."""

    def __init__(
        self, label: str, models: Mapping[str, onnx.ModelProto], seed: int, *, deterministic: bool = False
    ) -> None:
        """`models` go by their behaviors' names, as a file may have them."""
        self.label, self._models, self._deterministic = label, models, deterministic
        self._rng = np.random.default_rng([seed, 3])

    def bind(self, behavior: str, spec: BehaviorSpec) -> BoundPolicy:
        """It fits the behaviors that the run has."""
        if (model := self._models.get(safe_name(behavior))) is None:
            raise ModelError(
                f"{self.label} has no model of '{behavior}', only of: {', '.join(self._models)}."
            )
        seed = int(self._rng.integers(2**31))
        return OnnxPolicy(model, spec, label=self.label, deterministic=self._deterministic, seed=seed)


def _best_models(run: Path) -> dict[str, onnx.ModelProto]:
    paths = {path.name.removesuffix(".onnx"): path for path in sorted(run.glob("*.onnx"))}
    if not paths:
        raise ModelError(f"{run} holds no .onnx. Give a model, or the folder of a run.")
    own = [name for name in paths if not (name.endswith(".best") and name[:-5] in paths)]
    return {name: load_model(paths.get(f"{name}.best", paths[name])) for name in own}


def open_evaluation_policy(
    name: str,
    mock: str | None,
    seed: int,
    *,
    deterministic: bool = False,
    options: Mapping[str, str] | None = None,
) -> EvaluationPolicy:
    """`name` is a file, a run's folder for its best models, `random`, `heuristic` or `heuristic:GAME`.

    `options` are those of `mock`, which its heuristic may go by.
    """
    word, colon, game = name.partition(":")
    if name.lower() == "random":
        if deterministic:
            raise SettingsError("'random' has no best action. Leave out --deterministic.")
        return RandomPolicy(seed)
    if word.lower() == "heuristic":
        return _Heuristic(game if colon else mock, {} if colon else options or {}, seed, deterministic)
    if name.lower() in GAMES and not Path(name).exists():
        raise ModelError(f"There is no model at {name}. For that game's heuristic, write heuristic:{name}.")
    if (path := Path(name).expanduser()).is_dir():
        return ModelsByBehavior(str(path), _best_models(path), seed, deterministic=deterministic)
    return _ModelFile(path, seed, deterministic)
