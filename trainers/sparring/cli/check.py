"""Play the Unity editor or a build at random. Compare it with a game's contract, or describe it."""

from __future__ import annotations

import argparse
import dataclasses
import logging
from pathlib import Path
from typing import Any

from sparring.cli.flags import add_environment_flags, add_setting_flags, read_environment_spec, read_settings
from sparring.diagnosis.scene import describe_scene, likely_mistakes, starter_config
from sparring.environments.factory import GAMES, ContractChecker, check_mock, open_environment
from sparring.files import write_whole
from sparring.run.interrupts import stop_requests
from sparring.run.options import with_seed
from sparring.settings import SettingsError
from sparring.settings.run import EngineSettings, EnvSettings
from sparring_bridge import ActionSpec
from sparring_bridge.core.survey import Finding, survey

log = logging.getLogger(__name__)

_STEPS = 1200  # past the end of a hummingbird's episode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the game, and where to play."""
    parser.add_argument("game", nargs="?", metavar="GAME", help=f"{', '.join(GAMES)}, or module:Class")
    parser.add_argument(
        "--steps", type=int, default=_STEPS, metavar="N", help=f"for each agent (default: {_STEPS})"
    )
    parser.add_argument(
        "--write-config", type=Path, metavar="FILE", help="write a config to start training with"
    )
    add_environment_flags(parser, takes_gym=False)
    add_setting_flags(parser, (EnvSettings, EngineSettings))


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play at random, and collect the findings."""
    config = args.write_config and args.write_config.expanduser()
    if args.steps < 1:
        raise SettingsError(f"--steps is {args.steps}. Ask for at least 1.")
    if config and config.exists():
        raise SettingsError(f"{config} exists, and is left as it is. Give --write-config a new name.")
    settings = with_seed(read_settings(args, None))
    env_spec = read_environment_spec(args, settings)
    checker = ContractChecker(args.game, env_spec.options) if args.game else None
    if checker and not env_spec.mock:  # the options chose the contract
        env_spec = dataclasses.replace(env_spec, options={})
    if env_spec.mock:
        check_mock(env_spec)
    with stop_requests() as stopping, open_environment(env_spec, settings, None) as environment:
        expected = checker.behaviors if checker else ()
        scene_stats = survey(environment, args.steps, settings.env_settings.seed, stopping, expected)
    if not scene_stats:
        raise SettingsError("Stopped before any agent had asked for a decision, so nothing was checked.")

    findings = [finding for seen in scene_stats.values() for finding in seen.faults()]
    findings += (
        checker.differences(scene_stats)
        if checker
        else [d for seen in scene_stats.values() for d in likely_mistakes(seen)]
    )
    if (turns := max(seen.turns for seen in scene_stats.values())) < args.steps:
        log.warning(
            "Stopped after %d of %d steps, so a fault in values or timing may have been missed.",
            turns,
            args.steps,
        )
    if config:
        write_whole(config, starter_config(scene_stats))
    return {
        "game": args.game,
        "passed": all(finding.severity != "error" for finding in findings),
        "behaviors": {name: describe_scene(seen) for name, seen in scene_stats.items()},
        "findings": [dataclasses.asdict(finding) for finding in findings],
        "config": config and str(config),
    }


def has_failed(result: dict[str, Any]) -> bool:
    """An error makes the exit code 1, so that a build can be checked in CI."""
    return not result["passed"]


def _span(span: tuple[float, float] | None) -> str:
    return f"from {span[0]:.3g} to {span[1]:.3g}" if span else "with no finite value"


def describe(result: dict[str, Any]) -> str:
    """Describe each behavior, and then list the findings."""
    lines = []
    for name, own in result["behaviors"].items():
        teams = f" in each of {len(own['teams'])} teams" if len(own["teams"]) > 1 else ""
        lines.append(
            f"{name}: {own['decisions']:,} decisions, by up to {own['agents']:,} agents at once{teams}"
        )
        for index, sensor in enumerate(own["sensors"]):
            shape = f"{sensor['kind']}, {' x '.join(map(str, sensor['shape']))}"
            lines.append(
                f"  sensor {index}:  {sensor['name'] or 'unnamed'} ({shape}), {_span(sensor['range'])}"
            )
        lines.append(f"  actions:   {ActionSpec(own['continuous_actions'], tuple(own['discrete_branches']))}")
        length = f", of {own['mean_length']:,.1f} decisions on average" if own["episodes"] else ""
        lines += [
            f"  rewards:   {_span(own['reward_range'])}",
            f"  episodes:  {own['episodes']:,} ended{length}",
            "",
        ]
    lines += [str(Finding(**each)) for each in result["findings"]]
    if result["game"]:
        verdict = "keeps" if result["passed"] else "does not keep"
        lines.append(f"The scene {verdict} to the contract of {result['game']}.")
    elif not result["findings"]:
        lines.append("Nothing looks wrong.")
    if result["config"]:
        lines.append(f"Wrote {result['config']}. To train: sparring learn {result['config']} --run-id first")
    return "\n".join(lines)
