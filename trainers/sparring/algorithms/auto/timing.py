"""Timing `auto` on made-up steps, to choose its device and its batch size.

Its networks are so small that a GPU can be slower than the CPU, and that a larger batch can cost no time.
"""

from __future__ import annotations

import dataclasses
import math
import time

import numpy as np
import torch

from sparring.algorithms.auto.learner import Auto
from sparring.algorithms.auto.tuning import TUNING
from sparring.policies.base import Resources
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import AutoSettings
from sparring_bridge import BehaviorSpec, SensorKind, Steps

_AGENTS = _HORIZON = 16
_STEPS_PER_UPDATE = 16
GRADIENT_STEPS = _AGENTS * _HORIZON // _STEPS_PER_UPDATE
"""For each `TimedLearner.play`."""
_REPEATS = 3  # the first one loads kernels and fills caches
_MOST_SECONDS = 0.3  # for each, while Unity waits
CPU = torch.device("cpu")


class TimedLearner:
    """A learner with the networks of the settings, in a game of random numbers."""

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        own = {"steps_per_update": _STEPS_PER_UPDATE, "buffer_init_steps": 1, "add_memory": False}
        plain = BehaviorSettings.model_validate({"trainer_type": "auto", "hyperparameters": own})
        settings = plain.model_copy(update={"network_settings": settings.network_settings})
        self._spec, self._rng = spec, np.random.default_rng(0)
        self.learner = Auto(
            spec, settings, dataclasses.replace(resources, rng=self._rng, teacher=None, demos={})
        )
        self._buffer = TrajectoryBuffer(spec, _HORIZON, with_survivors=True)

    def play(self) -> float:
        """Gather the steps for an update, and return the seconds that deciding took."""
        seconds, spec = 0.0, self._spec
        while not self.learner.is_ready:
            seen = [self._rng.integers(256, size=(_AGENTS, *each.shape)) / 255 for each in spec.sensors]
            steps = Steps.asking(np.arange(_AGENTS), seen, spec.actions.choices)
            steps.rewards[:] = self._rng.random(_AGENTS)
            started = time.perf_counter()
            decision = self.learner.exploration_policy.respond(steps)
            seconds += time.perf_counter() - started
            for trajectories in self._buffer.add(steps, decision.actions, decision.outputs)[0]:
                self.learner.add_trajectories(trajectories)
        return seconds

    def update(self, most_seconds: float = math.inf) -> float:
        """Learn from those steps, but stop after so long. Return the seconds for each gradient step."""
        started, optimizer = time.perf_counter(), self.learner.critic_optimizer
        before = optimizer.steps
        # It reads its stats back at the end, and so waits for a GPU.
        self.learner.update(0, lambda: time.perf_counter() - started > most_seconds)
        return (time.perf_counter() - started) / max(1, optimizer.steps - before)


def fit_to_machine(
    spec: BehaviorSpec, settings: BehaviorSettings, lent: Resources, *, may_leave_device: bool
) -> Resources:
    """Return `lent` with the faster of its device and the CPU, and a larger batch if that costs little."""
    assert isinstance(settings.hyperparameters, AutoSettings)
    given = settings.hyperparameters.batch_size
    first, *larger = [given] if given else TUNING.batch_sizes
    best = dataclasses.replace(lent, batch_size=first)
    least = _seconds(spec, settings, best, math.inf)
    if may_leave_device and lent.device != CPU:
        on_cpu = dataclasses.replace(best, device=CPU)
        if (seconds := _seconds(spec, settings, on_cpu, least)) < least:
            best, least = on_cpu, seconds
    if any(sensor.kind is SensorKind.IMAGE for sensor in spec.sensors):
        return best  # even to try a larger batch of images could fill the GPU
    for size in larger:
        doubled, most = dataclasses.replace(best, batch_size=size), TUNING.doubling_cost * least
        if (least := _seconds(spec, settings, doubled, most)) > most:
            break
        best = doubled
    return best


def _seconds(spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources, most: float) -> float:
    """Time deciding and learning for one update. It is cut short once it has taken the `most`."""
    timed, most = TimedLearner(spec, settings, resources), min(most, _MOST_SECONDS)
    return min(timed.play() + GRADIENT_STEPS * timed.update(most) for _ in range(_REPEATS))
