"""Games that go wrong on purpose. Name one as `tests.support.games:Class`."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from sparring_mock.games.cartpole.game import CartPole
from sparring_mock.games.probes.reach import Reach


class Faulty(Reach):
    class Options(Reach.Options):
        fault: str
        at: int = 50
        once: Path | None = None  # a file that marks the fault as spent
        delay: float = 0

    time = 0

    def _strikes(self, *faults):
        return self.options.fault in faults and self.time >= self.options.at

    def advance(self, actions):
        self.time += 1
        time.sleep(self.options.delay)
        once = self.options.once
        if self._strikes("crash", "hang") and not (once and once.exists()):
            if once:
                once.touch()
            print("NullReferenceException in Puck.Update", file=sys.stderr, flush=True)
            if self.options.fault == "hang":
                time.sleep(600)
            os._exit(3)
        rewards, ended = super().advance(actions)
        if self._strikes("infinite reward", "huge reward"):
            rewards[5] = np.inf if self.options.fault == "infinite reward" else 1e30
        return rewards - 0.2 * self._strikes("decline"), ended

    def observe(self, agents):
        (values,) = super().observe(agents)
        if self._strikes("nan"):
            values[agents == 7, 3] = np.nan
        return [values]


class Overpaid(CartPole):
    def advance(self, actions):
        rewards, ended = super().advance(actions)
        return 1e30 * rewards, ended
