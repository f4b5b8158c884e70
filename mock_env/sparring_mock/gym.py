"""Importing this registers each mock with Gymnasium, as `sparring/NAME-v0`. Keywords are its options."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium

from sparring_bridge.farama.single import UnityGym
from sparring_bridge.farama.vector import UnityVectorEnv
from sparring_mock.local import GameEnvironment
from sparring_mock.registry import GAMES, find_game, make_game


def scene_of(game: str, **options: object) -> Callable[[int], GameEnvironment]:
    """Return what makes a mock from a seed, as the adapters take it."""
    return lambda seed: GameEnvironment(make_game(game, options, seed))


def _scene(
    game: str, count: int, /, render_mode: str | None = None, **options: object
) -> Callable[[int], GameEnvironment]:
    if render_mode is not None:  # Stable-Baselines3 asks for one, and after a TypeError does without
        raise TypeError("A mock has no render_mode. 'sparring watch' draws one.")
    return scene_of(game, **{find_game(game).area_option: count, **options})


def _single(game: str, behavior: str | None = None, **options: Any) -> UnityGym:
    return UnityGym(_scene(game, 1, **options), behavior)


def _vector(game: str, num_envs: int, behavior: str | None = None, **options: Any) -> UnityVectorEnv:
    return UnityVectorEnv(_scene(game, num_envs, **options), behavior)


for _game in GAMES:
    gymnasium.register(
        f"sparring/{_game}-v0",
        f"{__name__}:_single",
        vector_entry_point=f"{__name__}:_vector",
        kwargs={"game": _game},
    )
