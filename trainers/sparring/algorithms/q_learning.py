"""What DQN and the Q-table share: exploring, and n-step transitions.

With several branches each has its own values, and all learn toward one target: the rewards, plus the mean of
the branches' best next values (Tavakoli et al., 2018).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sparring.policies.base import Decision, StatelessDecider
from sparring.policies.vector_policy import GreedyPolicy
from sparring.rollout.features import join_sensors
from sparring.rollout.trajectories import Trajectories
from sparring.settings.behavior import RewardSignal
from sparring.settings.hyperparameters import QLearningSettings
from sparring.settings.schedules import scheduled
from sparring.settings.support import UnsuitedError
from sparring_bridge import Actions, ActionSpec, Steps
from sparring_bridge.arrays import Bools, Floats, Ints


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


class EpsilonGreedy(StatelessDecider):
    """In each branch, takes an allowed choice at random with some chance. Records the `discrete` actions."""

    def __init__(self, policy: GreedyPolicy, settings: QLearningSettings, rng: np.random.Generator) -> None:
        self.spec, self.policy, self._settings, self._rng = policy.spec, policy, settings, rng
        self.chance = settings.exploration_initial_eps

    def set_progress(self, progress: float) -> None:
        """Set the chance for a share of `max_steps`."""
        own = self._settings
        share = progress / own.exploration_fraction if own.exploration_fraction else 1
        self.chance = scheduled(own.exploration_initial_eps, "linear", share, own.exploration_final_eps)

    def act(self, steps: Steps) -> Decision:
        """Answer."""
        actions = self.policy.act(steps).actions
        strays = self._rng.random(actions.discrete.shape) < self.chance
        if np.count_nonzero(strays):
            whims = Actions.random(steps.allowed, self.spec.actions, self._rng).discrete
            np.copyto(actions.discrete, whims, where=strays)
        return Decision(actions, {"discrete": actions.discrete}, {"Policy/Exploration": self.chance})


class NStepTransitions(NamedTuple):
    """N decisions, each with where it led some steps later."""

    vectors: Floats  # [N, inputs], not normalised
    columns: Ints  # [N, branches]: the choices taken, counted among all choices
    returns: Floats  # [N, 1]: the discounted rewards on the way
    discounts: Floats  # [N, 1]: of the later state's value; 0 after a real end
    next_vectors: Floats  # [N, inputs]
    next_allowed: Bools  # [N, choices]


def n_step_transitions(
    experience: Trajectories, actions: ActionSpec, n_step: int, signal: RewardSignal
) -> NStepTransitions:
    """Look `n_step` steps ahead, or to the trajectory's end. A time limit or the horizon is no real end."""
    rows, lengths = np.arange(experience.size), experience.lengths
    trajectories = np.repeat(np.arange(len(lengths)), lengths)
    remaining = np.cumsum(lengths)[trajectories] - rows
    spans = np.minimum(remaining, n_step)

    rewards = signal.strength * (experience.rewards + experience.group_rewards)
    returns = rewards.copy()
    for ahead in range(1, spans.max()):
        returns[:-ahead] += signal.gamma**ahead * rewards[ahead:] * (ahead < spans[:-ahead])
    reaches_end = spans == remaining
    discounts = signal.gamma**spans * ~(reaches_end & experience.terminated[trajectories])

    vectors, later = (
        join_sensors(experience.observations),
        np.where(reaches_end, len(rows) + trajectories, rows + spans),
    )
    return NStepTransitions(
        vectors,
        experience.record["discrete"] + first_columns(actions),
        returns.astype(np.float32)[:, None],
        discounts.astype(np.float32)[:, None],
        np.concatenate([vectors, join_sensors(experience.final_observations)])[later],
        np.concatenate([experience.allowed, experience.final_allowed])[later],
    )
