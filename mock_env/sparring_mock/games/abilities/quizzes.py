"""`recall`, `spot`, `pick` and `obey`: answer left or right, for 1 or -1. Each hides its clue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, SensorKind
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions

_ACTIONS = {"discrete": ActionSpec(0, (2,)), "continuous": ActionSpec(1), "hybrid": ActionSpec(1, (2,))}


class Quiz(BatchedGame):
    """The last action is the answer. A continuous one counts by its sign, and hybrid ones by half."""

    class Options(GameOptions):
        """Options of the quizzes."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)
        actions: Literal["discrete", "continuous", "hybrid"] = "discrete"
        clue: bool = Field(True, description="without it, nothing beats a guess")

    sensors: ClassVar[tuple[Sensor, ...]]
    length: ClassVar[int] = 1

    def __init__(self, options: Options, seed: int) -> None:
        contract = Contract(type(self).__name__, self.sensors, _ACTIONS[options.actions])
        super().__init__(options, seed, contract, options.agents)
        self._answers, self._shown, self._time = np.zeros((3, self.agents), np.int64)

    def begin(self, agents: Ints) -> None:
        """Draw the answer, -1 or 1."""
        self._answers[agents], unrelated = 2 * self.rng.integers(2, size=(2, len(agents))) - 1
        self._shown[agents], self._time[agents] = self._answers[agents] if self.options.clue else unrelated, 0

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Score those who answer."""
        guesses = np.sign(np.concatenate([actions.continuous, actions.discrete - 0.5], axis=1))
        self._time += 1
        is_due = self._time == self.length
        return guesses.mean(axis=1) * self._answers * is_due, is_due


class Recall(Quiz):
    """The clue shows at the first step only, and the answer is due at the eighth. It needs memory."""

    sensors = (Sensor("VectorSensor_size2", (2,)),)
    length = 8
    default_config = "memory"

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The clue or 0, and the share of the episode that is over."""
        time = self._time[agents]
        return [np.column_stack([self._shown[agents] * (time == 0), time / self.length])]


class Spot(Quiz):
    """A red square is in one half of a picture, and a green one in the other. It needs vision."""

    sensors = (Sensor("CameraSensor", (3, 36, 36), SensorKind.IMAGE, png=True),)

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Squares of 6 pixels, anywhere in their halves."""
        pixels, pictures = np.arange(36), np.zeros((len(agents), 3, 36, 36), np.float32)
        for channel, side in enumerate((self._shown[agents], -self._shown[agents])):
            tops, lefts = (
                self.rng.integers(31, size=len(agents)),
                self.rng.integers(13, size=len(agents)) + 18 * (side > 0),
            )
            rows, columns = (np.abs(pixels - edges[:, None] - 2.5) < 3 for edges in (tops, lefts))
            pictures[:, channel] = rows[:, :, None] & columns[:, None]
        return [pictures]


class Pick(Quiz):
    """Each of 2 to 6 things points left or right, and the marked one is right. It needs attention."""

    sensors = (Sensor("BufferSensor", (6, 2), SensorKind.ENTITIES),)

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """For each thing: its direction, and 1 if it is marked."""
        counts = self.rng.integers(2, 7, len(agents))
        things = np.zeros((len(agents), 6, 2))
        things[..., 0] = self.rng.choice([-1, 1], (len(agents), 6)) * (np.arange(6) < counts[:, None])
        things[np.arange(len(agents)), self.rng.integers(counts)] = np.column_stack(
            [self._shown[agents], counts > 0]
        )
        return [things]


class Obey(Quiz):
    """A goal says which of 8 signs to follow. One layer can do that only if the goal sets its weights."""

    sensors = (Sensor("Goal", (8,), is_goal=True), Sensor("VectorSensor_size8", (8,)))
    default_config = "goal"

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The goal, one-hot, and the signs."""
        goals = np.eye(8)[self.rng.integers(8, size=len(agents))]
        return [goals, np.where(goals, self._shown[agents, None], self.rng.choice([-1, 1], goals.shape))]
