import numpy as np
import pytest

from sparring_bridge import BehaviorKey, SparringError
from sparring_mock import make_game
from sparring_mock.games.connect_four.bitboards import CELLS, move_values
from sparring_mock.games.connect_four.game import ConnectFour
from sparring_mock.loading import GameError
from tests.support.playing import choices

KEYS = BehaviorKey("ConnectFour", 0), BehaviorKey("ConnectFour", 1)
DRAW = "010101101010232323323232454545545454666666"


def after(moves, **options):
    """Play columns, given as digits, on one board. Return the game and its last message."""
    game = make_game("connect-four", {"boards": 1, **options}, seed=0)
    entries = game.start()
    for index, column in enumerate(moves):
        assert list(entries) == [KEYS[index % 2]] and not entries[KEYS[index % 2]].done.any()
        entries = game.step({KEYS[index % 2]: choices([int(column)])})
    return game, entries


def results(entries):
    return [entries[key].rewards[entries[key].done].tolist() for key in KEYS]


def heuristics_moves(moves, depth):
    """Return every column that it plays in 100 tries."""
    game, entries = after(moves, depth=depth)
    (steps,) = entries.values()
    seen, allowed = steps.observations[0].repeat(100, axis=0), steps.allowed.repeat(100, axis=0)
    search = game.heuristic_with(game.contract.spec, game.options)
    return set(search([seen], allowed, np.random.default_rng(0)).discrete[:, 0].tolist())


def free_cell(own, other, column):
    return next(((column, row) for row in range(6) if (column, row) not in own | other), None)


def plain_has_four(cells):
    lines = (0, 1), (1, 0), (1, 1), (1, -1)
    return any(
        all((x + n * dx, y + n * dy) in cells for n in (1, 2, 3)) for x, y in cells for dx, dy in lines
    )


def plain_values(own, other, depth):
    values = {}
    for column in range(7):
        if cell := free_cell(own, other, column):
            if plain_has_four(own | {cell}):
                values[column] = depth
            else:
                replies = plain_values(other, own | {cell}, depth - 1) if depth > 1 else {}
                values[column] = -max(replies.values(), default=0)
    return values


def cells_of(flags):
    return [{divmod(int(cell), 6) for cell in np.flatnonzero(own)} for own in flags.reshape(2, 42)]


@pytest.mark.parametrize(
    ("moves", "winner"),
    [("0101010", 0), ("3344556", 0), ("01122323363", 0), ("65544343303", 0), ("01010121", 1)],
    ids=["upright", "level", "rising", "falling", "by the second player"],
)
def test_four_in_a_line_end_both_episodes_and_team_0_begins_on_an_empty_board(moves, winner):
    _, entries = after(moves)
    assert results(entries) == [[1 - 2 * winner], [2 * winner - 1]]
    assert [entries[key].done.tolist() for key in KEYS] == [[True, False], [True]]
    assert entries[KEYS[0]].observations[0].sum(axis=1).tolist() == [len(moves), 0]


def test_a_full_board_is_a_draw():
    assert results(after(DRAW)[1]) == [[0], [0]]


def test_a_full_column_is_masked_and_a_disc_for_it_loses():
    assert after("22222")[1][KEYS[1]].allowed.all()
    assert after("222222")[1][KEYS[0]].allowed.tolist() == [[column != 2 for column in range(7)]]
    assert results(after("2222222")[1]) == [[-1], [1]]


def test_many_boards_at_once_match_a_plain_game_and_each_player_sees_its_own_discs_first():
    game, rng = make_game("connect-four", {"boards": 8}, seed=0), np.random.default_rng(0)
    boards, entries, ends = [[set(), set()] for _ in range(8)], game.start(), 0
    for _ in range(150):
        actions, expected = {}, {}
        for key, steps in entries.items():
            asking, columns = steps.decisions(), []
            for agent, seen, allowed in zip(asking.ids, asking.observations[0], asking.allowed, strict=True):
                own, other = boards[agent // 2][:: 1 - 2 * key.team]
                assert len(other) - len(own) == key.team and cells_of(seen) == [own, other]
                assert allowed.tolist() == [bool(free_cell(own, other, column)) for column in range(7)]
                columns.append(int(rng.choice(np.flatnonzero(allowed))))
                own.add(free_cell(own, other, columns[-1]))
                if (has_won := plain_has_four(own)) or len(own | other) == 42:
                    expected |= {agent: int(has_won), agent ^ 1: -int(has_won)}
                    boards[agent // 2] = [set(), set()]
            actions[key] = choices(columns)
        assert sum(len(each.discrete) for each in actions.values()) == 8
        entries, ends = game.step(actions), ends + len(expected) // 2
        assert {s.ids[n]: s.rewards[n] for s in entries.values() for n in np.flatnonzero(s.done)} == expected
    assert ends >= 8 * (150 // 42)


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_the_heuristic_takes_a_win_rather_than_block_one(depth):
    assert heuristics_moves("060606", depth) == {0}


def test_from_depth_2_it_blocks_a_win():
    assert heuristics_moves("06060", 1) == set(range(7))
    assert heuristics_moves("06060", 2) == heuristics_moves("06060", 3) == {0}


def test_depth_3_makes_an_open_three_and_depth_4_prevents_one():
    assert len(heuristics_moves("2233", 2)) == len(heuristics_moves("223", 3)) == 7
    assert heuristics_moves("2233", 3) == heuristics_moves("223", 4) == {1, 4}


def test_the_heuristic_keeps_to_the_mask():
    assert heuristics_moves("333333", 2) == {0, 1, 2, 4, 5, 6}
    assert heuristics_moves(DRAW[:-1], 4) == {6}


@pytest.mark.parametrize("moves", ["223", "2233", "0112232336", DRAW[:29], DRAW[:35], DRAW[:40]])
def test_the_search_values_each_move_as_a_plain_negamax_does(moves):
    (steps,) = after(moves)[1].values()
    own, other = ((steps.observations[0].reshape(1, 2, 42) > 0) @ CELLS).T
    expected = plain_values(*cells_of(steps.observations[0]), 4)
    assert {column: move_values(own, other, 4)[0, column] for column in expected} == expected


def test_a_search_that_is_too_large_is_made_in_parts(monkeypatch):
    own, other = np.array([after(moves)[0].discs[0] for moves in ("2233", "060606", "33")]).T
    whole = move_values(own, other, 3)
    monkeypatch.setattr("sparring_mock.games.connect_four.bitboards._MOST_POSITIONS", 100)
    assert np.array_equal(move_values(own, other, 3), whole)


@pytest.mark.parametrize("depth", [0, 7])
def test_a_depth_out_of_range_is_refused(depth):
    with pytest.raises(GameError, match=f"depth={depth}"):
        after("", depth=depth)


def test_a_turn_based_game_may_give_a_player_another_move():
    class Twice(ConnectFour):
        def play(self, actions):
            self.moves_again[:] = actions.discrete[:, 0] == 0
            return super().play(actions)

    game = Twice(Twice.Options(boards=2), 0)
    game.start()
    entries = game.step({KEYS[0]: choices([0, 1])})
    assert [entries[key].ids.tolist() for key in KEYS] == [[0], [3]]
    entries = game.step({KEYS[0]: choices([1]), KEYS[1]: choices([0])})
    assert list(entries) == [KEYS[1]] and entries[KEYS[1]].ids.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("method", "returned", "words"),
    [
        ("play", (0.0, False), "a result and an end for each board"),
        ("observe", [np.zeros(84)], "gave the shapes"),
    ],
)
def test_a_turn_based_game_that_returns_the_wrong_shape_is_told_so(method, returned, words):
    game, _ = after("")
    setattr(game, method, lambda *_: returned)
    with pytest.raises(SparringError, match=words):
        game.step({KEYS[0]: choices([0])})
