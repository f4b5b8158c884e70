"""A menu item's scene, played in the simulated engine, as an environment."""

import contextlib

import numpy as np

from sparring_bridge import ActionSpec, BehaviorKey, BehaviorSpec, Environment, SensorSpec, Steps, Tick
from sparring_bridge.side_channel.built_in import Aggregation, Stat


def steps_of(message):
    entries, (settings,) = message["entries"], message["settings"]

    def column(name, kind):
        return np.array([entry[name] for entry in entries], kind)

    observations = tuple(
        np.float32(each) for each in zip(*(entry["Observations"] for entry in entries), strict=True)
    )
    allowed, zeros = (
        np.ones((len(entries), sum(settings["branches"])), np.bool_),
        np.zeros(len(entries), np.int64),
    )
    flags = column("Done", np.bool_), column("Interrupted", np.bool_)
    return Steps(
        column("id", np.int64),
        observations,
        column("Reward", np.float32),
        *flags,
        allowed,
        zeros,
        np.float32(zeros),
    )


class Scene(Environment):
    def __init__(self, project, menu, **given):
        self._closing = contextlib.ExitStack()
        self.answer, self.message = self._closing.enter_context(project.talk("PlayScene", menu=menu, **given))
        self.specs, self.log, self._reply = {}, [], {}

    def receive(self, timeout=0):
        stats = []
        while True:
            self.log += self.message["log"]
            stats += [Stat(name, value, Aggregation.AVERAGE) for name, value in self.message["stats"]]
            if self.message["entries"]:
                break
            self.message = self.answer({})
        own = self.settings = self.message["settings"][0]
        sensors = tuple(SensorSpec(name, (size,)) for name, size in own["sensors"])
        self.specs[own["behavior"]] = BehaviorSpec(
            sensors, ActionSpec(own["continuous"], tuple(own["branches"]))
        )
        abandoned = (0,) if self._reply.pop("was_reset", False) else ()
        return Tick({BehaviorKey(own["behavior"]): steps_of(self.message)}, stats, abandoned)

    def send(self, actions):
        rows = [row for each in actions.values() for row in zip(*each, strict=True)]
        reply, self._reply = self._reply, {"was_reset": "reset" in self._reply}
        self.message = self.answer(reply if "reset" in reply else {**reply, "actions": rows})

    def reset(self):
        self._reply["reset"] = True

    def set_parameter(self, name, sampler):
        self._reply.setdefault("parameters", {})[name] = sampler.value

    def close(self):
        self._closing.close()
