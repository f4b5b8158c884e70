"""The diagnosis during a run: feeding it, saying what it finds, and keeping its file."""

from __future__ import annotations

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.checks.progress import lesson_stuck, unmeasured_lesson, verdict_note
from sparring.diagnosis.checks.teams import TeamResults
from sparring.diagnosis.checks.updates import UpdateWatch
from sparring.diagnosis.checks.value_sizes import bad_frames
from sparring.diagnosis.evidence.episodes import PENALTY, REWARD, TIME_LIMIT
from sparring.diagnosis.finding_log import FindingLog
from sparring.diagnosis.record import DiagnosisRecord
from sparring.diagnosis.setup import Setup
from sparring.files import write_whole
from sparring.metrics.matches import Ended
from sparring.metrics.verdict import judge
from sparring.rollout.guard import FaultyTick
from sparring.run.callback import Callback, Change
from sparring.run.summary import ENDINGS, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring_bridge import Actions, Steps, Tick
from sparring_bridge.core.findings import Finding

log = logging.getLogger(__name__)

_MOST_FAULTS = 3
_FIRST_REVIEW, _REVIEW_GROWTH, _MOST_REVIEW_INTERVAL = 2000, 1.2, 50_000  # decisions
_REFRESH_SECONDS = 10.0  # for a finding's latest numbers, since writing waits for the disk


class _Watch:
    """What is kept for one behavior, until its game is edited."""

    def __init__(
        self, trainer: BehaviorTrainer, setup: Setup, longest: int, earlier: Sequence[Finding]
    ) -> None:
        self.game = BehaviorDiagnosis(trainer.spec, setup, trainer.buffer.tracker, longest, earlier)
        self.updates = UpdateWatch(trainer.settings, setup.traits, trainer.spec.actions)
        self.game_findings: list[Finding] = []
        self.next_review: float = _FIRST_REVIEW


class Diagnosis(Callback):
    """Nothing in here stops a run: after an error of its own it says so, and does no more."""

    def __init__(self, muted: Collection[str], file: Path | None) -> None:
        """Without a `file` the run only plays, so only the game is judged."""
        self._muted, self._file, self._earlier = muted, file, DiagnosisRecord()
        with contextlib.suppress(OSError, ValueError):
            self._earlier = DiagnosisRecord.read(file) if file else self._earlier
        self._watches: dict[BehaviorTrainer, _Watch] = {}
        self._logs: dict[str, FindingLog] = {}
        self._teams = TeamResults()
        self._faults: dict[str, list[str]] = defaultdict(list)
        self._written: object = None
        self._next_refresh = 0.0

    @contextlib.contextmanager
    def _harmlessly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            for trainer in self._watches:
                trainer.buffer.tracker.log = None
            self._watches = {}
            log.warning(
                "The search for mistakes in the game has failed (%r). Training goes on without it.", error
            )
            log.debug("Where it failed:", exc_info=True)

    def _log_of(self, name: str) -> FindingLog:
        return self._logs.setdefault(name, FindingLog(name, self._muted))

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Begin to follow them."""
        for trainer in trainers:
            earlier = self._earlier if trainer.resumed_from else DiagnosisRecord()
            findings = [each for each in earlier.findings if each.behavior == trainer.name]
            self._begin(trainer, earlier.longest_episodes.get(trainer.name, 0), findings)

    def _begin(self, trainer: BehaviorTrainer, longest: int, earlier: Sequence[Finding]) -> None:
        has_parameters = bool(self.run.curriculum.lessons)
        setup = Setup.of(trainer.settings, trainer.learner.traits, has_parameters=has_parameters)
        self._watches[trainer] = _Watch(trainer, setup, longest, earlier)

    def on_message(self, tick: Tick) -> None:
        """Take what it says beyond one behavior's steps."""
        self._teams.meet(tick.steps)
        if tick.disconnected:  # the user may edit the game in a way that the run does not notice
            for watch in self._watches.values():
                watch.game.evidence.sampler.restart(watch.game.evidence.decisions)
        if isinstance(tick, FaultyTick):
            for name, faults in tick.faults.items():
                self._faults[name] = [*self._faults[name], *faults][:_MOST_FAULTS]
                if tick.is_logged:
                    self._log_of(name).said["wild-values"] = "warning"
                if trainer := self.run.behaviors.get(name):
                    self._review(trainer)

    def on_steps(self, trainer: BehaviorTrainer, steps: Steps, actions: Actions) -> None:
        """Keep them until there are enough to work through."""
        if (watch := self._watches.get(trainer)) and watch.game.evidence.add(steps, actions):
            self._review(trainer)

    def on_step(self, ended: Ended) -> None:
        """Count the teams' results."""
        self._teams.add(ended)

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        """Take its stats."""
        if watch := self._watches.get(trainer):
            watch.updates.add(trainer.step, stats)

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """A lesson changes only what play earns. After an edit, anything may be mended, or broken."""
        if not (watch := self._watches.get(trainer)):
            return
        with self._harmlessly():
            watch.game.begin_lesson()
            if change == "lesson":
                return
            self._begin(trainer, watch.game.evidence.episodes.longest, trainer.findings)
            self._teams, self._faults[trainer.name] = TeamResults(), []
            self._log_of(trainer.name).restart()
            self._judge(trainer, self._watches[trainer])

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Bring the findings up to date, and log how the period's episodes ended."""
        self._review(trainer)
        if watch := self._watches.get(trainer):
            counts = watch.game.evidence.episodes.take_period()
            shares = counts[[TIME_LIMIT, REWARD, PENALTY]] / max(counts.sum(), 1)
            summary.add_means(dict(zip(ENDINGS, shares.tolist(), strict=True)) if counts.any() else {})

    def on_end(self, error: BaseException | None) -> None:
        """Judge by all that has come."""
        for trainer in [each for each in self._watches if each.decisions]:
            self._review(trainer, is_over=True)

    def _review(self, trainer: BehaviorTrainer, *, is_over: bool = False) -> None:
        """Work through the waiting steps, check the game if that is due, and then the training."""
        if not (watch := self._watches.get(trainer)):
            return
        with self._harmlessly():
            watch.game.digest(is_over=is_over)
            evidence, is_zero_sum = watch.game.evidence, trainer.score.history.is_zero_sum
            if evidence.decisions >= watch.next_review or is_over:
                watch.next_review = min(
                    _REVIEW_GROWTH * evidence.decisions, evidence.decisions + _MOST_REVIEW_INTERVAL
                )
                watch.game_findings = watch.game.findings(is_zero_sum=is_zero_sum)
                if self._file:
                    watch.game_findings += self._teams.findings(
                        trainer.name, evidence, is_zero_sum=is_zero_sum, is_finished=trainer.is_finished
                    )
            self._judge(trainer, watch, is_over=is_over)

    def _judge(self, trainer: BehaviorTrainer, watch: _Watch, *, is_over: bool = False) -> None:
        faults, findings = self._faults[trainer.name], self._log_of(trainer.name)
        shown = [bad_frames(faults)] * bool(faults) + watch.game_findings
        if trainer.policy.memory_size:  # it may have gained that during the run
            shown = [each for each in shown if each.code != "hidden-state"]
        shown += self._training_findings(trainer, watch, is_over=is_over) if self._file else ()
        findings.update(trainer.step, shown, is_last=is_over)
        trainer.findings = list(findings.standing.values())
        if self._file and is_over:  # the run's last lines tell the verdict, so it is not said here
            notes = verdict_note(trainer.name, trainer.score.history, trainer.verdict())
            trainer.findings += [each for each in notes if each.code not in self._muted]
        if self._file:
            self._write(self._file, is_last=is_over)

    def _training_findings(
        self, trainer: BehaviorTrainer, watch: _Watch, *, is_over: bool
    ) -> Iterator[Finding]:
        history, settings, behaviors = trainer.score.history, trainer.settings, self.run.behaviors
        watch.updates.entropy = trainer.summary.scalars().get("Policy/Entropy", watch.updates.entropy)
        yield from watch.updates.findings(
            trainer.decisions,
            trainer.policy.version,
            may_have_learned=not trainer.score.shows_skill or bool(judge(history).learned.value),
            ends_untrained=is_over and trainer.progress >= 1 and trainer.is_untrained,
        )
        elos = {name: each.score.elo for name, each in behaviors.items()}
        if trainer.last_summary_step > trainer.first_step or is_over:
            # A lesson that waits on a behavior which the game lacks is reported with the first that it has.
            first = next(iter(behaviors.values()))
            missing = self.run.curriculum.missing_measures(elos)
            if problems := [problem for name, problem in missing if behaviors.get(name, first) is trainer]:
                yield unmeasured_lesson(" ".join(problems))
        for lesson in self.run.curriculum.measures(elos):
            if lesson.behavior == trainer.name:
                yield from lesson_stuck(lesson, history, settings.max_steps)

    def _write(self, file: Path, *, is_last: bool) -> None:
        """Write at once if other findings stand now. A failure is left for the next call to mend."""
        findings = [each for trainer in self._watches for each in trainer.findings]
        outline = [(each.behavior, each.code, each.level) for each in findings]
        if outline == self._written and time.monotonic() < self._next_refresh and not is_last:
            return
        longest = {
            trainer.name: each.game.evidence.episodes.longest for trainer, each in self._watches.items()
        }
        record = DiagnosisRecord.model_construct(findings=findings, longest_episodes=longest)
        try:
            write_whole(file, record.as_json(), patience=1 if is_last else 0)
        except OSError as error:
            log.debug("Cannot write %s (%s).", file, error.strerror)
        else:
            self._written, self._next_refresh = outline, time.monotonic() + _REFRESH_SECONDS
