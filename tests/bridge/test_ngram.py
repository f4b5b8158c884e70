import pytest

from sparring_bridge import SparringError
from sparring_bridge.ngram import MovePredictor


def hit_rate(habit, **settings):
    predictor, hits = MovePredictor("LRJ", seed=0, **settings), 0
    for move in habit * (3000 // len(habit)):
        hits += predictor.predict() == move
        predictor.observe(move)
    return hits / 3000


def test_chances_worked_by_hand_fall_back_on_shorter_runs():
    predictor = MovePredictor("LR", window=2)
    assert predictor.chances() == {"L": 0.5, "R": 0.5}
    for move in "LRLRLL":  # LL is new, and L was followed by R, R and L
        predictor.observe(move)
    assert predictor.chances() == pytest.approx({"L": 1 / 3, "R": 2 / 3})


def test_a_habit_is_seen_only_through_a_window_that_is_long_enough():
    assert hit_rate("LLLR", window=3) > 0.99 and hit_rate("LLLR", window=1) < 0.8


@pytest.mark.parametrize(("difficulty", "expected"), [(0, 1 / 3), (0.5, 2 / 3), (1, 1)])
def test_difficulty_moves_it_from_chance_to_its_best(difficulty, expected):
    assert hit_rate("LRJ", difficulty=difficulty) == pytest.approx(expected, abs=0.03)


def test_mistakes_are_named():
    with pytest.raises(SparringError, match="difficulty from 0 to 1"):
        MovePredictor("LR", difficulty=50)
    with pytest.raises(SparringError, match="'J' is not one"):
        MovePredictor("LR").observe("J")
