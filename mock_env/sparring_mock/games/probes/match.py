"""`match`: one decision per episode, with any mix of actions, masks and badly scaled inputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions
from sparring_mock.loading import GameError

_FORBIDDEN_PENALTY = 10.0


class Match(BatchedGame):
    """Repeat the cue: each action earns a share of 1 for equalling its part of the observation.

    The environment parameter `bonus` (default 0) is added to every return.
    """

    class Options(GameOptions):
        """Options of `match`."""

        agents: int = Field(32, ge=1, le=MAX_AGENTS)
        continuous: int = Field(1, ge=0, le=64)
        branches: int = Field(1, ge=0, le=64, description="branch i has 3 + i choices")
        masks: bool = Field(False, description="forbid one wrong choice, which the cue does not show")
        offset: float = Field(0, description="added to every input; a large one needs normalisation")

    def __init__(self, options: Options, seed: int) -> None:
        actions = ActionSpec(options.continuous, tuple(range(3, 3 + options.branches)))
        size = actions.continuous + actions.choices
        if size == 0:
            raise GameError("The game 'match' needs at least one continuous action or branch.")
        contract = Contract("Match", (Sensor(f"VectorSensor_size{size}", (size,)),), actions)
        super().__init__(options, seed, contract, options.agents)
        self._first_choices = np.array([branch.start for branch in actions.branch_slices], np.int64)
        self._cue = Actions.zeros(self.agents, actions)
        self._forbidden = np.full_like(self._cue.discrete, -1)

    def begin(self, agents: Ints) -> None:
        """Draw new cues."""
        sizes = np.array(self.contract.actions.branches, np.int64)
        shape = len(agents), len(sizes)
        self._cue.continuous[agents] = self.rng.uniform(-0.8, 0.8, (len(agents), self.options.continuous))
        self._cue.discrete[agents] = self.rng.integers(0, sizes, shape)
        if self.options.masks:
            self._forbidden[agents] = (
                self._cue.discrete[agents] + self.rng.integers(1, sizes, shape)
            ) % sizes

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Score the answer and end the episode."""
        closeness = 1 - 2 * np.abs(actions.continuous - self._cue.continuous)
        scores = np.concatenate([closeness, actions.discrete == self._cue.discrete], axis=1).mean(axis=1)
        scores -= _FORBIDDEN_PENALTY * (actions.discrete == self._forbidden).any(axis=1)
        return scores + self.parameters.get("bonus", 0), np.ones(self.agents, np.bool_)

    def _one_hot(self, choices: Ints) -> Bools:
        marks = np.zeros((len(choices), self.contract.actions.choices), np.bool_)
        np.put_along_axis(marks, choices + self._first_choices, True, axis=1)
        return marks

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The continuous cues, then each branch's cue, one-hot."""
        cue = self._cue.take(agents)
        return [np.concatenate([cue.continuous, self._one_hot(cue.discrete)], axis=1) + self.options.offset]

    def allowed(self, agents: Ints) -> Bools:
        """All but the forbidden choice of each branch."""
        return ~self._one_hot(self._forbidden[agents]) if self.options.masks else super().allowed(agents)
