"""One rollout: its advantages, and its minibatches."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from sparring.networks.group_critic import GroupmateInputs
from sparring.networks.lstm import RecurrentState
from sparring.policies.actor_policy import ActorPolicy
from sparring.reward_signals.combined import RewardSignals
from sparring.rollout.groupmates import Groupmates
from sparring.rollout.observations import VALUES_AT_ONCE, Observations
from sparring.rollout.sequences import sequence_rows, sequence_sizes
from sparring.rollout.trajectories import Trajectories
from sparring_bridge.arrays import Bools, Floats, Ints

_MOST_ROWS_TO_ESTIMATE = 1024  # at a time, so that the hidden layers need little memory
_GPU_FACTOR = 32  # a GPU wants larger pieces than a CPU's cache holds


class Minibatch(NamedTuple):
    """B steps, which with memory lie in sequences."""

    features: Tensor  # [B, inputs], normalised
    action_masks: Tensor  # [B, choices]
    continuous: Tensor  # [B, continuous], before clipping
    discrete: Tensor  # [B, branches]
    old_log_probs: Tensor  # [B, continuous + branches], when the actions were taken
    advantages: Tensor  # [B, 1], normalised over the rollout
    returns: Tensor  # [B, signals]
    old_baselines: Tensor | None = None  # [B, signals]
    groupmates: GroupmateInputs | None = None
    actor_state: RecurrentState | None = None
    critic_state: RecurrentState | None = None
    baseline_state: RecurrentState | None = None
    share: float = 1
    """Of a minibatch that is too large to unpack at once, and comes in pieces."""


class Estimates(NamedTuple):
    """What the advantages of N steps in T trajectories are worked out from."""

    rewards: Floats  # [N], from the game
    terminated: Bools  # [T]; no reward follows it
    values: Floats  # [N + T, signals]: of the steps, and of the final observations
    baselines: Floats | None = None  # [N, signals]: what advantages are measured from, if not the values


def compute_gae(
    rewards: Floats, values: Floats, final_values: Floats, lengths: Ints, gamma: float, lambd: float
) -> Floats:
    """Generalised advantage estimation, for trajectories that lie end to end in [N].

    `final_values` [trajectories] is what each one's last state is worth: 0 after a real end.
    """
    last_rows = np.cumsum(lengths) - 1
    next_values = np.roll(values, -1)
    next_values[last_rows] = final_values
    advantages = rewards + gamma * next_values.astype(np.float64) - values
    # Each pass doubles how far ahead a row has summed, so the longest trajectory takes log2 passes.
    carry, span = np.full(len(rewards), gamma * lambd), 1
    carry[last_rows] = 0
    while span < lengths.max():
        advantages[:-span] += carry[:-span] * advantages[span:]
        carry[:-span] *= carry[span:].copy()
        span *= 2
    return advantages


class RolloutBuffer:
    """The N steps of T trajectories. Observations are unpacked and normalised only as they are needed."""

    def __init__(self, trajectories: Trajectories, policy: ActorPolicy) -> None:
        self.trajectories, self._policy, outputs = trajectories, policy, trajectories.outputs
        self._normalizer = copy.copy(policy.normalizer)  # the policy's moves on while a critic still learns
        self._observations = trajectories.all_observations
        self.groupmates = None
        if trajectories.groupmates and trajectories.final_groupmates:
            self.groupmates = Groupmates.concatenate([trajectories.groupmates, trajectories.final_groupmates])
        self.columns = {
            "action_masks": policy.tensor(trajectories.action_masks),
            "continuous": policy.tensor(outputs["continuous"]),
            "discrete": policy.tensor(outputs["discrete"]),
            "old_log_probs": policy.tensor(outputs["log_probs"]),
        }
        """Each [N, ...], by its name in `Minibatch`."""
        self.memories = {"actor_state": policy.tensor(outputs["memory"])} if policy.memory_size else {}
        """Each LSTM's state [N, memory_size] before each step, likewise."""
        members = 1 + (self.groupmates.present.shape[1] if self.groupmates else 0)
        values = VALUES_AT_ONCE * (1 if policy.actor.log_std.is_cpu else _GPU_FACTOR)
        self._rows_at_once = max(1, values // (members * policy.inputs))

    def _features(self, observations: Observations) -> Tensor:
        features = observations.features()
        return self._policy.tensor(self._normalizer(features) if self._normalizer else features)

    def _inputs(self, rows: Ints) -> tuple[Tensor, GroupmateInputs | None]:
        own = self._observations[rows]
        if self.groupmates is None:
            return self._features(own), None
        present, tensor = self.groupmates.present[rows], self._policy.tensor
        # Padding is masked out, so any stored observation can stand in for it.
        others = Observations(
            own.pages, np.where(present, self.groupmates.rows[rows], own.rows[:, None]).ravel()
        )
        features = self._features(others).view(*present.shape, self._policy.inputs)
        actions = tensor(self.groupmates.actions[rows])
        return self._features(own), GroupmateInputs(features, actions, tensor(present).float())

    def all_inputs(self) -> Iterator[tuple[Tensor, GroupmateInputs | None]]:
        """Yield, in pieces, a critic's inputs for the N steps and then for the T final observations."""
        rows, size = np.arange(len(self._observations)), min(self._rows_at_once, _MOST_ROWS_TO_ESTIMATE)
        return (self._inputs(rows[start : start + size]) for start in range(0, len(rows), size))

    @np.errstate(all="ignore")  # what overflows here is reported after the update
    def compute_returns_and_advantages(
        self, estimates: Estimates, rewards: Floats, signals: RewardSignals, lambd: float
    ) -> dict[str, float]:
        """Add both, given `rewards` [N, signals]. Return stats by TensorBoard tag.

        As in ML-Agents, each reward signal has its own GAE, and their advantages are averaged.
        """
        lengths = self.trajectories.lengths
        values, final_values = np.split(estimates.values, [len(rewards)])
        # A time limit or the horizon cuts an episode that would have gone on, so its last state has a value.
        final_values = final_values * signals.continues(estimates.terminated)
        returns = values.astype(np.float64)
        for n, gamma in enumerate(signals.gammas):
            returns[:, n] += compute_gae(
                rewards[:, n], values[:, n], final_values[:, n], lengths, gamma, lambd
            )
        baselines = values if estimates.baselines is None else estimates.baselines
        advantages = (returns - baselines).mean(axis=1, keepdims=True)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-10)
        for name, column in ("returns", returns), ("advantages", advantages):
            self.columns[name] = self._policy.tensor(column.astype(np.float32))

        stats = {
            f"Policy/{name.capitalize()} Value Estimate": values[:, n].mean()
            for n, name in enumerate(signals.names)
        }
        if estimates.baselines is not None:
            self.columns["old_baselines"] = self._policy.tensor(baselines)
            for n, name in enumerate(signals.names):
                stats[f"Policy/{name.capitalize()} Baseline Estimate"] = baselines[:, n].mean()
        if variance := returns.var(axis=0).sum():
            stats["Policy/Explained Variance"] = 1 - (returns - values).var(axis=0).sum() / variance
        return {tag: float(value) for tag, value in stats.items()}

    def shuffle(self, batch_size: int, epochs: int, rng: np.random.Generator) -> Sequence[Ints]:
        """Return the minibatches of all epochs, each as its rows. With memory, those are whole sequences."""
        length = self._policy.sequence_length
        sizes = sequence_sizes(self.trajectories.lengths, length)
        starts = sizes.nonzero()[0]
        count = min(batch_size // length, len(starts))
        used = len(starts) - len(starts) % count  # those that do not fill a last minibatch sit that epoch out
        order = np.concatenate([rng.permutation(starts)[:used] for _ in range(epochs)]).reshape(-1, count)
        return [sequence_rows(each, sizes[each])[0] for each in order] if self.memories else list(order)

    def minibatches(self, order: Sequence[Ints]) -> Iterator[Iterable[Minibatch]]:
        """Yield each minibatch that `shuffle` returned, as one or more pieces."""
        together = 0 if self.memories or self.groupmates else self._rows_at_once // len(order[0])
        if together:  # small ones are gathered several at a time, since each call has its cost
            for start in range(0, len(order), together):
                whole = self._gather(np.concatenate(order[start : start + together]))
                columns = [column.split(len(order[0])) for column in whole.values()]
                for parts in zip(*columns, strict=True):
                    yield [Minibatch(**dict(zip(whole, parts, strict=True)))]
            return
        sizes = sequence_sizes(self.trajectories.lengths, self._policy.sequence_length)
        for rows in order:
            starts = rows[sizes[rows] > 0]
            pieces = np.array_split(starts, min(math.ceil(len(rows) / self._rows_at_once), len(starts)))
            yield (self._sequences(each, sizes[each], len(rows)) for each in pieces)

    def _gather(self, rows: Ints) -> dict[str, Any]:
        (features, groupmates), index = self._inputs(rows), self._policy.tensor(rows)
        columns = {name: column[index] for name, column in self.columns.items()}
        return {"features": features, **columns, **({"groupmates": groupmates} if groupmates else {})}

    def _sequences(self, starts: Ints, sizes: Ints, whole: int) -> Minibatch:
        (rows, present), tensor = sequence_rows(starts, sizes), self._policy.tensor
        states = {
            name: RecurrentState(tensor(present), each[tensor(starts)])
            for name, each in self.memories.items()
        }
        return Minibatch(**{**self._gather(rows), **states, "share": len(rows) / whole})
