"""Finding a game by name, and making it from options given as text."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Mapping

import pydantic

from sparring_bridge.errors import suggest
from sparring_mock.game import Game
from sparring_mock.loading import GameError, load_own_game, names_own_game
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
    "connect-four": "sparring_mock.games.connect_four.game:ConnectFour",
    "basic": "sparring_mock.games.unity_examples.basic:Basic",
    "3dball": "sparring_mock.games.unity_examples.ball:Ball",
    "3dball-hard": "sparring_mock.games.unity_examples.ball:HardBall",
    "push-block": "sparring_mock.games.unity_examples.push_block:PushBlock",
    "hallway": "sparring_mock.games.unity_examples.hallway:Hallway",
    "pyramids": "sparring_mock.games.unity_examples.pyramids:Pyramids",
    "soccer-twos": "sparring_mock.games.unity_examples.soccer:SoccerTwos",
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


def find_game(name: str) -> type[Game]:
    """Return a shipped game, or a user's: `game.py`, `game.py:Class` or `module:Class`."""
    if name.lower() in GAMES:
        return pkgutil.resolve_name(GAMES[name.lower()])
    if names_own_game(name):
        return load_own_game(name)
    is_file = os.path.isfile(f"{name}.py")  # noqa: PTH113, since Path raises for a name that is too long
    advice = f"For your own, give {name}.py." if is_file else suggest(name, GAMES)
    raise GameError(f"There is no mock game '{name}'. {advice}")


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
