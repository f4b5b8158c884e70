"""Groups, and self-play."""

from pathlib import Path

import numpy as np
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring.report.history import read_history
from sparring.rollout.episodes import EpisodeTracker
from sparring.self_play.opponents import OpponentPool, expected_score, match_results, rate
from sparring.settings.behavior import SelfPlaySettings
from sparring_bridge import ActionSpec
from tests.support.commands import quick, sets, sparring
from tests.support.learners import make_learner
from tests.support.wire import make_steps


def entries(ids, groups=1, **columns):
    steps = make_steps(ids, ids, **columns)
    steps.group_ids[:] = groups
    return steps


def test_a_group_has_one_result_which_comes_with_its_last_member():
    tracker = EpisodeTracker()

    def results(*arguments, **columns):
        return list(match_results(tracker, entries(*arguments, **columns)))

    assert results([1, 2, 3, 4, 5], [1, 1, 1, 0, 0]) == results([1], done=True, rewards=-1) == []
    assert results([2, 3, 1], done=[1, 1, 0], rewards=1) == [(1, False)]
    assert results([4, 5], 0, done=True, rewards=-1, interrupted=[0, 1]) == [(0, False), (0.5, True)]


def test_ratings_and_the_pool_worked_by_hand():
    assert expected_score(1400, 1000) == pytest.approx(10 / 11)
    make = lambda: make_learner("ppo", ActionSpec(1)).policy  # noqa: E731
    settings = SelfPlaySettings(window=2, save_steps=10, swap_steps=5, play_against_latest_model_ratio=0)
    opponents, latest = OpponentPool(settings, make, np.random.default_rng(0)), make()
    opponents.save_snapshot(latest, 0)
    latest.actor.log_std.data += 1
    assert opponents.ghost(1, 1, latest).actor.log_std.item() == 0
    rate(opponents, [opponents], 1)
    assert (opponents.rating, opponents.ratings) == (1200.5, [1199.5])
    for step in 9, 10, 20:
        opponents.save_snapshot(latest, step)
    assert opponents.ratings == [1200.5, 1200.5]
    assert [opponents.ghost(1, 4, latest).actor.log_std.item() for _ in range(2)] == [0, 1]


def test_wins_against_the_latest_self_leave_the_rating_as_it_is():
    make = lambda: make_learner("ppo", ActionSpec(1)).policy  # noqa: E731
    settings = SelfPlaySettings(play_against_latest_model_ratio=1)
    own, other = (OpponentPool(settings, make, np.random.default_rng(0)) for _ in range(2))
    own.ghost(1, 1, make())
    for _ in range(1000):
        rate(own, [own], 1)
    assert own.rating == 1200
    rate(other, [own, other], 1)
    assert (own.rating, other.rating) == (1199.5, 1200.5)


def test_the_pool_the_ratings_and_the_turn_survive_a_resume():
    command = "learn", "self_play", "--mock=duel", "--seed=1", "--json"
    first = sparring(*command, *sets(max_steps=10_000)).json["behaviors"]["Duel"]
    before = read_checkpoint(Path(first["checkpoint"])).arrays
    assert first["elo"] > 1210 and first["best_elo"] > 1210 and before["opponents.turn"][2] == 1
    second = sparring(*command, "--resume", *sets(max_steps=10_050)).json["behaviors"]["Duel"]
    after = read_checkpoint(Path(first["checkpoint"])).arrays
    assert abs(second["elo"] - first["elo"]) < 10 and after["opponents.turn"][2] == 1
    pool = [name for name in before if name.startswith("opponents.pool.")]
    assert len(before["opponents.ratings"]) == 6 and all(np.array_equal(before[n], after[n]) for n in pool)
    history = read_history(Path("results/ppo/Duel"))
    wins, losses = history["Self-play/Team 0 Wins"], history["Self-play/Team 1 Losses"]
    assert list(wins.values) == pytest.approx(list(losses.values), abs=0.02) and "Self-play/ELO" in history


@pytest.mark.parametrize("threaded", ["false", "true"])
def test_poca_with_self_play_and_memory_trains_a_ragged_scene_in_several_environments(threaded):
    extras = {"memory": "{memory_size: 8, sequence_length: 4}", "self_play.team_change": 700}
    settings = quick(trainer_type="poca", threaded=threaded, max_steps=2000, **extras)
    result = sparring("learn", "--mock=crowd", "--num-envs=2", "--seed=1", "--json", *settings).json
    assert result["finished"] and all(each["steps"] >= 2000 for each in result["behaviors"].values())
