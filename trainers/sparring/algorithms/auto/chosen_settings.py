"""What `auto` tells the user of the settings that it has chosen."""

from __future__ import annotations

from sparring.algorithms.auto.tuning import TUNING
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import AutoSettings

SEARCHING = (
    "Good rewards are rare, so it holds its random actions longer, seeks what it has not seen, and "
    "learns again from each reward that it finds."
)
FOUND = "The rewards guide it well enough now, so it explores less."
FAR_AHEAD = (
    f"Episodes can be won or lost late, so it looks further ahead: up to {TUNING.horizon[1]:,} decisions."
)
_NEEDS_MEMORY = "What it saw earlier tells it more about its rewards than what it sees now"
REMEMBERS = f"{_NEEDS_MEMORY}, so from here on it remembers. The scene needs no change."
CANNOT_REMEMBER = (
    f"{_NEEDS_MEMORY}, but a model for package 1.x can have no memory. Raise Stacked Vectors, observe what "
    "is hidden, or use package 2.0 or later."
)
KEEPS_NOISE = (
    "It earns more with some randomness than without, so the model keeps that for as long as it pays."
)
SLOW_GAME = "The game takes long for a step, so it learns more meanwhile."


def first_settings(settings: BehaviorSettings, capacity: int, batch_size: int) -> list[str]:
    """Return a sentence each on the method, how often it updates, and the end."""
    config, network, extrinsic = (
        settings.hyperparameters,
        settings.network_settings,
        settings.reward_signals.get("extrinsic"),
    )
    assert isinstance(config, AutoSettings)
    scaled = "observations and rewards" if network.normalize else "rewards"
    ahead = "to the end" if extrinsic and extrinsic.gamma == 1 else ""
    if extrinsic and not ahead:
        horizon = TUNING.horizon[0] if extrinsic.gamma is None else 1 / (1 - extrinsic.gamma)
        ahead = f"about {horizon:,.0f} decisions"
    interval = f"{config.steps_per_update:g} steps, as the config says" if config.steps_per_update else ""
    interval = interval or "{} steps at first, and in every {} later".format(*TUNING.steps_per_update)
    return [
        f"It keeps its last {capacity:,} steps, and learns from each many times. Its networks have "
        f"{max(1, network.num_layers)} layers of {network.hidden_units}. It scales {scaled} itself"
        + (f", and looks ahead {ahead}." if ahead else "."),
        f"It learns from a batch of {batch_size:,} steps once in every {interval}.",
        f"It ends at max_steps, {settings.max_steps:,}."
        if settings.has_max_steps
        else "It ends when it has stopped getting better, as there is no max_steps. Ctrl-C saves sooner.",
    ]
