"""Turn a run into easy, medium and hard models, by playing what it was at earlier steps."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.inventory import stored_settings
from sparring.checkpoints.record import read_record
from sparring.cli.playing import add_game_flags, open_game, read_game_settings
from sparring.report.scores import read_scores
from sparring.settings import SettingsError

_MOST_LEVELS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the run, the count and where to play."""
    parser.add_argument("folder", type=Path, metavar="RUN", help="a run's folder, such as results/first")
    parser.add_argument("--levels", type=int, default=3, metavar="N", help="how many (default: 3)")
    parser.add_argument(
        "--games", type=int, metavar="N", help="for each try (default: 400 matches, or 64 episodes)"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="default: RUN/levels")
    add_game_flags(parser)


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play, and write the models. With no game named, it is the one that the run trained on."""
    from sparring.levels.ladder import Ladder  # these load torch
    from sparring.levels.making import LevelMaker

    if not 2 <= args.levels <= _MOST_LEVELS:
        raise SettingsError(f"--levels is {args.levels}. Ask for 2 to {_MOST_LEVELS}.")
    ladder = Ladder(folder := RunFolder(args.folder.expanduser()))
    record, stored = read_record(folder), stored_settings(folder)
    if not (args.mock or args.gym or args.env_path or args.base_port):
        args.mock, args.gym, args.env_path = record.mock, record.gym, stored and stored.env_settings.env_path
        args.option = [*(f"{key}={value}" for key, value in record.options.items()), *args.option]
    settings = read_game_settings(args)
    parameters = {
        **((stored and stored.environment_parameters) or {}),
        **(settings.environment_parameters or {}),
    }
    settings = settings.model_copy(update={"environment_parameters": parameters})
    has_opponents = any(top.header.elo is not None for top in ladder.tops.values()) or any(
        history.is_zero_sum for history in read_scores(folder.scores).values()
    )
    games = args.games if args.games is not None else 400 if has_opponents else 64
    with open_game(args, settings) as (environment, stopping):
        maker = LevelMaker(ladder, environment, settings, games, stopping)
        make = maker.against_opponents if has_opponents else maker.by_return
        levels = make(args.levels, (args.output or folder.path / "levels").expanduser())
    return {"levels": levels, "seed": settings.env_settings.seed}


def describe(result: dict[str, Any]) -> str:
    """Say how each level does against the one below, and where it is."""
    lines, levels = [], list[dict[str, Any]](result["levels"])
    for level, below in zip(levels, [{}, *levels], strict=False):
        parts = [f"mean return {level['mean_return']:.3f}"] if "mean_return" in level else []
        if "wins" in level:
            parts.append(
                f"takes {level['share_of_points']:.0%} of the points from {below['name']} "
                f"({level['wins']:,} wins, {level['draws']:,} draws, {level['losses']:,} losses)"
            )
        elif "share_of_points" in level:
            parts.append(f"beats {below['name']} in {level['share_of_points']:.0%} of episodes")
        lines += [f"{level['name']}: {', '.join(parts) or 'the weakest'}"]
        lines += [f"  {path}" for path in level["models"].values()]
    return "\n".join(lines)
