"""One behavior during a run. Without self-play, all of its teams share one policy."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from sparring.algorithms.base import Stages, make_learner, make_policy
from sparring.checkpoints.earlier_policies import EarlierPolicies
from sparring.checkpoints.format import Checkpoint, Header
from sparring.checkpoints.restoring import is_sound, learner_arrays, load_learner
from sparring.export import ModelFormat
from sparring.metrics.history import Measure, Sample, ScoreHistory, early_steps
from sparring.metrics.recent_return import FEWEST_EPISODES
from sparring.metrics.score import Score
from sparring.metrics.verdict import Verdict, judge
from sparring.networks.state import nest
from sparring.policies.base import Decider, Decision, Policy, Resources
from sparring.rollout.episodes import Episodes, EpisodeTracker
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring.run.game_clock import GameClock
from sparring.run.summary import Summary
from sparring.run.updaters import PacedUpdater, StagedUpdater, ThreadedUpdater, Updater
from sparring.settings import BehaviorSettings
from sparring.settings.support import naming
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.core.findings import Finding
from sparring_bridge.core.steps import Agents
from sparring_bridge.errors import NonFiniteError

OnUpdate: TypeAlias = "Callable[[BehaviorTrainer, Mapping[str, float]], None]"


class BehaviorTrainer:
    """Joins a behavior's trajectory buffer, learner and score, and holds what callbacks share about it."""

    def __init__(
        self,
        name: str,
        spec: BehaviorSpec,
        settings: BehaviorSettings,
        resources: Resources,
        on_update: OnUpdate,
        start: Checkpoint | None = None,
        *,
        learns: bool,
        resume: bool = False,
        clock: GameClock | None = None,
    ) -> None:
        """`start` gives the networks, and with `resume` the step too. A `clock` stages the updates."""
        self.name, self.spec, self.settings = name, spec, settings
        self.resources, self._learns, self._on_update = resources, learns, on_update
        if not (learns or settings.has_max_steps):  # only learning can end by itself
            self.settings = settings.model_copy(update={"max_steps": BehaviorSettings().max_steps})
        self.learner = learner = make_learner(spec, settings, resources)
        learner.set_progress(0)
        self.policy = learner.policy
        self.buffer = TrajectoryBuffer(
            spec,
            settings.time_horizon,
            with_groupmates=learner.needs_groupmates,
            with_terminal=learner.needs_terminal_observations,
            with_survivors=learner.needs_survivors,
        )
        self.unrecorded = EpisodeTracker()
        """Follows the agents that it does not learn from."""
        self.resumed_from = start if resume else None
        self.step = self.first_step = self.last_summary_step = start.step if start and resume else 0
        """Counts a trajectory's steps when it closes, as `mlagents-learn` does."""
        self.decisions = self.bad_frames = 0
        self.is_untrained = start is None or start.header.is_untrained
        """Whether its weights are still those that were drawn at random."""
        self.is_carried_over = False
        """Whether it starts from a checkpoint with other sensors or actions."""
        self.is_broken = False
        """An update failed or is unfinished, so the networks must not be saved."""
        self.score = Score(self.buffer.tracker, settings.summary_freq, self._new_history())
        self.summary = Summary()
        """The numbers of the current summary period."""
        self.findings: list[Finding] = []
        self.ghosts: dict[int, Decider] = {}
        """By team: a fixed policy that plays in its place, and whose steps are not learned from."""
        self.stand_ins: dict[int, Decider] = {}
        """By team: the same, but its steps are learned from."""
        self.earlier = EarlierPolicies()
        self.saved_parts: dict[str, Any] = {}
        """By name, whatever else has a `state` that belongs in its checkpoint."""
        self.model_format: ModelFormat = "standard"
        self.best: Header | None = None
        self.unsaved_best: Checkpoint | None = None
        self.holds_best = False
        """While this is set, the best model is not replaced."""
        self.has_group_rewards = learner.needs_groupmates
        self.reason_to_end = ""
        """Why the run need not wait for it, if that is not `max_steps`. It learns on while others do."""
        if start:
            load_learner(learner, start)
        if start and resume:
            self.policy.version, self.model_format = start.header.updates, start.header.model_format
            learner.set_progress(self.progress)
        self.updater = self._new_updater(clock)

    def _new_history(self) -> ScoreHistory:
        has_episodes = self.resumed_from and self.resumed_from.header.mean_return is not None
        measure: Measure = "return" if has_episodes else "reward per step"
        return ScoreHistory(
            measure="champion's return" if self.learner.scores_itself and self._learns else measure,
            origin="random play" if self.is_untrained else "start",
            first_step=self.step,
            step=self.step,
            early_steps=early_steps(self.settings.max_steps if self.settings.has_max_steps else 0),
            is_untrained=self.is_untrained,
            learning_rate_decays=self.learner.traits.learning_rate_decays,
        )

    def _new_updater(self, clock: GameClock | None) -> Updater:
        learner, report = self.learner, self._report_update
        if self._learns and self.settings.threaded:
            return ThreadedUpdater(learner, report, self.new_policy(), learner.traits.max_steps_ahead)
        if clock and learner.uses_spare_time:
            return PacedUpdater(learner, report, clock)
        return (StagedUpdater if clock else Updater)(learner, report)

    def new_rng(self) -> np.random.Generator:
        """Return a generator that follows from the run's seed."""
        return np.random.default_rng(self.resources.rng.integers(2**63))

    def new_policy(self) -> Policy:
        """Return a policy of its shape, with random weights."""
        return make_policy(self.spec, self.settings, dataclasses.replace(self.resources, rng=self.new_rng()))

    @property
    def progress(self) -> float:
        """The share of `max_steps` that is done."""
        return self.step / self.settings.max_steps

    @property
    def steps_played(self) -> int:
        """As `step`, with those of open trajectories."""
        return self.first_step + self.decisions

    @property
    def is_learning(self) -> bool:
        """False once it has had its `max_steps`. It then plays on while other behaviors train."""
        return self._learns and (self.step < self.settings.max_steps or not self.learner.is_settled)

    @property
    def is_finished(self) -> bool:
        """Whether it has had its `max_steps`, or has another reason to end."""
        return bool(self.reason_to_end) or (self.step >= self.settings.max_steps and not self.is_learning)

    @property
    def acting_policy(self) -> Policy:
        """The latest weights that no update is changing."""
        return self.updater.acting_policy

    @property
    def tracker(self) -> EpisodeTracker:
        """What follows the episodes of its own policy."""
        return self.buffer.tracker if self.records() else self.unrecorded

    def decider(self, team: int | None = None) -> Decider:
        """Return what acts for a team."""
        if team is not None and (fixed := self.ghosts.get(team) or self.stand_ins.get(team)):
            return fixed
        return self.updater.exploration_policy if self.is_learning else self.acting_policy

    def records(self, team: int | None = None) -> bool:
        """Whether a team's steps and episodes are counted."""
        return team not in self.ghosts and (self.is_learning or not self._learns)

    def verdict(self) -> Verdict:
        """Return whether it has learned, and whether more steps will help."""
        return judge(self.score.history, self.findings)

    def record(self, steps: Steps, decision: Decision) -> tuple[Steps, Actions, list[Episodes]]:
        """Take a message's entries and their answer. Return those it kept, and the episodes that ended."""
        actions = decision.actions
        if decision.recorded is not None:
            steps, actions = decision.recorded, _answers_to(decision.recorded, steps, actions)
        if asked := steps.decision_count:
            self.decisions += asked
            self.summary.add_means(decision.stats, asked)
        closed, episodes = self.buffer.add(steps, actions, decision.outputs) if steps.size else ([], [])
        for trajectories in closed:
            self.step += trajectories.size
            if self._learns:
                with naming(self.name, self.settings):
                    self.updater.add(trajectories, self.progress)
        left_out = self.learner.unlike_the_model(steps, decision.outputs, episodes)
        self.score.add(steps, episodes, self.steps_played, left_out)
        return steps, actions, episodes

    def abandon(self, agents: Agents) -> None:
        """Drop the open episodes of some agents."""
        self.decider().abandon(agents)
        self.score.recent.abandon(agents)
        self.buffer.abandon(agents)
        self.unrecorded.abandon(agents)

    def update(self, stopping: Callable[[], bool]) -> bool:
        """Start an update if one is due, or go on with an unfinished one. Return whether there was work."""
        was_due = self.updater.is_due  # callbacks could see that, and have copied the weights
        has_worked = self.updater.poll()
        if not (was_due and self.updater.is_due):
            return has_worked
        self.updater.wait()
        self.updater.start(self._checked_update(self.progress, stopping))
        return True

    def _checked_update(self, progress: float, stopping: Callable[[], bool]) -> Stages:
        self.is_broken = True
        try:
            stats = yield from self.learner.stages(progress, stopping)
            if stats and self.learner.traits.uses_torch and not is_sound(self.policy):
                raise NonFiniteError("an update made the actions NaN or infinite")
        except NonFiniteError as error:
            raise NonFiniteError(
                f"Behavior '{self.name}': at step {self.step:,}, {error}. The last good checkpoint was kept. "
                "Lower learning_rate, or keep rewards and observations near 1; then --resume."
            ) from None
        self.is_broken = False
        return stats

    def _report_update(self, stats: dict[str, float]) -> None:
        if self.policy.version:
            self.is_untrained = False
            self.score.add_update()
        if self.learner.score is not None:
            variance = estimate.variance if (estimate := self.score.recent.estimate) else 0
            self.score.set("champion's return", Sample(self.learner.score, variance, FEWEST_EPISODES))
            self.learner.score = None
        self._on_update(self, stats)

    def checkpoint(self, lessons: Mapping[str, int], serial: int = 0) -> Checkpoint:
        """Return a copy of all that resuming needs."""
        others = nest(**{name: part.state() for name, part in self.saved_parts.items()})
        return Checkpoint(self.header(lessons, serial), {**learner_arrays(self.learner), **others})

    def header(self, lessons: Mapping[str, int], serial: int = 0) -> Header:
        """Return the header of a checkpoint made now."""
        estimate = self.score.recent.estimate
        return Header(
            behavior=self.name,
            spec=self.spec,
            settings=self.settings,
            step=self.step,
            updates=self.policy.version,
            lessons=dict(lessons),
            serial=serial,
            model_format=self.model_format,
            mean_return=estimate.own if estimate else None,
            elo=self.score.elo,
            is_untrained=self.is_untrained,
        )


def _answers_to(recorded: Steps, steps: Steps, actions: Actions) -> Actions:
    """Return the actions of those entries that a decider has chosen to record."""
    asking = steps.ids[~steps.done]
    order = np.argsort(asking, kind="stable")
    return actions.take(order[np.searchsorted(asking[order], recorded.ids[~recorded.done])])
