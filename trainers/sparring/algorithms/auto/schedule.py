"""The values that `auto` uses for what the config leaves open.

They follow the step and what the game has shown, never `max_steps`. So a run that is stopped and resumed,
or given more steps, learns as one long run would.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from sparring.settings.hyperparameters import AutoSettings
from sparring.settings.schedules import scheduled

FIRST_STEPS_PER_UPDATE, LAST_STEPS_PER_UPDATE = 12, 32
FEWEST_STEPS_PER_UPDATE = 2
"""However slow the game is."""
FIRST_HORIZON, USUAL_HORIZON, LAST_HORIZON = 100, 200, 1000
"""How many decisions it looks ahead, which is 1 / (1 - gamma)."""
_SHORT_MATCH, _MOST_ALPHA_IN_LEAGUE = 100, 0.25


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


def _between(first: float, last: float, share: float) -> float:
    return first + (last - first) * max(0, min(share, 1))


class Schedule(NamedTuple):
    """The values for one update."""

    learning_rate: float
    actor_share: float
    """Of that rate. An actor that runs ahead of young critics settles for the first trick that pays."""
    steps_per_update: float
    n_step: int
    horizon: float
    """A short one is learned sooner. A long one is needed to foresee a fall or a finish that is far off."""
    variance_power: float
    """Of `ErrorVariance`. It starts at 0, or lying on one's back, which is calm, would be learned first."""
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

    min_alpha: float = 1e-5
    """The least that entropy may be worth. It wins over `max_alpha`."""

    def in_league(self, config: AutoSettings, age: Age, statistics: EnvironmentStatistics) -> Schedule:
        """Return the values against opponents that learn. Only short matches, as on a board, change them.

        There, any position may come up against some opponent, so it keeps trying all moves that look fair.
        Targets hold one reward, since the moves that follow may be those of a much weaker player.
        """
        if not 0 < statistics.latest_end <= _SHORT_MATCH:
            return self
        steps_per_update = _between(FIRST_STEPS_PER_UPDATE, LAST_STEPS_PER_UPDATE, age.in_this_game / 300_000)
        return self._replace(
            min_alpha=min(_MOST_ALPHA_IN_LEAGUE, 2.5 / statistics.latest_end),
            n_step=config.n_step or 1,
            noise_correlation=0,
            steps_per_update=config.steps_per_update or steps_per_update,
        )

    @classmethod
    def at(
        cls,
        config: AutoSettings,
        age: Age,
        progress: float,
        statistics: EnvironmentStatistics,
        guidance: float = 0,
    ) -> Schedule:
        """Return the values at an age. `guidance`, from 0 to 1, is how far a teacher still leads."""
        step, recent = age
        sparsity, has_events, latest_end, has_only_action_costs, reward_rate = statistics
        # It would otherwise leave the teacher's way to look for a reward, which there may not even be.
        search = sparsity * (1 - guidance)
        # Far from a rare reward or a fall, values differ by little, which the noise of large steps drowns.
        caution = max(1 + 6 * search, 4 if latest_end else 1)
        learning_rate = 0.016 / caution / math.sqrt(1 + step / 100_000)
        if config.learning_rate is not None:
            learning_rate = config.learning_rate
        steps_per_update = _between(FIRST_STEPS_PER_UPDATE, LAST_STEPS_PER_UPDATE, recent / 50_000)
        maturity = (1 - search) * recent / (recent + 300_000)
        farthest = max(USUAL_HORIZON, 1 / max(reward_rate, 1 / LAST_HORIZON))  # as far as the next reward
        # After a change of the game, the critics must catch up before the actor can trust them again.
        readiness = _between(0, 1, (1 + recent) / (1 + min(step - recent, 100_000) / 4))
        return cls(
            learning_rate=scheduled(learning_rate, config.learning_rate_schedule, progress),
            actor_share=_between(0.25, 1, search) * readiness**2,
            steps_per_update=config.steps_per_update or steps_per_update,
            n_step=config.n_step or round(_between(3, 8, sparsity)),
            horizon=max(FIRST_HORIZON, min(step / 750, latest_end, farthest)),
            variance_power=_between(0, has_events, (step - 30_000) / 40_000),
            max_alpha=0.03 / (1 + (1 - search) * recent / 100_000) + 0.2 * search,
            continuous_entropy=_between(-0.25, 0, search) - maturity,
            discrete_entropy=_between(0.6, 0.1, maturity),
            noise_correlation=max(0.5 * has_events, 0.8 * search),
            reward_weight=1 - search * has_only_action_costs,
            # A game may have only penalties, so novelty must give way in the end.
            novelty_weight=0.25 * search * 0.5 ** (recent / 300_000),
            guidance=guidance,
            early_emphasis=_between(1, 0.3, step / (150_000 if has_events else 400_000)),
            rare_share=0.25 * sparsity,
            averaging_steps=min(recent / 600, 200),
        )
