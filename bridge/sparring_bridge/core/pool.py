"""Several environments behind one interface, served as they become ready."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sparring_bridge.core.environment import Environment, Tick, require_answers
from sparring_bridge.core.specs import BehaviorKey, BehaviorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import PlayerError
from sparring_bridge.side_channel.samplers import Sampler
from sparring_bridge.wire.listener import Poller


def adopt_spec(specs: dict[str, BehaviorSpec], name: str, spec: BehaviorSpec, source: int) -> None:
    """Add a behavior as one environment has it, unless another has it differently."""
    known = specs.setdefault(name, spec)
    if spec is not known and spec != known and (changes := spec.changes_since(known)):
        raise PlayerError(
            f"Environment {source} disagrees with the others about behavior '{name}': "
            f"{'; '.join(changes)}. All environments must run the same scene."
        )


class Pool(Environment):
    """Joins the entries of whichever members are ready, so that one inference serves them all.

    Builds must have been given the same `poller`, so that they can be waited for together.
    """

    def __init__(self, members: Sequence[Environment], poller: Poller | None = None) -> None:
        self.specs = {}
        self._members = list(members)
        self._poller: Poller | threading.Event = poller or threading.Event()
        self._waiting: dict[int, dict[BehaviorKey, int]] = {}

    @property
    def package(self) -> UnityPackage | None:
        """The package of the first member that has connected."""
        return next((member.package for member in self._members if member.package), None)

    @property
    def waiting_for(self) -> str:
        """What the first stalled member waits for."""
        return next((member.waiting_for for member in self._members if member.waiting_for), "")

    def receive(self, timeout: float) -> Tick:
        """Wait for at least one member, and take all that are ready by then."""
        deadline = time.monotonic() + timeout
        while True:
            self._poller.clear()
            ticks = {index: tick for index, member in enumerate(self._members) if (tick := member.receive(0))}
            if ticks or not self._poller.wait(max(0.0, deadline - time.monotonic())):
                return self._merge(ticks)

    def _merge(self, ticks: Mapping[int, Tick]) -> Tick:
        merged = Tick()
        parts: dict[BehaviorKey, list[Steps]] = defaultdict(list)
        self._waiting = {}
        for index, tick in ticks.items():
            self._waiting[index] = {key: steps.decision_count for key, steps in tick.steps.items()}
            for key, steps in tick.steps.items():
                adopt_spec(self.specs, key.name, self._members[index].specs[key.name], index)
                parts[key].append(steps.renumbered(index))
            merged.stats += tick.stats
            merged.abandoned += (index,) if tick.abandoned else ()
            merged.disconnected |= tick.disconnected
        merged.steps = {key: Steps.join(steps) for key, steps in parts.items()}
        return merged

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Split the actions among the members whose agents asked for them."""
        totals: dict[BehaviorKey, int] = defaultdict(int)
        shares: dict[int, dict[BehaviorKey, slice]] = {index: {} for index in self._waiting}
        for index, counts in self._waiting.items():
            for key, count in counts.items():
                if count:
                    shares[index][key] = slice(totals[key], totals[key] + count)
                totals[key] += count
        require_answers(totals, actions, self.specs)
        for index, share in shares.items():
            self._members[index].send({key: actions[key].take(rows) for key, rows in share.items()})
        self._waiting = {}

    def reset(self) -> None:
        """Reset every member, each at its next turn."""
        for member in self._members:
            member.reset()

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Set the parameter in every member."""
        for member in self._members:
            member.set_parameter(name, sampler)

    def close(self) -> None:
        """Close every member, even if one fails to. They all start quitting before any is waited for."""
        with contextlib.ExitStack() as closing:
            for member in self._members:
                closing.callback(member.close)
            for member in self._members:
                member.hang_up()
