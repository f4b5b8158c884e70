"""Checking a mock of your own."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from sparring_bridge import Actions, BehaviorKey, SparringError, Steps
from sparring_bridge.arrays import Array
from sparring_bridge.core.survey import SceneStats
from sparring_mock.checking.differences import behavior_differences
from sparring_mock.contract import Contract
from sparring_mock.game import Entries, Game
from sparring_mock.loading import GameError
from sparring_mock.registry import make_game

_KINDS = {"ids": "int64", "rewards": "float32", "done": "bool", "interrupted": "bool"}
_KINDS |= {"group_ids": "int64", "group_rewards": "float32"}


def check_game(game: type[Game] | str, options: Mapping[str, object] | None = None, steps: int = 300) -> None:
    """Play a game at random. Raise `GameError` with all that would mislead a trainer, or not hold in Unity.

    It checks the contract, the entries' shapes and values, that one seed gives one game, that a reset works,
    and any heuristic.
    """
    if problems := game_problems(game, options, steps):
        name = game if isinstance(game, str) else game.__name__
        raise GameError(f"The game '{name}' has faults:" + "".join(f"\n  - {each}" for each in problems))


def game_problems(game: type[Game] | str, options: Mapping[str, object] | None, steps: int) -> list[str]:
    """Return what `check_game` would raise."""

    def make() -> Game:
        return make_game(game, options, seed=1)

    contracts = getattr(make(), "contracts", None)
    if not contracts:
        return ["It has no contracts. Set self.contracts in __init__, by behavior name."]
    problems = [problem for name, each in contracts.items() for problem in _contract_problems(name, each)]
    try:
        problems += _play_problems(make, contracts, steps)
    except SparringError as error:
        problems.append(str(error))
    return list(dict.fromkeys(problems))


def _contract_problems(name: str, contract: Contract) -> Iterator[str]:
    if name != contract.behavior:
        yield f"The contract of '{contract.behavior}' is listed as '{name}'. Make the two the same."
    names = [sensor.spec.name for sensor in contract.sensors]
    if len(set(names)) < len(names):
        yield f"Two sensors of '{name}' share a name. Unity needs each to have its own."
    # As a dictionary sorts: by letters first, and an underscore before any letter or digit.
    in_unity = sorted(names, key=lambda each: (each.casefold().replace("_", "\0"), each.swapcase()))
    if names != in_unity:
        yield f"Unity would send the sensors of '{name}' in the order {', '.join(in_unity)}. List them so."


def _require_shapes(key: BehaviorKey, steps: Steps, contracts: Mapping[str, Contract]) -> None:
    if key.name not in contracts:
        raise GameError(f"It sent entries for '{key.name}', which has no contract.")
    spec, count = contracts[key.name].spec, steps.size
    if len(steps.observations) != len(spec.sensors):
        raise GameError(f"'{key.name}' has {len(spec.sensors)} sensors, and sent {len(steps.observations)}.")
    wanted: dict[str, tuple[Array, tuple[int, ...], str]] = {
        name: (getattr(steps, name), (count,), kind) for name, kind in _KINDS.items()
    }
    wanted["allowed"] = steps.allowed, (count, spec.actions.choices), "bool"
    for sensor, values in zip(spec.sensors, steps.observations, strict=True):
        wanted[f"the observations of {sensor}"] = values, (count, *sensor.shape), "float32"
    for name, (values, shape, kind) in wanted.items():
        if (values.shape, values.dtype.name) != (shape, kind):
            raise GameError(
                f"In '{key.name}', {name} must be {kind} of {shape}, not {values.dtype} of {values.shape}."
            )


def _are_equal(first: Entries, second: Entries) -> bool:
    def arrays(entries: Entries) -> list[bytes]:
        return [
            each.tobytes()
            for steps in entries.values()
            for each in (steps.ids, *steps.observations, *steps[2:])
        ]

    return first.keys() == second.keys() and arrays(first) == arrays(second)


def _play_problems(make: Callable[[], Game], contracts: Mapping[str, Contract], steps: int) -> Iterator[str]:
    game, twin, rng = make(), make(), np.random.default_rng(0)
    scene_stats = {name: SceneStats(name, contract.spec) for name, contract in contracts.items()}
    entries, twins = game.start(), twin.start()
    for step in range(steps):
        if not _are_equal(entries, twins):
            yield "Two games with one seed differ. Draw from self.rng alone, and keep no state on the class."
        actions = {}
        for key, own in entries.items():
            _require_shapes(key, own, contracts)
            scene_stats[key.name].add(key, own)
            asking, spec = own.decisions(), contracts[key.name].spec
            actions[key] = Actions.random(asking.allowed, spec.actions, rng)
            if heuristic := game.heuristic(spec):
                heuristic(asking.observations, asking.allowed, rng).require_valid(
                    f"{key.name}'s heuristic", spec.actions, asking.size
                )
        earlier, kept = entries, copy.deepcopy(entries)
        if step == 3 * steps // 4:
            entries, twins = game.reset(), twin.reset()
            for seen in scene_stats.values():
                seen.abandon()
        else:
            twins = twin.step(copy.deepcopy(actions)) if _are_equal(entries, twins) else {}
            entries = game.step(actions)
        if not _are_equal(earlier, kept):
            yield "A step changed the arrays of the step before. Return copies."
    for name, seen in scene_stats.items():
        if seen.decisions == 0:
            yield f"No agent of '{name}' asked for a decision in {steps} steps."
        for finding in (*seen.faults(), *behavior_differences(contracts[name], seen)):
            yield f"In '{name}', {finding.problem}"
