"""Compare runs on one self-contained HTML page: return, lessons, losses, speed and differing settings."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunError
from sparring.files import write_whole
from sparring.report.page import report_page
from sparring.report.runs import find_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the runs and the file."""
    parser.add_argument(
        "runs", type=Path, nargs="+", metavar="RUN", help="a run's folder or id, or a folder of runs"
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
    runs = find_runs([each.expanduser() for each in args.runs], args.results_dir.expanduser())
    write_whole(args.output.expanduser(), report_page(runs))
    return {"file": str(args.output), "runs": [each.name for each in runs]}


def describe(result: dict[str, Any]) -> str:
    """Say what was written."""
    return f"Wrote {result['file']}, about {', '.join(result['runs'])}."
