"""Show on one HTML page whether runs learned, their curves, and whether they differ by more than chance."""

from __future__ import annotations

import argparse
import glob
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError
from sparring.files import write_whole
from sparring.report.groups import group_runs
from sparring.report.page import report_page
from sparring.report.results import describe_comparisons, describe_groups, describe_verdicts
from sparring.report.runs import find_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the runs and the file."""
    parser.add_argument(
        "runs",
        type=Path,
        nargs="+",
        metavar="RUN",
        help="a run's folder or id, a folder of runs, or a pattern with *",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the .html to write")
    parser.add_argument(
        "--results-dir",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="where ids lie (default: results)",
    )


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Write the page."""
    if args.output.suffix.lower() not in (".html", ".htm"):
        raise RunError(f"-o is {args.output}. Give a name that ends in .html.")
    results = args.results_dir.expanduser()
    runs = find_runs([path for each in args.runs for path in _expand(each.expanduser(), results)], results)
    write_whole(args.output.expanduser(), report_page(runs))
    groups = group_runs(runs)
    return {
        "file": str(args.output),
        "runs": [each.name for each in runs],
        "verdicts": describe_verdicts(runs),
        "groups": describe_groups(groups),
        "comparisons": describe_comparisons(groups),
    }


def _expand(pattern: Path, results: Path) -> list[Path]:
    """Return the folders that `*` and `?` stand for. Windows' shells leave that to the program."""
    if pattern.exists() or not {"*", "?"} & set(str(pattern)):
        return [pattern]
    wildcards = str(pattern).replace("[", "[[]")  # on Windows, brackets are plain letters
    for root in (Path(), results):
        matches = (root / name for name in glob.glob(wildcards, root_dir=root))  # noqa: PTH207
        if folders := sorted(path for path in matches if path.is_dir()):
            return folders
    raise RunError(f"No folder matches {pattern}, here or in {results}.")


def describe(result: dict[str, Any]) -> str:
    """Give the groups' figures and how they compare, and say what was written."""
    lines = [
        f"{group['name']}, {behavior}: {figures['summary']}"
        for group in result["groups"]
        for behavior, figures in group["behaviors"].items()
        if len(group["runs"]) > 1
    ]
    shown = [each for each in result["comparisons"] if each["is_shown"]]
    lines += [f"{each['behavior']}: {each['headline']} {each['details']}" for each in shown]
    names = ", ".join(group["name"] for group in result["groups"])
    return "\n".join([*lines, f"Wrote {result['file']}, about {names}."])
