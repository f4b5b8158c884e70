"""One behavior during a run. Without self-play, all of its teams share one policy."""

from __future__ import annotations

import dataclasses
import logging
import statistics
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from sparring.algorithms.base import Stages, finish
from sparring.algorithms.registry import TRAINER_TYPES
from sparring.checkpoints.format import Checkpoint, Header
from sparring.checkpoints.restoring import is_sound, learner_arrays, load_learner
from sparring.export import ModelFormat
from sparring.networks.state import nest, part_of
from sparring.policies.base import Decider, Decision, Policy, Resources
from sparring.rollout.episodes import Episodes
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.run.background import Background
from sparring.run.summary import Summary
from sparring.self_play.opponents import OpponentPool
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import BatchSettings
from sparring.settings.support import naming
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.errors import NonFiniteError

log = logging.getLogger(__name__)

RECENT_EPISODES = 100
EPISODES_TO_JUDGE = 10
_MOST_WAITING_FOR_REPLAY = 2048


class BehaviorTrainer:
    """Acts, records, learns and keeps score."""

    def __init__(
        self, name: str, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources, *, learns: bool
    ) -> None:
        self.name, self.spec, self.settings = name, spec, settings
        self.learner = TRAINER_TYPES[settings.trainer_type].learner(spec, settings, resources)
        self.learner.set_progress(0)
        self.policy = self.learner.policy
        self.buffer = TrajectoryBuffer(
            spec, settings.time_horizon, with_groupmates=self.learner.needs_groupmates
        )
        self.summary = Summary()
        self.step = self.first_step = self.summarised_step = self.numbered_step = 0
        """Counts a trajectory's steps when it closes, as `mlagents-learn` does."""
        self.decisions = 0
        self.model_format: ModelFormat = "standard"
        self.best: Header | None = None
        self.unsaved_best: Checkpoint | None = None
        self.is_broken = False
        self.on_update: Callable[[str, Mapping[str, float]], None] = lambda name, stats: None
        self._learns = learns
        self._stages: Stages | None = None
        self._recent_returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._trial_total, self._trial_episodes, self._trial_first_serial = 0.0, 0, 0
        self._recent_group_returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._has_group_rewards = settings.trainer_type == "poca"

        def make_policy() -> Policy:
            own = dataclasses.replace(resources, rng=np.random.default_rng(resources.rng.integers(2**63)))
            return TRAINER_TYPES[settings.trainer_type].policy(spec, settings, own)

        self.opponents = self._background = None
        if learns and settings.self_play:
            self.opponents = OpponentPool(
                settings.self_play, make_policy, np.random.default_rng(resources.rng.integers(2**63))
            )
        if learns and settings.threaded and isinstance(settings.hyperparameters, BatchSettings):
            self._background = Background(self.learner, make_policy(), self.most_waiting)

    @property
    def most_waiting(self) -> int:
        """How many steps may be played ahead of the learner."""
        own = self.settings.hyperparameters
        return (
            own.buffer_size
            if isinstance(own, BatchSettings) and not own.replays
            else _MOST_WAITING_FOR_REPLAY
        )

    def start_from(self, checkpoint: Checkpoint, *, resume: bool) -> None:
        """Take a checkpoint's networks, and if resuming its place in the run too."""
        load_learner(self.learner, checkpoint, self.settings)
        if resume:
            header = checkpoint.header
            self.step = self.first_step = self.summarised_step = self.numbered_step = header.step
            self.policy.version, self.model_format = header.updates, header.model_format
            self.learner.set_progress(self.progress)
            if self.opponents and (saved := part_of(checkpoint.arrays, "opponents")):
                self.opponents.load_state(saved)
            elif self.opponents:
                self.opponents.team_step = self.step
                self.opponents.rating = self.opponents.rating if header.elo is None else header.elo
        if self._background:
            self._background.publish()

    @property
    def acting(self) -> Policy:
        """The latest weights that no update is changing."""
        return self._background.acting if self._background else self.policy

    @property
    def elo(self) -> float | None:
        """Its rating, under self-play."""
        return self.opponents.rating if self.opponents else None

    @property
    def mean_group_return(self) -> float | None:
        """Over the latest episodes, if it gets group rewards."""
        return statistics.fmean(self._recent_group_returns) if self._recent_group_returns else None

    def abandon(self, source: int) -> None:
        """Drop the open episodes of one environment from what was recorded."""
        self.buffer.abandon(source)

    @property
    def progress(self) -> float:
        """The share of `max_steps` that is done."""
        return self.step / self.settings.max_steps

    @property
    def is_learning(self) -> bool:
        """A behavior that has finished plays on for those that have not."""
        return self._learns and (self.step < self.settings.max_steps or not self.learner.is_settled)

    @property
    def decider(self) -> Decider:
        """What acts now."""
        return self.learner.exploration_policy if self.is_learning and not self._background else self.acting

    @property
    def is_counted(self) -> bool:
        """Whether its steps and episodes are still recorded."""
        return self.is_learning or not self._learns

    @property
    def mean_return(self) -> float | None:
        """Over the latest episodes."""
        return statistics.fmean(self._recent_returns) if self._recent_returns else None

    def record(self, steps: Steps, decision: Decision) -> list[float]:
        """Take a message's entries and our answer. Return the returns of the episodes that ended."""
        if decision.recorded is not None:
            steps = decision.recorded
            if steps.size == 0:
                return []
        if asked := steps.decision_count:
            self.decisions += asked
            self.summary.add_means(decision.stats, asked)
        version = self.acting.version if decision.version is None else decision.version
        trajectories, episodes = self.buffer.add(steps, decision.actions, decision.outputs, version)
        for experience in trajectories:
            self.step += experience.size
            if self._background and self._background.is_busy:
                self._background.hold(experience)
            elif self._learns:
                with naming(self.name, self.settings):
                    self.learner.add_trajectories(experience)
                self.learner.set_progress(self.progress)
        return [each for ended in episodes for each in self._score(ended)]

    def _score(self, episodes: Episodes) -> list[float]:
        if not self._has_group_rewards and np.count_nonzero(episodes.group_returns):
            self._has_group_rewards = True
            log.warning(
                "'%s' gets group rewards. They are added to each member's own reward; poca shares them out.",
                self.name,
            )
        extrinsic = self.settings.reward_signals.get("extrinsic")
        self.summary.add_episodes(
            episodes, extrinsic.strength if extrinsic else None, has_groups=self._has_group_rewards
        )
        if self._has_group_rewards:
            self._recent_group_returns.extend(episodes.group_returns[~episodes.outlived].tolist())
        returns: list[float] = episodes.returns.tolist()
        self._recent_returns.extend(returns)
        in_this_lesson = (episodes.returns + episodes.group_returns)[
            episodes.serials >= self._trial_first_serial
        ]
        self._trial_total += float(in_this_lesson.sum())
        self._trial_episodes += len(in_this_lesson)
        return returns

    def begin_lesson(self) -> None:
        """From now on, judge only episodes that begin in the new lesson."""
        self._trial_total, self._trial_episodes, self._trial_first_serial = 0.0, 0, self.buffer.tracker.begun

    def judge(self, lessons: Mapping[str, int]) -> None:
        """Keep the networks if the episodes since the last verdict are the best of the latest lesson."""
        score, self.learner.score = self.learner.score, None
        if not self.learner.scores_itself and self._trial_episodes >= EPISODES_TO_JUDGE:
            score = self._trial_total / self._trial_episodes
            self._trial_total, self._trial_episodes = 0.0, 0
        if score is None:
            return
        best = self.best
        record = (
            None
            if best is None or best.lessons != lessons
            else best.elo
            if self.opponents
            else best.mean_return
        )
        # Where returns have a ceiling, the later of two that reach it has learned for longer.
        if record is None or (self.opponents.rating if self.opponents else score) >= record:
            self.settle()
            if not self.is_broken:
                self.unsaved_best = self.checkpoint(lessons).with_header(mean_return=score)
                self.best = self.unsaved_best.header

    def learn(self, stopping: Callable[[], bool], *, in_stages: bool = False) -> bool:
        """Update if that is due, or with `threaded` begin to. Return whether anything was done.

        `in_stages` leaves what no decision needs to later calls, which come while the game computes a step.
        """
        has_ended = self.settle(wait=False)
        if (self._background and self._background.is_busy) or not self.learner.is_ready:
            return self._go_on() or has_ended
        self.settle()
        stages = self._update(self.progress, stopping)
        if self._background:
            self._background.start(lambda: finish(stages))
        else:
            self._stages = stages
            self._go_on()
            self.settle(wait=not in_stages)
        return True

    def _go_on(self) -> bool:
        stages, self._stages = self._stages, None
        if stages:
            try:
                next(stages)
                self._stages = stages
            except StopIteration as end:
                self._hear(end.value)
        return stages is not None

    def settle(self, *, wait: bool = True) -> bool:
        """End any update that is under way. Return whether one in the background ended."""
        while wait and self._go_on():
            pass
        stats = self._background.collect(wait=wait) if self._background else None
        if stats is not None:
            self._hear(stats)
        return stats is not None

    def _hear(self, stats: dict[str, float]) -> None:
        self.summary.add_means(stats)
        self.on_update(self.name, stats)

    def _update(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        """If this fails in any way, the networks are never saved again."""
        self.is_broken = True
        try:
            stats = yield from self.learner.stages(progress, stopping)
            if stats and self.settings.hyperparameters.uses_torch and not is_sound(self.policy):
                raise NonFiniteError("an update made the actions NaN or infinite")
        except NonFiniteError as error:
            raise NonFiniteError(
                f"Behavior '{self.name}': at step {self.step:,}, {error}. The last good checkpoint was kept. "
                "Lower learning_rate, or keep rewards and observations near 1; then --resume."
            ) from None
        self.is_broken = False
        return stats

    def checkpoint(self, lessons: Mapping[str, int], serial: int = 0) -> Checkpoint:
        """Return a copy of all that resuming needs."""
        arrays = {
            **learner_arrays(self.learner),
            **nest(opponents=self.opponents.state() if self.opponents else {}),
        }
        return Checkpoint(self.header(lessons, serial), arrays)

    def header(self, lessons: Mapping[str, int], serial: int = 0) -> Header:
        """Return where it stands."""
        return Header(
            behavior=self.name,
            spec=self.spec,
            settings=self.settings,
            step=self.step,
            updates=self.policy.version,
            lessons=dict(lessons),
            serial=serial,
            model_format=self.model_format,
            mean_return=self.mean_return,
            elo=self.elo,
        )
