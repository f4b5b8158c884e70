"""Compare runs on one self-contained HTML page: return, lessons, losses, speed and differing settings."""

from __future__ import annotations

import argparse
import glob
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError
from sparring.files import write_whole
from sparring.report.page import report_page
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
    return {"file": str(args.output), "runs": [each.name for each in runs]}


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
    """Say what was written."""
    return f"Wrote {result['file']}, about {', '.join(result['runs'])}."
