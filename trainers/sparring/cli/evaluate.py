"""Play an ML-Agents model in the Unity editor, in a build (--env) or on a mock game (--mock)."""

from __future__ import annotations

import argparse
from typing import Any, TypeVar

from sparring.cli.flags import (
    add_environment_flags,
    add_model_flags,
    add_setting_flags,
    read_environment_spec,
    read_settings,
)
from sparring.cli.package_flags import add_image_order_flag, read_channels_first
from sparring.cli.parameter_flags import add_parameter_flags, require_only_parameters, with_configs_parameters
from sparring.environments.factory import open_environment
from sparring.evaluation.evaluator import MAX_EPISODE_LENGTH, Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring.run.interrupts import stop_requests
from sparring.run.options import with_seed
from sparring.settings.run import EngineSettings, EnvSettings

_Kind = TypeVar("_Kind", bound=Evaluation)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the model, the count and where to play."""
    add_model_flags(parser)
    parser.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")
    parser.add_argument(
        "--max-episode-length",
        type=int,
        default=MAX_EPISODE_LENGTH,
        metavar="N",
        help=f"cut an episode after so many decisions (default: {MAX_EPISODE_LENGTH})",
    )
    add_parameter_flags(parser)
    add_environment_flags(parser)
    add_image_order_flag(parser)
    add_setting_flags(parser, (EnvSettings, EngineSettings))


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play."""
    return play(args, Evaluation)[1]


def play(args: argparse.Namespace, kind: type[_Kind]) -> tuple[_Kind, dict[str, Any]]:
    """Play as the flags say. Return the evaluation, and its result."""
    require_only_parameters(args, (EnvSettings.title, EngineSettings.title))
    settings = with_seed(with_configs_parameters(args, read_settings(args, None)))
    seed = settings.env_settings.seed
    evaluation_policy = open_evaluation_policy(args.model, args.mock, seed, deterministic=args.deterministic)
    parameters = settings.environment_parameters
    evaluation = kind(
        evaluation_policy,
        args.episodes,
        seed,
        behavior=args.behavior,
        parameters=parameters,
        max_episode_length=args.max_episode_length,
    )
    env_spec = read_environment_spec(args, settings, read_channels_first(args))
    with stop_requests() as stopping, open_environment(env_spec, settings, None) as environment:
        return evaluation, evaluation.run(environment, stopping)


def describe(result: dict[str, Any]) -> str:
    """Give the return with its spread, and the game's stats."""
    if not result["steps"]:
        return "Stopped before any agent had acted."
    lines = []
    if result["episodes"] > result["cut_episodes"]:
        lines.append(
            f"{result['behavior']}: mean return {result['mean_return']:.3f} "
            f"(deviation {result['std_return']:.3f}) "
            f"over {result['episodes']:,} episodes, of {result['mean_length']:,.1f} decisions on average."
            + (f" Group return {group:.3f}." if (group := result["mean_group_return"]) else "")
        )
    if result["cut_episodes"] or not result["episodes"]:
        lines.append(
            f"{result['behavior']}: reward {result['reward_per_step']:.4g} per step, "
            f"over {result['steps']:,} steps. {'Some episodes never ended' if lines else 'No episode ended'}."
        )
    lines += [f"  {name}: {value:.6g}" for name, value in result["stats"].items()]
    if count := result["bad_frames"]:
        lines.append(f"Bad frames (NaN, infinite or wild values) left out: {count:,}.")
    return "\n".join(lines)
