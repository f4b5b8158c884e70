"""`eval` sets environment parameters, and reports the game's stats."""

from pathlib import Path

import pytest

from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import RandomPolicy
from sparring_bridge.side_channel.built_in import Aggregation, Stat
from tests.support.commands import sparring
from tests.trainers.rollout.test_bad_frames import Script

LESSONS = """\
environment_parameters:
  bonus:
    curriculum:
      - {name: easy, value: 10, completion_criteria: {behavior: Match}}
      - {name: hard, value: 5}
"""


def test_parameters_come_from_set_or_from_a_configs_last_lesson():
    def mean_return(*flags):
        return sparring("eval", "random", "--mock=match", "--seed=1", "--json", *flags).json["mean_return"]

    Path("c.yaml").write_text(LESSONS, "utf-8")
    plain, three = mean_return("--set=environment_parameters.bonus=0"), "--set=environment_parameters.bonus=3"
    gains = [
        mean_return(*flags) - plain for flags in ([three], ["--config=c.yaml"], ["--config=c.yaml", three])
    ]
    assert gains == pytest.approx([3, 5, 3])
    assert "no use for 'max_steps'" in sparring("eval", "random", "--mock=match", "--set=max_steps=5").refusal


def test_watch_takes_them_too():
    def first_return(*flags):
        command = "watch", "random", "--mock=match", "--seed=1", "--episodes=1", "-o", "m.gif", "--json"
        return sparring(*command, *flags).json["returns"][0]

    Path("c.yaml").write_text(LESSONS, "utf-8")
    assert first_return("--config=c.yaml") - first_return(
        "--set=environment_parameters.bonus=2"
    ) == pytest.approx(3)


def test_the_games_stats_are_reported_as_it_asks():
    game = Script(lambda time, *_: [Stat(each.name, time, each) for each in Aggregation], agents=1, length=4)
    stats = Evaluation(RandomPolicy(0), episodes=1, seed=0).run(game)["stats"]
    assert stats == {"AVERAGE": 2, "HISTOGRAM": 2, "MOST_RECENT": 4, "SUM": 10}
