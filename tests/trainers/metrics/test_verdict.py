"""The one score, and the verdict on it."""

import numpy as np
import pytest

from sparring.metrics.history import Sample, ScoreHistory
from sparring.metrics.verdict import judge
from sparring_bridge.core.survey import Finding
from tests.support.commands import quick, sparring
from tests.support.scores import Played


@pytest.mark.parametrize(
    ("shape", "learned", "more_steps", "words"),
    [
        (lambda x: 5 * x, True, True, "still rose"),
        (lambda x: 5 * min(5 * x, 1), True, False, "not clearly risen"),
        (lambda x: 1, False, False, "did not learn"),
        (lambda x: 5 * min(5 * x, 1) - 4 * (x > 0.7), True, False, "got worse"),
        (lambda x: 0.47 * (x > 0.8), True, True, "from 0 under random play to 0.47"),
    ],
)
def test_the_verdict_follows_the_score(shape, learned, more_steps, words):
    found = judge(Played().play(400_000, lambda step: shape(step / 400_000))).as_data()
    assert (found["learned"], found["more_steps_help"]) == (learned, more_steps) and words in found["summary"]


def test_noise_is_seldom_taken_for_learning_or_for_a_trend():
    found = [judge(Played(noise=1, seed=seed).play(150_000, lambda step: 0)) for seed in range(60)]
    assert sum(bool(each.learned.value) or "worse" in each.learned.headline for each in found) <= 2
    assert sum(bool(each.more_steps.value) for each in found) <= 5


def test_the_error_of_a_gap_by_hand():
    assert Sample(0, 16, 100).error_beside(Sample(5, 18, 200)) ** 2 == pytest.approx(0.18 + 0.09)
    assert Sample(0, 0, 4).error_beside(Sample(5, 16, 16)) == pytest.approx(5**0.5)  # 16 / 4 + 16 / 16


@pytest.mark.parametrize("episodes", [3, 12, 100])
@pytest.mark.parametrize("random_episodes", [1, 5, 100])
def test_a_rise_from_nothing_to_half_is_never_called_no_rise(episodes, random_episodes):
    first, latest = Sample(0, 0, random_episodes), Sample(0.47, 0.25, episodes)
    assert judge(ScoreHistory("return", first=first, latest=latest)).learned.value is not False


def test_a_game_that_pays_for_ending_is_the_verdict_however_the_return_rises():
    history = Played().play(100_000, lambda step: step)
    found = judge(history, [Finding("ending-pays", "warning", "Crashing pays.", "Make it cost more.")])
    assert found.more_steps == (
        False,
        "More steps will not help until the rewards are mended.",
        "Make it cost more.",
    )
    assert found.learned.value is None and found.learned.details.startswith("Crashing pays.")


def test_an_edit_starts_the_score_afresh_and_a_lesson_keeps_what_was_learned():
    for change, learned in ("lesson", True), ("edit", False):
        played = Played()
        played.play(100_000, lambda step: min(step, 50_000))
        played.score.restart(change)
        history = played.play(200_000, lambda step: -3)
        assert judge(history).learned.value is learned and "worse" not in judge(history).learned.headline
        assert (history.random_return is None) == (change == "edit") and played.score.value == -3


def test_a_run_that_goes_back_drops_the_later_part_of_its_score():
    history, again = Played().play(200_000, lambda step: step), Played()
    again.play(100_000, lambda step: 0)
    again.score.resume(history)
    assert np.max(again.score.history.curve.points()[1]) <= 105_000 and again.score.history.latest.mean == 0


@pytest.mark.parametrize("two_behaviors", [False, True])
def test_a_zero_sum_return_is_never_taken_for_skill(two_behaviors):
    flags = "--mock=tests.support.hidden_games:Noughts", f"--option=two_behaviors={two_behaviors}", "--json"
    for behavior in sparring("learn", *flags, *quick(max_steps=2000)).json["behaviors"].values():
        assert (
            behavior["score"]
            is behavior["verdict"]["learned"]
            is behavior["verdict"]["more_steps_help"]
            is None
        )


def test_episodes_that_never_end_get_a_score_and_a_best_model():
    outcome = sparring("learn", "--mock=tests.support.scores:Endless", "--set=max_steps=3000")
    assert "reward per step" in outcome.out and ".best.onnx (reward per step" in outcome.out
    assert "No episode has ended" in outcome.out or "More steps should help" in outcome.out
