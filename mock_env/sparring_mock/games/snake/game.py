"""The snake: its contract, moves, food and senses."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import FLAG, SHARE, Bounds, Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions, Heuristic
from sparring_mock.games.snake.room import RoomFinder
from sparring_mock.loading import GameError

_REWARD = 10.0
_STEPS_PER_CELL = 100
FIRST_LENGTH = 3
_MAX_CELLS = 2**28  # of all boards together: a gibibyte
_WALL, _EMPTY = np.iinfo(np.int32).max, np.iinfo(np.int32).min

# Headings are numbered as the inputs list them: left, right, up, down.
_RIGHT = 1
_TURNED = np.array([[0, 1, 2, 3], [2, 3, 1, 0], [3, 2, 0, 1]])  # by move (straight, right, left) and heading
_SIZES = {"basic": 11, "rich": 14}
# Every way that the 11 inputs can be, since looking a row up is quicker than writing its columns.
_SIGHTS = np.array(
    [
        [*danger, *(np.arange(4) == heading), across < 0, across > 0, down < 0, down > 0]
        for *danger, heading, across, down in itertools.product(*[(0, 1)] * 3, range(4), *[(-1, 0, 1)] * 2)
    ],
    np.float32,
)
_SIGHT_STRIDES = np.array([144, 72, 36, 3, 1, 3, 1], np.float32)


def contract_for(observation: str = "basic") -> Contract:
    """The time limit depends on the length and is punished, so it is the game's own and not Max Step."""
    size = _SIZES[observation]
    sensor = Sensor(f"VectorSensor_size{size}", (size,), bounds=(*[FLAG] * 11, *[SHARE] * 3)[:size])
    return Contract("Snake", (sensor,), ActionSpec(branches=(3,)), rewards=Bounds(-_REWARD, _REWARD))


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
        self.boards = np.empty(shape, np.int32)
        self._cells = self.boards.reshape(-1)
        self._corners = self._ids * self.boards[0].size
        self._offsets = np.array([-1, 1, -self._stride, self._stride])  # by heading
        self._move_offsets = self._offsets[_TURNED]
        self._rooms = RoomFinder(self.boards, self._offsets) if options.observation == "rich" else None

        self._new_board = np.pad(np.full((options.height, options.width), _EMPTY), 1, constant_values=_WALL)
        self._playable = np.flatnonzero(self._new_board == _EMPTY)
        middle, ages = (
            (options.height // 2 + 1) * self._stride + options.width // 2 + 1,
            np.arange(FIRST_LENGTH),
        )
        self._new_board.put(middle - ages, -ages)
        self._new_board = self._new_board.astype(np.int32)
        self._free_at_first = np.flatnonzero(self._new_board == _EMPTY)
        self._new_state = np.array(np.broadcast_arrays(self._corners + middle, _RIGHT, FIRST_LENGTH, 0, 0))
        self._state = self._new_state.copy()
        self.head, self.heading, self.length, self.time, self.food = self._parts = tuple(self._state)

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """It reads the first 11 inputs, so it walks into traps."""
        fits = any(not spec.changes_since(contract_for(observation).spec) for observation in _SIZES)
        return head_for_the_food if fits else None

    def position(self, cells: Ints) -> tuple[Ints, Ints]:
        """Return x and y on their own boards. y grows downward."""
        rows, columns = np.divmod(cells % self.boards[0].size, self._stride)
        return columns - 1, rows - 1

    def begin(self, agents: Ints) -> None:
        """Put a snake of three in the middle, heading right."""
        self.boards[agents], self._state[:, agents] = self._new_board, self._new_state.take(agents, axis=1)
        self.food[agents] = self._draw_cells(agents, self._free_at_first)
        if self._rooms:
            self._rooms.forget(agents)

    def _draw_cells(self, agents: Ints, among: Ints) -> Ints:
        # `integers` takes several times as long as this, on a few.
        return self._corners[agents] + among[(len(among) * self.rng.random(len(agents))).astype(np.int64)]

    def _place_food(self, agents: Ints) -> None:
        """Try any cell, and where that is taken count the free ones. Either way each is as likely."""
        cells = self.food[agents] = self._draw_cells(agents, self._playable)
        freed = self.time[agents] - self.length[agents]
        for index in (self._cells[cells] > freed).nonzero()[0]:
            if len(free := np.flatnonzero(self.boards[agents[index]] <= freed[index])):
                self.food[agents[index, None]] = self._draw_cells(agents[index, None], free)

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Move. The tail's present cell kills too, and a snake that loses stays where it was."""
        _TURNED.take(4 * actions.discrete[:, 0] + self.heading, out=self.heading, mode="clip")
        target = self.head + self._offsets.take(self.heading, mode="clip")
        lost = self._cells.take(target, mode="clip") > self.time - self.length
        lost |= self.time >= _STEPS_PER_CELL * (self.length + 1)
        moves = ~lost
        self.time += moves
        np.copyto(self.head, target, where=moves)
        self._cells[self.head] = self.time.astype(np.int32)
        rewards, ended = lost * np.float32(-_REWARD), lost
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
        is_all = agents is self._ids
        head, heading, length, time, food = self._parts if is_all else self._state.take(agents, axis=1)
        freed, flags = time - length, np.empty((7, len(agents)), np.bool_)
        ahead = self._move_offsets.take(heading, axis=1, mode="clip") + head
        np.greater(self._cells.take(ahead, mode="clip"), freed, out=flags[:3])
        ways = np.empty((2, len(agents)), np.int64)  # to the food: across, and down
        down = np.subtract(food // self._stride, head // self._stride, out=ways[1])
        np.subtract(food - head, down * self._stride, out=ways[0])
        # Comparisons and one small product are quicker than signs and sums of 64-bit integers.
        np.greater(ways, 0, out=flags[3:5])
        np.greater_equal(ways, 0, out=flags[5:])
        sight = np.dot(_SIGHT_STRIDES, flags).astype(np.intp) + 9 * heading
        inputs = _SIGHTS.take(sight, axis=0, mode="clip")
        if not self._rooms:
            return [inputs]
        enough = np.maximum(np.minimum(2 * length, self._area - length), 1)
        rooms = self._rooms.measure(agents, head, _TURNED[:, heading], freed, enough)
        return [np.hstack([inputs, np.minimum(rooms / enough, 1).T])]
