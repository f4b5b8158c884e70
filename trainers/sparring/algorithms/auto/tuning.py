"""The constants of `auto` that were chosen by trying. `benchmarks/auto_ablation.py` turns parts off here."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Tuning:
    """A pair is the value at the start of a run or outside a search, and the one that it moves toward."""

    half_life: int = 100_000
    """The step at which a run has lost half of its youth. All that changes with age follows this clock."""

    # Gradient steps
    batch_sizes: tuple[int, ...] = 256, 512, 1024
    doubling_cost: float = 1.25
    """The next size is taken only if it takes at most so many times as long, as on a GPU."""
    learning_rate: float = 0.016
    caution_with_endings: float = 4
    caution_in_search: float = 7
    """These divide the rate. Far from a fall or a rare reward, values differ by less than its noise."""
    output_boost: float = 4
    """Of the rate of the critics' last layer, whose weights start at 0 and must grow large."""
    actor_share: tuple[float, float] = 0.25, 1
    """Of the rate. A quick actor settles for the first trick that pays, but must use a rare find at once."""
    steps_per_update: tuple[int, int] = 12, 32
    fewest_steps_per_update: int = 2
    """However slow the game is."""
    averaging_steps: float = 200
    """The most gradient steps that the policy that plays is a mean of."""

    # Targets
    horizon: tuple[int, int] = 100, 1000
    usual_horizon: int = 200
    """It looks further only where good rewards lie further apart."""
    n_step: int = 3
    extra_steps: float = 5
    extra_steps_in_group: float = 9
    """A member sees even less of what it has done for its group."""
    steady_share: float = 0.25
    """If so many steps have a good reward, targets need no extra steps."""
    variance_power: float = 1
    early_emphasis: float = 1
    early_steps: int = 50
    """At an emphasis of 1, a step so far into its episode is drawn half as often as the first."""

    # Noise
    max_alpha: float = 0.03
    max_alpha_in_search: float = 0.2
    min_alpha_in_search: float = 0.1
    """Or its quick actor stops trying things before alpha has risen. It fades, since it spoils a fine aim."""
    min_alpha_in_group: float = 0.3
    """Or what a member first prefers gets the credit for its teammates' progress, and stays. It fades too."""
    continuous_entropy: float = -0.25
    discrete_entropy: tuple[float, float] = 0.6, 0.1
    barrier: float = 0.1
    """The worth of the choices' mean log-probability, in alphas."""
    noise_correlation: tuple[float, float] = 0.5, 0.8
    """Outside a search, only in a game with sudden events."""
    calm_share: float = 0.25
    """Of the episodes, which are played without the noise that explores. Half so many in a search."""

    # The search for rare rewards
    common_interval: int = 340
    """Good rewards are common if there is one in so many steps."""
    novelty_weight: float = 0.25
    novelty_gamma: float = 0.97
    rare_share: float = 0.25
    lead_up_steps: int = 20
    """Before a good reward, on average."""
    good_steps_for_all: int = 50
    """With fewer, their lead-ups get less of the `rare_share`, so that they are not overfitted."""

    # Leagues
    short_match: int = 100
    """The most decisions of a match that is taken for one on a board."""
    match_alpha: float = 2.5
    most_match_alpha: float = 0.25
    """There, entropy is worth at least `match_alpha` over the length of a match, up to this."""
    match_weight_decay: float = 0.2
    """Few positions come up twice, so what is learned by heart is of no use."""
    mixing: float = 0.7
    """The worth of entropy in a league that cycles, in variances of the critics' error."""


TUNING = Tuning()
