"""The snake: its contract, moves, food and senses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions, Heuristic
from sparring_mock.games.snake.room import RoomFinder
from sparring_mock.registry import GameError

_REWARD = 10.0
_STEPS_PER_CELL = 100
_FIRST_LENGTH = 3
_MAX_CELLS = 2**28  # of all boards together: a gibibyte
_WALL, _EMPTY = np.iinfo(np.int32).max, np.iinfo(np.int32).min

# Headings are numbered as the inputs list them: left, right, up, down.
_RIGHT = 1
_TURNED = np.array([[0, 1, 2, 3], [2, 3, 1, 0], [3, 2, 0, 1]])  # by move (straight, right, left) and heading
_SIZES = {"basic": 11, "rich": 14}


def contract_for(observation: str = "basic") -> Contract:
    """The time limit depends on the length and is punished, so it is the game's own and not Max Step."""
    size = _SIZES[observation]
    return Contract("Snake", (Sensor(f"VectorSensor_size{size}", (size,)),), ActionSpec(branches=(3,)))


def head_for_the_food(
    observations: Sequence[Floats], allowed: Bools, rng: np.random.Generator | None
) -> Actions:
    """Among safe moves: go straight if food lies ahead, else turn toward it, else choose at random."""
    (inputs,) = observations
    headings = _TURNED[:, inputs[:, 3:7].argmax(axis=1)].T
    nears_food = np.take_along_axis(inputs[:, 7:11], headings, axis=1)
    whims = rng.random(nears_food.shape) if rng else [0, 0.5, 0.25]
    merits = nears_food * [2, 1, 1] - 10 * inputs[:, :3] + whims
    return Actions(inputs[:, :0], merits.argmax(axis=1)[:, None])


class Snake(BatchedGame):
    """Food earns 10. Each game ends with -10, unless the snake fills its board.

    All boards, each inside a ring of wall, lie in one flat array. A cell holds the step on which the head
    last entered it, so it is body while that is recent, and a tail never has to be moved.
    """

    class Options(GameOptions):
        """Options of `snake`."""

        agents: int = Field(256, ge=1, le=MAX_AGENTS)
        width: int = Field(64, ge=4, le=1024)
        height: int = Field(48, ge=2, le=1024)
        observation: Literal["basic", "rich"] = Field("basic", description="rich adds each move's room")

    painter = "sparring_mock.games.snake.picture:SnakePainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, contract_for(options.observation), options.agents)
        self._stride, self._area = options.width + 2, options.width * options.height
        shape = self.agents, options.height + 2, self._stride
        if np.prod(shape, dtype=np.int64) > _MAX_CELLS:
            raise GameError(f"The boards have over {_MAX_CELLS:,} cells in all. Use fewer agents.")
        self.boards = np.full(shape, _WALL, np.int32)
        self._cells = self.boards.reshape(-1)
        self._corners = self._ids * self.boards[0].size
        self._offsets = np.array([-1, 1, -self._stride, self._stride])  # by heading
        self._move_offsets = self._offsets[_TURNED]
        self.head, self.food, self.heading, self.length, self.time = np.zeros((5, self.agents), np.int64)
        self._rooms = RoomFinder(self.boards, self._offsets) if options.observation == "rich" else None

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """It reads the first 11 inputs, so it walks into traps."""
        fits = any(not spec.changes_since(contract_for(observation).spec) for observation in _SIZES)
        return head_for_the_food if fits else None

    def position(self, cells: Ints) -> tuple[Ints, Ints]:
        """Return x and y on their own boards. y grows downward."""
        rows, columns = np.divmod(cells % self.boards[0].size, self._stride)
        return columns - 1, rows - 1

    def _cell(self, agents: Ints, x: Ints | int, y: Ints | int) -> Ints:
        return self._corners[agents] + (y + 1) * self._stride + x + 1

    def begin(self, agents: Ints) -> None:
        """Put a snake of three in the middle, heading right."""
        self.boards[agents, 1:-1, 1:-1] = _EMPTY
        heads = self.head[agents] = self._cell(agents, self.options.width // 2, self.options.height // 2)
        ages = np.arange(_FIRST_LENGTH)
        self._cells[heads[:, None] - ages] = -ages
        self.heading[agents], self.length[agents], self.time[agents] = _RIGHT, _FIRST_LENGTH, 0
        self._place_food(agents)
        if self._rooms:
            self._rooms.forget(agents)

    def _place_food(self, agents: Ints) -> None:
        """Try any cell, and where that is taken count the free ones. Either way each is as likely."""
        y, x = np.divmod(self.rng.integers(self._area, size=len(agents)), self.options.width)
        cells = self.food[agents] = self._cell(agents, x, y)
        freed = self.time[agents] - self.length[agents]
        for index in (self._cells[cells] > freed).nonzero()[0]:
            free = np.flatnonzero(self.boards[agents[index]] <= freed[index])
            if len(free):
                self.food[agents[index]] = self._corners[agents[index]] + free[self.rng.integers(len(free))]

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Move. The tail's present cell kills too, and a snake that loses stays where it was."""
        self.heading = _TURNED[actions.discrete[:, 0], self.heading]
        target = self.head + self._offsets[self.heading]
        lost = self._cells[target] > self.time - self.length
        lost |= self.time >= _STEPS_PER_CELL * (self.length + 1)
        moves = ~lost
        self.time += moves
        np.copyto(self.head, target, where=moves)
        self._cells[self.head] = self.time
        rewards, ended = lost * -_REWARD, lost
        if len(fed := (self.head == self.food).nonzero()[0]):
            self.length[fed] += 1
            rewards[fed] = _REWARD
            ended[fed] = self.length[fed] == self._area
            self._place_food(fed)
        if self._rooms:
            self._rooms.follow(actions.discrete[:, 0])
        return rewards, ended

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Danger straight, right and left; the heading; where the food lies; and if rich each move's room."""
        head, food, heading, length = (a[agents] for a in (self.head, self.food, self.heading, self.length))
        freed = self.time[agents] - length
        inputs = np.empty((self.contract.sensors[0].frame_shape[0], len(agents)), np.float32)
        inputs[:3] = self._cells[head + self._move_offsets.take(heading, axis=1)] > freed
        inputs[3:7] = heading == _TURNED[0, :, None]
        down = food // self._stride - head // self._stride
        across = food - head - down * self._stride
        inputs[7], inputs[8], inputs[9], inputs[10] = across < 0, across > 0, down < 0, down > 0
        if self._rooms:
            enough = np.maximum(np.minimum(2 * length, self._area - length), 1)
            rooms = self._rooms.measure(agents, head, _TURNED[:, heading], freed, enough)
            inputs[11:] = np.minimum(rooms / enough, 1)
        return [inputs.T]
