"""Ways for a script to fail, which work on `mlagents_envs` and on `sparring_bridge.compat` alike."""

import contextlib
import importlib
import socket
import threading

import numpy as np

from sparring_bridge import SparringError
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.side_channel.built_in import ENGINE_ID, PARAMETERS_ID
from sparring_mock.games.probes.reach import Reach
from sparring_mock.player.client import MockPlayer
from tests.support.wire import free_port, wait_until

NAME = "Reach?team=0"


class Script:
    """What a script imports from one of the two packages, and a Unity to play against."""

    def __init__(self, package, stack):
        self.module = lambda name: importlib.import_module(f"{package}.{name}")
        self.open = self.module("environment").UnityEnvironment
        self.engine = self.module("side_channel.engine_configuration_channel").EngineConfigurationChannel
        self.parameters = self.module("side_channel.environment_parameters_channel")
        self._stack = stack

    def connect(self, game=None, package=(3, 0, 0), **keywords):
        port, self.game = free_port(), game or Reach(Reach.Options(agents=2), 0)
        self.player = MockPlayer(lambda seed, areas: self.game, port, UnityPackage(package))
        threading.Thread(target=self._play, args=(port,), daemon=True).start()
        env = self.open(base_port=port, **{"timeout_wait": 30, **keywords})
        self._stack.callback(self._close, env)
        return env

    def _play(self, port):
        def is_open():  # gRPC would try again only after a second
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(is_open)
        with contextlib.suppress(SparringError):
            self.player.play(30)

    def _close(self, env):
        with contextlib.suppress(self.module("exception").UnityEnvironmentException):
            env.close()

    def playing(self, **keywords):
        env = self.connect(**keywords)
        env.reset()
        return env


def steps(env):
    for _ in range(5):
        env.step()


def port_in_use(script):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        script.open(base_port=taken.getsockname()[1])


def play_is_stopped(script):
    env = script.playing()
    script.player.stop()
    steps(env)


def editor_is_paused(script):
    env, resume = script.playing(timeout_wait=3), threading.Event()
    script.game.on_advance = lambda *_: resume.wait(30)
    try:
        steps(env)
    finally:
        resume.set()


def sensor_changes_size(script):
    env, build_request = script.playing(), script.player._request

    def shortened(*arguments):
        request = build_request(*arguments)
        observation = request.output.step.behaviors[NAME].entries[0].observations[0]
        observation.floats.data, observation.shape[0] = observation.floats.data[:4], 1
        return request

    script.player._request = shortened
    steps(env)


def observation_is_nan(script):
    env, observe = script.playing(), script.game.observe
    script.game.observe = lambda agents: [observe(agents)[0] * np.nan]
    steps(env)


def unity_answers_on(channel_id, make_channel):
    def fail(script):
        env, exchange = script.playing(side_channels=[make_channel(script)]), script.player._exchange

        def with_message(request):
            request.output.step.side_channel = channel_id.bytes_le + bytes(4)
            return exchange(request)

        script.player._exchange = with_message
        steps(env)

    return fail


def after_closing(call):
    def fail(script):
        env = script.playing()
        env.close()
        getattr(env, call)()

    return fail


def acting(call):
    def fail(script):
        env = script.playing()
        call(env, env.behavior_specs[NAME].action_spec.empty_action)

    return fail


FAILURES = {
    "a port in use": ("UnityWorkerInUseException", port_in_use),
    "no Play": ("UnityTimeOutException", lambda s: s.open(base_port=free_port(), timeout_wait=0.1)),
    "a pause": ("UnityTimeOutException", editor_is_paused),
    "Stop": ("UnityCommunicatorStoppedException", play_is_stopped),
    "no build": ("UnityEnvironmentException", lambda s: s.open("NoSuchGame", base_port=free_port())),
    "the editor's worker": ("UnityEnvironmentException", lambda s: s.open(None, 1, free_port() - 1)),
    "twin channels": (
        "UnityEnvironmentException",
        lambda s: s.open(base_port=free_port(), side_channels=[s.engine(), s.engine()]),
    ),
    **{
        f"{c} when closed": ("UnityEnvironmentException", after_closing(c))
        for c in ("step", "reset", "close")
    },
    "another size": ("UnityObservationException", sensor_changes_size),
    "NaN": ("RuntimeError", observation_is_nan),
    "engine": ("UnityCommunicationException", unity_answers_on(ENGINE_ID, lambda s: s.engine())),
    "parameters": (
        "UnityCommunicationException",
        unity_answers_on(PARAMETERS_ID, lambda s: s.parameters.EnvironmentParametersChannel()),
    ),
    "a width alone": (
        "UnitySideChannelException",
        lambda s: s.engine().set_configuration_parameters(width=5),
    ),
    "no such behavior": ("UnityActionException", acting(lambda env, zeros: env.get_steps("Reach"))),
    "too many actions": ("UnityActionException", acting(lambda env, zeros: env.set_actions(NAME, zeros(3)))),
    "no such agent": ("IndexError", acting(lambda env, zeros: env.set_action_for_agent(NAME, 9, zeros(1)))),
    "no such step": ("KeyError", acting(lambda env, zeros: env.get_steps(NAME)[0][9])),
}


def raised(package, failure):
    """Return the name of the nearest class, among the package's and Python's own, of what a script gets."""
    with contextlib.ExitStack() as stack:
        script = Script(package, stack)
        try:
            failure(script)
        except Exception as error:
            names = {kind: name for name, kind in vars(script.module("exception")).items() if "Unity" in name}
            names |= {kind: kind.__name__ for kind in (RuntimeError, IndexError, KeyError)}
            kinds = sorted(type(error).__mro__, key=lambda kind: names.get(kind) == "UnityException")
            return next((names[kind] for kind in kinds if kind in names), repr(error))
    return None
