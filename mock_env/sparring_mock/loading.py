"""Loading a user's own game, from a file or a module."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import re
import sys
import traceback
import zlib
from pathlib import Path
from types import ModuleType

from sparring_bridge.errors import SparringError
from sparring_mock.game import Game

_FILE = re.compile(r"(.+\.py)(?::(\w+))?", re.IGNORECASE)


class GameError(SparringError):
    """A game that does not exist, or options that it does not take."""


def names_own_game(name: str) -> bool:
    """Whether it has the form `game.py`, `game.py:Class` or `module:Class`."""
    return ":" in name or bool(_FILE.fullmatch(name))


def load_own_game(name: str) -> type[Game]:
    """Run the file or module, and return its game. A module may lie in the current folder."""
    file = _FILE.fullmatch(name)
    source, class_name = file.groups() if file else name.rsplit(":", 1)
    path = Path(source).expanduser().resolve()
    if file and not path.is_file():
        raise GameError(f"Cannot load the game '{name}': there is no file {path}.")
    folder = path.parent if file else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # for its own imports too
    try:
        module = _import_file(path) if file else importlib.import_module(source)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if Path(each.filename).parent == folder]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        raise GameError(f"Cannot load the game '{name}': {error}{place}.") from error
    if class_name is None:
        return _only_game(module, name)
    if not _is_game(game := getattr(module, class_name, None)):
        raise GameError(
            f"Cannot load the game '{name}': it has no subclass of sparring_mock.Game by that name."
        )
    return game  # type: ignore[return-value]


def _import_file(path: Path) -> ModuleType:
    # Its own name may be another module's, as that of random.py is. A file that was edited is run anew.
    name = f"sparring_own_game_{zlib.crc32(os.fsencode(path) + path.read_bytes())}"
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec = importlib.util.spec_from_loader(name, loader)
        assert spec
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _is_game(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Game)


def _only_game(module: ModuleType, name: str) -> type[Game]:
    games = [each for each in vars(module).values() if _is_game(each) and each.__module__ == module.__name__]
    games = [each for each in games if not inspect.isabstract(each)] or games
    if not games:
        raise GameError(f"{name} has no game. Write a subclass of sparring_mock.BatchedGame in it.")
    if len(games) > 1:
        choices = " or ".join(f"{name}:{each.__name__}" for each in games)
        raise GameError(f"{name} has several games. Give {choices}.")
    return games[0]
