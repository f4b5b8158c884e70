"""Games that go wrong on purpose, or stand in for others. Name one as `tests.support.games:Class`."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from sparring_bridge import ActionSpec, BehaviorKey, SensorKind, Steps
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import Game, GameOptions
from sparring_mock.games.cartpole.game import CartPole
from sparring_mock.games.probes.reach import Reach
from sparring_mock.registry import find_game


class Faulty(Reach):
    class Options(Reach.Options):
        fault: str
        at: int = 50
        once: Path | None = None  # a file that marks the fault as spent
        delay: float = 0

    time = 0

    def _strikes(self, *faults):
        return self.options.fault in faults and self.time >= self.options.at

    def advance(self, actions):
        self.time += 1
        time.sleep(self.options.delay)
        once = self.options.once
        if self._strikes("crash", "hang") and not (once and once.exists()):
            if once:
                once.touch()
            print("NullReferenceException in Puck.Update", file=sys.stderr, flush=True)
            if self.options.fault == "hang":
                time.sleep(600)
            os._exit(3)
        rewards, ended = super().advance(actions)
        if self._strikes("infinite reward"):
            rewards[5] = np.inf
        return rewards - 0.2 * self._strikes("decline"), ended

    def observe(self, agents):
        (values,) = super().observe(agents)
        if self._strikes("nan"):
            values[agents == 7, 3] = np.nan
        return [values]


class Overpaid(CartPole):
    def advance(self, actions):
        rewards, ended = super().advance(actions)
        return 9e17 * rewards, ended


class Race(BatchedGame):
    """Whatever is done, 3 episodes in 10 are won at their second step, and the others lost at their 60th."""

    def __init__(self, options, seed):
        super().__init__(options, seed, Contract("Race", (Sensor("Vector", (1,)),), ActionSpec(1)), 100)
        self._left, self._wins = np.zeros(100, int), np.zeros(100, bool)

    def begin(self, agents):
        self._wins[agents] = self.rng.random(len(agents)) < 0.3
        self._left[agents] = np.where(self._wins[agents], 2, 60)

    def advance(self, actions):
        self._left -= 1
        return 1.0 * (self._wins & (self._left == 0)), self._left == 0

    def observe(self, agents):
        return [np.zeros((len(agents), 1))]


class Glitchy(Game):
    """Another mock, in which one agent, or all, sends `value` in one column for some steps from `at` on."""

    class Options(GameOptions):
        game: str = "reach"
        column: str = "observations"
        value: str = "1e6"
        at: int = 50
        steps: int = 1
        everyone: bool = False

    def __init__(self, options, seed):
        super().__init__(options, seed)
        kind = find_game(options.game)
        self._game, self._time = kind(kind.Options(), seed), 0
        self.contracts, self.side_channels = self._game.contracts, self._game.side_channels

    def _spoil(self, entries):
        own = self.options
        for steps in entries.values() if own.at <= self._time < own.at + own.steps else ():
            values = steps.observations[0] if own.column == "observations" else getattr(steps, own.column)
            values[slice(None) if own.everyone else -1] = float(own.value)
        self._time += 1
        return entries

    def start(self):
        return self._spoil(self._game.start())

    def restart_episodes(self):
        self._game.restart_episodes()

    def reset(self):
        return self._spoil(self._game.reset())

    def step(self, actions):
        return self._spoil(self._game.step(actions))


class Cast(Game):
    """Any behaviors, as `Name:team,...`, each a group that sees a picture and some numbers."""

    class Options(GameOptions):
        keys: str
        side: int = 0

    def __init__(self, options, seed):
        super().__init__(options, seed)
        self._keys = [
            BehaviorKey(key.split(":")[0], int(key.split(":")[1])) for key in options.keys.split(",")
        ]
        sensors = [Sensor("Camera", (1, options.side, options.side), SensorKind.IMAGE)] * bool(
            options.side
        ) + [Sensor("Vector", (3,))]
        self.contracts = {
            key.name: Contract(key.name, tuple(sensors), ActionSpec(1, (2,))) for key in self._keys
        }
        self._time = 0

    def _entries(self, index, done):
        sensors = self.contracts[self._keys[index].name].sensors
        steps = Steps.asking(
            4 * index + np.arange(4), [self.rng.random((4, *s.frame_shape)) for s in sensors], 2
        )
        steps.done[:], steps.rewards[:], steps.group_ids[:] = done, self.rng.normal(size=4), index + 1
        return steps

    def start(self):
        return {key: self._entries(index, False) for index, key in enumerate(self._keys)}

    def restart_episodes(self):
        self._time = 0

    def step(self, actions):
        self._time += 1
        ends = [True, False] if self._time % 6 == 0 else [False]
        return {
            key: Steps.join([self._entries(i, done) for done in ends]) for i, key in enumerate(self._keys)
        }


class Dice(BatchedGame):
    """Has the shape of the scene that the real run of mlagents-learn was trained in."""

    def __init__(self, options, seed):
        contract = Contract("DiceBehavior", (Sensor("Vector", (214,)),), ActionSpec(0, (7,)), max_step=5)
        super().__init__(options, seed, contract, 16)

    def begin(self, agents):
        pass

    def advance(self, actions):
        return actions.discrete[:, 0] / 7, np.zeros(16, bool)

    def observe(self, agents):
        return [self.rng.random((len(agents), 214))]


class SlowReach(Reach):
    """Takes 30 ms for a step."""

    def advance(self, actions):
        time.sleep(0.03)
        return super().advance(actions)
