import math

import numpy as np
import pytest

from sparring.metrics.rating import Pairing, Ratings, fit_ratings

NO_PRIOR = (0, 1e6)


def elo_gap(odds):
    return 400 * math.log10(odds)


def test_three_points_in_four_against_random_play_by_hand():
    ratings = fit_ratings([Pairing(1, 0, team=0, points=75, games=100)], [NO_PRIOR])
    assert ratings.values.tolist() == [1200, pytest.approx(1200 + elo_gap(3), abs=0.01)]
    assert ratings.error(0) == 0
    assert ratings.error(1) == pytest.approx(400 / math.log(10) / math.sqrt(100 * 0.75 * 0.25), abs=0.01)


def test_four_times_the_matches_halve_the_interval():
    few, many = (fit_ratings([Pairing(1, 0, 0, 0.75 * games, games)], [NO_PRIOR]) for games in (40, 160))
    assert many.values == pytest.approx(few.values, abs=0.01)
    assert many.error(1) == pytest.approx(few.error(1) / 2, rel=1e-3)


def test_gaps_and_their_variances_add_up_along_a_chain_in_any_order():
    pairings = [Pairing(1, 0, 0, 75, 100), Pairing(2, 1, 0, 75, 100)]
    for given in pairings, [Pairing(1, 2, 0, 25, 100), Pairing(0, 1, 0, 25, 100)]:
        ratings = fit_ratings(given, [NO_PRIOR] * 2)
        assert ratings.values == pytest.approx(1200 + elo_gap(3) * np.arange(3), abs=0.01)
        assert ratings.error(2) == pytest.approx(math.sqrt(2) * ratings.error(2, 1), rel=1e-3)


@pytest.mark.parametrize(("first", "second", "odds"), [(0.9, 0.1, 1), (0.9, 0.5, 3)])
def test_the_advantage_of_moving_first_is_left_out_however_often_it_moved_first(first, second, odds):
    pairings = [Pairing(1, 0, 0, first * 9000, 9000), Pairing(1, 0, 1, second * 1000, 1000)]
    assert fit_ratings(pairings, [NO_PRIOR]).values[1] == pytest.approx(1200 + elo_gap(odds), abs=1)


def test_with_no_matches_each_is_rated_as_the_player_it_is_linked_to():
    ratings = fit_ratings([], [(0, 400), (1, 300)])
    assert ratings.values.tolist() == [1200] * 3
    assert [ratings.error(player) for player in range(3)] == pytest.approx([0, 400, 500])
    assert fit_ratings([], []).values.tolist() == [1200]


def test_nothing_but_wins_gives_a_finite_rating_that_grows_with_them():
    def rating(points, games):
        return fit_ratings([Pairing(1, 0, 0, points, games)], [(0, 400)]).values[1]

    assert 1400 < rating(10, 10) < rating(1000, 1000) < rating(10**6, 10**6) < 4000
    assert rating(0, 1000) - 1200 == pytest.approx(1200 - rating(1000, 1000))


def test_what_two_ratings_share_is_no_part_of_the_error_of_their_gap():
    ratings = Ratings(np.zeros(3), np.array([[0, 0, 0], [0, 25, 20], [0, 20, 24.0]]))
    assert (ratings.error(1), ratings.error(1, 2), ratings.error(2, 2)) == (5, 3, 0)
