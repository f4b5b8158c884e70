"""One behavior during a run. All of its teams share one policy."""

from __future__ import annotations

import logging
import statistics
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from sparring.algorithms.interface import Decider, Decision, Resources
from sparring.algorithms.registry import TRAINER_TYPES
from sparring.algorithms.restoring import is_sound, learner_arrays, load_part
from sparring.checkpoint import Checkpoint, Header
from sparring.episodes import Episodes
from sparring.experience import Recorder
from sparring.export import ModelFormat
from sparring.run.summary import Summary
from sparring.settings import BehaviorSettings
from sparring.settings.support import naming
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.errors import NonFiniteError

log = logging.getLogger(__name__)

RECENT_EPISODES = 100
EPISODES_TO_JUDGE = 10


class BehaviorRun:
    """Acts, records, learns and keeps score."""

    def __init__(
        self, name: str, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources, *, learns: bool
    ) -> None:
        self.name, self.spec, self.settings = name, spec, settings
        self.learner = TRAINER_TYPES[settings.trainer_type].learner(spec, settings, resources)
        self.learner.follow(0)
        self.policy = self.learner.policy
        self.recorder = Recorder(spec, settings.time_horizon)
        self.summary = Summary()
        self.step = self.first_step = self.summarised_step = self.numbered_step = 0
        """Counts a trajectory's steps when it closes, as `mlagents-learn` does."""
        self.decisions = 0
        self.model_format: ModelFormat = "standard"
        self.best: Header | None = None
        self.unsaved_best: Checkpoint | None = None
        self.is_broken = False
        self._learns = learns
        self._recent_returns: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._trial_total, self._trial_episodes, self._trial_first_serial = 0.0, 0, 0
        self._has_group_rewards = False

    def start_from(self, checkpoint: Checkpoint, *, resume: bool) -> None:
        """Take a checkpoint's networks, and if resuming its place in the run too."""
        load_part(self.policy, checkpoint)
        load_part(self.learner, checkpoint)
        if resume:
            header = checkpoint.header
            self.step = self.first_step = self.summarised_step = self.numbered_step = header.step
            self.policy.version, self.model_format = header.updates, header.model_format
            self.learner.follow(self.progress)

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
        return self.learner.explorer if self.is_learning else self.policy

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
        trajectories, episodes = self.recorder.add(steps, decision.record, self.policy.version)
        for experience in trajectories:
            self.step += experience.size
            if self._learns:
                with naming(self.name, self.settings):
                    self.learner.take(experience)
                self.learner.follow(self.progress)
        return [each for ended in episodes for each in self._score(ended)]

    def _score(self, episodes: Episodes) -> list[float]:
        self.summary.add_episodes(episodes, self.settings.reward_signals["extrinsic"].strength)
        returns: list[float] = episodes.returns.tolist()
        self._recent_returns.extend(returns)
        in_this_lesson = episodes.returns[episodes.serials >= self._trial_first_serial]
        self._trial_total += float(in_this_lesson.sum())
        self._trial_episodes += len(in_this_lesson)
        if not self._has_group_rewards and np.count_nonzero(episodes.group_returns):
            self._has_group_rewards = True
            log.warning("'%s' gets group rewards. They are added to each member's own reward.", self.name)
        return returns

    def begin_lesson(self) -> None:
        """From now on, judge only episodes that begin in the new lesson."""
        self._trial_total, self._trial_episodes, self._trial_first_serial = 0.0, 0, self.recorder.roster.begun

    def judge(self, lessons: Mapping[str, int]) -> None:
        """Keep the networks if the episodes since the last verdict are the best of the latest lesson."""
        score, self.learner.score = self.learner.score, None
        if not self.learner.scores_itself and self._trial_episodes >= EPISODES_TO_JUDGE:
            score = self._trial_total / self._trial_episodes
            self._trial_total, self._trial_episodes = 0.0, 0
        if score is None or self.is_broken:
            return
        best = self.best
        # Where returns have a ceiling, the later of two that reach it has learned for longer.
        if best is None or best.mean_return is None or best.lessons != lessons or score >= best.mean_return:
            self.unsaved_best = self.checkpoint(lessons).with_header(mean_return=score)
            self.best = self.unsaved_best.header

    def update(self, stopping: Callable[[], bool]) -> dict[str, float]:
        """Learn from what was gathered. If that fails in any way, the networks are never saved again."""
        self.is_broken = True
        try:
            stats = self.learner.update(self.progress, stopping)
            if stats and self.settings.hyperparameters.uses_torch and not is_sound(self.policy):
                raise NonFiniteError("an update made the actions NaN or infinite")
        except NonFiniteError as error:
            raise NonFiniteError(
                f"Behavior '{self.name}': at step {self.step:,}, {error}. The last good checkpoint was kept. "
                "Lower learning_rate, or keep rewards and observations near 1; then --resume."
            ) from None
        self.is_broken = False
        self.summary.add_means(stats)
        return stats

    def checkpoint(self, lessons: Mapping[str, int], serial: int = 0) -> Checkpoint:
        """Return a copy of all that resuming needs."""
        header = Header(
            behavior=self.name,
            spec=self.spec,
            settings=self.settings,
            step=self.step,
            updates=self.policy.version,
            lessons=dict(lessons),
            serial=serial,
            model_format=self.model_format,
            mean_return=self.mean_return,
        )
        return Checkpoint(header, learner_arrays(self.learner))
