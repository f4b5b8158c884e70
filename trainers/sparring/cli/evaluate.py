"""Play an ML-Agents model in the Unity editor, in a build (--env) or on a mock game (--mock)."""

from __future__ import annotations

import argparse
from typing import Any, TypeVar

from sparring.cli.flags import add_model_flags, read_options
from sparring.cli.playing import add_game_flags, open_game, read_game_settings
from sparring.evaluation.evaluator import MAX_EPISODE_LENGTH, Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring.evaluation.referee import Referee, match_result
from sparring.settings import SettingsError

_Kind = TypeVar("_Kind", bound=Evaluation)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the model, any opponent, the count and where to play."""
    add_playing_flags(parser)
    parser.add_argument(
        "--against",
        metavar="OTHER",
        help="play matches from each seat against a model, 'random' or 'heuristic'",
    )


def add_playing_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `play` reads."""
    add_model_flags(parser)
    parser.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")
    add_length_flag(parser)
    add_game_flags(parser)


def add_length_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--max-episode-length`."""
    parser.add_argument(
        "--max-episode-length",
        type=int,
        default=MAX_EPISODE_LENGTH,
        metavar="N",
        help=f"wait no longer for an episode's end than so many decisions (default: {MAX_EPISODE_LENGTH})",
    )


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play."""
    if args.against is None:
        return play(args, Evaluation)[1]
    if args.behavior:
        raise SettingsError(
            "--behavior has no effect with --against: each model plays every seat that it fits."
        )
    settings, options = read_game_settings(args), read_options(args)
    seed, parameters = settings.env_settings.seed, settings.environment_parameters
    player = open_evaluation_policy(
        args.model, args.mock, seed, deterministic=args.deterministic, options=options
    )
    opponent = open_evaluation_policy(args.against, args.mock, seed + 1, options=options)
    with open_game(args, settings) as (environment, stopping):
        referee = Referee(environment, seed, stopping, parameters, args.max_episode_length)
        return match_result(args.model, args.against, referee.play(player, opponent, args.episodes), seed)


def play(args: argparse.Namespace, kind: type[_Kind]) -> tuple[_Kind, dict[str, Any]]:
    """Play as the flags say. Return the evaluation, and its result."""
    settings = read_game_settings(args)
    seed = settings.env_settings.seed
    evaluation = kind(
        open_evaluation_policy(
            args.model, args.mock, seed, deterministic=args.deterministic, options=read_options(args)
        ),
        args.episodes,
        seed,
        behavior=args.behavior,
        parameters=settings.environment_parameters,
        max_episode_length=args.max_episode_length,
    )
    with open_game(args, settings) as (environment, stopping):
        return evaluation, evaluation.run(environment, stopping)


def _describe_matches(result: dict[str, Any]) -> str:
    if not result["seats"]:
        return "Stopped before any match had ended."
    tally = "{wins:,} wins, {draws:,} draws, {losses:,} losses".format_map
    lines = [
        f"{result['model']} against {result['against']}: {tally(result)}. "
        f"That is {result['share_of_points']:.0%} of the points."
    ]
    return "\n".join(lines + [f"  as team {seat['team']}: {tally(seat)}" for seat in result["seats"]])


def describe(result: dict[str, Any]) -> str:
    """Give the return with its spread, and the game's stats."""
    if "against" in result:
        return _describe_matches(result)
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
    if len(teams := result["teams"]) > 1:
        seats = "; ".join(f"team {team} by {' and '.join(players)}" for team, players in teams.items())
        lines.append(f"The teams were played so: {seats}. For wins and losses, add --against OTHER.")
    lines += [f"  {name}: {value:.6g}" for name, value in result["stats"].items()]
    if count := result["bad_frames"]:
        lines.append(f"Bad frames (NaN, infinite or wild values) left out: {count:,}.")
    return "\n".join(lines)
