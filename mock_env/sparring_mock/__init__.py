"""Mock games with the contracts of real ones, and a player that dials a trainer as Unity does."""

from sparring_mock.batched import BatchedGame
from sparring_mock.checking.own_game import check_game
from sparring_mock.colliders import Colliders
from sparring_mock.contract import Bounds, Contract, Sensor
from sparring_mock.game import Game, GameOptions
from sparring_mock.local import GameEnvironment
from sparring_mock.ray_sensor import RaySensor
from sparring_mock.registry import make_game
from sparring_mock.turn_based import TurnBasedGame

__all__ = [
    "BatchedGame",
    "Bounds",
    "Colliders",
    "Contract",
    "Game",
    "GameEnvironment",
    "GameOptions",
    "RaySensor",
    "Sensor",
    "TurnBasedGame",
    "check_game",
    "make_game",
]
