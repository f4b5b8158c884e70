"""Find the block, get behind it, and push it to the goal."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.colliders import Colliders
from sparring_mock.contract import FLAG, Contract
from sparring_mock.game import GameOptions, Heuristic
from sparring_mock.games.push.arena import (
    AGENT_EXTENT,
    ARENA,
    BLOCK_SIZE,
    GOAL_LINE,
    HALF_WIDTH,
    HIGH_RAYS,
    LOW_RAYS,
)
from sparring_mock.games.push.heuristic import push_from_behind

CONTRACT = Contract(
    "PushBlock",
    (HIGH_RAYS.sensor, LOW_RAYS.sensor),
    ActionSpec(branches=(7,)),
    decision_period=5,
    max_step=1500,
    rewards=FLAG,
)

_SPAWN_RANGE = HALF_WIDTH / 2
_SPAWN_GAP = 3.5  # between the centres of agent and block, along x or z
_TOP_SPEED = 1.0  # metres in a decision
_KEPT_SPEED = 0.92**5  # a drag of 4, over one decision
_TOUCHING = BLOCK_SIZE / 2 + AGENT_EXTENT
# For each action. A move is x + iz in the agent's own frame.
_TURNS = np.array([0, 0, 0, 20, -20, 0, 0.0])
_MOVES = (1 - _KEPT_SPEED) * _TOP_SPEED * np.array([0, 1j, -1j, 0, 0, -0.75, 0.75])
_LOW, _HIGH = np.array([-HALF_WIDTH, -HALF_WIDTH]), np.array([HALF_WIDTH, GOAL_LINE])
_AGENT_LOW, _AGENT_HIGH = _LOW + AGENT_EXTENT, _HIGH - AGENT_EXTENT
_BLOCK_LOW, _BLOCK_HIGH = _LOW + BLOCK_SIZE / 2, _HIGH - BLOCK_SIZE / 2


class Push(BatchedGame):
    """The block touching the goal earns 1 and ends the episode. Nothing else earns anything."""

    class Options(GameOptions):
        """Options of `push`."""

        agents: int = Field(16, ge=1, le=10_000)

    painter = "sparring_mock.games.push.picture:PushPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.position, self.velocity, self.block = np.zeros((3, self.agents, 2))  # (x, z)
        self.yaw = np.zeros(self.agents)

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """Face the goal, back up until the block is ahead, and push."""
        return None if spec.changes_since(CONTRACT.spec) else push_from_behind

    def begin(self, agents: Ints) -> None:
        """Put agent and block apart, in the middle of the arena. The agent faces any way."""
        self.velocity[agents] = 0
        self.yaw[agents] = self.rng.uniform(0, 360, len(agents))
        self.block[agents] = self.rng.uniform(-_SPAWN_RANGE, _SPAWN_RANGE, (len(agents), 2))
        while len(agents):
            self.position[agents] = self.rng.uniform(-_SPAWN_RANGE, _SPAWN_RANGE, (len(agents), 2))
            agents = agents[np.abs(self.position[agents] - self.block[agents]).max(axis=1) < _SPAWN_GAP]

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Turn or move, and push. Agent and block meet as squares that do not turn, with no friction."""
        choices = actions.discrete[:, 0]
        self.yaw += _TURNS.take(choices)
        moves = _MOVES.take(choices) * np.exp(self.yaw * (-1j * np.pi / 180))
        position = self.position + _KEPT_SPEED * self.velocity + moves.view(np.float64).reshape(-1, 2)
        position = np.minimum(np.maximum(position, _AGENT_LOW), _AGENT_HIGH)

        overlaps = _TOUCHING - np.abs(self.block - position)
        pushers = (np.minimum(overlaps[:, 0], overlaps[:, 1]) > 0).nonzero()[0]
        if len(pushers):
            # The side that an agent meets is the one that it was outside of.
            axes = np.abs(self.block - self.position).argmax(axis=1)[pushers]
            at = pushers, axes
            ways = np.sign(self.block[at] - self.position[at])
            pushed = self.block[at] + ways * overlaps[at]
            self.block[at] = pushed = np.minimum(np.maximum(pushed, _BLOCK_LOW[axes]), _BLOCK_HIGH[axes])
            position[at] = pushed - ways * _TOUCHING
        self.position, self.velocity = position, position - self.position
        scored = self.block[:, 1] >= _BLOCK_HIGH[1]
        return scored.astype(np.float32), scored

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Both fans have the same rays, but the high one passes over the block."""
        rows = self.rows(agents)
        colliders = ARENA + Colliders.boxes("block", self.block[rows, None], BLOCK_SIZE)
        distances = LOW_RAYS.distances(self.position[rows], self.yaw[rows], colliders)
        return [HIGH_RAYS.read(distances[..., :-1], ARENA.tags), LOW_RAYS.read(distances, colliders.tags)]
