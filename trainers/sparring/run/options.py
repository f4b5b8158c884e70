"""All that a run is told, checked as far as it can be before any game starts."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from sparring.environments.factory import EnvironmentSpec
from sparring.export import ModelFormat
from sparring.settings import RunSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """The config, and what the command line adds to it."""

    settings: RunSettings
    """With the seed drawn, and neither `force` nor `initialize_from` beside `resume`."""
    env_spec: EnvironmentSpec
    model_format: ModelFormat | None = None
    """By default, what the connected Unity package loads."""
    autosave_seconds: float = 60
    """The most training that a killed process can lose."""
    ray: str | None = None
    """The address of the cluster to play on, or `local`."""
    ray_workers: int | None = None
    """By default one for each free CPU. There are never more than `num_envs`."""
    on_update: Callable[[str, Mapping[str, float]], None] = field(default=lambda behavior, stats: None)
    """Hears each update's numbers, by TensorBoard tag."""
    on_summary: Callable[[str, int, Mapping[str, float]], None] = field(
        default=lambda behavior, step, stats: None
    )


def with_seed(settings: RunSettings) -> RunSettings:
    """Draw the seed if none was given, so that it can be recorded."""
    if settings.env_settings.seed != -1:
        return settings
    env = settings.env_settings.model_copy(update={"seed": secrets.randbelow(1_000_000)})
    return settings.model_copy(update={"env_settings": env})


def settle_start(settings: RunSettings, *, only_flag_initializes: bool = False) -> RunSettings:
    """As in ML-Agents, resuming wins, unless only the config asks for it and a flag asks to initialize."""
    choice = settings.checkpoint_settings
    resume = choice.resume or choice.load_model
    if resume and only_flag_initializes:
        log.warning("The config's resume gives way to --initialize-from.")
        resume = False
    overruled = [name for name in ("initialize_from", "force") if resume and getattr(choice, name)]
    overruled += ["force"] * (choice.inference and choice.force and not resume)
    if overruled:
        log.warning(
            "%s: no effect when %s.", " and ".join(overruled), "resuming" if resume else "only playing"
        )
    changes = {"resume": resume, **{name: {"force": False}.get(name) for name in overruled}}
    return settings.model_copy(update={"checkpoint_settings": choice.model_copy(update=changes)})
