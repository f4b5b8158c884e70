"""Write a checkpoint as an .onnx model for Unity. No game is needed."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.checkpoint import SUFFIX, CheckpointError, read_checkpoint
from sparring.files import write_whole
from sparring.run.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the checkpoint, the file and the format."""
    parser.add_argument(
        "checkpoint", type=Path, metavar="CHECKPOINT", help="a file, or a run's or behavior's folder"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the .onnx to write")
    parser.add_argument(
        "--model-format",
        choices=("standard", "legacy"),
        help="for Unity package 2.x to 4.x, or for 1.0.x (default: as the run wrote it)",
    )


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Export."""
    if args.output.suffix.lower() != ".onnx":
        raise CheckpointError(f"Unity takes only files that end in .onnx, and -o is {args.output}.")
    checkpoint = read_checkpoint(_find_checkpoint(args.checkpoint.expanduser()))
    header = checkpoint.header
    model_format = args.model_format or header.model_format

    from sparring.algorithms.restoring import restore_policy
    from sparring.export.model import export_model

    write_whole(args.output.expanduser(), export_model(restore_policy(checkpoint), model_format))
    return {
        "model": str(args.output),
        "behavior": header.behavior,
        "steps": header.step,
        "format": model_format,
    }


def _find_checkpoint(path: Path) -> Path:
    if not path.is_dir():
        return path
    own = path / f"checkpoint{SUFFIX}"
    found = [own] if own.exists() else RunFolder(path).latest_checkpoints()
    if len(found) != 1:
        behaviors = f"several behaviors: {', '.join(str(each.parent) for each in found)}. Give one of them"
        raise CheckpointError(f"{path} holds {behaviors if found else 'no Sparring checkpoint'}.")
    return found[0]


def describe(result: dict[str, Any]) -> str:
    """Say what was written."""
    packages = "1.0.x" if result["format"] == "legacy" else "2.x to 4.x"
    source = f"'{result['behavior']}' at step {result['steps']:,}"
    return f"Wrote {result['model']}: {source}, for Unity package {packages}."
