"""A mock of one's own. From this folder: sparring learn --mock catch.py --set max_steps=30000."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock import BatchedGame, Bounds, Contract, GameOptions, Sensor

CONTRACT = Contract(
    behavior="Catch",
    sensors=(Sensor("VectorSensor_size3", (3,), bounds=(Bounds(-1, 1),)),),
    actions=ActionSpec(branches=(3,)),  # left, stay, right
    decision_period=5,
    rewards=Bounds(-1, 1),
)


class Catch(BatchedGame):
    """Move a paddle under a falling ball. The environment parameter `reach` is half the paddle's width."""

    class Options(GameOptions):
        """Each is set with --option."""

        agents: int = 32

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, CONTRACT, options.agents)
        self.paddle, self.ball_x, self.ball_y = np.zeros((3, self.agents))

    def begin(self, agents: Ints) -> None:
        """Do as OnEpisodeBegin does, for these agents."""
        self.paddle[agents], self.ball_y[agents] = 0, 1
        self.ball_x[agents] = self.rng.uniform(-1, 1, len(agents))

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Run all agents up to their next decision. Return their rewards, and whose episode has ended."""
        self.paddle = np.clip(self.paddle + 0.125 * (actions.discrete[:, 0] - 1), -1, 1)
        self.ball_y -= 0.125
        has_landed = self.ball_y <= 0
        is_caught = np.abs(self.paddle - self.ball_x) < self.parameters.get("reach", 0.2)
        return has_landed * np.where(is_caught, 1.0, -1.0), has_landed

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Do as CollectObservations does: return one array for each sensor, with a row for each agent."""
        return [np.column_stack([self.paddle, self.ball_x, self.ball_y])[agents]]
