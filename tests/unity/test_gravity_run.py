"""The C# runner against the mock's: its logic to 1e-4, and then the whole scene."""

import itertools

import numpy as np
import pytest
from scipy import stats

from sparring.environments.factory import ContractChecker
from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring_bridge.core.survey import survey
from sparring_mock import make_game
from sparring_mock.games.gravity_run.game import RADIUS, contract_for
from sparring_mock.games.gravity_run.track import RUNNER_X
from tests.support.commands import sets, sparring
from tests.support.data import real
from tests.support.plain_games import plain_pattern
from tests.support.playing import choices
from tests.unity.scene import Scene

LEVELS = {"Normal": {}, "Hard": {"level": "hard"}, "NoColours": {"colours": False}}
MENUS = {"normal": "Gravity Run/Training Scene", "hard": "Gravity Run/Training Scene, Hard Level"}


@pytest.mark.parametrize(("level", "original"), [*((level, False) for level in LEVELS), ("Normal", True)])
def test_inputs_flips_and_deaths_agree_step_for_step(level, original, project):
    patterns = {"patterns": real("gravity-run/patterns.csv")} if original else {}
    game, rng = (
        make_game("gravity-run", {"agents": 1, **LEVELS[level], **patterns}, 1),
        np.random.default_rng(0),
    )
    ((key, steps),) = game.start().items()
    rule, order, deaths, longest = game.heuristic(game.contract.spec), itertools.count(game.course[0]), 0, 0

    with project.talk("Run", level=level, waits=game.waits[game.wait_index[0] :][:500]) as (answer, question):

        def settled(question):
            while question == "pattern":
                question = answer(plain_pattern(game.patterns, next(order)))
            return question

        found = settled(question)
        for decision in range(2500):
            asking = steps.decisions()
            np.testing.assert_allclose(
                [*found["inputs"], found["Y"]], [*asking.observations[0][0], *game.y], atol=1e-4
            )
            is_wild = decision > 1000 and rng.random() < 0.2
            action = int(rng.integers(2) if is_wild else rule(asking.observations, None, None).discrete[0, 0])
            found, steps = settled(answer(action)), game.step({key: choices([action])})[key]
            assert (found["isDead"], 0.02 * found["steps"]) == (
                steps.done[0],
                pytest.approx(steps.rewards[0]),
            )
            if found["isDead"]:
                order, deaths = itertools.count(game.course[0]), deaths + 1
                found = settled(answer(None))
            longest = max(longest, game.time[0])
    assert deaths > 5 and longest > (4000 if level != "Hard" else 500)


@pytest.mark.parametrize("level", LEVELS)
def test_both_sides_draw_patterns_and_waits_alike(level, project):
    game, drawn = (
        make_game("gravity-run", {"agents": 1, **LEVELS[level]}),
        project.ask("DrawPatterns", level=level, count=3000),
    )

    def measures(patterns):
        blocks = np.array([block for _, _, own in patterns for block in own], np.float64).round(9)
        gaps = [gap for _, _, own in patterns for gap in np.diff(np.unique(np.round([b[0] for b in own], 6)))]
        frames = np.array([(width, end_x - width / 2, len(own)) for width, end_x, own in patterns])
        return *frames.T, *blocks.T, gaps

    ours = measures([plain_pattern(game.patterns, index) for index in range(-3000, 0)])
    for first, second in zip(
        (*measures(drawn["patterns"]), drawn["waits"]), (*ours, game.waits), strict=True
    ):
        assert stats.ks_2samp(first, second, method="asymp").statistic < 0.05
        assert (min(first), max(first)) == pytest.approx(
            (min(second), max(second)), abs=0.1 * np.ptp(second) + 1e-6
        )


@pytest.mark.parametrize("level", MENUS)
def test_the_training_scene_keeps_the_contract(level, project):
    with Scene(project, MENUS[level]) as scene:
        assert (
            ContractChecker("gravity-run", {"level": level}).differences(survey(scene, 400)) == []
            and scene.log == []
        )
    contract = contract_for(level)
    assert [scene.settings[key] for key in ("period", "maxStep", "repeats")] == [
        contract.decision_period,
        contract.max_step,
        False,
    ]


def test_a_model_trained_on_the_mock_runs_the_scene(project, tmp_path):
    flags = "--mock=gravity-run", "--seed=1", f"--results-dir={tmp_path}", "--json", *sets(max_steps=1e6)
    model = sparring("learn", "ppo", *flags).json["behaviors"]["GravityRun"]["model"]
    with Scene(project, MENUS["normal"]) as scene:
        assert (
            Evaluation(open_evaluation_policy(model, None, 1, deterministic=True), 20, 1).run(scene)[
                "mean_return"
            ]
            > 250
        )


def test_a_numbered_course_is_the_same_in_every_corridor(project):
    def are_alike(**parameters):
        with Scene(project, MENUS["normal"], parameters=parameters) as scene:
            for _ in range(200):
                ((key, steps),) = scene.receive().steps.items()
                if np.ptp(steps.decisions().observations[0], axis=0).any() if steps.decision_count else False:
                    return False
                scene.send({key: choices([0] * steps.decision_count)})
        return True

    assert are_alike(course=7) and not are_alike(course=0)


def test_what_is_drawn_is_what_the_runner_senses(project):
    checked = 0
    with Scene(project, "Gravity Run/Scene To Play", probe=True) as scene:
        rule = make_game("gravity-run", {"agents": 1}).heuristic(contract_for().spec)
        for _ in range(200):
            ((key, steps),) = scene.receive().steps.items()
            (inputs,), probe = steps.observations[0], scene.message["probe"]
            x, y, _ = probe["position"]
            ahead = [b for b in probe["blocks"] if b[1] * y > 0 and RUNNER_X + 1 < b[0] < RUNNER_X + 19]
            if ahead and abs(y) > 2.26 and inputs[0] > 0.05:
                left, is_blue = min((b[0] - b[3] / 2, b[6] > 0.5) for b in ahead)
                assert 20 * inputs[0] == pytest.approx(left - x, abs=RADIUS)  # the picture is one step old
                checked += inputs[1] == (is_blue != probe["isBlue"])
            scene.send({key: rule(steps.observations, None, None)})
    assert checked > 50
