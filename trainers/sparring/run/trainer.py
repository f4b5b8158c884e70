"""One behavior during a run. Without self-play, all of its teams share one policy."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Callable, Mapping

import numpy as np

from sparring.algorithms.base import Stages, make_learner, make_policy
from sparring.checkpoints.format import Checkpoint, Header
from sparring.checkpoints.restoring import is_sound, learner_arrays, load_learner
from sparring.export import ModelFormat
from sparring.networks.state import nest, part_of
from sparring.policies.base import Decider, Decision, Policy, Resources
from sparring.rollout.episodes import Episodes
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.run.best_model import BestModel
from sparring.run.game_clock import GameClock
from sparring.run.plateau_score import ScoredPlateau
from sparring.run.recent_return import Episode, RecentReturn
from sparring.run.summary import Summary
from sparring.run.updaters import PacedUpdater, StagedUpdater, ThreadedUpdater, Updater
from sparring.self_play.opponents import OpponentPool
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import BatchSettings
from sparring.settings.support import naming
from sparring_bridge import BehaviorSpec, Steps
from sparring_bridge.core.steps import Agents
from sparring_bridge.errors import NonFiniteError

log = logging.getLogger(__name__)

_OFF_POLICY_STEPS_AHEAD = 2048


class BehaviorTrainer:
    """Joins a behavior's trajectory buffer, learner, statistics and best model."""

    def __init__(
        self,
        name: str,
        spec: BehaviorSpec,
        settings: BehaviorSettings,
        resources: Resources,
        start: Checkpoint | None = None,
        *,
        learns: bool,
        resume: bool = False,
        clock: GameClock | None = None,
    ) -> None:
        """`start` gives the networks, and with `resume` the step too. A `clock` stages the updates."""
        self.name, self.spec, self.settings = name, spec, settings
        self._resources, self._learns = resources, learns
        if not (learns or settings.has_max_steps):  # playing has no plateau to end it
            self.settings = settings.model_copy(update={"max_steps": BehaviorSettings().max_steps})
        self.learner = make_learner(spec, settings, resources)
        self.learner.set_progress(0)
        self.policy = self.learner.policy
        groupmates, terminal = self.learner.needs_groupmates, self.learner.needs_terminal_observations
        self.buffer = TrajectoryBuffer(
            spec,
            settings.time_horizon,
            with_groupmates=groupmates,
            with_terminal=terminal,
            with_survivors=self.learner.needs_survivors,
        )
        self.step = start.step if start and resume else 0
        """Counts a trajectory's steps when it closes, as `mlagents-learn` does."""
        self.first_step = self.last_summary_step = self.last_checkpoint_step = self.step
        self.decisions = self.bad_frames = 0
        self.is_untrained = start is None or (resume and start.step == 0)
        """Whether it began with random weights."""
        self.model_format: ModelFormat = "standard"
        self.is_broken = False
        """An update failed or is unfinished, so the networks must not be saved."""
        self.on_update: Callable[[str, dict[str, float]], None] = lambda name, stats: None
        self.summary = Summary()
        self.best_model = BestModel(self._snapshot)
        self.recent = RecentReturn(self.buffer.tracker, settings.summary_freq)
        self._has_group_rewards = settings.trainer_type == "poca"
        self.plateau = None if settings.has_max_steps or not learns else ScoredPlateau(self.step)
        self.opponents = None
        if learns and settings.self_play:
            self.opponents = OpponentPool(settings.self_play, self._new_policy, self._new_rng())
        if start:
            load_learner(self.learner, start, settings)
        if start and resume:
            self._resume(start)
        self.updater = (StagedUpdater if clock else Updater)(self.learner, self._report_update)
        if clock and self.learner.uses_spare_time:
            self.updater = PacedUpdater(self.learner, self._report_update, clock)
        if learns and settings.threaded and isinstance(settings.hyperparameters, BatchSettings):
            self.updater = ThreadedUpdater(
                self.learner, self._report_update, self._new_policy(), self.max_steps_ahead
            )

    def _new_rng(self) -> np.random.Generator:
        return np.random.default_rng(self._resources.rng.integers(2**63))

    def _new_policy(self) -> Policy:
        resources = dataclasses.replace(self._resources, rng=self._new_rng())
        return make_policy(self.spec, self.settings, resources)

    def _resume(self, checkpoint: Checkpoint) -> None:
        header = checkpoint.header
        self.policy.version, self.model_format = header.updates, header.model_format
        self.learner.set_progress(self.progress)
        if self.opponents and (saved := part_of(checkpoint.arrays, "opponents")):
            self.opponents.load_state(saved)
        elif self.opponents:
            self.opponents.team_step = self.step
            self.opponents.rating = self.opponents.rating if header.elo is None else header.elo

    @property
    def max_steps_ahead(self) -> int:
        """How many steps may be played with weights that an update is about to replace."""
        own = self.settings.hyperparameters
        if isinstance(own, BatchSettings) and not own.replays:
            return own.buffer_size
        return _OFF_POLICY_STEPS_AHEAD

    @property
    def progress(self) -> float:
        """The share of `max_steps` that is done."""
        return self.step / self.settings.max_steps

    @property
    def is_learning(self) -> bool:
        """False once it has had its `max_steps`. It then plays on while other behaviors train."""
        return self._learns and (self.step < self.settings.max_steps or not self.learner.is_settled)

    @property
    def is_finished(self) -> bool:
        """Whether it has had its `max_steps`, or without any, whether its return has stopped rising."""
        return self.plateau.is_reached if self.plateau else self.progress >= 1 and not self.is_learning

    @property
    def is_recording(self) -> bool:
        """Whether its steps and episodes are still counted."""
        return self.is_learning or not self._learns

    @property
    def is_checkpoint_due(self) -> bool:
        """Whether another `checkpoint_interval` has passed."""
        interval = self.settings.checkpoint_interval
        return self.step // interval > self.last_checkpoint_step // interval

    @property
    def acting_policy(self) -> Policy:
        """The latest weights that no update is changing."""
        return self.updater.acting_policy

    @property
    def decider(self) -> Decider:
        """What acts now."""
        return self.updater.exploration_policy if self.is_learning else self.acting_policy

    @property
    def elo(self) -> float | None:
        """Its rating, under self-play."""
        return self.opponents.rating if self.opponents else None

    @property
    def recent_return(self) -> float | None:
        """The own return plus the group's, over the recent episodes."""
        return estimate.total if (estimate := self.recent.estimate) else None

    @property
    def mean_return(self) -> float | None:
        """The own part of `recent_return`."""
        return estimate.own if (estimate := self.recent.estimate) else None

    @property
    def mean_group_return(self) -> float | None:
        """The group's part of `recent_return`, if it gets group rewards."""
        return estimate.group if self._has_group_rewards and (estimate := self.recent.estimate) else None

    @property
    def best(self) -> Header | None:
        """The header of the best model."""
        return self.best_model.header

    def record(self, steps: Steps, decision: Decision) -> list[Episode]:
        """Take a message's entries and their answer. Return the episodes that now count for lessons."""
        if decision.recorded is not None:
            steps = decision.recorded
            if steps.size == 0:
                return []
        if asked := steps.decision_count:
            self.decisions += asked
            self.summary.add_means(decision.stats, asked)
        closed, episodes = self.buffer.add(steps, decision.actions, decision.outputs)
        for trajectories in closed:
            self.step += trajectories.size
            if self.plateau:
                self.plateau.add_rewards(trajectories)
            if self._learns:
                with naming(self.name, self.settings):
                    self.updater.add(trajectories, self.progress)
        for ended in episodes:
            self._add_episodes(ended)
        return self.recent.add(episodes, self.first_step + self.decisions)

    def _add_episodes(self, episodes: Episodes) -> None:
        if not self._has_group_rewards and np.count_nonzero(episodes.group_returns):
            self._has_group_rewards = True
            if not self.learner.needs_survivors:
                advice = "They are added to each member's own reward; poca shares them out."
                log.warning("'%s' gets group rewards. %s", self.name, advice)
        extrinsic = self.settings.reward_signals.get("extrinsic")
        self.summary.add_episodes(
            episodes, extrinsic.strength if extrinsic else None, has_groups=self._has_group_rewards
        )

    def abandon(self, agents: Agents) -> None:
        """Drop the open episodes of some agents."""
        self.decider.abandon(agents)
        self.recent.abandon(agents)
        self.buffer.abandon(agents)

    def update_best(self, lessons: Mapping[str, int]) -> None:
        """Choose the best model anew."""
        score, self.learner.score = self.learner.score, None
        if score is not None:
            self.best_model.offer_score(score, lessons)
        if self.learner.scores_itself or (estimate := self.recent.estimate) is None:
            return
        if self.opponents:
            # The return depends on the opponent. Against another behavior, so does the ELO: the side that the
            # game favours less loses rating while it improves, so its latest weights are the safest choice.
            self.best_model.offer_elo(self.elo if self.opponents.plays_itself else None, estimate, lessons)
        else:
            self.best_model.offer_return(estimate, lessons)

    def check_plateau(self, lessons: Mapping[str, int]) -> None:
        """Give the plateau a score, if one is due."""
        if self.plateau and self.plateau.is_due(self.step):
            played, is_searching = self.first_step + self.decisions, self.learner.is_searching
            self.plateau.check(
                self.step, played, self.recent.estimate, self.elo, lessons, is_searching=is_searching
            )

    def update(self, stopping: Callable[[], bool]) -> bool:
        """Start an update if one is due, or go on with an unfinished one. Return whether there was work."""
        has_worked = self.updater.poll()
        if not self.updater.is_due:
            return has_worked
        self.updater.wait()
        if not (self.opponents or self.learner.scores_itself) and (estimate := self.recent.estimate):
            steps_left = min(-self.step % self.settings.summary_freq, self.settings.max_steps - self.step)
            self.best_model.before_update(
                self.first_step + self.decisions, estimate, steps_left - self.max_steps_ahead
            )
        self.updater.start(self._checked_update(self.progress, stopping))
        return True

    def _checked_update(self, progress: float, stopping: Callable[[], bool]) -> Stages:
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

    def _report_update(self, stats: dict[str, float]) -> None:
        self.summary.add_means(stats)
        self.on_update(self.name, stats)

    def _snapshot(self) -> Checkpoint | None:
        self.updater.wait()
        return None if self.is_broken else self.checkpoint({})

    def checkpoint(self, lessons: Mapping[str, int], serial: int = 0) -> Checkpoint:
        """Return a copy of all that resuming needs."""
        arrays = {
            **learner_arrays(self.learner),
            **nest(opponents=self.opponents.state() if self.opponents else {}),
        }
        return Checkpoint(self.header(lessons, serial), arrays)

    def header(self, lessons: Mapping[str, int], serial: int = 0) -> Header:
        """Return the header of a checkpoint made now."""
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
