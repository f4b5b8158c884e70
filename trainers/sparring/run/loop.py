"""The training loop: receive, act, send, record, learn."""

from __future__ import annotations

import contextlib
import logging
import math
import time
import zlib
from collections.abc import Callable, Iterable

import numpy as np

from sparring.checkpoints.folder import RunError
from sparring.checkpoints.loader import CheckpointLoader
from sparring.export.formats import choose_format
from sparring.networks.devices import choose_device, threads
from sparring.policies.base import Decision, Resources
from sparring.run.checkpoint_manager import CheckpointManager
from sparring.run.curriculum import Curriculum
from sparring.run.ghost_controller import GhostController
from sparring.run.options import RunOptions
from sparring.run.progress import Progress, Standing, Stopwatch
from sparring.run.remote_environment import RemoteEnvironment
from sparring.run.summary import GROUP_RETURN, LESSON, RETURN, Summary
from sparring.run.teaching import find_demos, find_teacher
from sparring.run.trainer import BehaviorTrainer
from sparring.self_play.opponents import ELO
from sparring.settings.support import naming, require_supported
from sparring_bridge import BehaviorKey, Environment, Tick

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # how soon a stop is noticed while the game is silent
_REFRESH_SECONDS = 0.5


class Training:
    """One run, from the first step to the last save. Without an archive it only plays."""

    def __init__(
        self,
        run_options: RunOptions,
        environment: Environment,
        loader: CheckpointLoader,
        curriculum: Curriculum,
        checkpoints: CheckpointManager | None,
    ) -> None:
        self.behaviors: dict[str, BehaviorTrainer] = {}
        self.stopwatch = Stopwatch()
        self._run_options, self._environment, self._loader = run_options, environment, loader
        self._curriculum, self._checkpoints = curriculum, checkpoints
        self._remote = environment if isinstance(environment, RemoteEnvironment) else None
        self._device = choose_device(run_options.settings.torch_settings.device)
        self._progress = Progress(self.stopwatch)
        self._has_end = checkpoints is not None or bool(run_options.env_spec.mock or run_options.env_spec.gym)
        self._next_refresh, self._next_autosave = 0.0, math.inf
        self._ghost_controller = GhostController()
        self._is_saved = True
        self._known_absences: set[str] = set()
        self._expected = loader.unfinished(run_options.settings) if checkpoints else set()
        self._threads = 1

    @property
    def is_finished(self) -> bool:
        """Whether every behavior that the game has shown has had its `max_steps`."""
        if self._expected:  # a resumed behavior can appear after the others have finished
            return False
        done = (behavior.progress >= 1 and not behavior.is_learning for behavior in self.behaviors.values())
        return self._has_end and bool(self.behaviors) and all(done)

    def run(self, stopping: Callable[[], bool]) -> None:
        """Train until finished or `stopping`. Whatever ends it, what was learned is saved."""
        self._curriculum.begin(self._environment)
        # Acting is too small a job to share; learners ask for more threads when they pay.
        with threads(1) as self._threads, np.errstate(over="ignore"):
            try:
                with self._progress.showing():
                    self.stopwatch.lap(None)
                    while not self.is_finished and not stopping():
                        self._turn(stopping)
                    self._refresh()
            finally:
                self._environment.hang_up()
                with contextlib.ExitStack() as last:  # each is done even if one before it fails
                    last.callback(self._finish)
                    for behavior in self.behaviors.values():
                        last.callback(behavior.settle)

    def _turn(self, stopping: Callable[[], bool]) -> None:
        tick = self._environment.receive(_POLL_SECONDS)
        self.stopwatch.lap("game" if self.behaviors and (tick or not self._environment.waiting_for) else None)
        if len(self._environment.specs) > len(self.behaviors) and tick.steps:
            self._admit_newcomers(tick)
        for source in tick.abandoned:
            self._ghost_controller.abandon(source)
            for behavior in self.behaviors.values():
                behavior.decider.abandon(source)
        decisions = self._decide(tick)
        # Answered before anything else is done, so that the game runs meanwhile.
        self._environment.send({key: decision.actions for key, decision in decisions.items()})
        self.stopwatch.lap("act")
        self._record(tick, decisions)
        self.stopwatch.lap("record")
        for behavior in self.behaviors.values():
            if behavior.is_learning and tick.steps:
                self._learn(behavior, stopping)
        self._keep_house(tick)

    def _learn(self, behavior: BehaviorTrainer, stopping: Callable[[], bool]) -> None:
        if behavior.learn(stopping, in_stages=self._environment.package is not None and not self._remote):
            if behavior.learner.scores_itself:
                behavior.judge(self._curriculum.lessons)
            self.stopwatch.lap("update")
        behavior.learner.control_environment(self._environment, is_alone=len(self.behaviors) == 1)

    def _admit_newcomers(self, tick: Tick) -> None:
        names = sorted({key.name for key in tick.steps} - self.behaviors.keys())
        newcomers = []
        for name in names:
            with naming(name, self._run_options.settings.require_behavior(name, self._environment.specs)):
                newcomers.append(self._make_behavior(name))
                for key in (key for key in tick.steps if key.name == name):
                    tick.steps[key].require_finite(name, newcomers[-1].spec)
                    newcomers[-1].policy.require_suited(tick.steps[key].observations)
        if self._checkpoints and newcomers:
            self._choose_formats(newcomers)
            self._checkpoints.admit(newcomers, self._curriculum.lessons)
            self._next_autosave = min(
                self._next_autosave, time.monotonic() + self._run_options.autosave_seconds
            )
        for behavior in newcomers:
            self.behaviors[behavior.name] = behavior
            inputs = sum(sensor.size for sensor in behavior.spec.sensors)
            start = f", from step {behavior.step:,}" if behavior.step else ""
            doing = "Training" if self._checkpoints else "Playing"
            device = self._device if behavior.settings.hyperparameters.uses_torch else "cpu"
            log.info(
                "%s '%s' on %s%s: %d observations; actions: %s.",
                *(doing, behavior.name, device, start, inputs, behavior.spec.actions),
            )
            if behavior.progress >= 1:
                log.warning(
                    "'%s' has had its max_steps. To train on, add --set max_steps=MORE.", behavior.name
                )
        self._expected -= self.behaviors.keys()
        if self._expected:
            log.info(
                "The run also has %s, and ends only once that is trained.", ", ".join(sorted(self._expected))
            )
        self.stopwatch.lap(None)

    def _make_behavior(self, name: str) -> BehaviorTrainer:
        specs, learns = self._environment.specs, self._checkpoints is not None
        settings = self._run_options.settings.require_behavior(name, specs)
        require_supported(name, settings, specs[name])
        checkpoint = self._loader.checkpoint_for(name, specs[name], settings, specs.keys())
        if checkpoint is None and not learns:
            raise RunError(f"--inference has no checkpoint to play '{name}' with. Give it an init_path.")
        resume = learns and self._loader.is_resumed(name)
        step = checkpoint.header.step if checkpoint and resume else 0
        rng = np.random.default_rng(
            [self._run_options.settings.env_settings.seed, zlib.crc32(name.encode()), step]
        )
        resources = Resources(rng, self._device, self._threads)
        if learns:
            teacher = find_teacher(name, specs[name], settings, self._run_options.env_spec.mock, rng)
            demos = find_demos(
                specs[name], settings, self._environment.package, self._run_options.env_spec.channels_first
            )
            resources = Resources(rng, self._device, self._threads, teacher, demos)
        behavior = BehaviorTrainer(name, specs[name], settings, resources, learns=learns)
        if checkpoint:
            behavior.start_from(checkpoint, resume=resume)
        if learns and (stored := self._loader.replay_state(name, settings)):
            behavior.learner.load_replay_state(stored)
        behavior.on_update = self._run_options.on_update
        behavior.best = self._loader.best_of(name) if learns else None
        return behavior

    def _choose_formats(self, behaviors: list[BehaviorTrainer]) -> None:
        package = self._environment.package
        for behavior in behaviors:
            behavior.model_format = choose_format(
                behavior.spec, self._run_options.model_format, package, behavior.model_format
            )

    def _decide(self, tick: Tick) -> dict[BehaviorKey, Decision]:
        decisions = {}
        for key, steps in tick.steps.items():
            behavior = self.behaviors[key.name]
            decider = self._ghost_controller.ghost(key, behavior, steps) or behavior.decider
            if self._remote:
                self._remote.appoint(key, decider, behavior)
            else:
                steps.require_finite(key.name, behavior.spec)
                decisions[key] = decider.respond(steps)
        return self._remote.decisions() if self._remote else decisions

    def _record(self, tick: Tick, decisions: dict[BehaviorKey, Decision]) -> None:
        counted = {name: behavior for name, behavior in self.behaviors.items() if behavior.is_counted}
        for behavior in counted.values():
            for source in tick.abandoned:
                behavior.abandon(source)
            for stat in tick.stats:  # they name no behavior
                behavior.summary.add_stat(stat)
        is_late = self._remote is not None and self._remote.is_late  # it says nothing of the current lesson
        for stat in () if is_late else tick.stats:
            self._curriculum.add_stat(stat)
        for key, decision in decisions.items():
            self._ghost_controller.score(key, tick.steps[key])
            if key.name not in counted or self._ghost_controller.is_resting(key):
                continue
            returns = counted[key.name].record(tick.steps[key], decision)
            if is_late:
                counted[key.name].begin_lesson()
            elif returns:
                self._curriculum.add_returns(key.name, returns)
        self._advance(tick, counted.values())

    def _advance(self, tick: Tick, counted: Iterable[BehaviorTrainer]) -> None:
        for behavior in counted:
            period = behavior.settings.summary_freq
            if behavior.step // period > behavior.summarised_step // period:
                self._summarise(behavior, behavior.step // period * period)
        if tick.steps and self._checkpoints:
            self._is_saved = False
            self._ghost_controller.advance(self._environment)
            progress = {name: behavior.progress for name, behavior in self.behaviors.items()}
            if self._curriculum.advance(progress, self._environment):
                for behavior in self.behaviors.values():
                    behavior.begin_lesson()

    def _summarise(self, behavior: BehaviorTrainer, step: int) -> None:
        summary, behavior.summary, behavior.summarised_step = behavior.summary, Summary(), step
        standing = self._standing(behavior)._replace(step=step, mean_return=summary.scalars().get(RETURN))
        self._progress.report(
            behavior.name, standing, summary.episodes, self._lessons(), _team_figures(summary)
        )
        if self._checkpoints is None:
            return
        behavior.judge(self._curriculum.lessons)
        summary.set("Is Training", 1)
        for name, lesson in self._curriculum.lessons.items():
            summary.set(LESSON + name, lesson)
        self._checkpoints.add_summary(behavior.name, step, summary)
        self._run_options.on_summary(behavior.name, step, summary.scalars())
        for absent in self._curriculum.unseen(self.behaviors) - self._known_absences:
            self._known_absences.add(absent)
            log.warning("A lesson waits on %s, which the game has not shown.", absent)

    def _keep_house(self, tick: Tick) -> None:
        now = time.monotonic()
        if self._checkpoints and not self._is_saved and not self.is_finished:
            behaviors = list(self.behaviors.values())
            due = [
                b for b in behaviors if b.step // (n := b.settings.checkpoint_interval) > b.numbered_step // n
            ]
            if due or tick.disconnected or now >= self._next_autosave:
                for behavior in behaviors:
                    behavior.settle()
                self._choose_formats(behaviors)
                self._checkpoints.save(behaviors, self._curriculum.lessons, due)
                for behavior in due:
                    behavior.numbered_step = behavior.step
                self._is_saved, self._next_autosave = (
                    True,
                    time.monotonic() + self._run_options.autosave_seconds,
                )
                self.stopwatch.lap("save")
        if now >= self._next_refresh:
            self._next_refresh = now + _REFRESH_SECONDS
            self._refresh()

    def _refresh(self) -> None:
        standings = {name: self._standing(behavior) for name, behavior in self.behaviors.items()}
        self._progress.refresh(standings, self._lessons(), self._environment.waiting_for)

    def _standing(self, behavior: BehaviorTrainer) -> Standing:
        max_steps = behavior.settings.max_steps if self._has_end else None
        best = behavior.best.mean_return if behavior.best else None
        return Standing(behavior.step, max_steps, behavior.decisions, behavior.mean_return, best)

    def _lessons(self) -> list[str]:
        return [self._curriculum.describe(name) for name in self._curriculum.stages]

    def _finish(self) -> None:
        if self._checkpoints is None or not self.behaviors:
            return
        behaviors = list(self.behaviors.values())
        for behavior in behaviors:
            if behavior.step > behavior.summarised_step and behavior.summary.episodes:
                self._summarise(behavior, behavior.step)
            if behavior.progress >= 1 and behavior.policy.version == 0:
                log.warning(
                    "'%s' had its max_steps before its first update, and is untrained.", behavior.name
                )
        self._choose_formats(behaviors)
        timers = {"total": self.stopwatch.total, "seconds": self.stopwatch.seconds}
        self._checkpoints.finish(behaviors, self._curriculum.lessons, timers)


def _team_figures(summary: Summary) -> list[str]:
    scalars = summary.scalars()
    formats = {GROUP_RETURN: "group return {:.3f}", ELO: "ELO {:,.0f}"}
    return [text.format(scalars[tag]) for tag, text in formats.items() if tag in scalars]
