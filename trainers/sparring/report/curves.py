"""Choosing the charts of one behavior."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from sparring.report.chart import Chart, Series, draw
from sparring.report.groups import Group, mean_curve
from sparring.report.hints import hint_for
from sparring.report.history import EPISODES, SPREAD, Curve, pace
from sparring.run.summary import CHAMPION, ELO, GROUP_RETURN, LESSON, RECENT_RETURN, RETURN

_MOST_GAME_STATS = 200  # the page names the rest; a game can make up a new stat for each episode
_PLAY_TAGS = ELO, CHAMPION, "Genetic/Best", LESSON, "Environment/Episode Length", "Environment/", "Self-play/"
_TRAINER_TAGS = "Policy/Entropy", "Losses/", "Genetic/", "Policy/"
_KNOWN_TAGS = *_PLAY_TAGS, *_TRAINER_TAGS
_LEFT_OUT = {RETURN, EPISODES, SPREAD, "Is Training"}
_ENDINGS = {
    "Environment/Ended on a Reward": ("reward", 2),  # green
    "Environment/Ended on a Penalty": ("penalty", 3),  # red
    "Environment/Ended by Time Limit": ("time limit", 8),  # grey
}
_Pick: TypeAlias = Callable[[Mapping[str, Curve]], Curve | None]


class BehaviorCharts:
    """Draws a line for each group: its run's curve, or the mean of its runs' with a 95% band."""

    def __init__(self, behavior: str, groups: Mapping[int, Group]) -> None:
        """`groups` are by look."""
        self._behavior, self._groups = behavior, groups
        self._counted = {look: group.counted(behavior) for look, group in groups.items()}
        self._runs = [run for runs in self._counted.values() for run in runs]
        found = {tag for run in self._runs for tag in run.histories[behavior]} - _LEFT_OUT
        tags = sorted(found, key=lambda tag: ([not tag.startswith(each) for each in _KNOWN_TAGS], tag))
        room = sum(tag.startswith(_KNOWN_TAGS) for tag in tags) + _MOST_GAME_STATS
        self._tags, self.undrawn = tags[:room], tags[room:]

    def by_heading(self) -> dict[str, list[Chart]]:
        """Return the charts: first those that a game's maker can read at once."""
        play = [tag for tag in self._tags if tag.startswith(_PLAY_TAGS)]
        trainer = [tag for tag in self._tags if tag.startswith(_TRAINER_TAGS) and tag not in play]
        play.sort(key=lambda tag: tag in (RECENT_RETURN, GROUP_RETURN))
        sections = {
            "How it plays": [*self._return(), *self._endings(), *self._of_tags(play)],
            "The game's own stats": self._of_tags([t for t in self._tags if not t.startswith(_KNOWN_TAGS)]),
            "Speed": self._speed(),
            "Inside the trainer": self._of_tags(trainer),
        }
        hinted = {
            heading: [chart._replace(hint=hint_for(chart.title)) for chart in charts]
            for heading, charts in sections.items()
        }
        return {heading: charts for heading, charts in hinted.items() if charts}

    def _series(self, pick: _Pick, *, with_runs: bool = False, has_mean: bool = True) -> list[Series]:
        """`pick` takes a curve from a history. `with_runs` draws each run too, faintly."""
        series = []
        for look, runs in self._counted.items():
            curves = ((run.name, pick(run.histories[self._behavior])) for run in runs)
            own = [Series(look, curve.steps, curve.values, name) for name, curve in curves if curve]
            mean = mean_curve([(each.xs, each.ys) for each in own]) if has_mean and len(own) > 1 else None
            if mean is None:
                series += own
                continue
            series += [each._replace(is_faint=True) for each in own if with_runs]
            series.append(Series(look, mean[0], mean[1], f"{self._groups[look].name}, mean", mean[2]))
        return series

    def _chart(self, title: str, series: Sequence[Series], x_title: str = "steps", **how: Any) -> list[Chart]:
        return [draw(title, x_title, series, **how)] if series else []

    def _return(self) -> list[Chart]:
        chances = [
            value for run in self._runs if (value := run.score(self._behavior).random_return) is not None
        ]
        games = {run.game for run in self._runs}
        # The recorded figure includes the group's return, which this chart does not.
        has_level = chances and len(games) == 1 and not {ELO, GROUP_RETURN}.intersection(self._tags)
        levels = {"random play": float(np.mean(chances))} if has_level else {}
        return self._chart("Return", self._series(lambda own: own.get(RETURN), with_runs=True), levels=levels)

    def _endings(self) -> list[Chart]:
        """With one group there are colours to spare, and the three shares fit one chart."""
        if len(self._groups) > 1:
            return []
        series = [
            each._replace(look=look, name=name)
            for tag, (name, look) in _ENDINGS.items()
            for each in self._series(_tag(tag))
        ]
        legend = list(dict.fromkeys((each.look, each.name) for each in series))
        charts = self._chart("How episodes end", series, from_zero=True)
        return [chart._replace(legend=legend, y_title="share of episodes") for chart in charts]

    def _speed(self) -> list[Chart]:
        histories = (run.histories[self._behavior] for run in self._runs)
        longest = max((own[RETURN].seconds[-1] for own in histories if RETURN in own), default=0)
        unit, size = (
            ("hours", 3600) if longest > 3 * 3600 else ("minutes", 60) if longest > 300 else ("seconds", 1)
        )
        by_time = self._series(lambda own: (c := own.get(RETURN)) and c._replace(steps=c.seconds / size))
        return [
            *self._chart("Return by time", by_time, unit),
            *self._chart("Steps per second", self._series(pace), from_zero=True),
        ]

    def _of_tags(self, tags: Sequence[str]) -> Iterator[Chart]:
        for tag in tags:
            if tag.startswith(LESSON):
                counted = [each._replace(ys=each.ys + 1) for each in self._series(_tag(tag), has_mean=False)]
                yield from self._chart(f"Lesson of {tag.removeprefix(LESSON)}", counted, stairs=True)
            elif tag not in _ENDINGS or len(self._groups) > 1:
                yield from self._chart(tag, self._series(_tag(tag)))


def _tag(tag: str) -> _Pick:
    return lambda history: history.get(tag)
