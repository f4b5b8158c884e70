"""The measure of recent return."""

import re
from pathlib import Path

import pytest

from sparring.metrics.recent_return import RecentReturn
from sparring.report.history import read_history
from sparring.rollout.episodes import EpisodeTracker
from sparring.run.summary import RECENT_RETURN, RETURN
from tests.support.commands import quick, sparring
from tests.support.wire import make_steps

RACE = "--mock=tests.support.games:Race"


class Scene:
    def __init__(self, agents):
        self.tracker, self.step = EpisodeTracker(), 0
        self.recent = RecentReturn(self.tracker, 10**9)
        self.send(range(agents))

    def send(self, ids, **columns):
        steps = make_steps(ids, **columns)
        self.step += steps.decision_count
        ended = self.tracker.add(steps)
        return [each.own for each in self.recent.add(ended, self.step)]

    def end(self, agent, reward):
        """The agent begins again at once."""
        return self.send([agent, agent], done=[True, False], rewards=reward)

    def abandon(self, agents):
        self.recent.abandon(agents)
        self.tracker.abandon(agents)


def test_episodes_count_in_the_order_in_which_they_began():
    scene = Scene(2)
    assert scene.end(1, 1) == scene.end(1, 2) == [] and scene.recent.estimate is None
    assert scene.end(0, -6) == [-6, 1, 2] and scene.recent.estimate.total == -1
    scene.recent.restart()
    assert scene.end(0, 9) == scene.end(1, 9) == [] and scene.recent.estimate is None
    assert scene.end(0, 5) == [5]


def test_a_dropped_episode_holds_up_no_other_and_a_reset_takes_the_short_ones_too():
    scene = Scene(2)
    scene.end(1, 1)
    scene.abandon(frozenset({0}))
    assert scene.send([0]) == [1] and scene.end(0, 2) == []
    scene.abandon(0)
    assert scene.send([0, 1]) == [] and scene.end(0, 3) == [3]


def test_an_episode_that_never_ends_counts_once_as_it_stands():
    scene = Scene(2)
    scene.send([0], rewards=-7)
    counted = [each for _ in range(2100) for each in scene.end(1, 1)]
    assert counted == [-7] + [1] * 2100


def test_a_return_that_dwarfs_all_before_it_counts_only_when_it_recurs():
    scene = Scene(2)
    waves = [9] * 10 + [5000, 9, 9, 5000]
    counted = [each for score in waves for agent in range(2) for each in scene.end(agent, score)]
    assert counted == [9] * 24 + [5000] * 2


def test_early_wins_mislead_neither_the_figures_nor_a_lesson():
    Path("c.yaml").write_text(
        "default_settings: {}\nenvironment_parameters: {x: {curriculum: [{name: a, value: 0, "
        "completion_criteria: {behavior: Race, measure: progress, threshold: 0.3, require_reset: true}}, "
        "{name: b, value: 1, completion_criteria: {behavior: Race, threshold: 0.8, min_lesson_length: 20}}, "
        "{name: c, value: 2}]}}",
        "utf-8",
    )
    settings = quick(max_steps=20_000, buffer_size=8000, batch_size=4000, summary_freq=500)
    outcome = sparring("learn", "c.yaml", RACE, "--seed=1", "--json", *settings)
    history, race = read_history(Path("results/ppo/Race")), outcome.json["behaviors"]["Race"]
    assert max(history[RETURN].values) == 1  # as in ML-Agents
    assert max(history[RECENT_RETURN].values) < 0.5 and outcome.json["lessons"] == {"x": 1}
    assert (race["mean_return"], race["best_return"]) == pytest.approx((0.3, 0.3), abs=0.12)
    assert history[RECENT_RETURN].values[-1] == pytest.approx(race["mean_return"])
    lines = re.findall(r"return (\S+) \(\d+ episodes\).* \| best (\S+)", outcome.err)
    assert lines and all(float(best) >= float(latest) for latest, best in lines)
