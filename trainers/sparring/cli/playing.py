"""What the commands that play models share: the flags that choose the game, and opening it."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator

from sparring.cli.flags import add_environment_flags, add_setting_flags, read_environment_spec, read_settings
from sparring.cli.package_flags import add_image_order_flag, read_channels_first
from sparring.cli.parameter_flags import add_parameter_flags, require_only_parameters, with_configs_parameters
from sparring.environments.factory import open_environment
from sparring.run.interrupts import stop_requests
from sparring.run.options import with_seed
from sparring.settings import RunSettings
from sparring.settings.run import EngineSettings, EnvSettings
from sparring_bridge import Environment


def add_game_flags(parser: argparse.ArgumentParser, *, takes_gym: bool = True) -> None:
    """Add where to play, and with which environment parameters."""
    add_parameter_flags(parser)
    add_environment_flags(parser, takes_gym=takes_gym)
    add_image_order_flag(parser)
    add_setting_flags(parser, (EnvSettings, EngineSettings))


def read_game_settings(args: argparse.Namespace) -> RunSettings:
    """Return what those flags set, with the seed drawn."""
    require_only_parameters(args, (EnvSettings.title, EngineSettings.title))
    return with_seed(with_configs_parameters(args, read_settings(args, None)))


@contextlib.contextmanager
def open_game(
    args: argparse.Namespace, settings: RunSettings
) -> Iterator[tuple[Environment, Callable[[], bool]]]:
    """Yield the game, and a test for whether a stop was asked for."""
    env_spec = read_environment_spec(args, settings, read_channels_first(args))
    with stop_requests() as stopping, open_environment(env_spec, settings, None) as environment:
        yield environment, stopping
