"""`threaded: true`: the game goes on during an update."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from sparring.algorithms.base import Learner
from sparring.policies.base import Policy
from sparring.rollout.trajectories import Trajectories


class Background:
    """Updates run in a thread, while a copy of the policy acts and new experience waits."""

    def __init__(self, learner: Learner, acting: Policy, most_waiting: int) -> None:
        """Past `most_waiting` steps the game waits, so that no step is more than one update old."""
        self.acting = acting
        self._learner, self._most_waiting = learner, most_waiting
        self._update: Future[dict[str, float]] | None = None
        self._waiting: list[Trajectories] = []
        self._waiting_steps = 0
        self.publish()

    @property
    def is_busy(self) -> bool:
        """Whether the learner is the thread's, until `collect`."""
        return self._update is not None

    def publish(self) -> None:
        """Let the copy act as the learner's policy now would."""
        self.acting.load_state(self._learner.policy.state())
        self.acting.version = self._learner.policy.version

    def start(self, update: Callable[[], dict[str, float]]) -> None:
        """Begin an update."""
        executor = ThreadPoolExecutor(1, "update")
        self._update = executor.submit(update)
        executor.shutdown(wait=False)

    def hold(self, experience: Trajectories) -> None:
        """Keep experience until the update is over."""
        self._waiting.append(experience)
        self._waiting_steps += experience.size

    def collect(self, *, wait: bool) -> dict[str, float] | None:
        """Return the stats of an update that has ended, or raise its error."""
        if self._update is None or not (
            wait or self._update.done() or self._waiting_steps > self._most_waiting
        ):
            return None
        update, waiting = self._update, self._waiting
        self._update, self._waiting, self._waiting_steps = None, [], 0
        stats = update.result()
        for experience in waiting:
            self._learner.add_trajectories(experience)
        self.publish()
        return stats
