"""What DQN and the Q-table share: exploring, and n-step transitions.

With several branches each has its own values, and all learn toward one target: the rewards, plus the mean of
the branches' best next values (Tavakoli et al., 2018).
"""

from __future__ import annotations

import numpy as np

from sparring.policies.base import Decision, StatelessDecider
from sparring.policies.vector_policy import GreedyPolicy
from sparring.rollout.replay_buffer import ReplaySample
from sparring.rollout.trajectories import Trajectories
from sparring.settings.behavior import RewardSignal
from sparring.settings.hyperparameters import QLearningSettings
from sparring.settings.schedules import scheduled
from sparring.settings.support import UnsuitedError
from sparring_bridge import Actions, ActionSpec, Steps
from sparring_bridge.arrays import Ints


def require_choices(actions: ActionSpec) -> None:
    """Refuse continuous actions."""
    if actions.continuous:
        raise UnsuitedError(
            f"it compares the values of discrete choices, and the actions are {actions}. "
            "Use ppo or genetic, or give the behavior discrete branches alone."
        )


def first_columns(actions: ActionSpec) -> Ints:
    """Return [branches]: where each branch's values begin, among all choices."""
    return np.array([branch.start for branch in actions.branch_slices], np.int64)


class QSchedule:
    """The chance of a random choice, and the learning rate. Both start again when the game changes."""

    def __init__(self, settings: QLearningSettings) -> None:
        self._settings, self._first_epsilon = settings, settings.exploration_initial_eps
        self.progress = self._start = 0.0  # shares of `max_steps`

    def restart(self) -> None:
        """Fit the schedule into the steps that are left."""
        config = self._settings
        self._start = self.progress if self.progress < 1 else self._start
        # Halfway, since what it has learned still leads it to much of the game that chance would not.
        self._first_epsilon = (config.exploration_initial_eps + config.exploration_final_eps) / 2

    def share(self, progress: float) -> float:
        """Turn a share of `max_steps` into a share of the schedule."""
        return (progress - self._start) / (1 - self._start)

    @property
    def epsilon(self) -> float:
        """The chance of a random choice."""
        config = self._settings
        share = self.share(self.progress) / config.exploration_fraction if config.exploration_fraction else 1
        return scheduled(self._first_epsilon, "linear", share, config.exploration_final_eps)


class EpsilonGreedy(StatelessDecider):
    """In each branch, takes an allowed choice at random with some chance. It outputs the `discrete` ones."""

    def __init__(self, policy: GreedyPolicy, chance: float, rng: np.random.Generator) -> None:
        self.spec, self.policy, self.chance, self._rng = policy.spec, policy, chance, rng

    def act(self, steps: Steps) -> Decision:
        """Answer entries that all ask for a decision."""
        actions = self.policy.act(steps).actions
        is_random = self._rng.random(actions.discrete.shape) < self.chance
        if np.count_nonzero(is_random):
            random = Actions.random(steps.allowed, self.spec.actions, self._rng).discrete
            np.copyto(actions.discrete, random, where=is_random)
        return Decision(actions, {"discrete": actions.discrete}, {"Policy/Exploration": self.chance})


def n_step_transitions(
    trajectories: Trajectories, actions: ActionSpec, n_step: int, signal: RewardSignal
) -> ReplaySample:
    """Pair each step with the observation `n_step` steps later, or at its trajectory's end.

    The columns are the `choices` taken [N, branches], counted among all choices; the discounted `returns` on
    the way [N, 1]; the `discounts` of the later value [N, 1], 0 after a real end; and `next_action_masks`.
    """
    rows, lengths = np.arange(trajectories.size), trajectories.lengths
    owners = np.repeat(np.arange(len(lengths)), lengths)
    remaining = np.cumsum(lengths)[owners] - rows
    spans = np.minimum(remaining, n_step)

    rewards = signal.strength * (trajectories.rewards + trajectories.group_rewards)
    returns = rewards.copy()
    for ahead in range(1, spans.max()):
        returns[:-ahead] += signal.gamma**ahead * rewards[ahead:] * (ahead < spans[:-ahead])
    reaches_end = spans == remaining
    discounts = signal.gamma**spans * ~(reaches_end & trajectories.terminated[owners])

    later = np.where(reaches_end, len(rows) + owners, rows + spans)
    columns = {
        "choices": trajectories.outputs["discrete"] + first_columns(actions),
        "returns": returns.astype(np.float32)[:, None],
        "discounts": discounts.astype(np.float32)[:, None],
        "next_action_masks": np.concatenate([trajectories.action_masks, trajectories.final_action_masks])[
            later
        ],
    }
    return ReplaySample(trajectories.observations, trajectories.all_observations[later], columns)
