"""One Ray actor: it runs some of the environments, and answers them itself."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import logging.handlers
import os
import pickle
import queue
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from sparring import __version__
from sparring.distributed.remote_policy import RemotePolicy
from sparring.distributed.snapshots import PolicyChanges, Snapshot
from sparring.environments.factory import EnvironmentSpec, open_environment
from sparring.policies.base import Decision, Resources
from sparring.rollout.guard import GuardedEnvironment
from sparring.settings import RunSettings
from sparring_bridge import BehaviorKey, BehaviorSpec, Environment, SparringError, Tick
from sparring_bridge.core.steps import SOURCE_SHIFT
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.side_channel.samplers import Sampler

_ROLLOUT_SECONDS = 0.25  # so that a slow game's stats, and its weights, are never much older


class WorkerConfig(NamedTuple):
    """What a worker is to run."""

    env_spec: EnvironmentSpec
    settings: RunSettings
    share: range
    """Which of the run's environments."""
    folder: Path
    """The learner's working folder. A machine that lacks it keeps its players' logs in a temporary one."""
    logs: Path | None
    version: str = __version__


class RolloutRequest(NamedTuple):
    """How to play the next rollout."""

    policies: dict[BehaviorKey, PolicyChanges]
    parameters: dict[str, Sampler]
    """Those that have changed."""
    reset: bool
    decisions: int


class Rollout(NamedTuple):
    """What a worker played for one request. Ids are the run's, not the worker's."""

    ticks: list[tuple[Tick, dict[BehaviorKey, Decision]]]
    unanswered: Tick | None
    """Entries of a new behavior or team. They come again once a request has brought its policy."""
    specs: dict[str, BehaviorSpec]
    package: UnityPackage | None
    waiting_for: str
    notices: list[tuple[int, str]]


class Worker:
    """Plays one rollout for each request. Between requests its games wait, as they do for any trainer."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._environment: Environment | None = None
        self._policies: dict[BehaviorKey, RemotePolicy] = {}
        self._snapshots: dict[BehaviorKey, Snapshot] = {}  # also of teams that its games have yet to show
        self._held: Tick | None = None
        self._records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()

    def _open(self) -> Environment:
        """Not done in the constructor, whose errors Ray reports as a death."""
        config = self._config
        if config.version != __version__:
            raise SparringError(
                f"A Ray worker has Sparring {__version__}. Install {config.version} there too."
            )
        torch.set_num_threads(1)
        for name in ("sparring", "sparring_bridge", "sparring_mock"):
            logging.getLogger(name).propagate = False  # a task's library may have set up the root logger
            logging.getLogger(name).setLevel(logging.INFO)
            logging.getLogger(name).addHandler(logging.handlers.QueueHandler(self._records))
        logs = None
        with contextlib.suppress(OSError):
            os.chdir(config.folder)
            logs = config.logs
        return GuardedEnvironment(
            open_environment(config.env_spec, config.settings, logs, config.share), logs_faults=False
        )

    def play(self, request: RolloutRequest, *weights: bytes) -> bytes:
        """Return a pickled `Rollout`. Given its thousands of small arrays, Ray would store each by itself.

        Ray fetches `weights` from its object store: one for each policy that `has_weights`, in their order.
        """
        environment = self._environment = self._environment or self._open()
        for name, sampler in request.parameters.items():
            environment.set_parameter(name, sampler)
        if request.reset:
            environment.reset()
        stored = iter(weights)
        for key, changes in request.policies.items():
            own = next(stored) if changes.has_weights else None
            self._snapshots[key] = changes.applied_to(self._snapshots.get(key), own)
            if key in self._policies:
                self._policies[key].follow(self._snapshots[key])
        ticks, decided, deadline = [], 0, time.monotonic() + _ROLLOUT_SECONDS
        while decided < request.decisions and (left := deadline - time.monotonic()) > 0:
            tick, self._held = self._held or environment.receive(left), None
            if tick.steps.keys() - request.policies.keys():
                self._held = tick
                break
            with np.errstate(over="ignore"):
                decisions = self._decide(tick, environment)
            environment.send({key: decision.actions for key, decision in decisions.items()})
            decided += sum(len(decision.actions.discrete) for decision in decisions.values())
            ticks += [(self._renumbered(tick), decisions)] if tick else []
        unanswered = self._renumbered(Tick(self._held.steps)) if self._held else None
        records = [self._records.get() for _ in range(self._records.qsize())]
        notices = [(record.levelno, record.getMessage()) for record in records]
        state = environment.specs, environment.package, environment.waiting_for
        return pickle.dumps(Rollout(ticks, unanswered, *state, notices))

    def _decide(self, tick: Tick, environment: Environment) -> dict[BehaviorKey, Decision]:
        for key, policy in self._policies.items():
            for agents in tick.abandoned_by(key.name):
                policy.abandon(agents)
        for key in tick.steps:
            if key not in self._policies:
                config, spec, snapshot = self._config, environment.specs[key.name], self._snapshots[key]
                seed = config.settings.env_settings.seed, config.share.start, snapshot.version
                rng = np.random.default_rng([*seed, zlib.crc32(str(key).encode())])
                self._policies[key] = RemotePolicy(spec, snapshot, Resources(rng, torch.device("cpu")))
        return {key: self._policies[key].respond(steps) for key, steps in tick.steps.items()}

    def _renumbered(self, tick: Tick) -> Tick:
        first = self._config.share.start
        steps = {key: each.renumbered(first) for key, each in tick.steps.items()}
        offset, abandoned = first << SOURCE_SHIFT, tuple(first + each for each in tick.abandoned)
        dropped = {name: frozenset(offset + each for each in ids) for name, ids in tick.dropped.items()}
        return dataclasses.replace(tick, steps=steps, abandoned=abandoned, dropped=dropped)

    def close(self) -> None:
        """End its games."""
        if self._environment:
            self._environment.close()
