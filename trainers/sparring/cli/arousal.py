"""Read arousal from a recording of a head and hands; fit and judge models on labelled clips."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.arousal.cross_validation import cross_validate
from sparring.arousal.fitting import Predictor, build_model, fit_pace_model
from sparring.arousal.reinforcement import fit_with_ppo
from sparring.arousal.trace import COLUMNS, PICTURE_SUFFIXES, plot_trace, trace_recording
from sparring.cli import add_common_flags
from sparring.files import write_whole
from sparring_bridge import SparringError
from sparring_bridge.arousal.features import SAMPLES, Feature
from sparring_bridge.motion import ReadOptions, read_recording
from sparring_bridge.motion.labelled import Clip, read_clips

_PPO_STEPS = 200_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `predict`, `fit` and `evaluate`."""
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    predict = actions.add_parser("predict", help="trace one recording, as CSV or JSON")
    predict.add_argument("recording", type=Path, metavar="FILE", help="a .csv, .bvh or .amc")
    predict.add_argument("--model", type=Path, metavar="FILE", help="an .onnx (default: the shipped one)")
    predict.add_argument(
        "--filter-beta", type=float, default=0.5, metavar="B", help="1 is no filter (default: 0.5)"
    )
    predict.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write a .csv or .json, and not print"
    )
    predict.add_argument("--plot", type=Path, metavar="FILE", help="draw a .png, .svg or .pdf")
    predict.add_argument(
        "--skeleton", type=Path, metavar="FILE", help="the .asf, if it is not beside the .amc"
    )

    fit = actions.add_parser("fit", help="make a model from labelled clips")
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="the .onnx to write")
    fit.add_argument(
        "--model-format", choices=("standard", "legacy"), default="standard", help="legacy is for package 1.x"
    )

    evaluate = actions.add_parser("evaluate", help="cross-validate on labelled clips, never splitting a take")
    evaluate.add_argument("--method", choices=("fit", "ppo"), default="fit", help="default: fit")
    evaluate.add_argument("--folds", type=int, default=5, metavar="N", help="default: 5")
    evaluate.add_argument("--shuffles", type=int, default=5, metavar="N", help="default: 5")
    evaluate.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    evaluate.add_argument(
        "--steps", type=int, metavar="N", help=f"of PPO, on each fold (default: {_PPO_STEPS})"
    )

    for each in (fit, evaluate):
        each.add_argument("folder", type=Path, metavar="DIR", help="holds labels.csv and the recordings")
        each.add_argument("--labels", type=Path, metavar="FILE", help="in place of that labels.csv")
    for each in (predict, fit, evaluate):
        each.add_argument(
            "--feature", choices=[f.value for f in Feature], help="the axes (default: tracking)"
        )
        each.add_argument("--fps", type=float, metavar="N", help="the true frame rate of a .bvh or .amc")
        each.add_argument("--joints", metavar="HEAD,LEFT,RIGHT", help="for a skeleton with unusual names")
        add_common_flags(each, default=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Do the action."""
    options = ReadOptions(args.fps, ReadOptions.split_joints(args.joints), getattr(args, "skeleton", None))
    if args.action == "predict":
        return _predict(args, options)
    if args.action == "fit":
        _require_suffix(args.output, (".onnx",))
    elif args.steps is not None and args.method != "ppo":
        raise SparringError("--steps is for --method ppo.")
    feature = Feature(args.feature or Feature.TRACKING)
    clips = read_clips(args.folder, feature, args.labels, options)
    if args.action == "fit":
        data, span = build_model(clips, feature, args.model_format)
        write_whole(args.output, data)
        return {"model": str(args.output), "clips": len(clips), "feature": feature.value, **span._asdict()}

    def fit(training: Sequence[Clip]) -> Predictor:
        if args.method == "fit":
            return fit_pace_model(training, feature).predict
        mock_options = {"data": args.folder, "feature": feature.value, "fps": args.fps, "joints": args.joints}
        given = {key: str(value) for key, value in mock_options.items() if value is not None}
        return fit_with_ppo(training, given, _PPO_STEPS if args.steps is None else args.steps, args.seed)

    return {"method": args.method, **cross_validate(clips, fit, args.folds, args.shuffles, args.seed)}


def _require_suffix(path: Path | None, suffixes: Sequence[str]) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise SparringError(f"{path} must end in {' or '.join(suffixes)}.")


def _predict(args: argparse.Namespace, options: ReadOptions) -> dict[str, Any]:
    _require_suffix(args.output, (".csv", ".json"))
    _require_suffix(args.plot, PICTURE_SUFFIXES)
    recording = read_recording(args.recording, options)
    if args.output and args.output.exists() and args.output.samefile(args.recording):
        raise SparringError(f"-o would overwrite the recording {args.recording}. Choose another name.")
    columns, span = trace_recording(recording, args.model, args.filter_beta, args.feature)
    settled = columns["prediction"][SAMPLES - 1 :]  # before that, the window still holds its first zeros
    mean = round(sum(settled) / len(settled), 5) if settled else None
    result = {"mean_arousal": mean, **span._asdict(), **columns}
    if args.plot:
        plot_trace(columns, span, args.recording.name, args.plot)
    if args.output:
        text = json.dumps(result) if args.output.suffix.lower() == ".json" else _as_csv(result)
        write_whole(args.output, f"{text}\n".encode())
        return {"mean_arousal": mean, "output": str(args.output)}
    return result


def _as_csv(result: dict[str, Any]) -> str:
    rows = zip(*(result[name] for name in COLUMNS), strict=True)
    return "\n".join([",".join(COLUMNS), *(",".join(f"{value:.5f}" for value in row) for row in rows)])


def describe(result: dict[str, Any]) -> str:
    """Return a trace as CSV, and the rest in words."""
    if "time" in result:
        return _as_csv(result)
    if "output" in result:
        return f"Wrote {result['output']}."
    if "model" in result:
        span = f"calm is {result['calm']:.2f} and panic {result['panic']:.2f}"
        return f"Wrote {result['model']}, from {result['clips']} clips: {span}."
    shuffles = len(result["by_shuffle"]["clip_mae"])
    lines = [
        f"{len(result['clips'])} clips of {result['takes']} takes, held out in {result['folds']} folds; "
        f"the mean of {shuffles} shuffles.",
        f"{'':10}{'clip Spearman':>15}{'clip MAE':>10}",
    ]
    for name, scores in {result["method"]: result, **result["baselines"]}.items():
        spearman = "-" if scores["clip_spearman"] is None else f"{scores['clip_spearman']:.3f}"
        lines.append(f"{name:10}{spearman:>15}{scores['clip_mae']:>10.3f}")
    return "\n".join(lines)
