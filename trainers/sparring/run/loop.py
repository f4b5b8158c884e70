"""The training loop: receive, act, record, update, save."""

from __future__ import annotations

import contextlib
import logging
import math
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from sparring.checkpoints.folder import RunError
from sparring.checkpoints.loader import CheckpointLoader
from sparring.export.formats import choose_format
from sparring.networks.devices import choose_device, threads
from sparring.policies.base import Decider, Decision, Resources
from sparring.run.announcements import Announcer
from sparring.run.checkpoint_manager import CheckpointManager
from sparring.run.collector import Collector, LocalCollector
from sparring.run.curriculum import Curriculum
from sparring.run.episode_figures import episode_figures
from sparring.run.game_clock import GameClock
from sparring.run.options import RunOptions
from sparring.run.progress import Progress, Standing, Stopwatch
from sparring.run.run_diagnosis import RunDiagnosis
from sparring.run.summary import BAD_FRAMES, LESSON, RECENT_RETURN, Summary
from sparring.run.teaching import find_demos, find_teacher
from sparring.run.trainer import BehaviorTrainer
from sparring.self_play.controller import GhostController
from sparring.self_play.opponents import ELO
from sparring.settings.support import naming, require_supported
from sparring_bridge import BehaviorKey, Environment, Steps, Tick
from sparring_bridge.side_channel.built_in import Aggregation, Stat

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # how soon a stop is noticed while the game is silent
_REFRESH_SECONDS = 0.5


class Training:
    """One run, from the first step to the last save. Without `checkpoints` it only plays."""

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
        self._options, self._loader = run_options, loader
        self._curriculum, self._checkpoints = curriculum, checkpoints
        self._collector = environment if isinstance(environment, Collector) else LocalCollector(environment)
        self._environment = self._collector.environment
        self._device = choose_device(run_options.settings.torch_settings.device)
        self._progress = Progress(self.stopwatch)
        self._has_end = checkpoints is not None or bool(run_options.env_spec.mock or run_options.env_spec.gym)
        self._next_refresh, self._next_autosave = 0.0, math.inf
        self._ghost_controller = GhostController()
        self._is_saved = True
        self._bad_frames: Counter[str] = Counter()
        self._expected = loader.unfinished(run_options.settings) if checkpoints else set()
        self._threads, self._clock = 1, GameClock()
        self._announcer = Announcer(learns=checkpoints is not None)
        file = checkpoints.folder.diagnosis if checkpoints else None
        self.diagnosis = RunDiagnosis(curriculum, run_options.settings.mute, file, resumes=loader.resumes)
        self._stat_names: dict[str, None] = {}  # in the order in which the game first sent them
        self._figures: dict[str, list[str]] = {}

    @property
    def is_finished(self) -> bool:
        """Whether every behavior that the game has shown is finished."""
        if self._expected:  # a resumed behavior can appear after the others have finished
            return False
        done = (trainer.is_finished for trainer in self.behaviors.values())
        return self._has_end and bool(self.behaviors) and all(done)

    def run(self, stopping: Callable[[], bool]) -> None:
        """Train until finished or `stopping`. Whatever ends it, what was learned is saved."""
        self._curriculum.begin(self._environment)
        # Acting is too small a job for several threads. Learners ask for more when they pay.
        with threads(1) as self._threads, np.errstate(over="ignore"), contextlib.ExitStack() as ending:
            ending.callback(self._finish)  # runs last, whatever has raised
            ending.callback(self._environment.hang_up)
            stopping = ending.enter_context(_raising_later(stopping))
            with self._progress.showing():
                self.stopwatch.lap(None)
                while not self.is_finished and not stopping():
                    self._step(stopping)
                self._refresh()

    def _step(self, stopping: Callable[[], bool]) -> None:
        tick = self._environment.receive(_POLL_SECONDS)
        is_playing = self.behaviors and (tick or not self._environment.waiting_for)
        self._clock.add_wait(self.stopwatch.lap("game" if is_playing else None))
        if len(self._environment.specs) > len(self.behaviors) and tick.steps:
            self._add_trainers(tick)
        self._abandon_episodes(tick)
        # The game gets its actions first, so that it runs while the rest is done.
        actors = {key: self._actor(key, steps) for key, steps in tick.steps.items()}
        decisions = self._collector.act(tick, actors)
        self.stopwatch.lap("act")
        if tick.steps:
            self._clock.begin_step()
        if tick.bad_frames or tick.bad_stats or self._bad_frames:
            self._count_bad_frames(tick)
        self.diagnosis.observe(tick)
        self._record(tick, decisions)
        if tick.steps and self._checkpoints:
            self._is_saved = False
            self._ghost_controller.advance(self._environment)
            self._advance_lessons()
        self.stopwatch.lap("record")
        if tick.steps:
            self._update(stopping)
        self._save_if_due(tick)
        if time.monotonic() >= self._next_refresh:
            self._refresh()

    def _add_trainers(self, tick: Tick) -> None:
        trainers = []
        for name in sorted({key.name for key in tick.steps} - self.behaviors.keys()):
            with naming(name, self._options.settings.require_behavior(name, self._environment.specs)):
                trainers.append(self._make_trainer(name))
                for key in (key for key in tick.steps if key.name == name):
                    trainers[-1].policy.require_suited(tick.steps[key].observations)
                    if self._checkpoints:
                        trainers[-1].learner.require_suited(tick.steps[key].observations)
        if self._checkpoints and trainers:
            self._choose_formats(trainers)
            self._checkpoints.admit(trainers, self._curriculum.lessons)
            self._next_autosave = min(self._next_autosave, time.monotonic() + self._options.autosave_seconds)
        for trainer in trainers:
            self.behaviors[trainer.name] = trainer
            self.diagnosis.admit(trainer)
            notice = self._options.settings.fallback_notice(trainer.name, self._environment.specs)
            self._announcer.begin(trainer, self._device, notice)
        self._expected -= self.behaviors.keys()
        if self._expected and trainers:
            log.info(
                "The run also has %s, and ends only once that is trained.", ", ".join(sorted(self._expected))
            )
        self.stopwatch.lap(None)

    def _make_trainer(self, name: str) -> BehaviorTrainer:
        specs, learns = self._environment.specs, self._checkpoints is not None
        spec, env_spec, package = specs[name], self._options.env_spec, self._environment.package
        settings = self._options.settings.require_behavior(name, specs)
        require_supported(name, settings, spec)
        start = self._loader.checkpoint_for(name, spec, settings, specs.keys())
        if start is None and not learns:
            raise RunError(f"--inference has no checkpoint to play '{name}' with. Give it an init_path.")
        resume = learns and self._loader.is_resumed(name)
        seed = self._options.settings.env_settings.seed
        rng = np.random.default_rng([seed, zlib.crc32(name.encode()), start.step if start and resume else 0])
        teacher = find_teacher(name, spec, settings, env_spec.mock, rng) if learns else None
        demos = find_demos(spec, settings, package, env_spec.channels_first) if learns else {}
        resources = Resources(rng, self._device, self._threads, teacher, demos)
        clock = self._clock if package is not None and self._collector.waits_for_game else None
        trainer = BehaviorTrainer(
            name, spec, settings, resources, start, learns=learns, resume=resume, clock=clock
        )
        if learns and (stored := self._loader.replay_state(name, settings)):
            trainer.learner.load_replay_state(stored)
        trainer.on_update = self._report_update
        trainer.best_model.header = self._loader.best_of(name) if learns else None
        return trainer

    def _report_update(self, name: str, stats: dict[str, float]) -> None:
        self._announcer.show_choices(self.behaviors[name])
        self.diagnosis.add_update(name, stats)
        self._options.on_update(name, stats)

    def _choose_formats(self, trainers: list[BehaviorTrainer]) -> None:
        wanted, package = self._options.model_format, self._environment.package
        for trainer in trainers:
            trainer.model_format = choose_format(trainer.spec, wanted, package, trainer.model_format)

    def _abandon_episodes(self, tick: Tick) -> None:
        for name, trainer in self.behaviors.items():
            for agents in tick.abandoned_by(name):
                self._ghost_controller.abandon(name, agents)
                trainer.abandon(agents)

    def _count_bad_frames(self, tick: Tick) -> None:
        self._bad_frames.update(tick.bad_frames)  # they wait here until their behavior has a trainer
        for name, trainer in self.behaviors.items():
            if count := self._bad_frames.pop(name, 0) + tick.bad_stats:
                trainer.bad_frames += count
                trainer.summary.add_stat(Stat(BAD_FRAMES, count, Aggregation.SUM))

    def _actor(self, key: BehaviorKey, steps: Steps) -> tuple[Decider, BehaviorTrainer]:
        trainer = self.behaviors[key.name]
        return self._ghost_controller.ghost(key, trainer, steps) or trainer.decider, trainer

    def _record(self, tick: Tick, decisions: dict[BehaviorKey, Decision]) -> None:
        trainers = {name: trainer for name, trainer in self.behaviors.items() if trainer.is_recording}
        for stat in tick.stats:  # a stat names no behavior, so all get it
            self._stat_names[stat.name] = None
            for trainer in trainers.values():
                trainer.summary.add_stat(stat)
            if not self._collector.is_stale:
                self._curriculum.add_stat(stat)
        for key, decision in decisions.items():
            for tag, value in self._ghost_controller.record(key, tick.steps[key]):
                summary = self.behaviors[key.name].summary
                (summary.set if tag == ELO else summary.add)(tag, value)
            if key.name in trainers and not self._ghost_controller.is_ghost(key):
                episodes = trainers[key.name].record(tick.steps[key], decision)
                if self._collector.is_stale:
                    trainers[key.name].recent.restart()
                    episodes = []
                elif episodes:
                    self._curriculum.add_episodes(key.name, episodes)
                self.diagnosis.add(key.name, tick.steps[key], decision, episodes)
        for trainer in trainers.values():
            trainer.check_plateau(self._curriculum.lessons)
            period = trainer.settings.summary_freq
            if trainer.step // period > trainer.last_summary_step // period:
                self._write_summary(trainer, trainer.step // period * period)

    def _advance_lessons(self) -> None:
        if not self._curriculum.lessons:
            return
        progress = {name: trainer.progress for name, trainer in self.behaviors.items()}
        if self._curriculum.advance(progress, self._elos(), self._environment):
            self._collector.begin_lesson()
            self.diagnosis.begin_lesson()
            for trainer in self.behaviors.values():
                trainer.recent.restart()

    def _elos(self) -> dict[str, float | None]:
        return {name: trainer.elo for name, trainer in self.behaviors.items()}

    def _update(self, stopping: Callable[[], bool]) -> None:
        for trainer in (each for each in self.behaviors.values() if each.is_learning):
            if trainer.update(stopping):
                if trainer.learner.scores_itself:
                    trainer.update_best(self._curriculum.lessons)
                self.stopwatch.lap("update")
            trainer.learner.control_environment(self._environment, is_alone=len(self.behaviors) == 1)

    def _write_summary(self, trainer: BehaviorTrainer, step: int) -> None:
        summary, trainer.last_summary_step = trainer.summary, step
        summary.add_means(self.diagnosis.summarize(trainer.name))
        trainer.summary = Summary()
        self._figures[trainer.name] = episode_figures(summary.scalars(), self._stat_names)
        if self._checkpoints:
            trainer.update_best(self._curriculum.lessons)
        estimate, standing = trainer.recent.estimate, self._standing(trainer)._replace(step=step)
        episodes = estimate.episodes if estimate else summary.episodes
        self._progress.report(trainer.name, standing, episodes, self._lessons(), _team_figures(trainer))
        if self._checkpoints is None:
            return
        summary.set("Is Training", 1)
        if estimate:
            summary.set(RECENT_RETURN, estimate.total)
        for name, lesson in self._curriculum.lessons.items():
            summary.set(LESSON + name, lesson)
        self._checkpoints.add_summary(trainer.name, step, summary)
        self._options.on_summary(trainer.name, step, summary.scalars())

    def _save_if_due(self, tick: Tick) -> None:
        if self._checkpoints is None or self._is_saved or self.is_finished:
            return
        numbered = [trainer for trainer in self.behaviors.values() if trainer.is_checkpoint_due]
        is_autosave = tick.disconnected or time.monotonic() >= self._next_autosave
        if trainers := list(self.behaviors.values()) if is_autosave else numbered:
            for trainer in trainers:
                trainer.updater.wait()
            self._choose_formats(trainers)
            self._checkpoints.save(trainers, self._curriculum.lessons, numbered)
            for trainer in numbered:
                trainer.last_checkpoint_step = trainer.step
            self.stopwatch.lap("save")
        if is_autosave:
            self._is_saved, self._next_autosave = True, time.monotonic() + self._options.autosave_seconds

    def _refresh(self) -> None:
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        standings = {name: self._standing(trainer) for name, trainer in self.behaviors.items()}
        self._progress.refresh(standings, self._lessons(), self._environment.waiting_for)

    def _standing(self, trainer: BehaviorTrainer) -> Standing:
        max_steps = trainer.settings.max_steps if self._has_end and not trainer.plateau else None
        best = trainer.best.mean_return if trainer.best else None
        more = self.diagnosis.random_returns.get(trainer.name), self._figures.get(trainer.name, ())
        return Standing(trainer.step, max_steps, trainer.decisions, trainer.recent_return, best, *more)

    def _lessons(self) -> list[str]:
        return [self._curriculum.describe(name) for name in self._curriculum.stages]

    def _finish(self) -> None:
        if self._checkpoints is None or not self.behaviors:
            self.diagnosis.finish()
            return
        trainers = list(self.behaviors.values())
        timers = {"total": self.stopwatch.total, "seconds": self.stopwatch.seconds}
        with contextlib.ExitStack() as ending:  # last to first, and whatever raises
            ending.callback(self._checkpoints.finish, trainers, self._curriculum.lessons, timers)
            ending.callback(self.diagnosis.finish)
            for trainer in reversed(trainers):
                ending.callback(self._choose_formats, [trainer])
                ending.callback(self._write_last_summary, trainer)
                ending.callback(trainer.updater.wait)

    def _write_last_summary(self, trainer: BehaviorTrainer) -> None:
        self._announcer.end(trainer)
        has_news = trainer.summary.episodes or BAD_FRAMES in trainer.summary.scalars()
        if trainer.step > trainer.last_summary_step and has_news:
            self._write_summary(trainer, trainer.step)


@contextlib.contextmanager
def _raising_later(stopping: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
    """Make an error in `stopping` a stop, and raise it later, so that it cuts no update in half."""
    errors: list[BaseException] = []

    def is_stopping() -> bool:
        try:
            return bool(errors) or stopping()
        except BaseException as error:
            errors.append(error)
            return True

    yield is_stopping
    if errors:
        raise errors[0]


def _team_figures(trainer: BehaviorTrainer) -> list[str]:
    figures = {"group return {:.3f}": trainer.mean_group_return, "ELO {:,.0f}": trainer.elo}
    return [text.format(value) for text, value in figures.items() if value is not None]
