"""The mock player's command line."""

from __future__ import annotations

import argparse
import json
import logging
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from sparring_bridge.core.versions import UnityPackage, parse_version
from sparring_bridge.errors import SparringError
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_mock.player.client import HandshakeError, MockPlayer
from sparring_mock.player.launcher import write_build
from sparring_mock.registry import GAMES, make_game

log = logging.getLogger("sparring_mock")


def _package(text: str) -> UnityPackage:
    try:
        version = parse_version("4.1.0" if text.lower() in ("4", "4.x") else text)
    except SparringError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if not 1 <= version[0] <= 4:
        raise argparse.ArgumentTypeError("the packages run from 1.0 to 4.x")
    return UnityPackage(version)


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as KEY=VALUE")
    return key.strip(), value.strip()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sparring mock", description="Be the Unity player, for any trainer.", allow_abbrev=False
    )
    add = parser.add_argument
    add("game", metavar="GAME", help=f"{', '.join(GAMES)}, or your own game.py")
    add("--mlagents-port", type=int, default=EDITOR_PORT, metavar="N", help="default: 5004, the editor's")
    add(
        "--option",
        type=_key_and_value,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a game option",
    )
    add(
        "--package",
        type=_package,
        default="3.0.0",
        help="pose as 1.0.8, 2.0, 3.0.0 (default), 4.0.0, 4.x ...",
    )
    add(
        "--wait",
        type=float,
        default=15,
        metavar="SECONDS",
        help="how long to wait for a trainer (default: 15)",
    )
    add("--write-build", type=Path, metavar="DIR", help="write a launcher that --env accepts, and exit")
    add("--json", action="store_true", help="print the result as JSON")
    add("--debug", action="store_true", help="show tracebacks")
    add("-logFile", "-logfile", dest="log_file", type=Path, help=argparse.SUPPRESS)
    return parser


def main(arguments: Sequence[str], as_build: bool = False) -> int:
    """Run the command. A build, like Unity's, dials once and takes flags that it does not know."""
    parser = _parser()
    args = parser.parse_known_args(arguments)[0] if as_build else parser.parse_args(arguments)
    handler = logging.FileHandler(args.log_file, "w", "utf-8") if args.log_file else logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # a game's libraries may give the root logger a handler too
    try:
        make_game(args.game, dict(args.option))  # a wrong option is better found before dialling
        result = _write_build(args) if args.write_build else _play(args, as_build)
    except (SparringError, OSError) as error:
        log.error("Error: %s", error, exc_info=args.debug)
        if as_build and isinstance(error, HandshakeError):
            threading.Event().wait()  # a real player runs on, and its launcher has to end it
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
    if args.json:
        print(json.dumps(result))
    elif args.write_build:
        print(result["build"])
    return 0


def _write_build(args: argparse.Namespace) -> dict[str, object]:
    arguments = [f"--package={args.package}", *(f"--option={key}={value}" for key, value in args.option)]
    return {"build": str(write_build(args.write_build, args.game, arguments))}


def _play(args: argparse.Namespace, as_build: bool) -> dict[str, object]:
    player = MockPlayer(
        lambda seed, areas: make_game(args.game, dict(args.option), seed, areas),
        args.mlagents_port,
        args.package,
    )

    def press_stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the goodbye
        if player.game is None:
            sys.exit(128 + number)
        player.stop()

    if not as_build:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, press_stop)
    log.info("Playing %s as package %s, dialling port %d.", args.game, args.package, args.mlagents_port)
    player.play(0 if as_build else args.wait)
    log.info("Stopped after %d exchanges.", player.exchanges)
    return {"exchanges": player.exchanges}
