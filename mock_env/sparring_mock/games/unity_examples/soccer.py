"""`soccer-twos`: two teams of two. Blue is team 0, and attacks toward +x."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorKey, Steps
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.side_channel.built_in import Aggregation
from sparring_mock.batched import BatchedGame
from sparring_mock.colliders import Colliders
from sparring_mock.contract import Contract
from sparring_mock.game import Entries, Game, GameOptions
from sparring_mock.games.unity_examples.arena import TIME_STEP, Arena, Body, as_points, to_world
from sparring_mock.ray_sensor import RaySensor

# These are Blue's. Purple's tags have the colours swapped, so one model plays for either team.
_TAGS = "ball", "blueGoal", "purpleGoal", "wall", "blueAgent", "purpleAgent"
FRONT_RAYS, BACK_RAYS = (
    RaySensor(
        name, detectable_tags=_TAGS, rays_per_direction=rays, max_ray_degrees=degrees, stacked_raycasts=3
    )
    for name, rays, degrees in (("BlueRayPerceptionSensor", 5, 60), ("BlueRayPerceptionSensorReverse", 1, 45))
)
CONTRACT = Contract(
    "SoccerTwos",
    tuple(
        dataclasses.replace(rays.sensor, other_names=(rays.sensor.name.replace("Blue", "Purple"),))
        for rays in (FRONT_RAYS, BACK_RAYS)
    ),
    ActionSpec(branches=(3, 3, 3)),
    decision_period=5,
    max_step=5000,
)

PLAYERS, BALL = 4, 4
_SIDES = np.array([-1, -1, 1, 1])  # the half of the field in which each player starts
_GOALS = ("blueGoal", -1), ("purpleGoal", 1)
_BODIES = (
    *(
        Body(tag, radius=0.5, mass=50, drag=3, friction=0.6)
        for tag in ["blueAgent"] * 2 + ["purpleAgent"] * 2
    ),
    Body("ball", radius=0.624, mass=3, drag=1, bounce=0.8, friction=0),
    # Only the inner faces of these are Unity's. They are thick, so that no shot passes through.
    *(Body("wall", 32 + 3j, 9j * side) for side in (-1, 1)),
    *(Body("wall", 4.8 + 3j, 15.56 * x + 7.045j * z, yaw=60 * x * z) for x in (-1, 1) for z in (-1, 1)),
    *(Body(tag, 3 + 11j, 18.87 * side) for tag, side in _GOALS),
    *(Body(tag, 2 + 1j, 16.5 * side + 4.65j * z) for tag, side in _GOALS for z in (-1, 1)),
)
_GOAL_LINE = 15.13  # where the ball first touches the floor of a goal
_RAY_RADII = 0.366, 0.507  # of a player and the ball: rays run 0.5 m above their centres
_RUN_SPEED, _TURN_SPEED = 2, 100
_FORWARD, _SIDEWAYS, _TURNS = np.array([0, 1j, -1j]), np.array([0, 0.3, -0.3]), np.array([0, -1, 1])
_KICK = 2000 * TIME_STEP / _BODIES[BALL].mass  # in m/s


class Players(BatchedGame):
    """The players of all fields, four to a field and Blue first. Their own rewards are for touches."""

    def __init__(self, options: SoccerTwos.Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, PLAYERS * options.fields)
        self.arena = Arena(options.fields, _BODIES)
        self.arena.gravity[:] = 0  # every height is frozen, so nothing presses on the ground
        self.yaw, self.touch_reward, self.group_rewards = np.zeros((3, options.fields, PLAYERS))
        self._was_touching = np.zeros((options.fields, PLAYERS), np.bool_)

    def begin(self, agents: Ints) -> None:
        """Line each team up in its half, facing the ball."""
        fields, uniform = agents[::PLAYERS] // PLAYERS, self.rng.uniform
        shape = len(fields), PLAYERS
        places = 8.19 * _SIDES + uniform(-5, 5, shape) + 1.2j * np.array([1, -1, 1, -1])
        self.arena.place(fields, slice(PLAYERS), places)
        self.arena.place(fields, BALL, uniform(-2.5, 2.5, (len(fields), 2)) @ (1, 1j))
        self.yaw[fields] = -_SIDES * uniform(80, 100, shape)
        self.touch_reward.flat[agents] = [0.2 * self.parameters.get("ball_touch", 0) for _ in agents]
        self._was_touching[fields] = False

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """The branches are forward or back, right or left, and turning. Running into the ball kicks it."""
        arena = self.arena
        forward, sideways, turn = actions.discrete.T.reshape(3, -1, PLAYERS)
        moves = _RUN_SPEED * np.where(sideways > 0, _SIDEWAYS[sideways], _FORWARD[forward])
        rewards, goals = np.zeros_like(self.yaw), np.zeros(len(self.yaw))  # a goal is 1 for Blue, or -1
        for _ in range(self.contract.decision_period):
            arena.velocity[:, :PLAYERS] += moves * to_world(self.yaw)
            self.yaw += _TURN_SPEED * TIME_STEP * _TURNS[turn]
            is_touching = arena.step()[:, :PLAYERS, BALL]
            touches, self._was_touching = is_touching & ~self._was_touching, is_touching
            if touches.any():
                rewards += self.touch_reward * touches
                ways = np.exp(1j * np.angle(arena.position[:, BALL, None] - arena.position[:, :PLAYERS]))
                arena.velocity[:, BALL] += _KICK * (ways * (touches & (forward == 1))).sum(axis=1)
            x = arena.position[:, BALL].real
            goals = np.where(abs(x) > _GOAL_LINE, np.sign(x), goals)
        results = -_SIDES * goals[:, None]
        elapsed = (self._physics_steps.reshape(results.shape) + CONTRACT.decision_period) / CONTRACT.max_step
        self.group_rewards = np.where(results > 0, 1 - elapsed, results)
        return rewards.ravel(), results.ravel() != 0

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Purple sees the field turned by half a circle, with the teams swapped: as Blue would."""
        fields, players = np.divmod(agents, PLAYERS)
        table, is_purple = self.arena.colliders(fields).table, players >= 2
        table[:, :PLAYERS, 6], table[:, BALL, 6] = _RAY_RADII
        table[is_purple, : BALL + 1, :2] = -table[is_purple][:, [2, 3, 0, 1, BALL], :2]
        positions = as_points(self.arena.position[fields, players] * -_SIDES[players])
        yaws, colliders = self.yaw[fields, players] + 180 * is_purple, Colliders(self.arena.tags, table)
        return [FRONT_RAYS.cast(positions, yaws, colliders), BACK_RAYS.cast(positions, yaws + 180, colliders)]


class SoccerTwos(Game):
    """A goal ends the episode. The scorers' group gets the share of the time that is left, the other -1."""

    class Options(GameOptions):
        """Options of `soccer-twos`."""

        fields: int = Field(8, ge=1, le=2_000)
        opponent: Literal["self", "random"] = Field(
            "self", description="Purple is team 1 of the same behavior, or is played by the game at random"
        )

    area_option = "fields"
    painter = "sparring_mock.games.unity_examples.pictures:SoccerPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self.players = Players(options, seed)
        self.players.parameters, self.players.rng = self.parameters, self.rng
        self.contracts = self.players.contracts
        self._teams = np.arange(self.players.agents) // 2 % 2
        self._keys = [
            BehaviorKey(CONTRACT.behavior, team) for team in range(1 + (options.opponent == "self"))
        ]

    def painted(self) -> BatchedGame:
        """The painter draws the players."""
        return self.players

    def start(self) -> Entries:
        """Kick off."""
        return self._by_team(*self.players.start().values())

    def restart_episodes(self) -> None:
        """Kick off again."""
        self.players.restart_episodes()

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Play one decision on every field."""
        joined = Actions.zeros(self.players.agents, CONTRACT.actions)
        if self.options.opponent == "random":
            joined.discrete[self._teams == 1] = self.rng.integers(3, size=(self.players.agents // 2, 3))
        for key in actions.keys() & self._keys:
            joined.discrete[self._teams == key.team] = actions[key].discrete
        return self._by_team(*self.players.step({self._keys[0]: joined}).values())

    def _by_team(self, steps: Steps) -> Entries:
        steps.group_ids[:] = steps.ids // 2 + 1
        steps.group_rewards[:] = self.players.group_rewards.ravel()[steps.ids] * steps.done
        if self.options.opponent == "random":
            results = steps.group_rewards[steps.ids % PLAYERS == 0]
            for name, goals in ("Goals/For", results > 0), ("Goals/Against", results < 0):
                if goals.any():
                    self.stats.add(name, goals.sum(), Aggregation.SUM)
        return {key: steps.take(self._teams[steps.ids] == key.team) for key in self._keys}
