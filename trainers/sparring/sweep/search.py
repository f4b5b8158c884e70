"""Running trials, each as a `sparring learn` of its own."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from sparring.checkpoints.folder import RunError
from sparring.report.history import read_history
from sparring.report.returns import lessons_passed
from sparring.run.summary import ELO, RECENT_RETURN
from sparring.sweep.process import LearnProcess
from sparring.sweep.ranges import Range
from sparring.sweep.record import SweepFolder

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_EACH_SUMMARY = "Is Training"  # a tag that every summary has
_SUMMARIES_BEFORE_PRUNING = 3
_FAILURES_TO_GIVE_UP = 3
_LESSON_WORTH = 1e10  # more than any return, and small enough to leave a float64 five decimals for that
_ENDED = TrialState.COMPLETE, TrialState.PRUNED


def assignments(values: Mapping[str, Any]) -> list[str]:
    """Return a trial's values as `--set` takes them."""
    return [f"{key}={value}" for key, value in values.items()]


class Score(NamedTuple):
    """How far a trial has come. Later lessons usually pay less, so lessons count before the return."""

    lessons_passed: int
    mean_return: float

    @property
    def objective(self) -> float:
        """One number of the same order, for Optuna."""
        return self.lessons_passed * _LESSON_WORTH + self.mean_return

    @classmethod
    def of(cls, objective: float) -> Score:
        """Take such a number apart."""
        lessons = max(round(objective / _LESSON_WORTH), 0)
        return cls(lessons, objective - lessons * _LESSON_WORTH)

    def __str__(self) -> str:
        lessons = f" (lessons passed: {self.lessons_passed})" if self.lessons_passed else ""
        return f"{self.mean_return:.3f}{lessons}"


def scores_of(run: Path) -> dict[int, Score]:
    """Return the score over all behaviors, by the number of each summary at which all had a recent return."""
    curves = []
    for history in (read_history(folder) for folder in run.glob("*") if folder.is_dir()):
        if recent := history.get(ELO) or history.get(RECENT_RETURN):  # a league's rating is anchored
            # A summary without the tag, as just after a lesson begins, takes the figure before it.
            places = np.searchsorted(recent.steps, history[_EACH_SUMMARY].steps, side="right") - 1
            table = np.column_stack([lessons_passed(history, recent.steps), recent.values])
            curves.append(np.where(places[:, None] >= 0, table[places], np.nan))  # [summaries, 2]
    summaries = (np.transpose(rows) for rows in zip(*curves, strict=False))
    return {
        number: Score(int(lessons.min()), float(returns.mean()))
        for number, (lessons, returns) in enumerate(summaries)
        if not np.isnan(returns).any()
    }


class Search:
    """Keeps its study in the sweep's folder, so that it can be stopped and resumed."""

    def __init__(
        self, folder: Path, ranges: Mapping[str, Range], arguments: Sequence[str], seed: int
    ) -> None:
        """`arguments` are those of `sparring learn` that all trials share."""
        self._folder, self._ranges, self._arguments, self._seed = folder, ranges, arguments, seed
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        folder.mkdir(parents=True, exist_ok=True)
        journal = str(SweepFolder(folder).study)
        Path(f"{journal}.lock").unlink(missing_ok=True)  # a killed sweep's: the caller has locked the folder
        # The default lock is a symbolic link, which Windows does not let everyone make.
        backend = JournalFileBackend(journal, JournalFileOpenLock(journal))
        self.study = optuna.create_study(
            storage=optuna.storages.JournalStorage(backend),
            study_name="sweep",
            direction="maximize",
            load_if_exists=True,
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=_SUMMARIES_BEFORE_PRUNING),
        )
        self.study.sampler = optuna.samplers.TPESampler(seed=(seed + len(self.study.trials)) % 2**32)
        described = {key: each.model_dump() for key, each in ranges.items()}
        if self.study.user_attrs.get("ranges", described) != described:
            raise RunError(
                f"The ranges differ from those of {folder}. Undo that, or choose another --run-id."
            )
        self.study.set_user_attr("ranges", described)
        for cut_off in self.study.get_trials(states=[TrialState.RUNNING]):
            self.study.tell(cut_off.number, state=TrialState.FAIL)
        self._failures: list[str] = []
        self._parallel = 1

    def results(self) -> list[dict[str, Any]]:
        """Return each trial's number, state, score and values. One that failed has no score."""
        found = []
        for trial in self.study.trials:
            lessons, score = (None, None) if trial.value is None else Score.of(trial.value)
            found.append(
                {
                    "number": trial.number,
                    "state": trial.state.name.lower(),
                    "score": score,
                    "lessons_passed": lessons,
                    "values": trial.params,
                }
            )
        return found

    def run_of(self, number: int) -> Path:
        """Return a trial's folder."""
        return self._folder / f"trial-{number}"

    def run(self, trials: int, parallel: int, stopping: Callable[[], bool]) -> None:
        """Go on until so many have ended, those of earlier calls included."""
        self._parallel = parallel
        missing = trials - len(self.study.get_trials(states=_ENDED))
        if missing > 0:
            self.study.optimize(lambda trial: self._try(trial, stopping), missing, n_jobs=parallel)
        if self._failures and not self.study.get_trials(states=_ENDED):
            raise RunError(f"No trial got to its end. The last said:\n{self._failures[-1]}")

    def _try(self, trial: optuna.Trial, stopping: Callable[[], bool]) -> float:
        values, run = (
            {key: each.suggest(trial, key) for key, each in self._ranges.items()},
            self.run_of(trial.number),
        )
        own = f"--results-dir={self._folder}", f"--run-id={run.name}", f"--seed={self._seed + trial.number}"
        changes = [f"--set={each}" for each in assignments(values)]
        with LearnProcess([*own, *self._arguments, *changes], self._parallel) as process:
            is_hopeless = self._watch(process, trial, stopping)
            last_words = process.last_words() if process.wait() else None
        scores = list(scores_of(run).values())
        label = f"Trial {trial.number} ({', '.join(assignments(values))})"
        if is_hopeless:
            log.info("%s was stopped early, at %s.", label, scores[-1])
            raise optuna.TrialPruned
        if scores and last_words is None and not stopping():
            log.info("%s scored %s.", label, scores[-1])
            return scores[-1].objective
        if not stopping():
            self._failures.append("Too few episodes ended." if last_words is None else last_words)
            log.warning("%s failed: %s", label, self._failures[-1])
        if stopping() or (
            len(self._failures) >= _FAILURES_TO_GIVE_UP and not self.study.get_trials(states=_ENDED)
        ):
            self.study.stop()
        return float("nan")  # which Optuna records as a failure

    def _watch(self, process: LearnProcess, trial: optuna.Trial, stopping: Callable[[], bool]) -> bool:
        """Report each summary. Return whether the trial lags too far to be worth finishing."""
        reported, is_running = -1, True
        while is_running and not stopping():
            is_running = process.wait(_POLL_SECONDS) is None
            for number, score in scores_of(self.run_of(trial.number)).items():
                if number > reported:
                    trial.report(score.objective, reported := number)
            if is_running and trial.should_prune():
                return True
        return False
