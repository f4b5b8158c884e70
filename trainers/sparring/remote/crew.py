"""The learner's side of its Ray workers."""

from __future__ import annotations

import logging
import pickle
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import ray

from sparring.algorithms.copies import Snapshot, policy_of
from sparring.algorithms.interface import Decider, Decision
from sparring.remote.worker import Batch, Order, Post, Worker
from sparring.run.behavior import BehaviorRun
from sparring.run.plan import Plan
from sparring.run.venue import Venue
from sparring.where import restart_limits
from sparring_bridge import BehaviorKey, SparringError, Tick
from sparring_bridge.errors import PlayerError
from sparring_bridge.pool import adopt_spec
from sparring_bridge.samplers import Sampler
from sparring_bridge.unity.link import RESEED_STRIDE
from sparring_bridge.versions import UnityPackage

log = logging.getLogger(__name__)

_SNAPSHOT_SECONDS = 0.1  # a normalizer, an opponent or the exploration can change without an update
_QUIT_SECONDS = 15
_STARTING = "a Ray worker to start"
_BATCHES_PER_BUFFER = 4  # from each worker, so at most a quarter of a buffer is played by older weights


@dataclass
class _Seat:
    """A share of the environments, and the actor that runs it now."""

    post: Post
    actor: Any = None
    restarts: list[float] = field(default_factory=list)
    unsent: dict[str, Sampler] = field(default_factory=dict)
    owes_reset: bool = False
    waiting_for: str = ""


class Crew(Venue):
    """Each worker has one order at a time, and batches are taken as they come, so none waits for another."""

    def __init__(self, plan: Plan, log_folder: Path | None) -> None:
        self.specs = {}
        self._env = env = plan.settings.env_settings
        self._package: UnityPackage | None = None
        self._parameters: dict[str, Sampler] = {}
        self._cast: dict[BehaviorKey, tuple[Decider, BehaviorRun]] = {}
        self._snapshots: dict[Decider, tuple[float, Snapshot]] = {}
        self._turns: deque[tuple[Tick, dict[BehaviorKey, Decision]]] = deque()
        self._decisions: dict[BehaviorKey, Decision] = {}
        self._busy: dict[Any, _Seat] = {}  # by the batch to come, oldest first
        self._first_notices: set[str] = set()
        count = min(env.num_envs, plan.ray_workers or max(1, int(ray.available_resources().get("CPU", 0))))
        bounds = [env.num_envs * index // count for index in range(count + 1)]
        logs = log_folder.absolute() if log_folder else None
        posts = (Post(plan.where, plan.settings, range(*ends), Path.cwd(), logs) for ends in pairwise(bounds))
        self._seats = [_Seat(post) for post in posts]
        self._idle = list(self._seats)
        log.info("Playing on Ray: %d environments among %d workers.", env.num_envs, count)
        for seat in self._seats:
            self._hire(seat)

    @property
    def package(self) -> UnityPackage | None:
        """That of any worker's builds."""
        return self._package

    @property
    def waiting_for(self) -> str:
        """What the first worker waits for, if none plays."""
        return self._seats[0].waiting_for if all(seat.waiting_for for seat in self._seats) else ""

    def _hire(self, seat: _Seat) -> None:
        env = self._env.model_copy(update={"seed": self._env.seed + RESEED_STRIDE * len(seat.restarts)})
        post = seat.post._replace(settings=seat.post.settings.model_copy(update={"env_settings": env}))
        seat.actor = ray.remote(Worker).options(num_cpus=1, scheduling_strategy="SPREAD").remote(post)
        seat.unsent, seat.owes_reset, seat.waiting_for = dict(self._parameters), False, _STARTING

    def _order(self, seat: _Seat) -> None:
        cast = {key: self._snapshot(*role) for key, role in self._cast.items()}
        ahead = min((behavior.most_waiting for _, behavior in self._cast.values()), default=0)
        decisions = max(1, ahead // (_BATCHES_PER_BUFFER * len(self._seats)))
        self._busy[seat.actor.play.remote(Order(cast, seat.unsent, seat.owes_reset, decisions))] = seat
        seat.unsent, seat.owes_reset = {}, False

    def _snapshot(self, decider: Decider, behavior: BehaviorRun) -> Snapshot:
        now, (then, snapshot) = time.monotonic(), self._snapshots.get(decider, (0, None))
        if not snapshot or snapshot.version != policy_of(decider).version or now - then > _SNAPSHOT_SECONDS:
            snapshot = Snapshot.of(decider, behavior.settings)
            self._snapshots[decider] = now, snapshot
        return snapshot

    def receive(self, timeout: float) -> Tick:
        """Return the next tick of the current batch, or else wait for a batch."""
        if not self._turns:
            while self._idle:
                self._order(self._idle.pop())
            for ready in ray.wait(list(self._busy), timeout=timeout)[0]:
                self._collect(ready, self._busy.pop(ready))
        tick, self._decisions = self._turns.popleft() if self._turns else (Tick(), {})
        return tick

    def _collect(self, ready: Any, seat: _Seat) -> None:
        try:
            batch: Batch = pickle.loads(ray.get(ready))
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, SparringError) else error from None
        except ray.exceptions.RayError as error:
            self._replace(seat, error)
            return
        for level, notice in batch.notices:
            if notice not in self._first_notices:
                log.log(level, "%s", notice)
        if seat.waiting_for == _STARTING:  # all workers say the same of the settings
            self._first_notices.update(notice for _, notice in batch.notices)
        for name, spec in batch.specs.items():
            adopt_spec(self.specs, name, spec, seat.post.share.start)
        self._package, seat.waiting_for = self._package or batch.package, batch.waiting_for
        self.is_late = bool(seat.unsent)
        if not seat.owes_reset:  # else it is of episodes that have been abandoned since
            self._turns += [*batch.turns, (batch.question, {})] if batch.question else batch.turns
        if batch.question:
            self._idle.append(seat)
        else:
            self._order(seat)

    def _replace(self, seat: _Seat, error: Exception) -> None:
        ray.kill(seat.actor)
        failure, now = f"Ray worker {self._seats.index(seat)} was lost", time.monotonic()
        if refusal := restart_limits(self._env).refusal(seat.restarts, now):
            raise PlayerError(f"{failure}. It is not replaced, because {refusal}. Ray says: {error}")
        log.warning("%s. Another takes its place as soon as the cluster has a CPU free.", failure)
        log.debug("Ray says: %s", error)
        seat.restarts.append(now)
        self._hire(seat)
        self._order(seat)
        self._turns.append((Tick(abandoned=tuple(seat.post.share), disconnected=True), {}))

    def appoint(self, key: BehaviorKey, decider: Decider, behavior: BehaviorRun) -> None:
        """Send its snapshots with the orders."""
        self._cast[key] = decider, behavior

    def decisions(self) -> dict[BehaviorKey, Decision]:
        """Return those that the worker made."""
        return self._decisions

    def reset(self) -> None:
        """Drop all that is on its way. After a change of teams, the wrong policies played it."""
        self._cast, self._snapshots = {}, {}
        self._turns = deque([(Tick(abandoned=tuple(range(self._env.num_envs))), {})])
        for seat in self._seats:
            seat.owes_reset = True

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Send it with each worker's next order."""
        self._parameters[name], self.is_late = sampler, True
        for seat in self._seats:
            seat.unsent[name] = sampler

    def close(self) -> None:
        """Let the builds quit, and free the CPUs. A worker that never began has nothing to end."""
        closing = [seat.actor.close.remote() for seat in self._seats if seat.waiting_for != _STARTING]
        ray.wait(closing, num_returns=len(closing), timeout=_QUIT_SECONDS)
        for seat in self._seats:
            ray.kill(seat.actor)
