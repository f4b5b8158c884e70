"""Noticing that good rewards are rare, and the reward for novelty that stands in for them meanwhile."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from sparring.algorithms.auto.tuning import TUNING
from sparring.networks.normalizer import ScaleFreeNormalizer
from sparring.networks.state import State, nest, part_of
from sparring_bridge.arrays import Array, Bools, Floats, Ints

RECENT_STEPS = 12_000
"""By so many steps it judges what the rewards are like."""
_BURST = 16  # good rewards within so many steps count as one
_EPISODE_DECAY = 0.97
_MOSTLY_LOST, _SOLVED = 0.5, 0.9  # shares of episodes that end in a prize
_GRADED_SHARE = 0.25
_ACTION_COST_CORRELATION, _ACTION_COST_PATIENCE = 0.99, 4
_BITS, _THRESHOLD_STD = 14, 0.7
REGIONS = 2**_BITS


def good_steps(rewards: Floats, terminated: Bools) -> Bools:
    """Mark the steps [N] that paid. Only signs are looked at, so units do not matter.

    Where the usual step pays, every step is good. Where it costs, so is ending the episode at no extra cost.
    """
    usual = np.median(rewards)
    return (rewards > 0) | (usual > 0) | (terminated & (usual < 0) & (rewards >= usual))


def _are_action_costs(costs: Floats, actions: Floats) -> bool:
    """Whether costs [N] are little but the size of the actions, or its square."""
    costs, *sizes = (
        each - each.mean(dtype=np.float64)
        for each in (costs, np.abs(actions).sum(axis=1), np.square(actions).sum(axis=1))
    )
    least = _ACTION_COST_CORRELATION * np.linalg.norm(costs)
    return any(costs @ size > least * np.linalg.norm(size) for size in sizes)


class RewardSparsity(nn.Module):
    """Follows how often a good reward comes. A module, so that checkpoints hold it."""

    rate: Tensor
    steps: Tensor
    graded_steps: Tensor
    is_effort: Tensor  # whether the only costs are for the size of actions
    episodes: Tensor
    wins: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in "rate", "steps", "graded_steps", "is_effort", "episodes", "wins":
            self.register_buffer(name, torch.zeros(1))

    def add(self, rewards: Floats, is_good: Bools, actions: Floats) -> None:
        """Take N steps that lie end to end: rewards, `good_steps` and continuous actions [N, continuous]."""
        self.steps.add_(len(is_good)).clamp_(max=max(RECENT_STEPS, len(is_good)))
        bursts = len(np.unique(is_good.nonzero()[0] // _BURST))
        self.rate += (bursts - self.rate * len(is_good)) / self.steps
        # Costs that differ from step to step may be all there is, as with a distance to the target. So the
        # search goes on only for a while. If they are for acting, a prize is more likely still to be found.
        if bursts:
            self.graded_steps.zero_()
            self.is_effort.zero_()
        elif np.mean(rewards > 0.99 * np.median(rewards)) > _GRADED_SHARE:
            are_action_costs = _are_action_costs(-rewards, actions)
            self.is_effort.fill_(are_action_costs and not self.rate.item())
            self.graded_steps += len(rewards) / (_ACTION_COST_PATIENCE if are_action_costs else 1)

    def add_episodes(self, begun: int, won: int) -> None:
        """Take how many episodes have begun, and how many have ended in a prize."""
        self.episodes.mul_(_EPISODE_DECAY**begun).add_(begun)
        self.wins.mul_(_EPISODE_DECAY**begun).add_(won)

    @property
    def value(self) -> float:
        """From 0, when good rewards are common, the game is solved, or none seem to exist, to 1."""
        hope = max(0.0, 1 - (self.graded_steps.item() / RECENT_STEPS) ** 3)
        wins = self.wins.item() / max(self.episodes.item(), 1)
        need = float(np.clip((_SOLVED - wins) / (_SOLVED - _MOSTLY_LOST), 0, 1))
        return hope * need * max(0.0, 1 - TUNING.common_interval * self.rate.item())


class Novelty:
    """Counts visits to regions of the observations, found by SimHash (Tang et al., 2017)."""

    def __init__(self, inputs: int, rng: np.random.Generator) -> None:
        self._directions = rng.standard_normal((inputs, _BITS), np.float32)
        self._thresholds = rng.normal(0, _THRESHOLD_STD, _BITS)
        self._normalizer = ScaleFreeNormalizer(_BITS)  # images and entities come as they are
        self._counts = np.zeros(REGIONS, np.float32)

    def visit(self, features: Floats) -> Ints:
        """Count [N, inputs]. Return their regions [N]."""
        projections = features @ self._directions
        self._normalizer.update(projections)
        regions = (self._normalizer(projections) > self._thresholds) @ 2 ** np.arange(_BITS)
        np.add.at(self._counts, regions, 1)
        return regions

    def bonuses(self, regions: Ints) -> Floats:
        """Return how new each region is: 1 for one that was visited once."""
        return np.maximum(self._counts[regions], 1) ** -0.5

    def state(self) -> State:
        """Return the hash and the counts."""
        own: State = {
            "directions": self._directions,
            "thresholds": self._thresholds,
            "counts": self._counts.copy(),
        }
        return own | nest(normalizer=self._normalizer.state())

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
        self._directions, self._thresholds = state["directions"].copy(), state["thresholds"]
        self._counts = state["counts"].copy()
        self._normalizer.load_state(part_of(state, "normalizer"))
