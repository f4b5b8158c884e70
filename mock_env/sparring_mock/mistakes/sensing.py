"""Mistakes in what an agent observes. Values are those of the game's last plain vector sensor."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparring_bridge import SensorKind, Steps
from sparring_bridge.arrays import Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Sensor
from sparring_mock.game import Game
from sparring_mock.mistakes.wrapping import Planting, edit_entries, wraps

_AREA_SPACING, _DEGREES, _OWN_COLLIDER, _NO_GRAPHICS_GREY = 30, 360, 0.02, 205 / 255
_WILD_VALUE, _WILD_STEP = 1e6, 200


def _is_rays(sensor: Sensor) -> bool:
    return sensor.setup.startswith("A Ray Perception Sensor")


def _change_sensor(game: BatchedGame, index: int, **changes: Any) -> None:
    sensors = list(game.contract.sensors)
    sensors[index] = dataclasses.replace(sensors[index], **changes)
    game.adopt(dataclasses.replace(game.contract, sensors=tuple(sensors)))


def _edit_frames(
    game: BatchedGame, sensors: Sequence[int], edit: Callable[[Floats, Ints, int], Floats]
) -> None:
    for index in sensors:
        if not _is_rays(game.contract.sensors[index]):
            _change_sensor(game, index, bounds=())

    @wraps(game, "observe")
    def observe(original: Callable[[Ints], Sequence[Floats]], agents: Ints) -> Sequence[Floats]:
        frames = enumerate(original(agents))
        return [edit(np.array(each, np.float32), agents, i) if i in sensors else each for i, each in frames]


def _chosen_values(game: BatchedGame, planting: Planting) -> tuple[int, Floats]:
    """Return the sensor's index, and 1 for each of its values that the mistake is about."""
    sensors = game.contract.sensors
    plain = [i for i, each in enumerate(sensors) if each.kind is SensorKind.VECTOR and not _is_rays(each)]
    size = sensors[plain[-1]].frame_shape[0] if plain else 0
    slots = planting.indexes(size, "vector values")
    return plain[-1], np.isin(np.arange(size), slots).astype(np.float32)


def never_set(game: BatchedGame, planting: Planting) -> None:
    """Some values stay 0."""
    sensor, chosen = _chosen_values(game, planting)
    _edit_frames(game, [sensor], lambda frame, *_: frame * (1 - chosen))


def unscaled(game: BatchedGame, planting: Planting) -> None:
    """Some values are as large as degrees."""
    sensor, chosen = _chosen_values(game, planting)
    _edit_frames(game, [sensor], lambda frame, *_: frame * _DEGREES**chosen)


def world_coordinates(game: BatchedGame, planting: Planting) -> None:
    """Some values include the place of the agent's area, in a row of areas."""
    sensor, chosen = _chosen_values(game, planting)
    _edit_frames(game, [sensor], lambda frame, agents, _: frame + _AREA_SPACING * agents[:, None] * chosen)


def left_out(game: BatchedGame, planting: Planting) -> None:
    """Some values are not observed at all."""
    sensor, chosen = _chosen_values(game, planting)
    if not (size := int((chosen == 0).sum())):
        raise planting.refusal("to leave at least one value")
    _edit_frames(game, [sensor], lambda frame, *_: frame[:, chosen == 0])
    name = game.contract.sensors[sensor].name.replace(f"_size{len(chosen)}", f"_size{size}")
    _change_sensor(game, sensor, name=name, frame_shape=(size,))


def blind(game: BatchedGame, planting: Planting) -> None:
    """Rays hit the agent's own collider, or with the detail `layers` nothing. Cameras are grey."""
    sensors = game.contract.sensors
    chosen = [i for i, each in enumerate(sensors) if _is_rays(each) or each.kind is SensorKind.IMAGE]
    if not chosen or planting.detail not in ("", "layers"):
        raise planting.refusal("a game that has rays or a camera, and no detail but layers")

    def edit(frame: Floats, agents: Ints, index: int) -> Floats:
        if not _is_rays(sensors[index]):
            return np.full_like(frame, _NO_GRAPHICS_GREY)
        rays = np.zeros_like(frame).reshape(len(frame), -1, len(sensors[index].bounds))
        rays[..., -2:] = (1, 1) if planting.detail else (0, _OWN_COLLIDER)
        return rays.reshape(frame.shape)

    _edit_frames(game, chosen, edit)


def unseen_tag(game: BatchedGame, planting: Planting) -> None:
    """One of the detectable tags is misspelt."""
    sizes = {index: len(each.bounds) for index, each in enumerate(game.contract.sensors) if _is_rays(each)}
    tags = planting.indexes(min(sizes.values(), default=2) - 2, "ray tags")
    _edit_frames(
        game, list(sizes), lambda frame, _, i: frame * ~np.isin(np.arange(frame.shape[1]) % sizes[i], tags)
    )


def flies_off(game: Game, planting: Planting) -> None:
    """Once, one agent's first value of its last sensor is a million."""
    countdown = [round(planting.amount(_WILD_STEP))]

    def edit(steps: Steps) -> None:
        countdown[0] -= 1
        if countdown[0] == 0:
            steps.observations[-1][planting.rng.integers(steps.size), 0] = _WILD_VALUE

    edit_entries(game, edit)
