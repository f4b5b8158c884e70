"""Draw a model's play of a mock game to a GIF."""

from __future__ import annotations

import argparse
import secrets
import sys
from pathlib import Path
from typing import Any

from sparring.cli.flags import add_environment_flags, add_model_flags, read_options
from sparring.cli.parameter_flags import add_parameter_flags, require_only_parameters, with_configs_parameters
from sparring.environments.factory import open_camera
from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring.files import write_whole
from sparring.run.interrupts import stop_requests
from sparring.settings import SettingsError, load_settings

_MAX_SECONDS = 120  # every frame is held in memory until the file is written
_SPEEDS = 0.05, 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the model, the game and the film's length."""
    add_model_flags(parser)
    add_parameter_flags(parser)
    add_environment_flags(parser, takes_gym=False, takes_editor=False)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the .gif to write")
    parser.add_argument(
        "--seconds", type=float, default=20, metavar="S", help="the film's length (default: 20)"
    )
    parser.add_argument("--episodes", type=int, metavar="N", help="stop sooner, once so many have ended")
    parser.add_argument(
        "--speed", type=float, default=1, metavar="X", help="play faster or slower (default: 1)"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="default: a random one")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play, and write the film."""
    faults = {
        "Only a mock can be drawn. Add --mock GAME.": not args.mock,
        f"-o is {args.output}. Give a name that ends in .gif.": args.output.suffix.lower() != ".gif",
        f"Give --seconds above 0, and at most {_MAX_SECONDS}; --speed fits more in.": (
            not 0 < args.seconds <= _MAX_SECONDS
        ),
        f"Give a --speed from {_SPEEDS[0]} to {_SPEEDS[1]}.": not _SPEEDS[0] <= args.speed <= _SPEEDS[1],
        "Ask for at least 1 of --episodes.": args.episodes is not None and args.episodes < 1,
    }
    for message, is_so in faults.items():
        if is_so:
            raise SettingsError(message)
    require_only_parameters(args)
    parameters = with_configs_parameters(args, load_settings(None, args.set)[0]).environment_parameters
    seed = secrets.randbelow(1_000_000) if args.seed in (None, -1) else args.seed % 2**31
    evaluation_policy = open_evaluation_policy(
        args.model, args.mock, seed, deterministic=args.deterministic, options=read_options(args)
    )
    title = f"{args.mock}  |  {evaluation_policy.label}"
    camera = open_camera(args.mock, read_options(args), seed, title, args.seconds, args.episodes, args.speed)

    def follow(behavior: str) -> None:
        camera.behavior = behavior

    evaluation = Evaluation(
        evaluation_policy,
        sys.maxsize,
        seed,
        behavior=args.behavior,
        parameters=parameters,
        on_start=follow,
        max_episode_length=sys.maxsize,
    )
    with stop_requests() as stopping:
        played = evaluation.run(camera, lambda: camera.is_full or stopping())
    if camera.seconds == 0:
        raise SettingsError("Stopped before anything was drawn.")
    write_whole(args.output.expanduser(), camera.gif())
    film = {"file": str(args.output), "seconds": round(camera.seconds, 2)}
    return {
        **film,
        "behavior": played["behavior"],
        "reward_per_step": played["reward_per_step"],
        "episodes": len(camera.returns),
        "returns": camera.returns,
        "seed": seed,
    }


def describe(result: dict[str, Any]) -> str:
    """Say what the film shows."""
    film = f"{result['seconds']:g} s of '{result['behavior']}', with seed {result['seed']}"
    if not (returns := result["returns"]):
        reward = (
            "" if (each := result["reward_per_step"]) is None else f" The reward was {each:.4g} per step."
        )
        return f"Wrote {result['file']}: {film}. No episode ended in that time.{reward}"
    mean = sum(returns) / len(returns)
    return (
        f"Wrote {result['file']}: {film}. Episodes ended: {len(returns):,}, at a mean return of {mean:.3f}."
    )
