"""What the run loop knows of any trainer type."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from typing import ClassVar, TypeAlias

from sparring.networks.state import State
from sparring.policies.base import Decider, Policy
from sparring.rollout.trajectories import Trajectories
from sparring_bridge import Environment
from sparring_bridge.arrays import Array

Stages: TypeAlias = Generator[None, None, dict[str, float]]


def finish(stages: Stages) -> dict[str, float]:
    """Run an update to its end, and return its stats."""
    while True:
        try:
            next(stages)
        except StopIteration as end:
            return end.value


class Learner(ABC):
    """Takes experience, and changes its policy."""

    policy: Policy
    growing: ClassVar[tuple[str, ...]] = ()
    """The arrays of its state that may have any number of rows."""
    scores_itself: ClassVar[bool] = False
    """Whether it sets `score`, because the returns of its explorer say little of its policy."""
    needs_groupmates: ClassVar[bool] = False
    """Whether its trajectories must hold what the other agents of each group saw and did."""
    is_settled = True
    """False while it has results that its policy does not show yet. It then learns on past `max_steps`."""
    score: float | None = None
    """The policy's mean return, measured since this was last cleared."""

    @property
    def exploration_policy(self) -> Decider:
        """What acts while it learns."""
        return self.policy

    def set_progress(self, progress: float) -> None:  # noqa: B027
        """Hear the share of `max_steps` that is done, at the start and whenever it grows."""

    def control_environment(self, environment: Environment, *, is_alone: bool) -> None:  # noqa: B027
        """Direct the game, after each message. Unless `is_alone`, a reset would disturb other behaviors."""

    def replay_state(self) -> State | None:
        """Return any experience that is to be saved. It is too large for every checkpoint."""
        return None

    def load_replay_state(self, state: Mapping[str, Array]) -> None:  # noqa: B027
        """Take what `replay_state` returned."""

    @abstractmethod
    def add_trajectories(self, experience: Trajectories) -> None:
        """Keep finished trajectories."""

    @property
    @abstractmethod
    def is_ready(self) -> bool:
        """Whether there is enough experience for an update."""

    @abstractmethod
    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn, at this share of `max_steps`, until done or `stopping`. Return stats by TensorBoard tag."""

    def stages(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """Do as `update`. From the first pause on the policy is final, and the game may go on in each."""
        yield from ()
        return self.update(progress, stopping)

    @abstractmethod
    def state(self) -> State:
        """Return a copy of all that learning needs, apart from the policy's own state."""

    @abstractmethod
    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take what `state` returned."""
