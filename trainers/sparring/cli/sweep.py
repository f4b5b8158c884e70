"""Search the ranges in a config's sweep block for the settings with the best return."""

from __future__ import annotations

import argparse
import importlib.util
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError, run_path
from sparring.cli.flags import add_environment_flags, add_set_flag
from sparring.files import write_whole
from sparring.report.page import report_page
from sparring.report.runs import read_run
from sparring.run.interrupts import stop_requests
from sparring.settings import RunSettings, SettingsError, load_settings
from sparring.settings.document import fold
from sparring.sweep.ranges import Range, read_ranges
from sparring.sweep.record import SweepFolder, SweepRecord

log = logging.getLogger(__name__)

_RUNS_IN_REPORT = 10
_SET_FOR_EACH_TRIAL = ("seed", "run_id", "results_dir", "base_port")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the config, where to play, and how much to try."""
    parser.add_argument("config", type=Path, nargs="?", metavar="CONFIG", help="--resume needs none")
    add_environment_flags(parser, takes_editor=False)
    parser.add_argument("--env", metavar="BUILD", help="a build, which each trial starts on free ports")
    add_set_flag(parser)
    parser.add_argument("--trials", type=int, metavar="N", help="in all (default: 20)")
    parser.add_argument("--parallel", type=int, metavar="N", help="trials at a time (default: 1)")
    parser.add_argument("--seed", type=int, metavar="N", help="of the search and first trial (default: 0)")
    parser.add_argument("--run-id", default="sweep", metavar="ID")
    parser.add_argument("--results-dir", default="results", metavar="DIR")
    parser.add_argument("--resume", action="store_true", help="carry on with a sweep")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Check every range, and search."""
    if importlib.util.find_spec("optuna") is None:
        raise SettingsError("A sweep needs Optuna. Install Sparring's 'sweep' extra.")
    from sparring.sweep.search import Search, assignments

    folder = SweepFolder(run_path(args.results_dir, args.run_id))
    if args.resume and not folder.study.is_file():
        raise RunError(f"{folder.path} holds no sweep. Leave out --resume, or check --run-id.")
    given = {key: value for key in SweepRecord.model_fields if (value := getattr(args, key)) is not None}
    flags = SweepRecord(**given)
    if args.config:
        config = args.config.expanduser()
    elif args.resume:
        config, flags = folder.config, folder.read_flags().overlaid(flags)
    else:
        raise SettingsError("Give a config with a sweep block, or --resume.")
    ranges = read_ranges(config)
    base = _checked_settings(config, flags, ranges)
    arguments = flags.learn_arguments(folder.config, has_build=bool(flags.env or base.env_settings.env_path))

    with folder.locked(), stop_requests() as stopping:
        if folder.is_used() and not args.resume:
            raise RunError(f"{folder.path} is in use. Choose another --run-id, or add --resume.")
        search = Search(folder.path, ranges, arguments, flags.seed)
        folder.write(config, flags)
        search.run(flags.trials, flags.parallel, stopping)
        trials = search.results()
        complete = (trial for trial in trials if trial["state"] == "complete")
        ranked = sorted(complete, key=lambda trial: (-trial["lessons_passed"], -trial["score"]))
        if not ranked:
            return {"trials": trials}
        best = folder.best_config
        chosen, _ = load_settings(folder.config, [*flags.set, *assignments(ranked[0]["values"])])
        write_whole(best, chosen.with_run_id(has_config=True).as_run_file())
        paths = [search.run_of(each["number"]) for each in ranked[:_RUNS_IN_REPORT]]
        write_whole(folder.report, report_page([read_run(path, path.name) for path in paths]))
    return {"trials": trials, "best": ranked[0], "config": str(best), "report": str(folder.report)}


def _checked_settings(config: Path, flags: SweepRecord, ranges: Mapping[str, Range]) -> RunSettings:
    """Return the settings that all trials share, once it is clear that each trial can start."""
    base, notices = load_settings(config, flags.set)
    for key, span in ranges.items():
        if (name := fold(key.rpartition(".")[2])) in _SET_FOR_EACH_TRIAL:
            raise SettingsError(f"{name} cannot have a range: the sweep sets it for each trial.")
        for value in span.corners:
            load_settings(config, [*flags.set, f"{key}={value}"])
    has_game = any(flags.game) or base.env_settings.env_path
    if min(flags.trials, flags.parallel) < 1 or flags.seed < 0 or not has_game:
        raise SettingsError(
            "A sweep needs --mock, --gym or --env, at least 1 trial at a time, and a seed from 0."
        )
    if any(block.self_play or block.trainer_type == "offline" for block in base.behavior_blocks().values()):
        raise SettingsError("A sweep compares returns, which say nothing under self_play or offline.")
    for notice in (each for each in notices if "its sweep block" not in each):
        log.warning("%s", notice)
    changed = base.env_settings.model_dump(exclude_defaults=True)
    changed |= base.checkpoint_settings.model_dump(exclude_defaults=True)
    for key in ("resume", "load_model", "inference"):
        if key in changed:
            raise SettingsError(f"Each trial of a sweep is a new run. Remove {key} from its settings.")
    if overruled := [key for key in _SET_FOR_EACH_TRIAL if key in changed]:
        log.warning(
            "%s: no effect, since the sweep sets each trial's. It has --seed, --run-id and --results-dir.",
            ", ".join(overruled),
        )
    return base


def describe(result: dict[str, Any]) -> str:
    """Name the best trial, and the files."""
    if "best" not in result:
        return "Stopped before any trial had ended. Carry on with --resume."
    best = result["best"]
    lessons = f" (lessons passed: {best['lessons_passed']})" if best["lessons_passed"] else ""
    lines = [f"Trial {best['number']} was best, with {best['score']:.3f}{lessons}:"]
    lines += [f"  {key}: {value}" for key, value in best["values"].items()]
    return "\n".join([*lines, f"Config: {result['config']}", f"Report: {result['report']}"])
