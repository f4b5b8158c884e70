"""The flags that several commands share. Those that are settings come from the settings' own fields."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.environments.factory import GAMES, EnvironmentSpec
from sparring.settings import RunSettings, SettingsError, load_settings
from sparring.settings.document import Text, placed
from sparring.settings.overrides import RUN_SECTIONS
from sparring.settings.section import Section
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK

log = logging.getLogger(__name__)

_FLAGS = {"env_path": "--env", "device": "--torch-device", "load_model": "--load", "train_model": "--train"}
_METAVARS = {
    "env_path": "BUILD",
    "device": "DEVICE",
    "run_id": "ID",
    "initialize_from": "ID",
    "results_dir": "DIR",
}


def flag_of(setting: str) -> str:
    """Spell a setting as `mlagents-learn` does on its command line."""
    return _FLAGS.get(setting, "--" + setting.replace("_", "-"))


def add_setting_flags(parser: argparse.ArgumentParser, sections: Sequence[type[Section]]) -> None:
    """Add a flag for each setting. One that is not given leaves the config's value alone."""
    for section in sections:
        group = parser.add_argument_group(section.title.replace("_", " "))
        for name, field in section.model_fields.items():
            how: dict[str, Any] = {"metavar": _METAVARS.get(name, "N"), "help": field.description}
            if field.default is False:
                how = {"action": "store_const", "const": "true", "help": field.description}
            elif name == "env_args":
                how["nargs"] = argparse.REMAINDER
            elif field.default is not None:
                how["help"] += f" (default: {field.default})"
            group.add_argument(flag_of(name), dest=name, **how)


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Add what to play, and how."""
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="an .onnx from any ML-Agents trainer, a NeuralNetwork.txt, 'heuristic' or 'random'",
    )
    parser.add_argument(
        "--deterministic", action="store_true", help="take the best action, and do not sample"
    )
    parser.add_argument("--behavior", metavar="NAME", help="which to play, if the model fits several")


def add_environment_flags(
    parser: argparse.ArgumentParser, *, takes_gym: bool = True, takes_editor: bool = True
) -> None:
    """Add the flags that choose a mock or a task, or say where to wait for the editor."""
    parser.add_argument(
        "--mock", metavar="GAME", help=f"play a mock in this process: your own game.py, or {', '.join(GAMES)}"
    )
    parser.set_defaults(gym=None, listen=LOOPBACK)
    if takes_gym:
        parser.add_argument(
            "--gym", metavar="ID", help="play a Gymnasium task; --num-envs is the number of copies"
        )
    parser.add_argument(
        "--option", action="append", default=[], metavar="KEY=VALUE", help="set an option of the mock or task"
    )
    if takes_editor:
        parser.add_argument(
            "--listen",
            metavar="ADDRESS",
            help=f"where to wait for the editor, from inside Docker or WSL (default: {LOOPBACK}). There is "
            "no password: whoever can reach the address can pose as your game",
        )


def add_set_flag(parser: argparse.ArgumentParser) -> None:
    """Add `--set`."""
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting, as in max_steps=1e6",
    )


def read_options(args: argparse.Namespace) -> dict[str, str]:
    """Return the mock's options."""
    options = {}
    for option in args.option:
        key, equals, value = option.partition("=")
        if not equals:
            raise SettingsError(f"--option {option}: write it as KEY=VALUE, such as islands=8.")
        options[key.strip()] = value.strip()
    return options


def read_environment_spec(
    args: argparse.Namespace, settings: RunSettings, channels_first: bool | None = None
) -> EnvironmentSpec:
    """Return what the flags say about where to play."""
    editor_port = EDITOR_PORT if args.base_port is None else settings.env_settings.base_port
    return EnvironmentSpec(
        args.mock, read_options(args), editor_port, channels_first, args.gym, editor_host=args.listen
    )


def read_setting_flags(args: argparse.Namespace) -> dict[str, Any]:
    """Return the settings that were given as flags, by name."""
    flags: dict[str, Any] = {}
    for name in (name for section in RUN_SECTIONS for name in section.model_fields):
        if (value := getattr(args, name, None)) is not None:
            flags[name] = value if isinstance(value, list) else placed(Text(value), flag_of(name))
    return flags


def read_settings(args: argparse.Namespace, config: Path | None, extra: Sequence[str] = ()) -> RunSettings:
    """Load a config under `--set` and the flags, and tell the user its notices."""
    settings, notices = load_settings(config, [*getattr(args, "set", ()), *extra], read_setting_flags(args))
    for notice in notices:
        log.warning("%s", notice)
    args.debug |= settings.debug
    return settings
