"""Opening the environment that the flags and settings name. Only this package imports the mocks."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.util
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from sparring.settings import RunSettings, SettingsError
from sparring.settings.loading import AUTO_CONFIG
from sparring.settings.run import EngineSettings, EnvSettings
from sparring_bridge import BehaviorSpec, Environment
from sparring_bridge.compat.adapter import BaseEnvAdapter
from sparring_bridge.core.findings import Finding
from sparring_bridge.core.pool import Pool
from sparring_bridge.core.survey import SceneStats
from sparring_bridge.errors import ModelError, suggest
from sparring_bridge.side_channel.built_in import ENGINE_ID, EngineChannel, EngineConfig
from sparring_bridge.unity import Build, Editor, LaunchOptions, LinkOptions, RestartLimits
from sparring_bridge.wire.listener import Poller
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK, make_poller
from sparring_mock.batched import BatchedGame
from sparring_mock.checking import baseline_stats
from sparring_mock.checking.differences import scene_differences
from sparring_mock.checking.own_game import check_game
from sparring_mock.game import Game, Heuristic
from sparring_mock.local import GameEnvironment
from sparring_mock.player.command import main as run_mock_player
from sparring_mock.registry import GAMES, find_game, make_game

if TYPE_CHECKING:
    from sparring_mock.film.camera import Camera

__all__ = [
    "GAMES",
    "ContractChecker",
    "EnvironmentSpec",
    "check_mock",
    "find_config",
    "find_heuristic",
    "open_camera",
    "open_environment",
    "restart_limits",
    "run_mock_player",
]

log = logging.getLogger(__name__)

_LAST_PORT = 65535
_RESTART_KEYS = ("max_lifetime_restarts", "restarts_rate_limit_n", "restarts_rate_limit_period_s")
_BUILD_KEYS = ("env_args", "no_graphics", "no_graphics_monitor", *_RESTART_KEYS)


@dataclass(frozen=True)
class EnvironmentSpec:
    """A mock, a Gymnasium task or a `BaseEnv`, else the build of `env_settings`, else the editor."""

    mock: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    editor_port: int = EDITOR_PORT
    channels_first: bool | None = None
    gym: str | None = None
    base_env: object = None
    editor_host: str = LOOPBACK


def find_config(mock: str | None, name: str | None) -> Path:
    """Return the config file that `name` means: a path, `auto`, or one that the mock game ships.

    No name means the mock's own default, or else `auto`.
    """
    game = find_game(mock) if mock else None
    shipped = {"auto": AUTO_CONFIG, **(game.shipped_configs() if game else {})}
    if name is None:
        return shipped.get(game.default_config if game else "auto", AUTO_CONFIG)
    path = Path(name).expanduser()
    if path.is_file() or (len(shipped) == 1 and name.lower() != "auto"):
        return path
    if name.lower() not in shipped:
        raise SettingsError(
            f"'{name}' is neither a file nor a config that '{mock}' ships. {suggest(name, shipped)}"
        )
    return shipped[name.lower()]


def find_heuristic(
    mock: str | None, behavior: str, spec: BehaviorSpec, options: Mapping[str, str] | None = None
) -> Heuristic:
    """Return a mock's heuristic. In a Unity scene it is that of the mock with the behavior's name."""
    name = mock or next((each for each in GAMES if each.replace("-", "") == behavior.lower()), None)
    if name is None:
        raise ModelError(
            f"No mock game has a behavior '{behavior}'. Name the one that is meant, as heuristic:GAME."
        )
    game = find_game(name)
    own = make_game(name, options).options if mock and options else None
    if (heuristic := game.heuristic_with(spec, own) if own else game.heuristic(spec)) is None:
        raise ModelError(
            f"The game '{name}' has no heuristic for '{behavior}', with the sensors "
            f"{', '.join(map(str, spec.sensors))} and the actions {spec.actions}. "
            "Give an .onnx model in its place."
        )
    return heuristic


class ContractChecker:
    """Compares a scene with a mock's contract, and with what that mock sends under random play."""

    def __init__(self, game: str, options: Mapping[str, str]) -> None:
        kind = find_game(game)
        size = (
            {kind.area_option: baseline_stats.AGENTS} if kind.area_option in kind.Options.model_fields else {}
        )
        self._game = make_game(game, {**options, **size})
        self.behaviors = list(self._game.contracts)

    def differences(self, scene_stats: Mapping[str, SceneStats]) -> list[Finding]:
        """Return how the scene differs. This plays the mock, so call it once."""
        turns = min(seen.turns for seen in scene_stats.values())
        baseline = (
            baseline_stats.baseline_stats_of(self._game, turns)
            if isinstance(self._game, BatchedGame)
            else None
        )
        return scene_differences(self._game.contracts, scene_stats, baseline)


def check_mock(env_spec: EnvironmentSpec) -> None:
    """Refuse a mock that would mislead a trainer."""
    assert env_spec.mock is not None
    check_game(env_spec.mock, env_spec.options)


def open_camera(
    mock: str,
    options: Mapping[str, str],
    seed: int,
    title: str,
    seconds: float,
    episodes: int | None,
    speed: float,
) -> Camera:
    """Start a mock that films its first agent. By default it has no others, which would only cost time."""
    from sparring_mock.film.camera import Camera

    game = find_game(mock)
    alone = {game.area_option: "1"} if game.painter and game.area_option in game.Options.model_fields else {}
    return Camera(make_game(mock, {**alone, **options}, seed), title, seconds, episodes, speed)


def open_environment(
    env_spec: EnvironmentSpec,
    settings: RunSettings,
    log_folder: Path | None,
    share: range | None = None,
    engines: list[EngineChannel] | None = None,
) -> Environment:
    """Start the game, or start waiting for it. The seed must have been drawn.

    `share` is which of the `num_envs` copies to start, if not all. To any list of `engines` is added a
    channel for each copy whose time scale can be set while it plays.
    """
    env, engine = settings.env_settings, settings.engine_settings
    share = share or range(env.num_envs)
    if env_spec.options and not (env_spec.mock or env_spec.gym):
        raise SettingsError("--option sets a mock game's options. Add --mock GAME, or leave it out.")
    places = {
        "--mock": env_spec.mock,
        "--gym": env_spec.gym,
        "the build": env.env_path,
        "the BaseEnv": env_spec.base_env,
    }
    if len(given := [f"{name} {value}" for name, value in places.items() if value is not None]) > 1:
        raise SettingsError(f"Both {given[0]} and {given[1]} were given. Choose one.")
    if given and env_spec.editor_host != LOOPBACK:
        raise SettingsError(
            f"--listen is for the Unity editor, and does not apply to {given[0]}. Leave it out."
        )
    not_unity = "base_port", "timeout_wait", *EngineSettings.model_fields, *_BUILD_KEYS
    if given and not env.env_path and env_spec.channels_first is not None:
        log.warning("--raw-image-order is for Unity, and does not apply to %s.", given[0])
    if env_spec.base_env is not None:
        _mention_unused(settings, (*not_unity, "num_envs", "num_areas"), "a BaseEnv")
        return BaseEnvAdapter(env_spec.base_env)
    if env_spec.gym:
        _mention_unused(settings, not_unity, "a Gymnasium task")
        return _open_task(env_spec.gym, env_spec.options, env, share)
    if env_spec.mock:
        _mention_unused(settings, not_unity, "a mock")
        games = [make_game(env_spec.mock, env_spec.options, env.seed + i, env.num_areas) for i in share]
        return _pooled([GameEnvironment(game, _engine_of(game, engines)) for game in games])
    config = EngineConfig(
        **{each.name: getattr(engine, each.name) for each in dataclasses.fields(EngineConfig)}
    )
    options = LinkOptions(env.seed, env.num_areas, config, channels_first=env_spec.channels_first)
    if env.env_path:
        if engine.no_graphics or env.num_envs == 1:
            place = "builds with no_graphics" if engine.no_graphics else "a single build"
            _mention_unused(settings, ["no_graphics_monitor"], place)
        return _launch_builds(env, engine, options, log_folder, share, engines)
    if env.num_envs > 1:
        raise SettingsError(
            f"num_envs is {env.num_envs}, but there is only one editor. Give a build with --env."
        )
    # As in mlagents-learn, a config's base_port is for builds: every configuration.yaml has one.
    unused_port = ["base_port"] if env_spec.editor_port != env.base_port else []
    _mention_unused(settings, [*_BUILD_KEYS, "width", "height", *unused_port], "the editor")
    patience = math.inf if _is_default(env, "timeout_wait") else env.timeout_wait
    options = _with_engine(options, engines)
    return Editor(env_spec.editor_port, options, host=env_spec.editor_host, first_play_timeout=patience)


def _engine_of(game: Game, engines: list[EngineChannel] | None) -> list[EngineChannel]:
    """A mock has a time scale only if it listens for one."""
    if engines is None or all(each.channel_id != ENGINE_ID for each in game.side_channels):
        return []
    engines.append(EngineChannel())
    return engines[-1:]


def _with_engine(options: LinkOptions, engines: list[EngineChannel] | None) -> LinkOptions:
    """A channel that a link is given replaces its own, so it has to carry the first settings too."""
    if engines is None or options.engine is None:
        return options
    engines.append(EngineChannel())
    engines[-1].configure(options.engine)
    return dataclasses.replace(options, side_channels=engines[-1:])


def _open_task(task: str, options: Mapping[str, str], env: EnvSettings, share: range) -> Environment:
    if importlib.util.find_spec("gymnasium") is None:
        raise SettingsError("--gym needs Gymnasium. Install Sparring's 'gym' extra.")
    from sparring_bridge.farama.task import GymTask

    try:
        keywords = {key: yaml.safe_load(value) for key, value in options.items()}
    except yaml.YAMLError as error:
        raise SettingsError(
            f"An --option is not a number, a word, a list or true or false: {error}"
        ) from None
    return GymTask(task, len(share) * env.num_areas, env.seed + share.start * env.num_areas, keywords)


def _launch_builds(
    env: EnvSettings,
    engine: EngineSettings,
    options: LinkOptions,
    log_folder: Path | None,
    share: range,
    engines: list[EngineChannel] | None,
) -> Environment:
    assert env.env_path is not None
    if env.base_port + env.num_envs - 1 > _LAST_PORT:
        raise SettingsError(
            f"{env.num_envs} builds from port {env.base_port} pass {_LAST_PORT}. Lower --base-port."
        )
    limits = restart_limits(env)
    poller, builds = make_poller() if len(share) > 1 else None, []
    with contextlib.ExitStack() as on_failure:
        for index in share:
            no_graphics = engine.no_graphics or (engine.no_graphics_monitor and index > 0)
            launch = LaunchOptions(
                Path(env.env_path), env.env_args or (), no_graphics, log_folder, env.timeout_wait, limits
            )
            own_options = _with_engine(dataclasses.replace(options, seed=options.seed + index), engines)
            build = Build(
                launch,
                env.base_port and env.base_port + index,
                own_options,
                index=index,
                poller=poller,
            )
            builds.append(on_failure.enter_context(build))
        on_failure.pop_all()
    return _pooled(builds, poller)


def restart_limits(env: EnvSettings) -> RestartLimits:
    """Return how often one build, or one worker, may be replaced."""
    return RestartLimits(*(getattr(env, key) for key in _RESTART_KEYS))


def _pooled(members: Sequence[Environment], poller: Poller | None = None) -> Environment:
    return members[0] if len(members) == 1 else Pool(members, poller)


def _is_default(section: EnvSettings | EngineSettings, key: str) -> bool:
    return (
        key not in type(section).model_fields
        or getattr(section, key) == type(section).model_fields[key].default
    )


def _mention_unused(settings: RunSettings, keys: Sequence[str], place: str) -> None:
    sections = settings.env_settings, settings.engine_settings
    if unused := [key for key in dict.fromkeys(keys) if not all(_is_default(each, key) for each in sections)]:
        log.warning("These settings do not apply to %s: %s.", place, ", ".join(unused))
