"""Self-play: its pool, its ratings and its turns."""

from pathlib import Path

import numpy as np
import pytest

from sparring.checkpoints.format import read_checkpoint
from sparring.report.history import read_history
from sparring.self_play.opponent_pool import OpponentPool, expected_score, rate
from sparring.settings.behavior import SelfPlaySettings
from sparring_bridge import ActionSpec
from tests.support.commands import quick, sets, sparring
from tests.support.data import real
from tests.support.learners import make_learner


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


@pytest.mark.parametrize("draw", [-0.1, 0.1])
def test_a_fair_game_keeps_its_rating_whatever_a_draw_pays(draw):
    flags = f"--mock={real('field/games.py')}:Rps", f"--option=draw={draw}", "--json"
    settings = quick(max_steps=6000, learning_rate=0, **{"self_play.play_against_latest_model_ratio": 0})
    (behavior,) = sparring("learn", *flags, *settings).json["behaviors"].values()
    assert behavior["elo"] == pytest.approx(1200, abs=30)  # by the sign of its own reward, it was 58 off


@pytest.mark.parametrize("two_behaviors", [False, True])
def test_no_verdict_gives_up_on_a_side_that_has_yet_to_learn(two_behaviors):
    flags = "--mock=tests.support.hidden_games:Noughts", f"--option=two_behaviors={two_behaviors}", "--json"
    result = sparring(
        "learn", *flags, *quick(max_steps=4000, learning_rate=0, **{"self_play.window": 5})
    ).json
    for behavior in result["behaviors"].values():
        assert behavior["measure"] == "ELO" and behavior["verdict"]["more_steps_help"] is not False
    assert "plateau" not in [each["code"] for each in result["findings"]]


@pytest.mark.parametrize("threaded", ["false", "true"])
def test_poca_with_self_play_and_memory_trains_a_ragged_scene_in_several_environments(threaded):
    extras = {"memory": "{memory_size: 8, sequence_length: 4}", "self_play.team_change": 700}
    settings = quick(trainer_type="poca", threaded=threaded, max_steps=2000, **extras)
    result = sparring("learn", "--mock=crowd", "--num-envs=2", "--seed=1", "--json", *settings).json
    assert result["finished"] and all(each["steps"] >= 2000 for each in result["behaviors"].values())
