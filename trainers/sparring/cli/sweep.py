"""Search the ranges in a config's sweep block for the settings with the best return."""

from __future__ import annotations

import argparse
import importlib.util
from pathlib import Path
from typing import Any

import yaml

from sparring.checkpoints.folder import RunError, RunFolder, run_path
from sparring.cli.flags import add_environment_flags, add_set_flag
from sparring.files import write_whole
from sparring.report.page import report_page
from sparring.report.runs import read_run
from sparring.run.interrupts import stop_requests
from sparring.settings import SettingsError, load_settings
from sparring.sweep.ranges import read_ranges

_RUNS_IN_REPORT = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the config, where to play, and how much to try."""
    parser.add_argument("config", type=Path, metavar="CONFIG")
    add_environment_flags(parser)
    parser.add_argument("--env", metavar="BUILD", help="a build, which each trial starts on free ports")
    add_set_flag(parser)
    parser.add_argument("--trials", type=int, default=20, metavar="N", help="in all (default: 20)")
    parser.add_argument("--parallel", type=int, default=1, metavar="N", help="trials at a time (default: 1)")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the search, and of the first trial"
    )
    parser.add_argument("--run-id", default="sweep", metavar="ID")
    parser.add_argument("--results-dir", default="results", metavar="DIR")
    parser.add_argument("--resume", action="store_true", help="carry on with a sweep")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Check every range, and search."""
    if importlib.util.find_spec("optuna") is None:
        raise SettingsError("A sweep needs Optuna. Install Sparring's 'sweep' extra.")
    from sparring.sweep.search import Search, assignments

    config = args.config.expanduser()
    ranges, base = read_ranges(config), load_settings(config, args.set)[0]
    for key, span in ranges.items():
        for value in span.corners:
            load_settings(config, [*args.set, f"{key}={value}"])
    has_build = args.env or base.env_settings.env_path
    if min(args.trials, args.parallel) < 1 or args.seed < 0 or not (args.mock or args.gym or has_build):
        raise SettingsError(
            "A sweep needs --mock, --gym or --env, at least 1 trial at a time, and a seed from 0."
        )
    if any(block.self_play or block.trainer_type == "offline" for block in base.behavior_blocks().values()):
        raise SettingsError("A sweep compares returns, which say nothing under self_play or offline.")
    places = {"mock": args.mock, "gym": args.gym, "env": args.env, "base-port": "0" if has_build else None}
    arguments = [str(config.absolute()), *(f"--{flag}={value}" for flag, value in places.items() if value)]
    arguments += [*(f"--option={each}" for each in args.option), *(f"--set={each}" for each in args.set)]

    folder = RunFolder(run_path(args.results_dir, args.run_id))
    if folder.is_used() and not args.resume:
        raise RunError(f"{folder.path} is in use. Choose another --run-id, or add --resume.")
    if args.resume and not folder.is_used():
        raise RunError(f"{folder.path} holds no sweep. Leave out --resume.")
    with folder.locked(), stop_requests() as stopping:
        search = Search(folder.path, ranges, arguments, args.seed)
        search.run(args.trials, args.parallel, stopping)
        trials: list[dict[str, Any]] = [
            {"number": t.number, "state": t.state.name.lower(), "score": t.value, "values": t.params}
            for t in search.study.trials
        ]
        ranked = sorted((t for t in trials if t["state"] == "complete"), key=lambda t: -t["score"])
        if not ranked:
            return {"trials": trials}
        best = folder.path / "best.yaml"
        chosen, _ = load_settings(config, [*args.set, *assignments(ranked[0]["values"])])
        write_whole(best, yaml.safe_dump(chosen.as_dict(), sort_keys=False, encoding="utf-8"))
        paths = [search.run_of(each["number"]) for each in ranked[:_RUNS_IN_REPORT]]
        write_whole(folder.report, report_page([read_run(path, path.name) for path in paths]))
    return {"trials": trials, "best": ranked[0], "config": str(best), "report": str(folder.report)}


def describe(result: dict[str, Any]) -> str:
    """Name the best trial, and the files."""
    if "best" not in result:
        return "Stopped before any trial had ended. Carry on with --resume."
    best = result["best"]
    lines = [f"Trial {best['number']} was best, with {best['score']:.3f}:"]
    lines += [f"  {key}: {value}" for key, value in best["values"].items()]
    return "\n".join([*lines, f"Config: {result['config']}", f"Report: {result['report']}"])
