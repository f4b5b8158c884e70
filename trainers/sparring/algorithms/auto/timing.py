"""Timing `auto` on made-up steps. Its networks are so small that a GPU can be slower than the CPU."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

import numpy as np
import torch

from sparring.algorithms.auto.learner import Auto
from sparring.policies.base import Resources
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import AutoSettings
from sparring_bridge import BehaviorSpec, Steps

_AGENTS = _HORIZON = 16
_STEPS_PER_UPDATE = 16
GRADIENT_STEPS = _AGENTS * _HORIZON // _STEPS_PER_UPDATE
"""For each `TimedLearner.play`."""
_REPEATS = 3  # the first one loads kernels and fills caches


class TimedLearner:
    """A learner with the networks and the batch size of the settings, in a game of random numbers."""

    def __init__(
        self, spec: BehaviorSpec, settings: BehaviorSettings, device: torch.device, threads: int
    ) -> None:
        assert isinstance(settings.hyperparameters, AutoSettings)
        own = {
            "batch_size": settings.hyperparameters.batch_size,
            "steps_per_update": _STEPS_PER_UPDATE,
            "buffer_init_steps": 1,
            "add_memory": False,
        }
        plain = BehaviorSettings.model_validate({"trainer_type": "auto", "hyperparameters": own})
        settings = plain.model_copy(update={"network_settings": settings.network_settings})
        self._spec, self._rng = spec, np.random.default_rng(0)
        self.learner = Auto(spec, settings, Resources(self._rng, device, threads))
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


def fastest_device(
    spec: BehaviorSpec, settings: BehaviorSettings, devices: Sequence[torch.device], threads: int
) -> torch.device:
    """Return where it decides and learns soonest. A device is cut off once it has lost to an earlier one."""
    best, least = devices[0], math.inf
    for device in devices:
        timed = TimedLearner(spec, settings, device, threads)
        seconds = min(timed.play() + GRADIENT_STEPS * timed.update(least) for _ in range(_REPEATS))
        if seconds < least:
            best, least = device, seconds
    return best
