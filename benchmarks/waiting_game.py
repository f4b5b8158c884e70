"""Mocks that are as slow as a real build, but have no more work to do."""

from __future__ import annotations

import time
from collections.abc import Mapping

from sparring_bridge import Actions, BehaviorKey
from sparring_bridge.arrays import Bools, Floats
from sparring_mock.batched import BatchedGame
from sparring_mock.game import Entries
from sparring_mock.games.hummingbird.game import Hummingbird
from sparring_mock.games.kart.game import Kart
from sparring_mock.games.probes.reach import Reach
from sparring_mock.games.push.game import Push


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


class _Paced(BatchedGame):
    """Waits out the rest of 8 ms in each step: with 16 agents, the 2,000 steps a second of a usual scene."""

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        due = time.perf_counter() + 0.008
        entries = super().step(actions)
        time.sleep(max(0, due - time.perf_counter()))
        return entries


class Hummingbird8ms(_Paced, Hummingbird):
    """`hummingbird` at that pace."""


class Kart8ms(_Paced, Kart):
    """`kart` at that pace."""


class Push8ms(_Paced, Push):
    """`push` at that pace."""
