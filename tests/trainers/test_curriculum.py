from pathlib import Path

import pytest

from sparring.run.curriculum import Curriculum
from sparring.settings import RunSettings
from sparring_bridge.side_channel.built_in import Stat
from sparring_bridge.side_channel.samplers import Constant, Uniform
from tests.support.commands import quick, sparring


class Scene:
    def __init__(self):
        self.parameters, self.resets = {}, 0

    def set_parameter(self, name, sampler):
        self.parameters[name] = sampler

    def reset(self):
        self.resets += 1


def begin(parameters, seed=0):
    settings = RunSettings.model_validate({"environment_parameters": parameters})
    curriculum, scene = Curriculum(settings.environment_parameters, seed, {}), Scene()
    curriculum.begin(scene)
    return curriculum, scene


def three_lessons(**criteria):
    criteria = {"behavior": "B", "signal_smoothing": False, **criteria}
    lessons = [{"name": str(n), "value": n, "completion_criteria": criteria} for n in range(3)]
    return begin({"size": {"curriculum": lessons}})


def test_a_lesson_needs_enough_of_its_own_episodes_with_a_mean_strictly_above_the_threshold():
    curriculum, scene = three_lessons(threshold=1, min_lesson_length=2, require_reset=True)
    values = []
    for score in [9, -9, 1, 1, 2, 9, 9, 9, 9]:
        curriculum.add_returns("B", [score])
        curriculum.add_returns("Other", [99])
        curriculum.advance({"B": 0}, scene)
        values.append(scene.parameters["size"].value)
    assert values == [0, 0, 0, 0, 1, 1, 2, 2, 2] and scene.resets == 2


def test_smoothing_moves_three_quarters_of_the_way_each_step():
    curriculum, scene = three_lessons(threshold=0.95, signal_smoothing=True)
    curriculum.add_returns("B", [1])
    assert [curriculum.advance({"B": 0}, scene) for _ in range(3)] == [False, False, True]  # 0.75, 0.94, 0.98
    assert scene.resets == 0


def test_progress_is_the_share_of_max_steps():
    curriculum, scene = three_lessons(threshold=0.5, measure="progress")
    assert [curriculum.advance(progress, scene) for progress in ({}, {"B": 0.5}, {"B": 0.51})] == [
        False,
        False,
        True,
    ]


def test_each_sampler_has_its_own_seed():
    def uniform(**more):
        return {"sampler_type": "uniform", "sampler_parameters": {"min_value": 1, "max_value": 2, **more}}

    _, scene = begin({"a": uniform(), "b": uniform(), "c": uniform(seed=7), "d": 3}, seed=100)
    assert scene.parameters == {
        "a": Uniform(1, 2, 100),
        "b": Uniform(1, 2, 101),
        "c": Uniform(1, 2, 7),
        "d": Constant(3),
    }


FALLING_BONUS = """\
default_settings: {}
environment_parameters:
  bonus:
    curriculum:
      - name: easy
        value: 10
        completion_criteria: {behavior: Match, measure: progress, threshold: 0.4, require_reset: true}
      - {name: hard, value: 5}
"""


def test_a_lesson_reaches_the_game_and_the_best_model_is_judged_within_the_latest():
    Path("c.yaml").write_text(FALLING_BONUS, "utf-8")
    outcome = sparring("learn", "c.yaml", "--mock=match", "--json", *quick())
    match = outcome.json["behaviors"]["Match"]
    assert outcome.json["lessons"] == {"bonus": 1} and "lesson bonus 2/2 (hard)" in outcome.err
    assert (match["mean_return"], match["best_return"]) == pytest.approx((5.2, 5.2), abs=0.5)

    Path("c.yaml").write_text("default_settings: {}\nenvironment_parameters: {bonus: 1}", "utf-8")
    assert (
        "had reached lesson 2 of bonus"
        in sparring("learn", "c.yaml", "--mock=match", "--resume", *quick()).refusal
    )


def test_a_lesson_that_waits_on_a_behavior_that_never_comes_is_pointed_out():
    Path("c.yaml").write_text(FALLING_BONUS.replace("Match", "Mach"), "utf-8")
    outcome = sparring("learn", "c.yaml", "--mock=match", *quick())
    assert outcome.err.count("waits on the behavior 'Mach'") == 1


def test_a_lesson_can_wait_on_one_of_the_games_stats():
    curriculum, scene = three_lessons(measure="stat", stat="Wins", threshold=0.5, min_lesson_length=2)
    curriculum.add_returns("B", [9, 9])
    assert curriculum.unseen(["B"]) == {"the stat 'Wins'"}
    passed = []
    for stat in (
        Stat("Wins", 1),
        Stat("Other", 1),
        Stat("Wins", float("nan")),
        Stat("Wins", 0),
        Stat("Wins", 1.1),
    ):
        curriculum.add_stat(stat)
        passed.append(curriculum.advance({"B": 0}, scene))
    assert passed == [False, False, False, False, True] and not curriculum.unseen(["B"])
