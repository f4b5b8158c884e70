"""Describe a .demo, an .onnx model or a checkpoint."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from sparring.checkpoints.format import SUFFIX, read_checkpoint
from sparring.checkpoints.official import read_official
from sparring.export.formats import between, describe_packages, packages_for
from sparring.export.rules import broken_rules
from sparring.settings import SettingsError
from sparring_bridge import BehaviorSpec
from sparring_bridge.formats.demos import read_demo
from sparring_bridge.formats.onnx_model import (
    declared_constants,
    declared_spec,
    joined_branches,
    load_model,
    refuse_barracuda_file,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the file."""
    parser.add_argument("file", type=Path, metavar="FILE", help=f"a .demo, .onnx, {SUFFIX} or .pt")


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Read it."""
    path = args.file.expanduser()
    readers = {".demo": _demo, ".onnx": _model, SUFFIX: _checkpoint, ".pt": _official}
    refuse_barracuda_file(path)
    if path.suffix.lower() not in readers:
        raise SettingsError(f"{path} is not a file that ends in one of: {', '.join(readers)}.")
    return readers[path.suffix.lower()](path)


def _spec(spec: BehaviorSpec) -> dict[str, Any]:
    return {"sensors": list(map(str, spec.sensors)), **dataclasses.asdict(spec.actions)}


def _demo(path: Path) -> dict[str, Any]:
    demo = read_demo(path)
    done, (continuous, discrete) = demo.records.done, demo.pairs()[1]
    episodes = int(done.sum()) + (not done[-1])
    choices = zip(discrete.T, demo.spec.actions.branches, strict=True)
    return {
        "kind": "demonstration",
        "behavior": demo.behavior.name,
        **_spec(demo.spec),
        "records": len(done),
        "decisions": len(discrete),
        "episodes": episodes,
        "mean_return": float(demo.records.rewards.sum()) / episodes,
        "ranges": [f"{each.min():.3g} to {each.max():.3g}" for each in continuous.T if len(each)],
        "times_chosen": [np.equal.outer(range(size), each).sum(axis=1).tolist() for each, size in choices],
    }


def _model(path: Path) -> dict[str, Any]:
    model = load_model(path)
    constants = declared_constants(model, str(path))
    # Packages 1.x load only version 2. Later ones load it too, but a model of theirs is always version 3.
    is_legacy = constants["version_number"][0] < 3
    meant = between((1, 0), (1, 9)) if is_legacy else between((2, 0))
    spec = declared_spec(model, str(path))
    if "is_continuous_control" not in constants:
        meant = tuple(each for each in meant if each >= (1, 7))
    described = _spec(spec)
    if is_legacy:
        described["note"] = "this format joins all vector sensors into one"
        if spec.actions.choices and not joined_branches(model, spec.actions.choices):
            described |= {"branches": None, "choices_in_all_branches": spec.actions.choices}
    faults = broken_rules(onnx.load(path, "protobuf", load_external_data=False), meant)
    return {
        "kind": "model",
        "written_by": f"{model.producer_name} {model.producer_version}",
        "for_package": describe_packages(set(meant).difference(*(fault.packages for fault in faults))),
        "fails_in": list(map(str, faults)),
        **described,
        "memory_size": sum(constants.get("memory_size", [])),
        "weights": sum(int(np.prod(each.dims)) for each in model.graph.initializer),
        "operators": ", ".join(sorted({node.op_type for node in model.graph.node})),
    }


def _checkpoint(path: Path) -> dict[str, Any]:
    header = read_checkpoint(path).header
    return {
        "kind": "checkpoint",
        "trainer_type": header.settings.trainer_type,
        **header.model_dump(include={"behavior", "step", "updates", "lessons", "mean_return", "elo"}),
        "for_package": describe_packages(packages_for(header.spec, header.model_format)),
        **_spec(header.spec),
    }


def _official(path: Path) -> dict[str, Any]:
    found = read_official(path)
    networks = [name for name, weights in found.modules.items() if weights and name != "global_step"]
    return {"kind": "checkpoint of mlagents-learn", "step": found.step, "networks": networks}


def describe(result: dict[str, Any]) -> str:
    """Give one fact a line, and leave out what the file does not have."""
    lines = []
    for key, value in result.items():
        if value or isinstance(value, float) or key in ("step", "decisions"):
            shown = "".join(f"\n  {each}" for each in value) if isinstance(value, list) else f" {value}"
            if isinstance(value, (float, tuple)):
                shown = f" {value:.4g}" if isinstance(value, float) else f" {list(value)}"
            lines.append(f"{key.replace('_', ' ')}:{shown}")
    return "\n".join(lines)
