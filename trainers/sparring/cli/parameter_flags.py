"""The flags by which the commands that play a model set environment parameters."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from pathlib import Path

from sparring.settings import RunSettings, SettingsError, load_settings
from sparring.settings.document import fold
from sparring.settings.paths import RUN_PATHS


def add_parameter_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--config` and `--set`."""
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="play with this config's environment_parameters"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="set one, as in environment_parameters.spread=2",
    )


def require_only_parameters(args: argparse.Namespace, other_sections: Collection[str] = ()) -> None:
    """Refuse a `--set` of anything but environment parameters and the keys of `other_sections`."""
    for assignment in args.set:
        key = fold(assignment.partition("=")[0].partition(".")[0].strip())
        if (RUN_PATHS.get(key) or (key,))[0] not in ("environment_parameters", *other_sections):
            raise SettingsError(
                f"--set {assignment}: playing a model has no use for '{key}'. "
                "To set an environment parameter, write environment_parameters.NAME=VALUE."
            )


def with_configs_parameters(args: argparse.Namespace, settings: RunSettings) -> RunSettings:
    """Add the environment parameters of any `--config`, under those that `settings` has."""
    if args.config is None:
        return settings
    # The rest of a config is for training. Its seed, above all, would replay the episodes that were learned.
    configured = load_settings(args.config.expanduser())[0].environment_parameters
    if not configured:
        raise SettingsError(f"{args.config} has no environment_parameters. Leave out --config.")
    parameters = {**configured, **(settings.environment_parameters or {})}
    return settings.model_copy(update={"environment_parameters": parameters})
