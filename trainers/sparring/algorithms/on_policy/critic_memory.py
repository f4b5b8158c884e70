"""The LSTM state of a critic, which does not run while agents act."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from sparring.networks.lstm import Lstm
from sparring.rollout.trajectories import Trajectories


class CriticMemory:
    """Runs the LSTM over whole episodes at update time, carrying its state from one rollout to the next."""

    def __init__(self, horizon: int) -> None:
        self._horizon = horizon
        self._carried: dict[int, Tensor] = {}  # by agent, where the last buffer ended inside an episode

    def run(self, lstm: Lstm, inputs: Tensor, trajectories: Trajectories) -> tuple[Tensor, Tensor]:
        """Take the LSTM's inputs for the N steps and then for the T final observations.

        Return its outputs for the same, and the memory [N, M] before each step.
        """
        steps, lengths = trajectories.size, trajectories.lengths
        ends = np.cumsum(lengths)
        starts = ends - lengths
        # Each row's memory afterwards; the last T rows hold what trajectories start from.
        table = inputs.new_zeros(len(inputs) + len(lengths), 2 * lstm.width)
        previous, depths = np.concatenate([np.arange(steps) - 1, ends - 1]), np.zeros(len(inputs), np.int64)
        goes_on = trajectories.outputs["memory"][starts].any(axis=1)
        may_go_on = (lengths == self._horizon) & ~trajectories.terminated
        last_rows: dict[int, int] = {}
        for index, agent in enumerate(trajectories.ids[starts].tolist()):
            start, end, first_depth = starts[index], ends[index], 0
            last_row, carried = last_rows.pop(agent, None), self._carried.pop(agent, None)
            previous[start] = len(inputs) + index
            if goes_on[index] and last_row is not None:
                previous[start], first_depth = last_row, depths[last_row] + 1
            elif goes_on[index] and carried is not None:
                table[previous[start]] = carried
            depths[start:end] = first_depth + np.arange(end - start)
            if may_go_on[index]:
                last_rows[agent] = end - 1
        depths[steps:] = depths[ends - 1] + 1
        before = torch.from_numpy(previous).to(inputs.device)
        for rows in (
            torch.from_numpy(np.argsort(depths)).to(inputs.device).split(np.bincount(depths).tolist())
        ):
            table[rows] = lstm.step(inputs[rows], table[before[rows]])
        self._carried.update({agent: table[row].clone() for agent, row in last_rows.items()})
        return table[: len(inputs), : lstm.width], table[before[:steps]]
