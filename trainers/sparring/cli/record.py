"""Record a model's play, or a game's heuristic's, as a .demo to learn from."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.cli import evaluate
from sparring.evaluation.recording import Recording
from sparring.files import write_whole
from sparring.settings import SettingsError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `eval`, and the file."""
    evaluate.add_playing_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the .demo to write")
    parser.add_argument("--force", action="store_true", help="replace the file if it is there")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Play, and write the episodes that ended."""
    output = args.output.expanduser()
    if output.suffix != ".demo":
        raise SettingsError(f"-o is {output}. Trainers take a file that ends in .demo.")
    if output.exists() and not args.force:  # it may be a person's play, which cannot be made again
        raise SettingsError(f"{output} is there already. Choose another name, or add --force.")
    recording, result = evaluate.play(args, Recording)
    if result["episodes"]:
        write_whole(output, recording.demo())
    return {**result, "demo": str(output) if result["episodes"] else None}


def describe(result: dict[str, Any]) -> str:
    """Say what was played, and where it is."""
    return evaluate.describe(result) + (f"\nWrote {result['demo']}." if result["demo"] else "")
