"""Refusing, before training starts, a buffer that the machine cannot hold."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

import psutil

from sparring.rollout.observations import observation_bytes
from sparring.settings import BehaviorSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Floats

log = logging.getLogger(__name__)

_USABLE_SHARE = 0.75  # the rest is for the game, the networks and the system
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def machine_memory() -> int:
    """Return the bytes of memory that this machine has, or this container may use."""
    total = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):
        return min(total, int(_CONTAINER_LIMIT.read_text("ascii")))
    return total


def step_bytes(spec: BehaviorSpec, settings: BehaviorSettings, sample: Sequence[Floats] | None = None) -> int:
    """Return the size of one step in a buffer. `sample` is the game's first observations, if it has begun."""
    lstm, actions = settings.network_settings.memory, spec.actions
    size = observation_bytes(spec, sample) + 8 * (actions.continuous + actions.choices)
    return size + 32 + (4 * lstm.memory_size if lstm else 0)  # rewards, row numbers and an LSTM's state


def require_capacity(
    spec: BehaviorSpec, settings: BehaviorSettings, sample: Sequence[Floats], buffer_size: int
) -> None:
    """Raise `UnsuitedError` if the buffer would outgrow memory. `sample` is the game's first observations."""
    size, memory, max_steps = step_bytes(spec, settings, sample), machine_memory(), settings.max_steps
    if buffer_size <= (fitting := int(_USABLE_SHARE * memory / size)):
        # Open trajectories count too, but only a warning is due: episodes may well be shorter than this.
        agents, horizon = len(sample[0]), settings.time_horizon
        if min(buffer_size + agents * horizon, agents * max_steps) > fitting:
            log.warning(
                "If episodes last time_horizon, %s steps, then those of %s agents will not fit in memory. "
                "A time_horizon of %s would.",
                *(f"{each:,}" for each in (horizon, agents, max(1, (fitting - buffer_size) // agents))),
            )
        return
    rounded = int(str(fitting)[:2].ljust(len(str(fitting)), "0"))
    problem = (
        f"buffer_size is {buffer_size:,} steps of {size:,} bytes, or "
        f"{buffer_size * size / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} GB of memory. "
        f"A buffer_size of {rounded} would fit."
    )
    if max_steps > fitting:
        raise UnsuitedError(problem)
    log.warning("%s This run fits only because it ends at max_steps, %s.", problem, f"{max_steps:,}")
