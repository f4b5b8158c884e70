"""What the user sees while a run goes on: a live table on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import contextlib
import datetime
import logging
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sparring.metrics.matches import Ended
from sparring.metrics.verdict import number
from sparring.run.callback import Callback
from sparring.run.summary import ENDINGS, LENGTH, TRAINER_TAGS, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring.settings import RunSettings

log = logging.getLogger(__name__)

_REFRESH_SECONDS, _RATE_SECONDS, _TERMINAL_LINE_SECONDS = 0.5, 30.0, 15.0
_MOST_STATS = 4


class Announcements(Callback):
    """Says when a behavior begins, what its learner chooses, and why it ends."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings, self._learns = settings, not settings.checkpoint_settings.inference
        self._choices_shown: Counter[str] = Counter()

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Say what each observes and does, and where its settings came from if that may surprise."""
        for trainer in trainers:
            inputs = sum(sensor.size for sensor in trainer.spec.sensors)
            start = f", from step {trainer.step:,}" if trainer.step else ""
            doing = "Training" if self._learns else "Playing"
            device = trainer.resources.device if trainer.learner.traits.uses_torch else "cpu"
            log.info(
                "%s '%s' on %s%s: %d observations; actions: %s.",
                *(doing, trainer.name, device, start, inputs, trainer.spec.actions),
            )
            self.on_update(trainer, {})
            if notice := self._settings.fallback_notice(trainer.name, self.run.environment.specs):
                log.warning("%s", notice)
            if trainer.progress >= 1:
                log.warning(
                    "'%s' has had its max_steps. To train on, add --set max_steps=MORE.", trainer.name
                )

    def on_update(self, trainer: BehaviorTrainer, stats: Mapping[str, float]) -> None:
        """Say what the learner has chosen since the last call."""
        for _, choice in (
            trainer.learner.chosen_settings[self._choices_shown[trainer.name] :] if self._learns else ()
        ):
            log.info("%s, %s: %s", trainer.name, trainer.settings.trainer_type, choice)
            self._choices_shown[trainer.name] += 1

    def on_end(self, error: BaseException | None) -> None:
        """Explain an end that no setting asked for."""
        for trainer in self.run.behaviors.values():
            if trainer.reason_to_end and self.run.is_finished:
                log.info("'%s' %s", trainer.name, trainer.reason_to_end)


class Progress(Callback):
    """Keeps a table below whatever is logged. Rates are over the last half minute in which the game ran."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True)
        self._live: Live | None = None
        self._decisions: deque[tuple[float, dict[str, int]]] = deque([(0.0, {})])  # by the stopwatch
        self._last_lines: dict[str, float] = {}
        self._figures: dict[str, list[str]] = {}
        self._next_refresh = 0.0

    def on_start(self) -> None:
        """Open the table, if there is a terminal."""
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
            self._live.start()

    def on_step(self, ended: Ended) -> None:
        """Take the latest numbers now and then."""
        if time.monotonic() >= self._next_refresh:
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS
            self._refresh()

    def on_end(self, error: BaseException | None) -> None:
        """Leave the last table on the screen."""
        if self._live:
            with contextlib.suppress(OSError), contextlib.ExitStack() as ending:  # the terminal may be closed
                ending.callback(self._live.stop)
                self._refresh()

    def _max_steps(self, trainer: BehaviorTrainer) -> int | None:
        return trainer.settings.max_steps if self.run.has_end and trainer.settings.has_max_steps else None

    def _pace(self, trainer: BehaviorTrainer) -> tuple[str, str, str]:
        """Return "/" and any `max_steps`, the steps per second and the time left, as text."""
        (then, decisions), max_steps = self._decisions[0], self._max_steps(trainer)
        rate = (trainer.decisions - decisions.get(trainer.name, 0)) / max(
            self.run.stopwatch.total - then, 1e-9
        )
        left = "-"
        if max_steps and rate:
            left = str(datetime.timedelta(seconds=round(min(max(0, max_steps - trainer.step) / rate, 1e10))))
        return f"/{max_steps:,}" if max_steps else "", f"{rate:,.0f}", left

    def _lessons(self) -> list[str]:
        return [self.run.curriculum.describe(name) for name in self.run.curriculum.stages]

    def _refresh(self) -> None:
        now, behaviors = self.run.stopwatch.total, self.run.behaviors
        if now > self._decisions[-1][0]:
            self._decisions.append((now, {name: each.decisions for name, each in behaviors.items()}))
        while len(self._decisions) > 2 and self._decisions[1][0] < now - _RATE_SECONDS:
            self._decisions.popleft()
        if self._live is None:
            return
        table = Table(box=None, pad_edge=False, header_style="dim")
        table.add_column("behavior", no_wrap=True)
        for heading in ("", "steps", "steps/s", "random", "return", "best", "left"):
            table.add_column(heading, justify="right", no_wrap=True)
        for name, trainer in behaviors.items():
            limit, rate, left = self._pace(trainer)
            bar = ProgressBar(self._max_steps(trainer), trainer.step, width=12) if limit else ""
            scores = ("-" if each is None else f"{each:.3f}" for each in _returns(trainer))
            table.add_row(Text(name, "bold"), bar, f"{trainer.step:,}{limit}", rate, *scores, left)
        notes = [Text(f"{name}: {' | '.join(each)}") for name, each in self._figures.items() if each]
        notes += [Text(f"lesson: {lesson}") for lesson in self._lessons()]
        notes += [Text(f"time: {self.run.stopwatch}", "dim")] if behaviors else []
        if waiting_for := self.run.environment.waiting_for:
            notes.append(Text(f"Waiting for {waiting_for}. Ctrl-C stops.", "yellow"))
        with contextlib.suppress(OSError):
            self._live.update(Group(*([table] if behaviors else []), *notes), refresh=True)

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Log one line. Below a live table, a line now and then is enough."""
        name, now, scores = trainer.name, self.run.stopwatch.total, _other_scores(trainer)
        self._figures[name] = scores + _episode_figures(summary)
        if self._live and now - self._last_lines.get(name, 0.0) < _TERMINAL_LINE_SECONDS:
            return
        self._last_lines[name] = now
        (limit, rate, left), (random_return, _, best) = self._pace(trainer), _returns(trainer)
        score = "no return until the longer episodes have ended" if summary.episodes else "no episode ended"
        if estimate := trainer.score.recent.estimate:
            score = f"return {estimate.total:.3f} ({estimate.episodes} episodes)"
        parts = [f"{name}: step {summary.step:,}{limit}", score, *scores]
        parts += [] if random_return is None else [f"random play {random_return:.3f}"]
        parts += _episode_figures(summary)
        if not self._live:
            parts += [] if best is None else [f"best {best:.3f}"]
            parts += [f"{rate} steps/s", *([f"{left} left"] if limit else [])]
            parts += [*(f"lesson {lesson}" for lesson in self._lessons()), str(self.run.stopwatch)]
        log.info("%s", " | ".join(parts))


def _returns(trainer: BehaviorTrainer) -> tuple[float | None, float | None, float | None]:
    """Return those of random play, of the latest episodes, and of the best model."""
    estimate, best = trainer.score.recent.estimate, trainer.best
    if trainer.score.elo_margin is not None:  # in a league they say nothing of skill
        return None, estimate and estimate.total, None
    best_return = best.mean_return if best else None
    return trainer.score.history.random_return, estimate and estimate.total, best_return


def _other_scores(trainer: BehaviorTrainer) -> list[str]:
    score, estimate = trainer.score, trainer.score.recent.estimate
    parts = [f"group return {estimate.group:.3f}"] if estimate and trainer.has_group_rewards else []
    if score.measure in ("ELO", "reward per step") and score.value is not None:
        margin = "" if score.elo_margin is None else f" ± {score.elo_margin:.0f}"
        parts.append(f"{score.measure} {number(score.value)}{margin}")
    return parts


def _episode_figures(summary: Summary) -> list[str]:
    """Return how long episodes were and how they ended, and then the first few of the game's own stats."""
    parts, scalars = [], summary.scalars()
    if LENGTH in scalars:
        shares = {tag.partition("Ended ")[2].lower(): scalars.get(tag, 0) for tag in ENDINGS}
        shares["otherwise"] = 1 - sum(shares.values()) if scalars.keys() >= set(ENDINGS) else 0
        ends = ", ".join(f"{share:.0%} {how}" for how, share in shares.items() if share >= 0.005)
        parts.append(f"length {number(scalars[LENGTH])}" + f", ending {ends}" * bool(ends))
    stats = [f"{tag} {number(value)}" for tag, value in scalars.items() if not tag.startswith(TRAINER_TAGS)]
    more = [f"{len(stats) - _MOST_STATS} more stats in the report"] * (len(stats) > _MOST_STATS)
    return parts + [", ".join(stats[:_MOST_STATS] + more)] * bool(stats)
