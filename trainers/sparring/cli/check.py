"""Play the Unity editor or a build, and look for mistakes. With GAME, also compare it with that contract."""

from __future__ import annotations

import argparse
import dataclasses
import logging
from pathlib import Path
from typing import Any

from sparring.cli.flags import add_environment_flags, add_setting_flags, read_environment_spec, read_settings
from sparring.diagnosis.checkup import Checkup, Clock
from sparring.diagnosis.description import describe_scene, starter_config
from sparring.diagnosis.record import in_order
from sparring.environments.factory import GAMES, ContractChecker, check_mock, open_environment
from sparring.files import write_whole
from sparring.run.interrupts import stop_requests
from sparring.run.options import with_seed
from sparring.settings import SettingsError
from sparring.settings.run import EngineSettings, EnvSettings, read_codes
from sparring_bridge import ActionSpec
from sparring_bridge.core.findings import Finding
from sparring_bridge.side_channel.built_in import EngineChannel

log = logging.getLogger(__name__)

_STEPS = 1200  # past the end of a hummingbird's episode
# A contract says what these should be for its own game, and so judges them better than a general rule can.
_IN_A_CONTRACT = (
    *("constant-observation", "blind-sensor", "observation-scale", "hidden-state"),
    *("reward-scale", "rare-reward", "endless-episodes", "teams"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the game, and where to play."""
    parser.add_argument("game", nargs="?", metavar="GAME", help=f"{', '.join(GAMES)}, or your own game.py")
    parser.add_argument(
        "--steps",
        type=int,
        metavar="N",
        help=f"for each agent (default: {_STEPS}, and up to 5,000 while something is in doubt)",
    )
    parser.add_argument(
        "--mute", action="append", default=[], metavar="CODE", help="leave out the findings with this code"
    )
    parser.add_argument(
        "--write-config", type=Path, metavar="FILE", help="write a config to start training with"
    )
    add_environment_flags(parser, takes_gym=False)
    add_setting_flags(parser, (EnvSettings, EngineSettings))


def _clock(engines: list[EngineChannel], scale: float) -> Clock | None:
    def set_scale(scale: float) -> None:
        for engine in engines:
            engine.queue_settings((None, None), (None,), (scale,))

    return Clock(scale, set_scale) if engines else None


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play at random, run the probes, and collect the findings."""
    config = args.write_config and args.write_config.expanduser()
    steps, muted = _STEPS if args.steps is None else args.steps, read_codes(args.mute)
    if steps < 1:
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
    engines: list[EngineChannel] = []
    with stop_requests() as stopping, open_environment(env_spec, settings, None, engines=engines) as game:
        checkup = Checkup(game, settings.env_settings.seed, stopping)
        checkup.play(
            steps, checker.behaviors if checker else (), may_go_on=args.steps is None and not checker
        )
        checkup.probe(steps, _clock(engines, settings.engine_settings.time_scale))
    if not (scene_stats := checkup.stats):
        raise SettingsError("Stopped before any agent had asked for a decision, so nothing was checked.")

    muted += _IN_A_CONTRACT if checker else ()
    findings = checkup.findings(muted)
    if checker:
        findings = [each for each in findings if each.level != "note"] + checker.differences(scene_stats)
    if (turns := max(seen.turns for seen in scene_stats.values())) < steps:
        log.warning(
            "Stopped after %d of %d steps, so a fault in values or timing may have been missed.", turns, steps
        )
    if config:
        write_whole(config, starter_config(scene_stats))
    return {
        "game": args.game,
        "passed": all(finding.level != "error" for finding in findings),
        "behaviors": {
            name: {**describe_scene(seen), "idle_reward": checkup.idle_rewards.get(name)}
            for name, seen in scene_stats.items()
        },
        "findings": [finding.as_data() for finding in in_order(findings)],
        "untested": [each for each in checkup.untested() if each["code"] not in muted],
        "config": config and str(config),
    }


def has_failed(result: dict[str, Any]) -> bool:
    """An error makes the exit code 1, so that a build can be checked in CI."""
    return not result["passed"]


def _span(span: tuple[float, float] | None) -> str:
    return f"from {span[0]:.3g} to {span[1]:.3g}" if span else "with no finite value"


def _describe_untested(untested: list[dict[str, str]]) -> list[str]:
    codes: dict[tuple[str, str], list[str]] = {}
    for each in untested:
        codes.setdefault((each["behavior"], each["reason"]), []).append(each["code"])
    lines = [f"Not tested in '{name}': {', '.join(own)} ({reason})." for (name, reason), own in codes.items()]
    return lines + ["More --steps test more."] * any(
        "few" in reason or "only" in reason for _, reason in codes
    )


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
        idle = (
            ""
            if own["idle_reward"] is None
            else f"; all actions at 0 earn {own['idle_reward']:.3g} a decision"
        )
        lines += [
            f"  rewards:   {_span(own['reward_range'])}{idle}",
            f"  episodes:  {own['episodes']:,} ended{length}",
            "",
        ]
    lines += [str(Finding(**each)) for each in result["findings"]]
    lines += _describe_untested(result["untested"])
    if result["game"]:
        verdict = "keeps" if result["passed"] else "does not keep"
        lines.append(f"The scene {verdict} to the contract of {result['game']}.")
    elif not result["findings"]:
        lines.append(
            "No mistake was found in what could be tested." if result["untested"] else "Nothing looks wrong."
        )
    if result["config"]:
        lines.append(f"Wrote {result['config']}. To train: sparring learn {result['config']} --run-id first")
    return "\n".join(lines)
