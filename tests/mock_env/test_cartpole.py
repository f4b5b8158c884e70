import numpy as np
import pytest

from sparring_mock import make_game
from tests.support.plain_games import PlainCartPole
from tests.support.playing import choices, compare_with_plain


def test_it_matches_the_plain_game_step_for_step():
    game = make_game("cartpole", {"agents": 8}, seed=1)

    class Twin(PlainCartPole):
        def step(self, action):
            # A balanced pole doubles any rounding every few steps, so each step starts from the same state.
            result = super().step(action)
            self.state = tuple(game.state[:, self.agent])
            return result

    def twin(agent):
        plain = Twin(lambda: game.state[:, agent])
        plain.agent = agent
        return plain

    assert set(compare_with_plain(game, twin, 600, whims=np.linspace(0, 1, 8))) == {(1, False), (1, True)}


def test_a_push_from_rest_by_hand():
    game = make_game("cartpole", {"agents": 1})
    (key,) = game.start()
    game.state[:] = 0
    # The pole swings at -(10 / 1.1) / (0.5 x (4 / 3 - 1 / 11)) = -600 / 41, and the cart at 400 / 41.
    assert game.step({key: choices([1])})[key].observations[0][0] == pytest.approx([0, 8 / 41, 0, -12 / 41])
