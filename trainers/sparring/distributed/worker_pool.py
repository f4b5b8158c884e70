"""The learner's side of its Ray workers."""

from __future__ import annotations

import logging
import pickle
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import ray

from sparring.distributed.snapshots import Published, Publisher
from sparring.distributed.worker import Rollout, RolloutRequest, Worker, WorkerConfig
from sparring.environments.factory import restart_limits
from sparring.policies.base import Decider, Decision
from sparring.run.collector import Actors, Collector
from sparring.run.options import RunOptions
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Actions, BehaviorKey, Environment, SparringError, Tick
from sparring_bridge.core.pool import adopt_spec
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import PlayerError
from sparring_bridge.side_channel.samplers import Sampler
from sparring_bridge.unity.link import RESEED_STRIDE

log = logging.getLogger(__name__)

_QUIT_SECONDS = 15
_STARTING = "a Ray worker to start"
_ROLLOUTS_PER_BUFFER = 4  # from each worker, so at most a quarter of a buffer is played by older weights
# auto, SAC and DQN update more often than a worker gets a request, so each request would bring new weights.
# They learn from old steps anyway, and lose little if those are played by slightly older weights.
_OFF_POLICY_STEPS_PER_WEIGHTS = 1024


@dataclass
class _WorkerSlot:
    """A share of the environments, and the actor that runs it now."""

    config: WorkerConfig
    actor: Any = None
    restarts: list[float] = field(default_factory=list)
    unsent: dict[str, Sampler] = field(default_factory=dict)
    held: dict[BehaviorKey, Published] = field(default_factory=dict)
    """What the actor has been sent of each policy."""
    needs_reset: bool = False
    waiting_for: str = ""


class WorkerPool(Environment, Collector):
    """Workers answer their own games, and the loop takes their rollouts as they come, tick by tick."""

    def __init__(self, run_options: RunOptions, log_folder: Path | None) -> None:
        self.specs, self.environment = {}, self
        self._env = env = run_options.settings.env_settings
        self._package: UnityPackage | None = None
        self._parameters: dict[str, Sampler] = {}
        self._policies: dict[BehaviorKey, tuple[Decider, BehaviorTrainer]] = {}
        self._publishers: dict[Decider, Publisher] = {}
        self._steps_played = 0
        self._ticks: deque[tuple[Tick, dict[BehaviorKey, Decision]]] = deque()
        self._decisions: dict[BehaviorKey, Decision] = {}
        self._busy: dict[Any, _WorkerSlot] = {}  # by the rollout to come, oldest first
        self._first_notices: set[str] = set()
        count = min(
            env.num_envs, run_options.ray_workers or max(1, int(ray.available_resources().get("CPU", 0)))
        )
        bounds = [env.num_envs * index // count for index in range(count + 1)]
        logs = log_folder.absolute() if log_folder else None
        configs = (
            WorkerConfig(run_options.env_spec, run_options.settings, range(*ends), Path.cwd(), logs)
            for ends in pairwise(bounds)
        )
        self._slots = [_WorkerSlot(config) for config in configs]
        self._idle = list(self._slots)
        log.info("Playing on Ray: %d environments among %d workers.", env.num_envs, count)
        for slot in self._slots:
            self._start_worker(slot)

    @property
    def package(self) -> UnityPackage | None:
        """That of any worker's builds."""
        return self._package

    @property
    def waiting_for(self) -> str:
        """What the first worker waits for, if none plays."""
        return self._slots[0].waiting_for if all(slot.waiting_for for slot in self._slots) else ""

    def _start_worker(self, slot: _WorkerSlot) -> None:
        env = self._env.model_copy(update={"seed": self._env.seed + RESEED_STRIDE * len(slot.restarts)})
        config = slot.config._replace(settings=slot.config.settings.model_copy(update={"env_settings": env}))
        slot.actor = ray.remote(Worker).options(num_cpus=1, scheduling_strategy="SPREAD").remote(config)
        slot.unsent, slot.needs_reset, slot.waiting_for = dict(self._parameters), False, _STARTING
        slot.held = {}

    def _request_rollout(self, slot: _WorkerSlot) -> None:
        policies, weights = {}, []
        for key, role in self._policies.items():
            publisher = self._publisher(*role)
            policies[key] = publisher.changes_since(slot.held.get(key), self._steps_played)
            slot.held[key] = publisher.latest
            weights += [publisher.latest.weights] if policies[key].has_weights else []
        ahead = min(
            (trainer.learner.traits.max_steps_ahead for _, trainer in self._policies.values()), default=0
        )
        decisions = max(1, ahead // (_ROLLOUTS_PER_BUFFER * len(self._slots)))
        request = RolloutRequest(policies, slot.unsent, slot.needs_reset, decisions)
        self._busy[slot.actor.play.remote(request, *weights)] = slot
        slot.unsent, slot.needs_reset = {}, False

    def _publisher(self, decider: Decider, trainer: BehaviorTrainer) -> Publisher:
        if decider not in self._publishers:
            is_on_policy = trainer.learner.traits.rollout_size is not None
            least_steps = 0 if is_on_policy else _OFF_POLICY_STEPS_PER_WEIGHTS
            self._publishers[decider] = Publisher(decider, trainer.settings, least_steps, ray.put)
        return self._publishers[decider]

    def receive(self, timeout: float) -> Tick:
        """Return the next tick of the current rollout, or else wait for a rollout."""
        if not self._ticks:
            while self._idle:
                self._request_rollout(self._idle.pop())
            for ready in ray.wait(list(self._busy), timeout=timeout)[0]:
                self._collect(ready, self._busy.pop(ready))
        tick, self._decisions = self._ticks.popleft() if self._ticks else (Tick(), {})
        return tick

    def _collect(self, ready: Any, slot: _WorkerSlot) -> None:
        try:
            rollout: Rollout = pickle.loads(ray.get(ready))
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, SparringError) else error from None
        except ray.exceptions.RayError as error:
            self._replace(slot, error)
            return
        for level, notice in rollout.notices:
            if notice not in self._first_notices:
                log.log(level, "%s", notice)
        if slot.waiting_for == _STARTING:  # all workers say the same of the settings
            self._first_notices.update(notice for _, notice in rollout.notices)
        for name, spec in rollout.specs.items():
            adopt_spec(self.specs, name, spec, slot.config.share.start)
        self._package, slot.waiting_for = self._package or rollout.package, rollout.waiting_for
        self.is_stale = bool(slot.unsent)
        if not slot.needs_reset:  # else it is of episodes that have been abandoned since
            self._ticks += [*rollout.ticks, (rollout.unanswered, {})] if rollout.unanswered else rollout.ticks
        if rollout.unanswered:
            self._idle.append(slot)
        else:
            self._request_rollout(slot)

    def _replace(self, slot: _WorkerSlot, error: Exception) -> None:
        ray.kill(slot.actor)
        failure, now = f"Ray worker {self._slots.index(slot)} was lost", time.monotonic()
        if refusal := restart_limits(self._env).refusal(slot.restarts, now):
            raise PlayerError(f"{failure}. It is not replaced, because {refusal}. Ray says: {error}")
        log.warning("%s. Another takes its place as soon as the cluster has a CPU free.", failure)
        log.debug("Ray says: %s", error)
        slot.restarts.append(now)
        self._start_worker(slot)
        self._request_rollout(slot)
        self._ticks.append((Tick(abandoned=tuple(slot.config.share), disconnected=True), {}))

    def act(self, tick: Tick, actors: Actors) -> dict[BehaviorKey, Decision]:
        """Return the worker's decisions, and send the actors' weights with later requests."""
        self._policies.update(actors)
        self._steps_played += sum(len(each.actions.discrete) for each in self._decisions.values())
        return self._decisions

    def send(self, actions: Mapping[BehaviorKey, Actions]) -> None:
        """Nothing to send: the worker has already given its actions to its game."""

    def reset(self) -> None:
        """Drop all that is on its way. After a change of teams, the wrong policies played it."""
        self._policies, self._publishers = {}, {}
        self._ticks = deque([(Tick(abandoned=tuple(range(self._env.num_envs))), {})])
        for slot in self._slots:
            slot.needs_reset = True

    def set_parameter(self, name: str, sampler: Sampler) -> None:
        """Send it with each worker's next request."""
        self._parameters[name], self.is_stale = sampler, True
        for slot in self._slots:
            slot.unsent[name] = sampler

    def close(self) -> None:
        """Let the builds quit, and free the CPUs. A worker that never began has nothing to end."""
        closing = [slot.actor.close.remote() for slot in self._slots if slot.waiting_for != _STARTING]
        ray.wait(closing, num_returns=len(closing), timeout=_QUIT_SECONDS)
        for slot in self._slots:
            ray.kill(slot.actor)
