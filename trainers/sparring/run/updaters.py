"""The ways to run a learner's updates: at once, in stages between the game's steps, or in a thread."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from sparring.algorithms.base import Learner, Stages, finish
from sparring.policies.base import Decider, Policy
from sparring.rollout.trajectories import Trajectories
from sparring.run.game_clock import GameClock

OnStats = Callable[[dict[str, float]], None]
_SMOOTHING = 0.1


class Updater:
    """Runs each update at once, while the game waits."""

    def __init__(self, learner: Learner, on_stats: OnStats) -> None:
        self._learner, self._on_stats = learner, on_stats
        self.acting_policy = learner.policy
        """The latest weights that no update is changing."""

    @property
    def exploration_policy(self) -> Decider:
        """What acts during training."""
        return self._learner.exploration_policy

    @property
    def is_due(self) -> bool:
        """Whether to `start` an update now."""
        return self._learner.is_ready

    def add(self, trajectories: Trajectories, progress: float) -> None:
        """Give the learner finished trajectories, at this share of `max_steps`."""
        self._learner.add_trajectories(trajectories)
        self._learner.set_progress(progress)

    def start(self, update: Stages) -> None:
        """Begin an update."""
        self._on_stats(finish(update))

    def poll(self) -> bool:
        """Let an unfinished update go on. Return whether that took any work."""
        return False

    def wait(self) -> None:
        """Complete an unfinished update."""


class StagedUpdater(Updater):
    """Updates the policy at once, and the rest (such as the critic) while Unity computes its next steps."""

    _update: Stages | None = None

    def start(self, update: Stages) -> None:
        """Run the first stage."""
        self._update = update
        self.poll()

    def poll(self) -> bool:
        """Run one stage."""
        update, self._update = self._update, None
        if update:
            try:
                next(update)
                self._update = update
            except StopIteration as end:
                self._on_stats(end.value)
        return update is not None

    def wait(self) -> None:
        """Run the remaining stages."""
        while self.poll():
            pass


class PacedUpdater(StagedUpdater):
    """Runs as many stages as fit into the time that Unity takes for its step, and at least one."""

    def __init__(self, learner: Learner, on_stats: OnStats, clock: GameClock) -> None:
        super().__init__(learner, on_stats)
        self._clock, self._stage_seconds = clock, 0.0

    def poll(self) -> bool:
        """Run stages until the game's next message is due."""
        if self._update is None or self._clock.is_measuring:
            return False
        self._learner.has_spare_time = self._stage_seconds < self._clock.spare_seconds
        started = time.perf_counter()
        while super().poll():
            now = time.perf_counter()
            self._stage_seconds += _SMOOTHING * (now - started - self._stage_seconds)
            if now + self._stage_seconds > self._clock.deadline:
                break
            started = now
        return True

    def wait(self) -> None:
        """Run only the stages that the learner cannot do without."""
        self._learner.has_spare_time = False
        while super().poll():
            pass


class ThreadedUpdater(Updater):
    """`threaded: true`. A copy of the policy plays on during an update, for up to `max_steps_ahead` steps."""

    def __init__(self, learner: Learner, on_stats: OnStats, copy: Policy, max_steps_ahead: int) -> None:
        super().__init__(learner, on_stats)
        self.acting_policy, self._max_steps_ahead = copy, max_steps_ahead
        self._update: Future[dict[str, float]] | None = None
        self._queue: list[Trajectories] = []
        self._queued_steps = 0
        self._copy_weights()

    @property
    def exploration_policy(self) -> Decider:
        """The copy, as it plays during training."""
        return self.acting_policy.exploration_policy

    @property
    def is_due(self) -> bool:
        """Never during an update, when only the thread may touch the learner."""
        return self._update is None and self._learner.is_ready

    def add(self, trajectories: Trajectories, progress: float) -> None:
        """During an update, queue them."""
        if self._update is None:
            super().add(trajectories, progress)
        else:
            self._queue.append(trajectories)
            self._queued_steps += trajectories.size

    def start(self, update: Stages) -> None:
        """Start the thread."""
        executor = ThreadPoolExecutor(1, "update")
        self._update = executor.submit(finish, update)
        executor.shutdown(wait=False)

    def poll(self) -> bool:
        """Take the result if it is ready, or if the game is too far ahead."""
        if self._update and (self._update.done() or self._queued_steps > self._max_steps_ahead):
            self.wait()
            return True
        return False

    def wait(self) -> None:
        """Wait for the thread, and raise its error if it had one."""
        if update := self._update:
            queue, self._update, self._queue, self._queued_steps = self._queue, None, [], 0
            stats = update.result()
            for trajectories in queue:
                self._learner.add_trajectories(trajectories)
            self._copy_weights()
            self._on_stats(stats)

    def _copy_weights(self) -> None:
        self.acting_policy.load_state(self._learner.policy.state())
        self.acting_policy.version = self._learner.policy.version
