from collections import Counter

import numpy as np
import pytest

from sparring.checkpoints.earlier_policies import EarlierPolicies
from sparring.self_play.league import RANDOM, League, is_at_peak

STEPS = 1000, 2000, 3000


def scores(wins, games=20):
    return {team: [1.0] * wins + [0.0] * (games - wins) for team in (0, 1)}


def league_of(wins_by_opponent):
    league = League()
    for step in STEPS:
        league.add_generation(step)
    for opponent, wins in wins_by_opponent.items():
        league.add_matches(opponent, scores(wins))
    return league


def drawn(league, kept=STEPS, count=2000):
    rng = np.random.default_rng(0)
    return {
        step: n / count for step, n in Counter(league.draw_opponent(kept, rng) for _ in range(count)).items()
    }


def test_it_meets_most_those_it_loses_to_and_still_meets_the_others():
    shares = drawn(league_of({1000: 20, 2000: 5, 3000: 10}))
    weights = np.array([1 / 42, 31 / 42, 21 / 42]) ** 2 + 0.02  # each counts one more win and one more loss
    assert [shares[step] for step in STEPS] == pytest.approx(0.8 * weights / weights.sum(), abs=0.05)
    assert shares[RANDOM] == pytest.approx(0.2, abs=0.05) and shares[1000] > 0


def test_an_opponent_that_it_has_learned_to_beat_is_soon_met_less():
    league = league_of({1000: 10, 2000: 10, 3000: 10})
    for wins in [5] * 30 + [20] * 3:
        league.add_matches(1000, scores(wins))
    shares = drawn(league)
    assert shares[1000] < shares[2000] / 3


def test_it_begins_against_random_play_and_never_draws_a_policy_that_was_dropped():
    assert drawn(league_of({}), count=50) == {RANDOM: 1}
    assert drawn(league_of({2000: 5}), kept=(), count=50) == {RANDOM: 1}
    assert drawn(league_of({2000: 5}), kept=(1000, 3000), count=200).keys() == {RANDOM, 1000, 3000}


def test_a_generation_keeps_the_rating_that_it_earned_as_the_learner():
    league = League()
    league.add_matches(RANDOM, scores(750, 1000))
    league.add_generation(1000)
    league.add_generation(1000)
    league.add_matches(1000, scores(750, 1000))
    assert league.generations == [RANDOM, 1000]
    assert league.ratings().values == pytest.approx([1200, 1391, 1582], abs=3)
    league.forget_results()
    assert league.ratings().values.tolist() == [1200] * 3


@pytest.mark.parametrize(("wins", "expected"), [(150, True), (98, True), (50, False)])
def test_it_is_past_its_peak_only_when_an_earlier_self_is_clearly_stronger(wins, expected):
    league = League()
    league.add_matches(RANDOM, scores(180, 200))
    league.add_generation(1000)
    league.add_matches(1000, scores(wins, 200))
    assert is_at_peak(league.ratings()) is expected


def test_only_a_clear_loss_to_an_earlier_self_shows_moves_that_beat_each_other_in_a_circle():
    assert league_of({1000: 0}).cycling == "shown"
    assert league_of({1000: 8}).cycling == league_of({RANDOM: 0}).cycling == "no"
    league = league_of({})
    league.add_matches(1000, {0: [1.0] * 20, 1: [0.0] * 200})  # whoever moves first wins
    assert league.cycling == "no"


def test_a_game_of_guessing_is_played_against_random_play_until_that_is_beaten():
    league = league_of({})
    league.cycling = "presumed"
    league.add_matches(RANDOM, scores(11))
    assert league.cycling == "presumed" and drawn(league, count=50) == {RANDOM: 1}
    league.add_matches(RANDOM, scores(40, 40))
    assert league.cycling == "no"


@pytest.mark.parametrize("wins", [{}, {RANDOM: 18, 1000: 15, 2000: 0}], ids=["unplayed", "played"])
def test_a_stored_league_has_the_same_generations_ratings_and_opponents(wins):
    league, copy = league_of(wins), League()
    copy.load_state(league.state())
    assert (copy.generations, copy.cycling) == (league.generations, league.cycling)
    assert all(map(np.array_equal, copy.ratings(), league.ratings()))
    assert drawn(copy, count=200) == drawn(league, count=200)


@pytest.mark.parametrize(("size", "room"), [(1, 20), (2**20, 8), (2**23, 3)])
def test_the_pool_is_bounded_and_keeps_the_first_the_latest_and_most_of_the_early_policies(size, room):
    earlier, copy, weights = EarlierPolicies(), EarlierPolicies(), np.zeros(size, np.uint8)
    for step in range(1000, 101_000, 1000):
        earlier.add(step, {"actor.weight": weights})
    steps = list(earlier.states)
    assert (len(steps), steps[0], steps[-1]) == (room, 1000, 100_000) and np.median(steps) < 35_000
    assert earlier.nearest(99_999) is earlier.states[100_000]
    copy.load_state(dict(sorted(earlier.state().items())))  # a file has them in the order of their names
    assert list(copy.states) == steps and copy.states[1000].keys() == {"actor.weight"}
