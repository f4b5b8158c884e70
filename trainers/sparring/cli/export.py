"""Write a checkpoint as an .onnx model for Unity, or an evolved one as a NeuralNetwork.txt."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.format import Checkpoint, CheckpointError
from sparring.checkpoints.latest import (
    latest_checkpoint,
    latest_checkpoints,
    read_any_checkpoint,
    read_latest,
)
from sparring.checkpoints.official import OfficialCheckpoint
from sparring.checkpoints.text_network import is_text_network, network_text, read_network
from sparring.cli.package_flags import add_model_format_flag
from sparring.export.formats import describe_packages, packages_for
from sparring.files import write_whole
from sparring_bridge.formats.onnx_model import refuse_barracuda_file

_MARKS = {"point": ".", "comma": ","}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the checkpoint, the file and the format."""
    parser.add_argument(
        "checkpoint",
        type=Path,
        metavar="CHECKPOINT",
        help="a file, a run's or behavior's folder, or a NeuralNetwork.txt",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the .onnx or .txt to write"
    )
    add_model_format_flag(parser, "as the run wrote it")
    parser.add_argument(
        "--deterministic",
        action=argparse.BooleanOptionalAction,
        help="always take the best action, or keep all the noise of training (default: as the run wrote it)",
    )
    parser.add_argument(
        "--decimal-mark",
        choices=tuple(_MARKS),
        help="of a .txt: that of the computer that will run the game (default: point)",
    )


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Export."""
    source, output = args.checkpoint.expanduser(), args.output.expanduser()
    refuse_barracuda_file(source)
    as_text = is_text_network(output)
    if not as_text and output.suffix.lower() != ".onnx":
        raise CheckpointError(
            f"-o is {output}. Unity takes a file that ends in .onnx, and Gravity Run one in .txt."
        )
    if args.model_format if as_text else args.decimal_mark:
        raise CheckpointError(
            f"{'--model-format' if as_text else '--decimal-mark'} has no effect on {output.name}."
        )
    if as_text and args.deterministic is not None:
        raise CheckpointError(f"--deterministic has no effect on {output.name}.")
    if is_text_network(source):
        network = read_network(source)
        checkpoint = network.checkpoint(source.stem, network.spec)
    else:
        found = _read_latest(source) if source.is_dir() else read_any_checkpoint(source)
        checkpoint = found if isinstance(found, Checkpoint) else found.on_its_own()
    header = checkpoint.header
    if as_text:
        model_format, packages = "text", None
        data = network_text(checkpoint, _MARKS[args.decimal_mark or "point"]).encode()
    else:
        from sparring.checkpoints.restoring import export_checkpoint  # loads torch

        model_format = chosen = args.model_format or header.model_format
        data = export_checkpoint(checkpoint, chosen, deterministic=args.deterministic)
        packages = describe_packages(packages_for(header.spec, chosen))
    write_whole(output, data)
    return {
        "model": str(args.output),
        "behavior": header.behavior,
        "steps": header.step,
        "format": model_format,
        "for_package": packages,
    }


def _read_latest(folder: Path) -> Checkpoint | OfficialCheckpoint:
    """Read what a behavior's folder, or a run of one behavior, would resume from."""
    run, name = RunFolder(folder.resolve().parent), folder.resolve().name
    if own := latest_checkpoint(run, name):
        return read_latest(run, name, own)
    found = latest_checkpoints(run := RunFolder(folder))
    if len(found) != 1:
        several = f"several behaviors: {', '.join(str(each.parent) for each in found.values())}"
        raise CheckpointError(
            f"{folder} holds {f'{several}. Give one of them' if found else 'no checkpoint'}."
        )
    return read_latest(run, *found.popitem())


def describe(result: dict[str, Any]) -> str:
    """Say what was written."""
    step = f" at step {result['steps']:,}" if result["steps"] else ""
    reader = f"Unity package {result['for_package']}" if result["for_package"] else "Gravity Run"
    return f"Wrote {result['model']}: '{result['behavior']}'{step}, for {reader}."
