import numpy as np
import pytest

from sparring_mock import make_game
from sparring_mock.games.snake.game import head_for_the_food
from sparring_mock.loading import GameError
from tests.support.plain_games import PlainSnake
from tests.support.playing import choices, compare_with_plain, first_returns


def snakes(count, **options):
    return make_game("snake", {"agents": count, **options}, seed=1)


def twin(game, agent):
    options = game.options

    def same_food(covered):
        food = tuple(map(int, game.position(game.food[agent])))
        assert food not in covered or len(covered) == options.width * options.height
        assert 0 <= food[0] < options.width and 0 <= food[1] < options.height
        return food

    return PlainSnake(same_food, options.width, options.height, options.observation == "rich")


@pytest.mark.parametrize(
    "options",
    [{}, {"width": 4, "height": 2}, {"width": 9, "height": 12, "observation": "rich"}],
    ids=str,
)
def test_it_matches_the_plain_game_step_for_step(options):
    game = snakes(8, **options)
    ends = compare_with_plain(game, lambda agent: twin(game, agent), 700, whims=np.linspace(0, 1, 8) ** 4)
    assert (-10, False) in ends
    assert ((10, False) in ends) == (options.get("width") == 4)  # a full board is a win


def test_the_start_and_a_turn_by_hand():
    game = snakes(1)
    ((key, steps),) = game.start().items()
    assert game.position(game.head[0]) == (32, 24) and steps.observations[0][0, :7].tolist() == [
        0,
        0,
        0,
        0,
        1,
        0,
        0,
    ]
    steps = game.step({key: choices([1])})[key]
    assert game.position(game.head[0]) == (32, 25) and steps.observations[0][0, 3:7].tolist() == [0, 0, 0, 1]


def test_a_snake_that_circles_loses_on_its_401st_step():
    game = snakes(1)
    (key,) = game.start()
    ends = [game.step({key: choices([1])})[key] for _ in range(401)]
    assert [steps.done.any() for steps in ends] == [False] * 400 + [True] and ends[-1].rewards[0] == -10


def test_food_falls_evenly_on_the_free_cells():
    game = snakes(20_000, width=4, height=2)
    game.start()
    x, y = game.position(game.food)
    shares = np.bincount(4 * y + x, minlength=8) / game.agents
    assert shares == pytest.approx([0.2, 0.2, 0.2, 0.2, 0, 0, 0, 0.2], abs=0.01)


@pytest.mark.parametrize(("width", "height", "food"), [(64, 48, 50.8), (32, 24, 31.5)])
def test_the_heuristic_eats_as_in_a_simulation_of_the_original(width, height, food):
    assert first_returns(snakes(600, width=width, height=height)).mean() / 10 + 1 == pytest.approx(
        food, rel=0.06
    )


@pytest.mark.parametrize(
    ("danger", "food", "moves"),
    [
        ([0, 0, 0], [0, 1, 1, 0], {0}),  # ahead and above
        ([1, 0, 0], [0, 1, 1, 0], {2}),
        ([0, 0, 0], [1, 0, 0, 1], {1}),  # behind and below
        ([0, 1, 0], [1, 0, 0, 1], {0, 2}),
        ([0, 0, 0], [1, 0, 0, 0], {0, 1, 2}),
    ],
)
def test_the_heuristic_of_a_snake_that_heads_right(danger, food, moves):
    inputs = np.tile(np.array([*danger, 0, 1, 0, 0, *food], np.float32), (100, 1))
    assert set(head_for_the_food([inputs], None, np.random.default_rng(0)).discrete[:, 0]) == moves


def test_boards_too_large_to_hold_are_refused():
    with pytest.raises(GameError, match="fewer agents"):
        snakes(1000, width=1000, height=1000)
