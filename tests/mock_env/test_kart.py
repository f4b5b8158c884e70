import numpy as np
import pytest

from sparring_bridge import Actions
from sparring_mock import make_game
from sparring_mock.games.kart.game import BOOST, BRAKE, KART_RADIUS, NOTHING, TOP_SPEED
from sparring_mock.games.kart.track import EDGES, STARTS
from tests.support.playing import first_returns


def controls(steering=0, throttle=-1, choice=NOTHING):
    return Actions(np.array([[steering, throttle]], np.float32), np.array([[choice]]))


def on_the_straight(speed=0, left=0):
    """A kart at the first checkpoint, where the track runs along +x."""
    game = make_game("kart", {"agents": 1})
    game.start()
    game.position[:], game.heading[:], game.speed[:] = STARTS[0] + 1j * left, 0, speed
    game.section[:], game.next_checkpoint[:] = 0, 3
    return game


def test_what_it_sees_left_of_the_middle():
    (rays,), (vector,) = on_the_straight(speed=15, left=2).observe(np.arange(1))
    ahead, *_, right, left = rays.reshape(9, 3)
    across = 30 * np.sin(np.radians(80))
    np.testing.assert_allclose(
        [ahead, right, left], [[0, 1, 1], [1, 0, 7 / across], [1, 0, 3 / across]], atol=1e-5
    )
    length = abs(STARTS[3] - STARTS[0])
    assert vector == pytest.approx([0.5, 2 / np.hypot(2, length), length / np.hypot(2, length), 1])


@pytest.mark.parametrize(
    ("throttle", "choice", "speed"),
    [(-1, NOTHING, 9.5), (1, NOTHING, 10.5), (9, NOTHING, 10.5), (-1, BRAKE, 8), (1, BOOST, 11.3)],
)
def test_speed_after_one_decision_at_10(throttle, choice, speed):
    (game := on_the_straight(10)).advance(controls(0, throttle, choice))
    assert game.speed[0] == pytest.approx(speed)


def test_boost_does_nothing_without_charge():
    game = on_the_straight(10)
    game.charge[:] = 0
    game.advance(controls(0, 1, BOOST))
    assert (game.speed[0], game.charge[0]) == pytest.approx((10.5, 0.01))


@pytest.mark.parametrize(("speed", "throttle", "radius"), [(5, -0.5, 5), (20, 1, 400 / 15)])
def test_speed_widens_a_turn_to_the_right(speed, throttle, radius):
    (game := on_the_straight(speed)).advance(controls(1, throttle))
    assert game.heading[0] == pytest.approx(-0.1 * speed / radius) and game.position.imag < STARTS[0].imag


def test_a_checkpoint_pays_once():
    game = on_the_straight(20)
    assert sum(game.advance(controls(0, 1))[0][0] for _ in range(12)) == 1
    for _ in range(2):
        game.heading += np.pi
        assert not any(game.advance(controls(0, 1))[0][0] for _ in range(10))


def test_a_kart_crashes_where_it_touches_a_wall_that_its_rays_see():
    game, rng = make_game("kart", {"agents": 64}, seed=1), np.random.default_rng(0)
    starts, spans = EDGES.ravel(), (np.roll(EDGES, -1, axis=1) - EDGES).ravel()
    assert np.abs(spans).min() > 0.1 * TOP_SPEED
    game.start()
    crashes = 0
    for _ in range(300):
        rewards, crashed = game.advance(Actions.random(np.ones((64, 3), bool), game.contract.actions, rng))
        places = (game.position[:, None] - starts) / spans
        room = np.abs((places - places.real.clip(0, 1)) * spans).min(axis=1)
        # Beside the corner of an inner wall, it crashes a few centimetres early.
        assert (room[~crashed] > KART_RADIUS - 1e-6).all() and (room[crashed] < KART_RADIUS + 0.05).all()
        assert (rewards[crashed] == -5).all()
        crashes += crashed.sum()
        game.begin(crashed.nonzero()[0])
    assert crashes > 200


def test_keeping_still_beats_driving_blind_and_the_heuristic_beats_both(monkeypatch):
    def mean_return(*action):
        game = make_game("kart", {"agents": 20}, seed=1)
        if action:
            fixed = controls(*action).take(np.zeros(20, int))
            monkeypatch.setattr(game, "heuristic", lambda spec: lambda *_: fixed)
        return first_returns(game).mean()

    assert mean_return(0, 1) < -3 and mean_return(0, -1) == 0 and mean_return() > 50
