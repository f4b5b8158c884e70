"""Check a config, and print it with every default filled in, as a run's configuration.yaml."""

from __future__ import annotations

import argparse
import logging
from typing import Any

import yaml

from sparring.cli.flags import add_set_flag, read_settings
from sparring.environments.factory import find_config
from sparring.settings import SettingsError
from sparring.settings.support import unsupported_settings

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the config and its overrides."""
    parser.add_argument("config", nargs="?", metavar="CONFIG", help="a file, or a config that the mock ships")
    parser.add_argument("--mock", metavar="GAME", help="the game whose shipped config is meant")
    add_set_flag(parser)


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Resolve the config."""
    if args.config is None and args.mock is None:
        raise SettingsError("Give a config file, or --mock GAME for that game's default.")
    settings = read_settings(args, find_config(args.mock, args.config))
    for name, behavior in settings.behavior_blocks().items():
        if missing := unsupported_settings(behavior):
            log.warning("%s: %s does not support %s.", name, behavior.trainer_type, "; ".join(missing))
    return settings.with_run_id(has_config=args.config is not None).as_dict()


def describe(result: dict[str, Any]) -> str:
    """Return YAML that is itself a config."""
    return yaml.safe_dump(result, sort_keys=False).rstrip()
