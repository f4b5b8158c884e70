"""The command line. Progress goes to standard error, and results to standard output."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

import sparring
from sparring.cli.streams import print_result, standard_streams
from sparring_bridge import SparringError

log = logging.getLogger("sparring")

COMMANDS = {
    "learn": "train, in place of mlagents-learn",
    "eval": "play a model, a game's heuristic or chance, and measure its return or its wins",
    "rank": "play models all against each other, and rate them",
    "levels": "turn a run into easy, medium and hard models",
    "watch": "draw a model's play of a mock game to a GIF",
    "report": "compare runs on one HTML page",
    "sweep": "search for the settings with the best return",
    "check": "compare a Unity scene with a game's contract, or describe any scene",
    "export": "write a checkpoint as an .onnx model",
    "record": "record a model's play as a .demo",
    "inspect": "describe a .demo, a model or a checkpoint",
    "config": "check a config, and print it with every default filled in",
    "push-to-hf": "upload a run to the Hugging Face Hub, in place of mlagents-push-to-hf",
    "load-from-hf": "download a run from the Hugging Face Hub, in place of mlagents-load-from-hf",
    "arousal": "read arousal from hand movement: predict, fit, evaluate",
    "mock": "be the Unity player, for any trainer",
}
_MODULES = {"eval": "evaluate"}


class _StandardError(logging.Handler):
    """Looks up `sys.stderr` for each line, because the live table replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        label = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        try:
            print(f"{label}{self.format(record)}", file=sys.stderr, flush=True)
        except OSError:  # a closed terminal must not keep a run from being saved
            return


@contextlib.contextmanager
def _printing_logs() -> Iterator[None]:
    """Print our loggers' lines, and keep them from the root logger, which a game's library may set up."""
    handler, loggers = _StandardError(), (log, logging.getLogger("sparring_bridge"))
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


def command_module(name: str) -> ModuleType:
    """Import the module of one of `COMMANDS`."""
    return importlib.import_module(f"sparring.cli.{_MODULES.get(name, name).replace('-', '_')}")


def add_common_flags(parser: argparse.ArgumentParser, default: object = False) -> None:
    """Add the flags of every command."""
    parser.add_argument("--json", action="store_true", default=default, help="print the result as JSON")
    parser.add_argument("--debug", action="store_true", default=default, help="show tracebacks")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit code."""
    with standard_streams(), _printing_logs():
        try:
            return _run(list(sys.argv[1:] if arguments is None else arguments))
        except KeyboardInterrupt:  # also while the command's modules load
            return 130


def _run(arguments: list[str]) -> int:
    name = _choose_command(arguments[:1])
    if name == "mock":
        from sparring.environments.factory import run_mock_player

        return run_mock_player(arguments[1:])
    command = command_module(name)
    parser = argparse.ArgumentParser(f"sparring {name}", description=command.__doc__)
    add_common_flags(parser)
    command.add_arguments(parser)
    args = parser.parse_args(_arguments_in_file(arguments[1:], parser))
    try:
        result = command.run(args)
        print_result(json.dumps(result, indent=2) if args.json else command.describe(result))
    except SparringError as error:
        log.error("%s", error, exc_info=args.debug)
    except OSError as error:
        log.error(
            "Cannot use %s (%s).", error.filename or "a file", error.strerror or error, exc_info=args.debug
        )
    except MemoryError:
        log.error("Out of memory. Use fewer agents, or a smaller buffer_size.", exc_info=args.debug)
    else:
        return int(hasattr(command, "has_failed") and command.has_failed(result))
    return 1


def _arguments_in_file(arguments: list[str], parser: argparse.ArgumentParser) -> list[str]:
    """Replace a lone `@FILE` by its lines. argparse's own way would take any value that begins with @."""
    if len(arguments) != 1 or not arguments[0].startswith("@"):
        return arguments
    try:
        lines = Path(arguments[0][1:]).read_text("utf-8-sig").split("\n")
        return [line.strip() for line in lines if line.strip()]
    except (OSError, UnicodeDecodeError) as error:
        parser.error(f"{arguments[0][1:]} must be a UTF-8 file with one argument on each line ({error}).")


def _choose_command(arguments: list[str]) -> str:
    parser = argparse.ArgumentParser(
        "sparring",
        description="A trainer for Unity ML-Agents. To begin: sparring learn --mock hummingbird",
        epilog="Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"sparring {sparring.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    return parser.parse_args(arguments or ["--help"]).command
