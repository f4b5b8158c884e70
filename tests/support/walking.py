"""For the walks through every setting and flag: a game that notes what reaches it, and what a command leaves.

Run as a script, this is a Unity build of that game.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from sparring_bridge import Actions, ActionSpec, SensorKind
from sparring_bridge.core.versions import UnityPackage
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import GameOptions
from sparring_mock.games.connect_four.game import ConnectFour
from sparring_mock.player.client import MockPlayer

PROBE = "tests.support.walking:Probe"
_NO_EFFECT = re.compile(
    r"no effect|no use for|(does|do) not (support|apply)|(is|are) for |needs --|Leave (it )?out"
)


class Probe(BatchedGame):
    """Pays for repeating a cue of three, and adds the parameter `size`."""

    class Options(GameOptions):
        agents: int = 4
        side: int = 0
        goal: bool = False
        entities: bool = False
        custom: bool = False
        continuous: int = 0
        branches: int = 1  # any second one has a mask
        notes: Path | None = None  # a folder, in which each copy leaves its seed and its agents
        meet: int = 0  # wait for so many copies

    _time = 0

    def __init__(self, options, seed):
        sensors = [Sensor("Camera", (3, options.side, options.side), SensorKind.IMAGE)] * bool(options.side)
        sensors += [Sensor("Custom", (2, 2), SensorKind.OTHER)] * options.custom
        sensors += [Sensor("Entities", (3, 2), SensorKind.ENTITIES)] * options.entities
        sensors += [Sensor("Goal", (2,), is_goal=True)] * options.goal + [Sensor("Vector", (2,))]
        actions = ActionSpec(options.continuous, (3,) * options.branches)
        super().__init__(options, seed, Contract("Probe", tuple(sensors), actions), options.agents)
        self._seed, self._cues, self._ages = seed, *np.zeros((2, self.agents), int)

    def start(self):
        if folder := self.options.notes:
            note(folder, seed=self._seed, num_areas=self.agents)
            deadline = time.monotonic() + 60
            while len(notes(folder)) < self.options.meet:
                assert time.monotonic() < deadline, "the other copies never came"
                time.sleep(0.02)
        return super().start()

    def begin(self, agents):
        self._ages[agents], self._cues[agents] = 0, self.rng.integers(3, size=len(agents))

    def advance(self, actions):
        answers = actions.discrete[:, 0] if self.options.branches else actions.continuous[:, 0].round() + 1
        rewards = (answers == self._cues) + self.parameters.get("size", 0.0)
        self._time += 1
        self._cues, self._ages = self.rng.integers(3, size=self.agents), self._ages + 1
        for name, value in ("Hits", rewards.mean()), ("Misses", -1), ("Time", self._time):
            self.stats.add(name, value)
        return rewards - 0.5, self._ages >= 3 + np.arange(self.agents) % 4

    def allowed(self, agents):
        return np.arange(self.contract.actions.choices) != 3 + self._cues[agents, None]

    def observe(self, agents):
        cues = np.column_stack([self._cues, self._ages % 3])[agents] - 1.0
        shapes = [sensor.frame_shape for sensor in self.contract.sensors[:-1]]
        return [*(self.rng.integers(2, size=(len(agents), *shape)) for shape in shapes), cues]

    @classmethod
    def heuristic(cls, spec):
        def answer(observations, allowed, rng):
            first, actions = observations[0], Actions.zeros(len(allowed), spec.actions)
            actions.discrete[:, 0] = first[:, 0] + 1 if first.ndim == 2 else first[:, :, 0, 1].argmax(axis=1)
            if rng:
                actions.discrete[rng.random(len(allowed)) < 0.3] = 0
            return actions

        return answer


def note(folder, **facts):
    Path(folder).mkdir(exist_ok=True)
    handle, name = tempfile.mkstemp(dir=folder)
    with os.fdopen(handle, "w") as file:
        json.dump(facts, file)
    Path(name).rename(f"{name}.json")


def notes(folder):
    return [json.loads(path.read_bytes()) for path in sorted(Path(folder).glob("*.json"))]


def play(port, folder, arguments=(), wait=0, **options):
    """Be Unity, and note all that the trainer has set by the first step."""

    def make(seed, areas):
        game = Probe(Probe.Options(agents=areas, **options), seed)
        start = game.start

        def start_noting():
            facts = {"seed": seed, "num_areas": areas, "base_port": port, "env_args": list(arguments)}
            note(folder, **facts, **dataclasses.asdict(player.engine.config))
            return start()

        game.start = start_noting
        return game

    player = MockPlayer(make, port, UnityPackage((3, 0, 0)))
    player.play(wait)


@contextlib.contextmanager
def in_new_folder():
    before = Path.cwd()
    os.chdir(tempfile.mkdtemp(dir=before))
    try:
        yield
    finally:
        os.chdir(before)


class SizedBoard(ConnectFour):
    """Leaves a file that is named for the parameter `size`."""

    def start(self):
        Path(f"size-{self.parameters.get('size', 0.0)}").touch()
        return super().start()


def files_left():
    """Digest what was learned, played and drawn, but not what only repeats the settings or the time."""
    import onnx

    from sparring.checkpoints.format import read_checkpoint
    from sparring.report.history import read_history

    found = {}
    for path in (path for path in Path().rglob("*") if path.is_file()):
        name, parts = path.as_posix(), [b""]
        if path.name.startswith("events."):
            curves = sorted(read_history(path.parent).items())
            name, parts = (
                f"{path.parent}/events",
                [repr([(tag, c.steps.tolist()) for tag, c in curves]).encode()],
            )
        elif path.suffix == ".safetensors":
            checkpoint = read_checkpoint(path)
            header = checkpoint.header.model_dump_json(include={"step", "serial", "lessons", "elo"})
            parts = [header.encode(), *(values.tobytes() for _, values in sorted(checkpoint.arrays.items()))]
        elif path.suffix == ".onnx":
            parts = [onnx.load(path).graph.SerializeToString()]
        elif len(path.parts) == 1:
            parts = [path.read_bytes()]
        found[name] = hashlib.sha256(b"".join(parts)).hexdigest()
    return found


def tells(said, *names):
    """Whether one of the messages says that one of `names` does nothing here."""
    spellings = "|".join(re.sub("[-_]", "[-_]", name.lstrip("-")) for name in names)
    messages = re.split(r"^(?:Warning|Error): ", said, flags=re.MULTILINE)[1:]
    return any(_NO_EFFECT.search(each) and re.search(rf"\b({spellings})\b", each) for each in messages)


if __name__ == "__main__":
    play(
        int(sys.argv[sys.argv.index("--mlagents-port") + 1]), os.environ["SPARRING_TEST_NOTES"], sys.argv[1:]
    )
