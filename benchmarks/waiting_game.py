"""`reach`, as slow as a real build but with no work to do."""

from __future__ import annotations

import time

from sparring_bridge import Actions
from sparring_bridge.arrays import Bools, Floats
from sparring_mock.games.probes.reach import Reach


class Reach5ms(Reach):
    """Waits 5 ms in each step."""

    class Options(Reach.Options):
        """The copy with `slow_seed` waits 20 times as long."""

        slow_seed: int = -1

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self._seconds = 0.1 if seed == options.slow_seed else 0.005

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Wait, and play."""
        time.sleep(self._seconds)
        return super().advance(actions)


class Reach2ms(Reach):
    """Takes 2 ms for each step."""

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Wait, and play."""
        time.sleep(0.002)
        return super().advance(actions)
