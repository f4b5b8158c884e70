"""The exceptions of `mlagents_envs`, and which of the bridge's errors each stands for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from sparring_bridge.errors import (
    NonFiniteError,
    ObservationError,
    PlayerError,
    PlayerQuitError,
    PlayerTimeoutError,
    PortInUseError,
    SparringError,
)
from sparring_bridge.side_channel import SideChannel, SideChannels
from sparring_bridge.wire.session import SpecChangedError

UnityException = SparringError
UnityEnvironmentException = PlayerError


class UnityTimeOutException(PlayerTimeoutError):
    """Unity did not connect, or did not answer, within `timeout_wait`."""


class UnityWorkerInUseException(PortInUseError):
    """The port of a `worker_id` is taken."""

    def __init__(self, worker_id: int, port: int | None = None) -> None:
        super().__init__(worker_id, port)  # so that it can be pickled, on its way out of a subprocess

    def __str__(self) -> str:
        worker_id, port = self.args
        return (
            f"The port of worker {worker_id}{'' if port is None else f', {port},'} is in use or reserved. "
            "Close the environment that has it, or give another worker_id or base_port."
        )


class UnityCommunicatorStoppedException(PlayerError):
    """Play was stopped, or the build quit."""


class UnityCommunicationException(SparringError):
    """Unity sent a message on a side channel that only sends."""


class UnityObservationException(SparringError):
    """Observations that do not fit the behavior's specs."""


class UnityActionException(SparringError):
    """Actions that do not fit the behavior's action spec, or its number of agents."""


class UnitySideChannelException(SparringError):
    """A side channel was given something that it cannot send."""


class UnityPolicyException(SparringError):
    """For a script's own policy to raise. `mlagents_envs` never raises it either."""


class NonFiniteStepError(NonFiniteError, RuntimeError):
    """An observation or a reward is NaN or infinite. `mlagents_envs` raises a plain `RuntimeError`."""


@contextlib.contextmanager
def official_exceptions() -> Iterator[None]:
    """Raise the bridge's errors as those that `mlagents_envs` raises for the same fault."""
    try:
        yield
    except PlayerTimeoutError as error:
        raise UnityTimeOutException(str(error)) from None
    except PlayerQuitError as error:
        raise UnityCommunicatorStoppedException(str(error)) from None
    except PlayerError as error:
        if isinstance(error.__cause__, (ObservationError, SpecChangedError)):
            raise UnityObservationException(str(error)) from None
        raise


def require_distinct_ids(channels: Iterable[SideChannel]) -> None:
    """Refuse two channels with one id."""
    try:
        SideChannels(channels)
    except SparringError as error:
        raise UnityEnvironmentException(str(error)) from None
