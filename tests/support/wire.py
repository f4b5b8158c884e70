"""The two ends of a real connection, for tests that hold one or both by hand."""

import contextlib
import socket
import sys
import threading
import time

import grpc
import numpy as np

from sparring_bridge import Actions, Steps
from sparring_bridge.core.versions import UnityPackage, parse_version
from sparring_bridge.errors import SparringError
from sparring_bridge.wire import messages
from sparring_mock import make_game
from sparring_mock.player.client import MockPlayer

PATIENCE = 240 if sys.platform == "win32" else 60  # under Wine, loading torch alone can take a minute


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, doing=lambda: time.sleep(0.02)):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        doing()
    return result


class Play(threading.Thread):
    """A mock player in a thread."""

    def __init__(self, port, game="reach", package="3.0.0", wait=0, **options):
        super().__init__(daemon=True)
        posing = UnityPackage(parse_version(package))
        self.player = MockPlayer(lambda seed, areas: make_game(game, options, seed, areas), port, posing)
        self.error, self._wait = None, wait
        self.start()

    def run(self):
        try:
            self.player.play(self._wait)
        except SparringError as error:
            self.error = error


def next_steps(environment):
    """Return the next tick that has entries, with the `abandoned` of any empty ones before it."""
    ticks = []
    wait_until(lambda: ticks and ticks[-1].steps, doing=lambda: ticks.append(environment.receive(0.1)))
    for earlier in ticks[:-1]:
        ticks[-1].abandoned = ticks[-1].abandoned or earlier.abandoned
    return ticks[-1]


def zeros_for(environment, tick):
    specs = environment.specs
    return {
        key: Actions.zeros(steps.decision_count, specs[key.name].actions) for key, steps in tick.steps.items()
    }


def serve_until(environment, condition):
    """Answer with zeros until something has happened."""
    wait_until(condition, doing=lambda: environment.send(zeros_for(environment, environment.receive(0.02))))


def make_steps(ids, observations=None, rewards=0.0, done=False, interrupted=False, choices=0):
    count = len(ids)
    values = np.zeros((count, 1)) if observations is None else np.reshape(observations, (count, -1))
    return Steps(
        ids=np.array(ids, np.int64),
        observations=(values.astype(np.float32),),
        rewards=np.broadcast_to(np.float32(rewards), count).copy(),
        done=np.broadcast_to(np.bool_(done), count).copy(),
        interrupted=np.broadcast_to(np.bool_(interrupted), count).copy(),
        allowed=np.ones((count, choices), np.bool_),
        group_ids=np.zeros(count, np.int64),
        group_rewards=np.zeros(count, np.float32),
    )


def hello(package="3.0.0", communication="1.5.0"):
    introduction = {"package_version": package, "communication_version": communication}
    return messages.Envelope(header={"status": 200}, output={"introduction": introduction})


def vector(*values):
    return {"shape": [len(values)], "floats": {"data": np.float32(values).tobytes()}}


def step_request(entries, key="B?team=0", brain=None):
    request = messages.Envelope(header={"status": 200})
    for entry in entries:
        request.output.step.behaviors[key].entries.add(**{"observations": [vector(0)], **entry})
    if brain is not None:
        request.output.introduction.brains.add(key=key, **brain)
    return request


class Caller(contextlib.AbstractContextManager):
    """Sends single messages, as a Unity that we script."""

    def __init__(self, link, host="127.0.0.1"):
        self._link = link
        self._channel = grpc.insecure_channel(f"{host}:{link.port}", [("grpc.use_local_subchannel_pool", 1)])
        self._call = self._channel.unary_unary("/communicator_objects.UnityToExternalProto/Exchange")

    def begin(self, request):
        return self._call.future(request if isinstance(request, bytes) else request.SerializeToString())

    def exchange(self, request):
        """Send, let the link answer, and return the reply."""
        future = self.begin(request)
        serve_until(self._link, future.done)
        return messages.Envelope.FromString(future.result())

    def connect(self, **versions):
        return self.exchange(hello(**versions)), self.exchange(messages.Envelope(header={"status": 200}))

    def __exit__(self, *error):
        self._channel.close()
