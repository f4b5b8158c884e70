"""The values that `auto` uses for what the config leaves open.

They follow the step and what the game has shown, never `max_steps`. So a run that is stopped and resumed,
or given more steps, learns as one long run would.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from sparring.algorithms.auto.tuning import TUNING
from sparring.networks.soap import Soap
from sparring.settings.hyperparameters import AutoSettings
from sparring.settings.schedules import scheduled


class Age(NamedTuple):
    """How many steps the networks have had, also in the run that this one was initialized from."""

    total: int = 0
    in_this_game: int = 0
    """Since the game last changed. Exploring goes by this, so that it opens up again."""


class EnvironmentStatistics(NamedTuple):
    """What the game has shown of itself."""

    sparsity: float = 0
    """`RewardSparsity.value`."""
    has_events: bool = False
    """Whether it has ended an episode itself, or given a reward far from the usual."""
    latest_end: float = 0
    """The most decisions after which the game itself, and not a time limit, has ended an episode."""
    has_only_action_costs: bool = False
    reward_rate: float = 1
    """Good rewards for each step."""
    good_share: float = 1
    """Of the steps. Unlike the rate, it counts each step of a burst."""
    has_group_rewards: bool = False


def _between(first: float, last: float, share: float) -> float:
    return first + (last - first) * max(0, min(share, 1))


class Schedule(NamedTuple):
    """The values for one update."""

    learning_rate: float
    actor_share: float
    """Of that rate."""
    steps_per_update: float
    n_step: int
    extra_steps: float
    """How many more rewards a target holds on average. The number is drawn, which gives a λ-return.

    Only a target that reaches a reward can credit an action whose effect the agent does not observe.
    """
    horizon: float
    """1 / (1 - gamma). A short one is learned sooner. A long one foresees a fall or a finish far off."""
    variance_power: float
    """Of `ErrorVariance`. It starts at 0, or lying on one's back, which is calm, would be learned first."""
    min_alpha: float
    """The least that entropy may be worth. It wins over `max_alpha`."""
    max_alpha: float
    """The most that entropy may be worth, in spreads of the Q-values. It keeps precise tasks precise."""
    continuous_entropy: float
    """The target for each continuous action."""
    discrete_entropy: float
    """The target for a branch, as a share of the most that its allowed choices can have."""
    noise_correlation: float
    reward_weight: float
    """Below 1 only while the game has only charged for the size of actions, which teaches keeping still."""
    novelty_weight: float
    guidance: float
    early_emphasis: float
    """From 0 to 1: how much a minibatch favours the start of episodes."""
    rare_share: float
    """Of a minibatch, drawn from the regions that lead to good rewards, or are new."""
    averaging_steps: float
    """How many gradient steps the policy that plays is a mean of."""

    weight_decay: float = Soap.weight_decay

    def in_league(self, config: AutoSettings, age: Age, statistics: EnvironmentStatistics) -> Schedule:
        """Return the values against opponents that learn. Only short matches, as on a board, change them.

        There, any position may come up against some opponent, so it keeps trying all moves that look fair.
        Targets hold one reward, since the moves that follow may be those of a much weaker player.
        Where the critics are often wrong, there is a threat that they have yet to see, so it counts in full.
        """
        if not 0 < statistics.latest_end <= TUNING.short_match:
            return self
        steps_per_update = _between(*TUNING.steps_per_update, _maturity(age.in_this_game))
        return self._replace(
            min_alpha=min(TUNING.most_match_alpha, TUNING.match_alpha / statistics.latest_end),
            n_step=config.n_step or 1,
            extra_steps=0,
            variance_power=0,
            weight_decay=TUNING.match_weight_decay,
            noise_correlation=0,
            steps_per_update=config.steps_per_update or steps_per_update,
        )

    @classmethod
    def at(
        cls, config: AutoSettings, age: Age, progress: float, game: EnvironmentStatistics, guidance: float = 0
    ) -> Schedule:
        """Return the values at an age. `guidance`, from 0 to 1, is how far a teacher still leads."""
        step, recent = age
        # It would otherwise leave the teacher's way to look for a reward, which there may not even be.
        search = game.sparsity * (1 - guidance)
        caution = max(
            _between(1, TUNING.caution_in_search, search), TUNING.caution_with_endings * bool(game.latest_end)
        )
        learning_rate = TUNING.learning_rate / caution * math.sqrt(_youth(step))
        if config.learning_rate is not None:
            learning_rate = config.learning_rate
        # After a change of the game, the critics must catch up before the actor can trust them again.
        readiness = _between(0, 1, (1 + recent) / (1 + min(step - recent, TUNING.half_life) / 4))
        steps_per_update = _between(*TUNING.steps_per_update, 2 * recent / TUNING.half_life)
        maturity = (1 - search) * _maturity(recent)
        first_min_alpha = max(
            TUNING.min_alpha_in_search * search, TUNING.min_alpha_in_group * game.has_group_rewards
        )
        return cls(
            learning_rate=scheduled(learning_rate, config.learning_rate_schedule, progress),
            actor_share=_between(*TUNING.actor_share, search) * readiness**2,
            steps_per_update=config.steps_per_update or steps_per_update,
            n_step=config.n_step or TUNING.n_step,
            extra_steps=0 if config.n_step else _extra_steps(game),
            horizon=_horizon(step, game),
            variance_power=_between(0, TUNING.variance_power * game.has_events, step / TUNING.half_life),
            min_alpha=max(1e-5, first_min_alpha * (1 - 2 * recent / TUNING.half_life)),
            max_alpha=TUNING.max_alpha * _youth((1 - search) * recent) + TUNING.max_alpha_in_search * search,
            continuous_entropy=TUNING.continuous_entropy * (1 - search) - maturity,
            discrete_entropy=_between(*TUNING.discrete_entropy, maturity),
            noise_correlation=max(
                TUNING.noise_correlation[0] * game.has_events, TUNING.noise_correlation[1] * search
            ),
            reward_weight=1 - search * game.has_only_action_costs,
            # A game may have only penalties, so novelty must give way in the end.
            novelty_weight=TUNING.novelty_weight * search * (1 - _maturity(recent)),
            guidance=guidance,
            early_emphasis=TUNING.early_emphasis * math.sqrt(_youth(step)),
            rare_share=TUNING.rare_share * game.sparsity,
            averaging_steps=_between(0, TUNING.averaging_steps, step / TUNING.half_life),
        )


def _youth(step: float) -> float:
    """From 1 toward 0."""
    return TUNING.half_life / (TUNING.half_life + step)


def _maturity(step: float) -> float:
    """From 0 toward 1, slowly at first."""
    return (1 - _youth(step)) ** 2


def _extra_steps(game: EnvironmentStatistics) -> float:
    if game.has_group_rewards:
        return TUNING.extra_steps_in_group
    # A game with no good reward at all may have a steady flow of costs.
    gaps = 1 - game.good_share / TUNING.steady_share if game.good_share else 0
    return TUNING.extra_steps * max(game.sparsity, gaps)


def _horizon(step: int, game: EnvironmentStatistics) -> float:
    first, last = TUNING.horizon
    to_next_reward = max(TUNING.usual_horizon, 1 / max(game.reward_rate, 1 / last))
    return max(first, min(first * step / TUNING.half_life, game.latest_end, to_next_reward))
