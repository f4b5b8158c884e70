"""Tabular Q-learning (Watkins, 1989), on whole-number or binned observations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sparring.algorithms.base import Learner, non_finite_error
from sparring.algorithms.q_learning import (
    EpsilonGreedy,
    QSchedule,
    first_columns,
    n_step_transitions,
    require_choices,
)
from sparring.algorithms.traits import Traits
from sparring.export.graph import ActionNodes, Graph
from sparring.networks.state import State
from sparring.policies.base import Resources
from sparring.policies.vector_policy import GreedyPolicy
from sparring.rollout.episodes import zero_padded
from sparring.rollout.features import join_sensors, split_sensors
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import QTableSettings
from sparring.settings.schedules import scheduled
from sparring.settings.support import UnsuitedError
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array, Floats, Ints

MAX_CELLS = 2**22
"""States times inputs. The model compares each observation with every state."""
_MAX_SQUARES = 2**22  # of a state's numbers, so that the model's float32 sums stay exact
_WHOLE_WITHIN = 1e-3
_ADVICE = "Set bins, low and high to cut each observation into a few ranges, or use dqn."


class Discretizer:
    """Turns observations into whole numbers: the nearest, or those of their bins."""

    def __init__(self, inputs: int, settings: QTableSettings) -> None:
        def for_each_input(key: str) -> Floats:
            if len(values := getattr(settings, key)) not in (1, inputs):
                raise UnsuitedError(
                    f"{key} lists {len(values)} values for {inputs} observations. Give one, or one for each."
                )
            return np.broadcast_to(np.array(values, np.float32), inputs)

        self.bins: Floats | None = None
        self.low: Floats = np.full(inputs, -0.5, np.float32)
        self.scale: Floats = np.ones(inputs, np.float32)
        if settings.bins:
            bins, low, high = map(for_each_input, ("bins", "low", "high"))
            if (low >= high).any():
                raise UnsuitedError(
                    f"for observation {(low >= high).argmax()}, low is not below high. Mend one."
                )
            self.bins, self.low, self.scale = bins, low, bins / (high - low)

    def __call__(self, vectors: Floats) -> Floats:
        """Return [N, inputs] codes. The outer bins take all that lies beyond them."""
        codes = np.floor((vectors - self.low) * self.scale)
        return codes if self.bins is None else np.minimum(np.maximum(codes, 0), self.bins - 1)

    def export(self, graph: Graph, vectors: str) -> str:
        """Add the same to a graph."""
        scaled = graph.node(
            "Mul", graph.node("Sub", vectors, graph.constant(self.low)), graph.constant(self.scale)
        )
        codes = graph.node("Floor", scaled)
        if self.bins is None:
            return codes
        top = graph.constant(1 - self.bins)
        excess = graph.node("Relu", graph.node("Add", codes, top))
        return graph.node("Sub", graph.node("Relu", codes), excess)

    def middles(self, codes: Floats) -> Floats:
        """Return observations that have these codes."""
        return self.low + (codes + 0.5) / self.scale

    def require_states(self, vectors: Floats) -> None:
        """Refuse observations that are not states which a table can hold."""
        codes = self(vectors)
        if self.bins is None and (odd := np.abs(codes - vectors) > _WHOLE_WITHIN).any():
            row, column = np.argwhere(odd)[0]
            raise UnsuitedError(
                f"observation {column} is {vectors[row, column]:g}, not a whole number. {_ADVICE}"
            )
        if (np.square(codes).sum(axis=1) > _MAX_SQUARES).any():
            raise UnsuitedError(
                f"a state holds numbers up to {np.abs(codes).max():g}, and their squares may add up to "
                f"at most {_MAX_SQUARES:,}. {_ADVICE}"
            )


class TablePolicy(GreedyPolicy):
    """Holds only the states that were visited, so many one-hot inputs are no burden.

    In any other state all values are 0, and it takes the first allowed choice.
    """

    growing = "table.codes", "table.values"
    values: Floats  # [rows, choices]; row 0 stays 0, and rows beyond the states are room to grow

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        assert isinstance(settings.hyperparameters, QTableSettings)
        require_choices(spec.actions)
        super().__init__(spec, normalize=False)
        self.discretizer = Discretizer(self.inputs, settings.hyperparameters)
        blank = {"table.codes": self.inputs, "table.values": spec.actions.choices}
        self.load_weights({name: np.zeros((0, width), np.float32) for name, width in blank.items()})

    def require_suited(self, observations: Sequence[Floats]) -> None:
        """Refuse fractions, unless they are binned."""
        self.discretizer.require_states(join_sensors(observations))

    def _keys(self, codes: Floats) -> list[bytes]:
        exact = np.ascontiguousarray(codes + np.float32(0), np.float32)  # adding 0 turns -0 into 0
        return exact.view(f"V{exact.itemsize * self.inputs}").ravel().tolist()

    def rows(self, vectors: Floats, *, add: bool = False) -> Ints:
        """Return each observation's row of `values`. A state that is not there, and not added, has row 0."""
        keys = self._keys(self.discretizer(vectors))
        if add and (new := [key for key in dict.fromkeys(keys) if key not in self._rows]):
            total = len(self._rows) + len(new)
            if total * self.inputs > MAX_CELLS:
                raise UnsuitedError(
                    f"the game has shown over {MAX_CELLS // self.inputs:,} different states, too many to "
                    "learn one by one. Use fewer bins, or dqn."
                )
            self._rows.update(zip(new, range(len(self._rows) + 1, total + 1), strict=True))
            if total >= len(self.values):
                self.values = zero_padded(self.values, 2 * total)
        return np.array([self._rows.get(key, 0) for key in keys], np.int64)

    def __len__(self) -> int:
        return len(self._rows)

    def outputs(self, features: Floats) -> tuple[Floats, Floats]:
        """The scores are the values."""
        return features[:, :0], self.values[self.rows(features)]

    def _table(self) -> tuple[Floats, Floats]:
        codes = np.frombuffer(b"".join(self._rows), np.float32).reshape(-1, self.inputs)
        return codes.copy(), self.values[1 : len(codes) + 1].copy()

    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Look up with two layers, which every engine imports: max(0, 1 - |x - state|²) is one-hot."""
        codes, values = (table if len(table) else zero_padded(table, 1) for table in self._table())
        found = self.discretizer.export(graph, vectors)
        squares = graph.affine(graph.node("Mul", found, found), np.ones((1, self.inputs)))
        likeness = graph.affine(
            graph.join([found, squares]),
            np.column_stack([2 * codes, -np.ones(len(codes))]),
            1 - np.square(codes).sum(axis=1),
        )
        return ActionNodes(logits=graph.mask(graph.affine(graph.node("Relu", likeness), values.T), masks))

    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw known states, and a few of their neighbours."""
        codes = self._table()[0] if len(self) else np.zeros((1, self.inputs), np.float32)
        drawn = codes[rng.integers(len(codes), size=count)]
        drawn[::4, 0] += 1
        return split_sensors(self.discretizer.middles(drawn), self.spec)

    def weights(self) -> dict[str, State]:
        """Return the `codes` [states, inputs] and the `values` [states, choices]."""
        return {"table": dict(zip(("codes", "values"), self._table(), strict=True))}

    def load_weights(self, state: Mapping[str, Array]) -> None:
        """Take the table."""
        codes = state["table.codes"]
        self._rows = {key: row for row, key in enumerate(self._keys(codes), 1)}
        self.values = zero_padded(
            np.pad(state["table.values"][: len(codes)], [(1, 0), (0, 0)]), len(codes) + 1
        )


class QTable(Learner):
    """Learns from each step once."""

    settings_type, policy_type = QTableSettings, TablePolicy
    hyperparameters: QTableSettings
    policy: TablePolicy

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self._signal = settings.reward_signals["extrinsic"]
        self._schedule = QSchedule(self.hyperparameters)
        self._epsilon_greedy = EpsilonGreedy(self.policy, self._schedule.epsilon, resources.rng)
        self._new_trajectories: list[Trajectories] = []

    @classmethod
    def traits_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
        """A table holds values of any size."""
        return super().traits_for(spec, settings)._replace(scales_rewards=True)

    @property
    def exploration_policy(self) -> EpsilonGreedy:
        """The policy, with random actions mixed in."""
        return self._epsilon_greedy

    def set_progress(self, progress: float) -> None:
        """Explore less as the run goes on."""
        self._schedule.progress = progress
        self._epsilon_greedy.chance = self._schedule.epsilon

    def forget_experience(self) -> None:
        """Explore again, and learn at the first rate."""
        self._new_trajectories = []
        self._schedule.restart()

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Give new states their rows. Done here, a refusal leaves a table that can still be saved."""
        vectors = trajectories.observations.features()
        self.policy.discretizer.require_states(vectors)
        self.policy.rows(vectors, add=True)
        self._new_trajectories.append(trajectories)

    @property
    def is_ready(self) -> bool:
        """Whether a trajectory has come."""
        return bool(self._new_trajectories)

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn from the new steps."""
        config, trajectories, self._new_trajectories = (
            self.hyperparameters,
            Trajectories.concatenate(self._new_trajectories),
            [],
        )
        rate = scheduled(config.learning_rate, config.learning_rate_schedule, self._schedule.share(progress))
        with np.errstate(all="ignore"):
            loss = self.td_update(
                n_step_transitions(trajectories, self.policy.spec.actions, config.n_step, self._signal), rate
            )
        if not np.isfinite(loss):
            raise non_finite_error(trajectories, self.spec)
        self.policy.version += 1
        return {"Losses/Value Loss": loss, "Policy/Learning Rate": rate, "Policy/States": len(self.policy)}

    def td_update(self, steps: ReplaySample, rate: float) -> float:
        """Move each value toward its targets, as far as so many single steps would. Return the loss."""
        values, actions = self.policy.values, self.policy.spec.actions
        later = values[self.policy.rows(steps.next_observations.features())]
        best = self.policy.best_actions((later[:, :0], later), steps.columns["next_action_masks"]).discrete
        next_values = np.take_along_axis(later, best + first_columns(actions), axis=1).mean(
            axis=1, keepdims=True
        )
        cells = (
            self.policy.rows(steps.observations.features())[:, None] * actions.choices
            + steps.columns["choices"]
        )
        errors = steps.columns["returns"] + steps.columns["discounts"] * next_values - values.take(cells)

        visited, which, visits = np.unique(cells.ravel(), return_inverse=True, return_counts=True)
        mean_errors = np.bincount(which, errors.ravel()) / visits
        values.reshape(-1)[visited] += (1 - (1 - rate) ** visits) * mean_errors
        return float(np.square(errors).mean())
