"""Finding a game by name, and making it from options given as text."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path

import pydantic

from sparring_bridge.errors import SparringError, suggest
from sparring_mock.game import Game
from sparring_mock.mistakes import plant

# Named as text, so that listing the games imports none of them.
GAMES = {
    "hummingbird": "sparring_mock.games.hummingbird.game:Hummingbird",
    "arousal": "sparring_mock.games.arousal.game:Arousal",
    "gravity-run": "sparring_mock.games.gravity_run.game:GravityRun",
    "snake": "sparring_mock.games.snake.game:Snake",
    "cartpole": "sparring_mock.games.cartpole.game:CartPole",
    "push": "sparring_mock.games.push.game:Push",
    "kart": "sparring_mock.games.kart.game:Kart",
    "reach": "sparring_mock.games.probes.reach:Reach",
    "match": "sparring_mock.games.probes.match:Match",
    "endure": "sparring_mock.games.probes.endure:Endure",
    "xor": "sparring_mock.games.probes.xor:Xor",
    "cliff": "sparring_mock.games.probes.cliff:Cliff",
    "recall": "sparring_mock.games.abilities.quizzes:Recall",
    "spot": "sparring_mock.games.abilities.quizzes:Spot",
    "pick": "sparring_mock.games.abilities.quizzes:Pick",
    "obey": "sparring_mock.games.abilities.quizzes:Obey",
    "lock": "sparring_mock.games.abilities.lock:Lock",
    "relay": "sparring_mock.games.abilities.relay:Relay",
    "duel": "sparring_mock.games.abilities.duel:Duel",
    "crowd": "sparring_mock.games.probes.crowd:Crowd",
    "sensors": "sparring_mock.games.probes.sensors:Sensors",
}


class GameError(SparringError):
    """A game that does not exist, or options that it does not take."""


def find_game(name: str) -> type[Game]:
    """Return a shipped game, or one named as `module:Class`, which may lie in the current folder."""
    target = GAMES.get(name.lower(), name)
    if ":" not in target:
        raise GameError(f"There is no mock game '{name}'. {suggest(name, GAMES)}")
    if name.lower() not in GAMES and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module, _, attribute = target.partition(":")
    try:
        game = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise GameError(f"Cannot load the game '{name}': {error}.") from None
    if not (isinstance(game, type) and issubclass(game, Game)):
        raise GameError(f"'{name}' is not a subclass of sparring_mock.Game.")
    return game


def make_game(
    name: str | type[Game], options: Mapping[str, object] | None = None, seed: int = 0, areas: int = 1
) -> Game:
    """Make a game. `areas` above 1 sets its number of agents or islands. Each takes the option `mistake`."""
    game, name = (find_game(name), name) if isinstance(name, str) else (name, name.__name__)
    known = game.Options.model_fields
    values = {key.lower().replace("-", "_"): value for key, value in (options or {}).items()}
    mistake = None if "mistake" in known else values.pop("mistake", None)
    if areas > 1 and str(values.setdefault(game.area_option, areas)) != str(areas):
        raise GameError(f"num_areas and the option '{game.area_option}' disagree. Set only one of them.")
    for key in values:
        if key not in known:
            raise GameError(
                f"The game '{name}' has no option '{key}'. {suggest(key, known) if known else ''}"
            )
    try:
        made = game(game.Options.model_validate(values), seed)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise GameError(f"Option {key}={fault['input']} of the game '{name}': {fault['msg']}.") from None
    for each in str(mistake).split("+") if mistake else ():
        plant(made, each, seed)
    return made
