"""Train in the Unity editor, in a build (--env) or on a mock game (--mock)."""

from __future__ import annotations

import argparse
import contextlib
import logging
import sys
from typing import Any

from sparring.api import run_training
from sparring.cli.flags import (
    add_environment_flags,
    add_set_flag,
    add_setting_flags,
    read_environment_spec,
    read_settings,
)
from sparring.cli.interrupts import stop_requests
from sparring.cli.package_flags import add_image_order_flag, add_model_format_flag, read_channels_first
from sparring.environments.factory import find_config
from sparring.run.options import RunOptions, settle_start, with_seed
from sparring.settings import SettingsError
from sparring.settings.overrides import RUN_SECTIONS

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add every flag of `mlagents-learn`, and ours."""
    parser.add_argument("config", nargs="?", metavar="CONFIG", help="a file, or a config that the mock ships")
    add_environment_flags(parser)
    add_set_flag(parser)
    parser.add_argument("--deterministic", action="store_true", help="always take the best action")
    add_model_format_flag(parser, "what the connected package loads")
    add_image_order_flag(parser)
    parser.add_argument(
        "--autosave",
        type=float,
        default=60,
        metavar="SECONDS",
        help="the longest time between saves (default: 60)",
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="play on a Ray cluster: HOST:PORT, auto or local")
    parser.add_argument("--ray-workers", type=int, metavar="N", help="default: one for each free CPU")
    parser.add_argument("--torch", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--tensorflow", action="store_true", help=argparse.SUPPRESS)
    add_setting_flags(parser, RUN_SECTIONS)


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Train."""
    if args.tensorflow:
        raise SettingsError("--tensorflow is not supported: Sparring trains with torch. Leave it out.")
    if not args.autosave >= 0:
        raise SettingsError(f"--autosave is {args.autosave}. Give a number of seconds, 0 or more.")
    config = find_config(args.mock, args.config)
    settings = read_settings(args, config, ["deterministic=true"] * args.deterministic)
    if config is None:
        log.info("No config was given, so every behavior has the default settings.")
    settings = with_seed(
        settle_start(
            settings,
            only_flag_initializes=bool(args.initialize_from) and not (args.resume or args.load_model),
        )
    )
    run_options = RunOptions(
        settings,
        read_environment_spec(args, settings, read_channels_first(args)),
        args.model_format,
        args.autosave,
        args.ray,
        args.ray_workers,
    )
    # Ray, a task or a user's mock may print, and standard output is for the result.
    with stop_requests() as stopping, contextlib.redirect_stdout(sys.stderr):
        return run_training(run_options, stopping)


def describe(result: dict[str, Any]) -> str:
    """Say what was learned, and where it is."""
    if "fits" in result:
        from sparring.offline.fit import describe_fits

        return describe_fits(result)
    if not result["behaviors"]:
        return "Stopped before any agent had asked for a decision. Nothing was written."
    lines = []
    for name, behavior in result["behaviors"].items():
        score = "" if behavior["mean_return"] is None else f", mean return {behavior['mean_return']:.3f}"
        score += f", group return {group:.3f}" if (group := behavior["mean_group_return"]) else ""
        score += "" if behavior["elo"] is None else f", ELO {behavior['elo']:,.0f}"
        lines.append(f"{name}: {behavior['steps']:,} steps{score}")
        if behavior["model"]:
            lines.append(f"  model: {behavior['model']}")
        if behavior["best_model"]:
            elo = behavior["best_elo"]
            merit = f"return {behavior['best_return']:.3f}" if elo is None else f"ELO {elo:,.0f}"
            lines.append(f"  best:  {behavior['best_model']} ({merit})")
    if result["report"]:
        lines.append(f"Report: {result['report']}")
    ending = "Finished" if result["finished"] else "Stopped"
    lines.append(f"{ending} after {result['seconds']:,.0f} s, at {result['steps_per_second']:,.0f} steps/s.")
    if not result["finished"] and any(behavior["model"] for behavior in result["behaviors"].values()):
        lines.append("To carry on, give the same command with --resume.")
    return "\n".join(lines)
