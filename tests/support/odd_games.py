"""Games that the diagnosis was not designed on: some to plant mistakes in, and sound ones that look odd."""

from typing import Literal

import numpy as np

from sparring_bridge import Actions, ActionSpec
from sparring_mock import BatchedGame, Colliders, Contract, GameOptions, RaySensor, Sensor

RAYS = RaySensor("Eyes", detectable_tags=["wall", "bay"], rays_per_direction=2, max_ray_degrees=60)
CORNERS = [(-8, -8), (8, -8), (8, 8), (-8, 8)]
WALLS = Colliders.walls("wall", CORNERS, CORNERS[1:] + CORNERS[:1])


class Parking(BatchedGame):
    """Drive a car into a bay, for 1. A wall costs 1. It sees rays, its place, heading, speed and the bay."""

    class Options(GameOptions):
        agents: int = 32
        bay: float = 1

    def __init__(self, options, seed):
        sensors = RAYS.sensor, Sensor("VectorSensor_size7", (7,))
        super().__init__(options, seed, Contract("Car", sensors, ActionSpec(2), max_step=150), options.agents)
        self.position, self.bay = np.zeros((2, self.agents, 2))
        self.speed, self.yaw = np.zeros((2, self.agents))

    def begin(self, agents):
        self.position[agents], self.bay[agents] = self.rng.uniform(-6, 6, (2, len(agents), 2))
        self.speed[agents], self.yaw[agents] = 0, self.rng.uniform(0, 2 * np.pi, len(agents))

    def advance(self, actions):
        steering, throttle = actions.continuous.T
        self.speed += 0.1 * throttle - 0.05 * self.speed
        self.yaw += 0.5 * steering * self.speed
        self.position += self.speed[:, None] * np.column_stack([np.sin(self.yaw), np.cos(self.yaw)])
        crashed, parked = (
            np.abs(self.position).max(axis=1) > 7.4,
            np.hypot(*(self.bay - self.position).T) < self.options.bay,
        )
        return 1.0 * parked - crashed - 0.002, crashed | parked

    def observe(self, agents):
        position, yaw, bay = self.position[agents], self.yaw[agents], self.bay[agents]
        rays = RAYS.cast(position, np.degrees(yaw), WALLS + Colliders.boxes("bay", bay[:, None], 1))
        return [rays, np.column_stack([position / 8, np.sin(yaw), np.cos(yaw), self.speed[agents], bay / 8])]


class Flappy(BatchedGame):
    """Flap through a gap. A flap sets the speed, so that changes as much in a step as in an episode."""

    class Options(GameOptions):
        agents: int = 32
        shares_pipes: bool = False  # all birds fly in one world, whose pipes come on a timer
        sees_ground: bool = False  # it also sees a position on flat ground, in metres

    def __init__(self, options, seed):
        size = 4 + 3 * options.sees_ground
        contract = Contract("Bird", (Sensor(f"VectorSensor_size{size}", (size,)),), ActionSpec(0, (2,)))
        super().__init__(options, seed, contract, options.agents)
        self.height, self.speed, self.gap = np.zeros((3, self.agents))
        self.distance = np.full(self.agents, 10)

    def begin(self, agents):
        self.height[agents], self.speed[agents] = 0, 0
        if not self.options.shares_pipes:
            self.distance[agents], self.gap[agents] = 10, self.rng.uniform(-2, 2, len(agents))

    def advance(self, actions):
        self.speed = np.where(actions.discrete[:, 0] == 1, 0.25, self.speed - 0.2)
        self.height += self.speed
        self.distance -= 1
        at_pipe = self.distance == 0
        crashed = (np.abs(self.height) > 5) | (at_pipe & (np.abs(self.height - self.gap) > 1.2))
        self.distance[at_pipe], self.gap[at_pipe] = 10, self.rng.uniform(-2, 2, at_pipe.sum())
        return 1.0 * (at_pipe & ~crashed), crashed

    def observe(self, agents):
        seen = [self.height / 5, self.distance / 10, self.gap / 5, self.speed]
        if self.options.sees_ground:
            seen += [self.rng.uniform(-4, 4, self.agents), np.full(self.agents, 0.5), 2 * self.gap]
        return [np.column_stack(seen)[agents]]


class Roller(BatchedGame):
    """After Unity's tutorial: the ball always starts in the middle, and episodes are short."""

    class Options(GameOptions):
        agents: int = 32
        pays_late: bool = False  # a win is paid with the next episode's first action

    def __init__(self, options, seed):
        contract = Contract("Roller", (Sensor("VectorSensor_size6", (6,)),), ActionSpec(2))
        super().__init__(options, seed, contract, options.agents)
        self.position, self.velocity, self.target = np.zeros((3, self.agents, 2))
        self.owed = np.zeros(self.agents)

    def begin(self, agents):
        self.position[agents], self.velocity[agents] = 0, 0
        self.target[agents] = self.rng.uniform(-4, 4, (len(agents), 2))

    def advance(self, actions):
        self.velocity += actions.continuous
        self.position += 0.5 * self.velocity
        won = np.hypot(*(self.target - self.position).T) < 1.42
        rewards, self.owed = self.owed if self.options.pays_late else 1.0 * won, 1.0 * won
        return rewards, won | (np.abs(self.position).max(axis=1) > 5)

    def observe(self, agents):
        return [np.hstack([self.target, self.position, self.velocity])[agents]]


Oddity = Literal[
    "seldom tag", "one-hot", "padding", "range finder", "ending soon", "plays on after a win", "sees a rival",
    "reset before the end", "rare use", "late effect", "start bonus", "minefield", "own size", "weather",
    "long episodes", "wide",
]  # fmt: skip


class Odd(BatchedGame):
    """Roll a ball to a target, for 1, without falling off. Each oddity changes that in one sound way."""

    class Options(GameOptions):
        agents: int = 64
        oddity: Oddity = "one-hot"

    def __init__(self, options, seed):
        self.oddity, count = options.oddity, options.agents
        self.position, self.velocity, self.target = np.zeros((3, count, 2))
        self.age, self.weather, self.queue = np.zeros(count), np.zeros(count), np.zeros((3, count))
        self.has_won, self.rng = np.zeros(count, np.bool_), np.random.default_rng(0)
        frames = self.observe(np.arange(count))
        sensors = tuple(Sensor(name, each.shape[1:]) for name, each in zip("AB", frames, strict=False))
        actions = ActionSpec(2, (2,) if self.oddity in ("rare use", "late effect", "minefield") else ())
        limit = 1500 if self.oddity == "long episodes" else 80
        super().__init__(options, seed, Contract("Odd", sensors, actions, max_step=limit), count)

    def begin(self, agents):
        self.target[agents], self.age[agents] = self.rng.uniform(-0.8, 0.8, (len(agents), 2)), 0
        if self.oddity == "plays on after a win":
            agents = agents[~self.has_won[agents]]
        self.position[agents] = self.rng.uniform(-0.5, 0.5, (len(agents), 2))
        self.velocity[agents] = 0

    def advance(self, actions: Actions):
        self.age += 1
        self.weather += 0.02 * self.rng.standard_normal(self.agents) - 0.002 * self.weather
        self.velocity += 0.3 * actions.continuous - 0.1 * self.velocity
        self.position += 0.1 * self.velocity
        distance = np.hypot(*(self.target - self.position).T)
        self.has_won, fell = distance < 0.2, np.abs(self.position).max(axis=1) > 1.2
        rewards, ended = 1.0 * self.has_won - fell, self.has_won | fell
        presses = actions.discrete.sum(axis=1)
        if self.oddity == "ending soon":
            return np.full(self.agents, -1.0), ended
        if self.oddity == "long episodes":
            self.position = self.position.clip(-1.2, 1.2)
            return 0.01 * self.has_won, ended & False
        if self.oddity == "rare use":
            return 1.0 * (self.has_won & (presses == 1)) - fell, ended
        if self.oddity == "late effect":
            self.queue = np.vstack([self.queue[1:], presses])
            return rewards + 0.05 * self.queue[0], ended
        if self.oddity == "minefield":
            explodes = (presses == 1) & (self.rng.random(self.agents) < 0.6)
            return rewards - explodes, ended | explodes
        if self.oddity == "reset before the end":
            self.position[ended], self.velocity[ended] = 0, 0
        return rewards + (self.oddity == "start bonus") * (self.age == 1), ended

    def observe(self, agents):
        own = np.hstack([self.position, self.velocity, self.target])
        x, count = self.position[:, 0], len(own)
        if self.oddity == "seldom tag":
            rays = np.zeros((count, 3, 4))
            rays[..., 0], rays[..., 3] = 1, (x[:, None] + [2, 3, 4]) / 6
            rays[self.rng.random(count) < 2e-4, 1, :2] = 0, 1
            return [own[agents], rays.reshape(count, -1)[agents]]
        extra = {
            "one-hot": lambda: np.eye(6)[np.digitize(x, [-0.5, 0, 0.5])],
            "padding": lambda: np.hstack([(np.abs(x[:, None]) > [0.3, 0.3, 0.8, 0.8, 9, 9]) * own]),
            "range finder": lambda: np.minimum(np.abs(x[:, None]) + np.array([0.1, 0.5, 0.8, 1]), 1),
            "sees a rival": lambda: own[np.arange(count) ^ 1, :4],
            "own size": lambda: np.arange(count)[:, None] % 5,
            "weather": lambda: self.weather[:, None],
            "wide": lambda: self.rng.random((count, 300)),
        }
        return [np.hstack([own, extra.get(self.oddity, lambda: own[:, :0])()])[agents]]
