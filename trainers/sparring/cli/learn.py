"""Train in the Unity editor, in a build (--env) or on a mock game (--mock)."""

from __future__ import annotations

import argparse
import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from sparring.api import run_training
from sparring.carry_over.moves import EXAMPLES
from sparring.checkpoints.record import RunRecord
from sparring.cli.flags import (
    add_environment_flags,
    add_set_flag,
    add_setting_flags,
    read_options,
    read_setting_flags,
)
from sparring.cli.outcome import describe_run
from sparring.cli.package_flags import add_image_order_flag, add_model_format_flag, read_channels_first
from sparring.cli.seeds_outcome import describe_seeds
from sparring.report.status import StatusFile
from sparring.run.interrupts import stop_requests
from sparring.run.options import AUTOSAVE_SECONDS
from sparring.run.request import RunRequest, resolve
from sparring.settings import SettingsError
from sparring.settings.overrides import RUN_SECTIONS

log = logging.getLogger(__name__)

_PARENT_POLL_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add every flag of `mlagents-learn`, and ours."""
    parser.add_argument(
        "config",
        nargs="?",
        metavar="CONFIG",
        help="a file, or a config that the mock ships; --resume needs none",
    )
    add_environment_flags(parser)
    add_set_flag(parser)
    parser.add_argument("--deterministic", action="store_true", help="always take the best action")
    add_model_format_flag(parser, "what the connected package loads")
    add_image_order_flag(parser)
    parser.add_argument(
        "--autosave",
        type=float,
        metavar="SECONDS",
        help=f"the longest time between saves (default: {AUTOSAVE_SECONDS})",
    )
    parser.add_argument(
        "--ray", metavar="ADDRESS", help="play on a Ray cluster: HOST:PORT, auto, local or none"
    )
    parser.add_argument("--ray-workers", type=int, metavar="N", help="default: one for each free CPU")
    parser.add_argument(
        "--seeds",
        type=int,
        metavar="N",
        help="train N runs that differ only in seed, to tell luck from skill",
    )
    parser.add_argument(
        "--parallel", type=int, metavar="N", help="seeds at a time (default: as cores and memory allow)"
    )
    parser.add_argument(
        "--model-to", metavar="FOLDER", help="keep the best model there too, as in your project's Assets"
    )
    parser.add_argument(
        "--moved",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help=f"say how sensors or actions have changed since the checkpoint: {EXAMPLES}",
    )
    group = parser.add_argument_group("for programs that start the trainer")
    group.add_argument("--status-file", type=Path, metavar="FILE", help="keep the run's state there, as JSON")
    group.add_argument("--stop-file", type=Path, metavar="FILE", help="save and stop once this file exists")
    group.add_argument("--parent", type=int, metavar="PID", help="save and stop once this process has ended")
    parser.add_argument("--torch", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--tensorflow", action="store_true", help=argparse.SUPPRESS)
    add_setting_flags(parser, RUN_SECTIONS)


def run(args: argparse.Namespace) -> dict[str, Any]:
    """Train."""
    status = args.status_file and StatusFile(args.status_file.expanduser())
    with status.kept() if status else contextlib.nullcontext():
        return _train(args, status)


def _train(args: argparse.Namespace, status: StatusFile | None) -> dict[str, Any]:
    if args.tensorflow:
        raise SettingsError("--tensorflow is not supported: Sparring trains with torch. Leave it out.")
    if args.torch:
        log.warning("--torch has no effect: Sparring always trains with torch.")
    given = RunRecord(
        mock=args.mock,
        gym=args.gym,
        options=read_options(args),
        channels_first=read_channels_first(args),
        model_format=args.model_format,
        autosave_seconds=args.autosave,
        model_to=args.model_to,
        ray=args.ray,
        ray_workers=args.ray_workers,
    )
    assignments = [*args.set, *["deterministic=true"] * args.deterministic]
    flags = read_setting_flags(args)
    run_options = resolve(
        RunRequest(
            args.config, assignments, flags, given, None, args.listen, args.seeds, args.parallel, args.moved
        )
    )
    args.debug |= run_options.settings.debug
    # Ray, a task or a user's mock may print, and standard output is for the result.
    with stop_requests() as stopping, contextlib.redirect_stdout(sys.stderr):
        is_dismissed = _watch_parent(args.parent, args.stop_file)
        return run_training(run_options, lambda: stopping() or is_dismissed(), status=status)


def _watch_parent(pid: int | None, stop_file: Path | None) -> Callable[[], bool]:
    """Return a test for whether a process has made the file, or has ended: a killed one can ask nothing."""
    dismissed = threading.Event()

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                if stop_file and stop_file.exists():
                    break
                time.sleep(_PARENT_POLL_SECONDS)
        dismissed.set()

    if pid is not None or stop_file:
        threading.Thread(target=watch, daemon=True).start()
    return dismissed.is_set


def has_failed(result: dict[str, Any]) -> bool:
    """Whether one of several seeds has."""
    return bool(result.get("failures"))


def describe(result: dict[str, Any]) -> str:
    """Say what was learned, and where it is."""
    return describe_seeds(result) if "seeds" in result else describe_run(result)
