"""When a run ends by something other than `max_steps`."""

from types import SimpleNamespace

import numpy as np
import pytest

from sparring.run.callbacks.early_stopping import CHECK_INTERVAL, StopOnPlateau
from tests.support.commands import quick, sparring
from tests.support.data import real
from tests.support.scores import Played


class Behavior(Played):
    reason_to_end, settings = "", SimpleNamespace(has_max_steps=False)


def end_of(mean, *, is_searching=False, lesson_steps=10**9, is_zero_sum=False, **how):
    behavior, callback = Behavior(noise=0.1, **how), StopOnPlateau()
    behavior.learner = SimpleNamespace(is_searching=is_searching)
    behavior.score.history.is_zero_sum = is_zero_sum
    callback.on_behaviors([behavior])
    while behavior.step < 4_000_000 and not behavior.reason_to_end:
        behavior.play(CHECK_INTERVAL, mean)
        callback.on_step({})
        if behavior.step - behavior.score.history.first_step >= lesson_steps:
            behavior.score.restart("lesson")
            callback.on_game_change(behavior, "lesson")
    return behavior.step if behavior.reason_to_end else np.inf


def test_a_run_ends_only_well_after_its_score_has_stopped_rising():
    assert end_of(lambda step: step / 1e6) == np.inf
    assert 900_000 <= end_of(lambda step: min(step / 600_000, 1)) <= 1_500_000
    assert 150_000 <= end_of(lambda step: min(step / 20_000, 1)) <= 400_000
    assert 240_000 <= end_of(lambda step: 0) <= 500_000
    assert 1_000_000 < end_of(lambda step: 0, is_searching=True) < 1_500_000
    assert end_of(lambda step: -(step // 100_000), lesson_steps=100_000) == np.inf
    assert end_of(lambda step: 0, is_zero_sum=True) == 500_000


def test_long_episodes_get_several_rounds_and_endless_ones_still_end():
    assert 2_500_000 <= end_of(lambda step: 0, episode_steps=500_000) < np.inf
    assert 500_000 <= end_of(lambda step: 0, agents=10, episode_steps=10**9) < 1_000_000


@pytest.mark.parametrize("trainer_type", ["auto", "ppo"])
def test_a_behavior_that_hardly_ever_decides_holds_up_no_run_and_is_called_untrained(trainer_type):
    settings = quick(max_steps=4000) if trainer_type == "ppo" else ["--set=max_steps=2000"]
    outcome = sparring("learn", f"--mock={real('field/games.py')}:Boss", "--json", *settings)
    boss = outcome.json["behaviors"]["Boss"]
    assert outcome.json["finished"] and "times less often than the others" in outcome.err
    assert boss["is_untrained"] and boss["best_model"] is None and "untrained" in boss["verdict"]["summary"]


def test_a_behavior_with_more_max_steps_than_the_others_gets_them():
    flags = "--mock=tests.support.games:Cast", "--option=keys=A:0,B:0", "--set=behaviors.B.max_steps=3000"
    outcome = sparring("learn", *quick(max_steps=100), *flags, "--json")
    assert outcome.json["behaviors"]["B"]["steps"] >= 3000 and "The run goes on for 'B'" in outcome.err
