"""Play models or runs all against each other, in a game with teams, and rate them."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.cli.evaluate import add_length_flag
from sparring.cli.flags import read_options
from sparring.cli.playing import add_game_flags, open_game, read_game_settings
from sparring.evaluation.policies import open_evaluation_policy
from sparring.evaluation.ranking import rank
from sparring.evaluation.referee import Referee
from sparring.files import write_whole
from sparring.report.ranking import ranking_page, shares_by_pair
from sparring.settings import SettingsError

_MOST_PLAYERS = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the players, the count, the page and where to play."""
    parser.add_argument(
        "players", nargs="+", metavar="MODEL", help="an .onnx, a run's folder or 'heuristic'; random is added"
    )
    parser.add_argument("--games", type=int, default=200, metavar="N", help="for each pair (default: 200)")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("rank.html"), metavar="FILE", help="default: rank.html"
    )
    add_length_flag(parser)
    add_game_flags(parser, takes_gym=False)


def _expanded(name: str) -> list[str]:
    """Windows' shells leave a pattern such as `levels/*.onnx` to the program."""
    path = Path(name).expanduser()
    return sorted(map(str, path.parent.glob(path.name))) or [name] if "*" in path.name else [name]


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play, and write the page."""
    given = [each for name in args.players for each in _expanded(name) if each.lower() != "random"]
    if not 0 < len(names := list(dict.fromkeys(given))) <= _MOST_PLAYERS:
        raise SettingsError(f"Name from 1 to {_MOST_PLAYERS} players besides random, and not {len(names)}.")
    if args.output.suffix.lower() != ".html":
        raise SettingsError(f"-o is {args.output}. Give a name that ends in .html.")
    settings = read_game_settings(args)
    seed, parameters = settings.env_settings.seed, settings.environment_parameters
    players = {
        name: open_evaluation_policy(name, args.mock, seed + index, options=read_options(args))
        for index, name in enumerate(["random", *names], 1)
    }
    with open_game(args, settings) as (environment, stopping):
        referee = Referee(environment, seed, stopping, parameters, args.max_episode_length)
        result = rank(referee, players, args.games)
    if not result["matches"]:
        raise SettingsError("Stopped before any match had ended. Nothing was written.")
    write_whole(args.output.expanduser(), ranking_page(result))
    return {**result, "page": str(args.output), "seed": seed}


def describe(result: dict[str, Any]) -> str:
    """Give a row for each player, with its share of the points against each of the others."""
    players, shares = result["players"], shares_by_pair(result)
    width = max(len(each["name"]) for each in players)
    columns = "".join(f"{f'v {place}':>6}" for place in range(1, len(players) + 1))
    lines = [f"    {'player':{width}}    ELO    95% interval{columns}"]
    for place, player in enumerate(players, 1):
        own = (shares.get((player["name"], other["name"])) for other in players)
        cells = "".join(f"{'-':>6}" if share is None else f"{share:6.0%}" for share in own)
        interval = "{:.0f} to {:.0f}".format(*player["interval"])
        lines.append(f"{place:2}  {player['name']:{width}}  {player['elo']:5.0f}  {interval:>14}{cells}")
    return "\n".join([*lines, f"Page: {result['page']}"])
