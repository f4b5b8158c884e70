"""Who won a match, and whether returns cancel out."""

import numpy as np
import pytest

from sparring.metrics.matches import Matches, ZeroSumTest
from sparring.rollout.episodes import EpisodeTracker
from sparring_bridge import BehaviorKey
from tests.support.wire import make_steps

RED, BLUE = BehaviorKey("B", 0), BehaviorKey("B", 1)


def ended(rewards, **columns):
    """Return episodes of one step that end on these rewards."""
    tracker, ids = EpisodeTracker(), list(range(len(rewards)))
    tracker.add(make_steps(ids))
    return tracker.add(make_steps(ids, done=True, rewards=rewards, **columns))


def scores(*messages, key=RED):
    matches = Matches()
    return sorted(each.score for message in messages for each in matches.add(message) if each.key == key)


@pytest.mark.parametrize(
    ("win", "draw", "loss"), [(1, 0, -1), (1, -0.1, -1), (1, 0.1, -1), (1, 0, 0), (-2, -5, -9)]
)
def test_matches_are_decided_by_comparing_the_sides(win, draw, loss):
    message = {RED: ended([win, draw, win, loss]), BLUE: ended([win, loss, loss, draw])}
    assert scores(message) == [0, 0.5, 1, 1] and scores(message, key=BLUE) == [0, 0, 0.5, 1]


def test_a_side_waits_a_little_for_its_opponent_and_then_goes_by_its_own_reward():
    assert scores({RED: ended([-0.1])}, {BLUE: ended([-0.1])}) == [0.5]
    assert scores({RED: ended([-0.1])}, *[{}] * 4) == [0]
    (result,) = Matches().add({RED: ended([1], interrupted=True)})
    assert (result.key, result.score, result.is_timeout) == (RED, 0.5, True)


def test_a_group_has_one_result_which_comes_with_its_last_member():
    tracker = EpisodeTracker()

    def message(ids, **columns):
        steps = make_steps(ids, **columns)
        steps.group_ids[:] = 1
        return {RED: tracker.add(steps), BLUE: ended([0])}

    assert scores(message([1, 2, 3]), message([1], done=True, rewards=-1)) == []
    assert scores(message([2, 3, 1], done=[1, 1, 0], rewards=1)) == [1]


@pytest.mark.parametrize(
    ("other", "other_key", "is_zero_sum"),
    [
        (lambda own, rng: -own, BLUE, True),
        (lambda own, rng: 5 - own - 0.1 * (own == 0), BLUE, True),
        (lambda own, rng: -own, None, True),
        (lambda own, rng: own, BLUE, False),
        (lambda own, rng: rng.integers(-1, 2, 4) + 10, BLUE, False),
        (lambda own, rng: rng.integers(-1, 2, 4), None, False),
    ],
)
def test_only_returns_that_cancel_out_are_zero_sum(other, other_key, is_zero_sum):
    test, rng, found = ZeroSumTest(), np.random.default_rng(0), set()
    while not test.is_over:
        own = rng.integers(-1, 2, 4)
        sides = ended(own), ended(other(own, rng))
        found |= test.add({RED: sides[0], other_key: sides[1]} if other_key else {RED: sides[0] + sides[1]})
    assert found == ({"B"} if is_zero_sum else set())
