from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sparring.metrics.recent_return import Episode
from sparring.run.curriculum import Curriculum
from sparring.settings import RunSettings
from sparring_bridge.side_channel.built_in import Stat
from sparring_bridge.side_channel.samplers import Constant, Uniform
from tests.support.commands import quick, sparring
from tests.support.data import real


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


def episodes(*returns, group=0.0):
    return [Episode(own, group) for own in returns]


def behavior(progress=0, elo=None, kind="ppo"):
    score, settings = SimpleNamespace(elo=elo), SimpleNamespace(trainer_type=kind)
    return {"B": SimpleNamespace(name="B", step=7000, progress=progress, score=score, settings=settings)}


def three_lessons(**criteria):
    criteria = {"behavior": "B", "signal_smoothing": False, **criteria}
    lessons = [{"name": str(n), "value": n, "completion_criteria": criteria} for n in range(3)]
    return begin({"size": {"curriculum": lessons}})


def test_a_lesson_needs_enough_of_its_own_episodes_with_a_mean_strictly_above_the_threshold():
    curriculum, scene = three_lessons(threshold=1, min_lesson_length=2, require_reset=True)
    values = []
    for score in [9, -9, 1, 1, 2, 9, 9, 9, 9]:
        curriculum.add_episodes("B", episodes(score))
        curriculum.add_episodes("Other", episodes(99))
        curriculum.advance(behavior(), scene)
        values.append(scene.parameters["size"].value)
    assert values == [0, 0, 0, 0, 1, 1, 2, 2, 2] and scene.resets == 2


@pytest.mark.parametrize(("chance", "episodes_needed"), [(0.5, None), (0.95, range(20, 101)), (1, [20])])
def test_under_auto_luck_passes_no_lesson(chance, episodes_needed):
    curriculum, scene = three_lessons(threshold=0.8)
    for count, is_hit in enumerate(np.random.default_rng(0).random(3000) < chance, 1):
        curriculum.add_episodes("B", episodes(float(is_hit)))
        if curriculum.advance(behavior(kind="auto"), scene):
            assert count in episodes_needed
            return
    assert episodes_needed is None


def test_other_types_pass_on_one_episode_with_a_warning_and_the_line_gives_the_step_and_the_measure(caplog):
    caplog.set_level("INFO")
    curriculum, scene = three_lessons(threshold=0.8)
    curriculum.add_episodes("B", episodes(1))
    assert curriculum.advance(behavior(), scene) and "may have been luck" in caplog.text
    assert (
        "At step 7,000, 'B' passed the lesson size 1/3 (0): the mean reward was 1 over 1 episode"
        in caplog.text
    )


def test_the_lucky_lessons_of_a_user_wait_until_the_agent_has_learned():
    flags = real("field/lucky-lessons.yaml"), f"--mock={real('field/games.py')}:Throw", "--set=max_steps=900"
    assert sparring("learn", *flags, "--json").json["lessons"] == {"rim": 0, "other": 1}


def test_smoothing_moves_three_quarters_of_the_way_each_step():
    curriculum, scene = three_lessons(threshold=0.95, signal_smoothing=True)
    passed = []
    for score in 0, 1, 1, 1:  # 0, 0.75, 0.94, 0.98
        curriculum.add_episodes("B", episodes(score))
        passed.append(curriculum.advance(behavior(), scene))
    assert passed == [False, False, False, True] and scene.resets == 0


def test_smoothing_starts_neither_from_zero_nor_from_the_last_lesson():
    curriculum, scene = three_lessons(threshold=-0.8, signal_smoothing=True)
    for score in -1, -1, 100, -1, -1:
        curriculum.add_episodes("B", episodes(score))
        assert curriculum.advance(behavior(), scene) == (score == 100)


@pytest.mark.parametrize(
    ("measure", "own", "passes", "warns"),
    [("reward", 0, True, 1), ("reward", -0.1, False, 1), ("group_reward", -0.1, True, 0)],
)
def test_group_rewards_are_measured_if_asked_for_or_if_there_are_no_others(
    caplog, measure, own, passes, warns
):
    curriculum, scene = three_lessons(measure=measure, threshold=0.9, min_lesson_length=2)
    curriculum.add_episodes("B", [*episodes(own, group=1.0), *episodes(own, group=None)])
    passed = curriculum.advance(behavior(), scene)
    curriculum.add_episodes("B", episodes(own, group=1.0))
    assert [passed, curriculum.advance(behavior(), scene)] == [False, passes]
    assert caplog.text.count("measure: group_reward") == warns


def test_a_lesson_can_wait_on_the_elo():
    curriculum, scene = three_lessons(measure="Elo", threshold=1250)
    passed = [curriculum.advance(behavior(elo=elo), scene) for elo in (None, 1250, 1251)]
    ((_, problem),) = curriculum.missing_measures({"B": None})
    assert passed == [False, False, True] and "only in self-play" in problem


def test_progress_is_the_share_of_max_steps():
    curriculum, scene = three_lessons(threshold=0.5, measure="progress")
    assert [curriculum.advance(each, scene) for each in ({}, behavior(0.5), behavior(0.51))] == [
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
    assert outcome.err.count("waits on the behavior 'Mach'") == 1 and "Did you mean 'Match'?" in outcome.err


def test_a_lesson_can_wait_on_one_of_the_games_stats():
    curriculum, scene = three_lessons(measure="stat", stat="Wins", threshold=0.5, min_lesson_length=2)
    curriculum.add_episodes("B", episodes(9, 9))
    ((_, problem),) = curriculum.missing_measures({"B": None})
    assert "waits on the stat 'Wins'" in problem
    passed = []
    for stat in (
        Stat("Wins", 1),
        Stat("Other", 1),
        Stat("Wins", 0),
        Stat("Wins", 1.1),
    ):
        curriculum.add_stat(stat)
        passed.append(curriculum.advance(behavior(), scene))
    assert passed == [False, False, False, True]
