import copy
import itertools

import numpy as np
import pytest

from sparring_bridge.formats.tables import TableError
from sparring_bridge.side_channel.samplers import Constant
from sparring_mock import GameEnvironment, make_game
from sparring_mock.games.gravity_run.patterns import generate_patterns, read_patterns
from sparring_mock.loading import GameError
from tests.support.data import real
from tests.support.plain_games import PlainGravityRun, plain_pattern
from tests.support.playing import choices, compare_with_plain, first_returns

HEADER = "pattern,width,end_x,x,y,w,h,colour"
ROWS = ["gate,16,9,0,-2.11,0.82,2.1,blue", "gate,16,9,0,2.17,0.82,2.1,red", "one,20,11,1.5,2.17,1,2.1,blue"]
# Thin blocks, touching blocks, and a long one: several pass within one decision.
CRAMPED = [f"a,9,5,{x},-2.1,0.2,2.1,{c}" for x, c in [(0, "red"), (0.2, "red"), (0.5, "blue"), (0.8, "red")]]
CRAMPED += ["b,9.5,5.01,0.003,2.4,7,1.1,red"]


def runners(count, seed=1, **options):
    return make_game("gravity-run", {"agents": count, **options}, seed)


def saved(tmp_path, lines, **how):
    (tmp_path / "patterns.csv").write_text("\n".join(lines), **{"encoding": "utf-8", **how})
    return tmp_path / "patterns.csv"


class Twin(PlainGravityRun):
    """Plays the course and the swaps that one agent of a batched game was given."""

    def __init__(self, game, agent):
        self.game, self.agent, self.wait_index, options = (
            game,
            agent,
            game.wait_index[agent] - 1,
            game.options,
        )
        super().__init__(options.decision_period, options.colours, options.level == "hard")

    def draw_pattern(self):
        self.pattern_index += 1
        return plain_pattern(self.game.patterns, self.pattern_index)

    def draw_wait(self):
        self.wait_index += 1
        return int(self.game.waits.take(self.wait_index, mode="wrap"))

    def reset(self):
        self.pattern_index = self.game.course[self.agent] - 1
        return super().reset()

    def copy(self):
        other = copy.copy(self)
        other.blocks = [block[:] for block in self.blocks]
        return other


@pytest.mark.parametrize(
    "options",
    [{}, {"level": "hard"}, {"colours": False}, {"decision_period": 1}, {"patterns": CRAMPED}],
    ids=str,
)
def test_it_matches_the_plain_game_step_for_step(options, tmp_path):
    if "patterns" in options:
        options = {"patterns": saved(tmp_path, [HEADER, *options["patterns"]])}
    game = runners(8, **options)
    ends = compare_with_plain(game, lambda agent: Twin(game, agent), 1200, whims=np.linspace(0, 0.6, 8))
    assert len(ends) > 10


def test_it_matches_through_the_speed_up_to_the_cut_at_300_seconds():
    game = runners(2, patterns=real("gravity-run/patterns.csv"))
    assert (
        compare_with_plain(game, lambda agent: Twin(game, agent), 3001, whims=0)
        == [(pytest.approx(0.1), True)] * 2
    )


def test_a_flip_by_hand():
    game = runners(1, decision_period=1)
    (key,) = game.start()
    heights = []
    for action in [0] * 20 + [1] * 14:
        game.step({key: choices([action])})
        heights.append(game.y[0])
    # From rest at speed 10.1: 20.24 from the flip, and 0.3924 from gravity, for 0.02 s.
    assert heights[19:21] == pytest.approx([-2.2824, -2.2824 + 0.02 * (20.24 + 0.3924)])
    assert heights[29] < heights[30] == heights[32] == 2.2624  # across in 0.22 s, and held by the cooldown
    assert heights[33] < 2.2624


def test_never_flipping_lasts_about_five_seconds_and_the_rule_to_the_end():
    patterns = real("gravity-run/patterns.csv")
    idle = first_returns(runners(4000, patterns=patterns), lambda inputs: inputs[:, 0] < 0)
    # 5.1 is from 200 runs of a separate simulation, with a standard error of 0.2.
    assert idle.mean() == pytest.approx(5.1, abs=0.6)
    assert first_returns(runners(100, patterns=patterns)) == pytest.approx(300, abs=0.01)


@pytest.mark.parametrize("colours", [True, False])
def test_generated_courses_can_be_run_to_the_end(colours):
    assert first_returns(runners(200, colours=colours)) == pytest.approx(300, abs=0.01)


def test_no_generated_pattern_blocks_both_sides_closer_than_the_original_does():
    patterns = generate_patterns(np.random.default_rng(0), 20_000)
    for colour in False, True:
        x = np.where(patterns.present & (patterns.is_blue == colour), patterns.x, np.nan)
        floor, ceiling = np.where(patterns.y < 0, x, np.nan), np.where(patterns.y > 0, x, np.nan)
        assert 6.9 <= np.nanmin(np.abs(floor[:, :, None] - ceiling[:, None])) < 7


@pytest.mark.parametrize("seed", range(3))
def test_a_search_finds_a_way_through_the_hard_level_at_top_speed(seed):
    game = runners(1, seed, level="hard")
    game.start()
    futures = [Twin(game, 0)]
    futures[0].reset()
    futures[0].time = 5000
    for _ in range(400):
        found = {}
        for earlier, action in itertools.product(futures, (0, 1)):
            future = earlier.copy()
            if not future.step(action)[2]:
                found[future.way, round(future.y, 3), round(max(future.cooldown, 0), 3)] = future
        futures = list(found.values())
        assert futures


def test_the_rule_fails_on_the_hard_level_and_the_timer_is_what_it_lacks():
    def with_the_timer(inputs):
        will_kill = (inputs[:, 1] == 1) != (inputs[:, 9] < inputs[:, 0] - 0.05)
        return will_kill & (inputs[:, 0] > 0) & (inputs[:, 0] < 0.25) & (inputs[:, 8] == 0)

    assert first_returns(runners(100, level="hard")).mean() < 100
    assert first_returns(runners(100, level="hard"), with_the_timer).mean() > 290


def test_without_colours_every_block_kills():
    game = runners(50, colours=False)
    ((key, steps),) = game.start().items()
    for _ in range(200):
        steps = game.step({})[key]
        inputs = steps.observations[0]
        assert ((inputs[:, 0:8:2] < 1) == (inputs[:, 1:8:2] == 1)).all()
    with pytest.raises(GameError, match="Leave out colours=false"):
        runners(1, colours=False, level="hard")


def test_a_numbered_course_is_the_same_for_every_runner_and_seed():
    def sights(seed, course):
        environment = GameEnvironment(runners(3, seed))
        environment.set_parameter("course", Constant(course))
        seen = []
        for _ in range(120):
            ((key, steps),) = environment.receive(0).steps.items()
            asking = steps.decisions()
            seen.append(asking.observations[0])
            environment.send(
                {
                    key: environment.game.heuristic(environment.specs[key.name])(
                        asking.observations, None, None
                    )
                }
            )
        return np.array(seen).swapaxes(0, 1)

    first = sights(1, 77)
    assert (first == first[0]).all() and (sights(2, 77) == first).all()
    assert (sights(1, 78) != first).any() and (sights(1, 0)[0] != sights(1, 0)[1]).any()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "My patterns\n\n" + text.upper().replace("COLOUR", "Color") + "\n,,,\n",
    ],
)
def test_a_pattern_file_reads_alike_however_it_was_saved(change, tmp_path):
    clean = read_patterns(saved(tmp_path, [HEADER, *ROWS]))
    assert (
        clean.present.sum(axis=1).tolist() == [2, 1]
        and clean.x[1, 0] == 1.5
        and clean.is_blue[0].tolist() == [1, 0]
    )
    changed = read_patterns(saved(tmp_path, [change("\n".join([HEADER, *ROWS]))], newline=""))
    assert all(np.array_equal(a, b) for a, b in zip(clean, changed, strict=True))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("two,16,9,abc,2.17,1,2.1,red", "x is 'abc'"),
        ("two,16,9,0,2.17,1,2.1,green", "red or blue"),
        ("two,16,9,0,2.17,1", "cut off"),
        ("two,16,9,0,2.17,-1,2.1,red", "w is -1"),
        ("two,16,9,30,2.17,1,2.1,red", "x is 30"),
        ("two,16,9,0,0,1,2.1,red", "exactly one of the runner's rays"),
        ("gate,17,9,5,2.17,1,2.1,red", "differ from those on line 2"),
        ("gate,16,9,0.5,2.17,1,2.1,red", "overlaps the one on line 3"),
        (",16,9,0,2.17,1,2.1,red", "no name"),
    ],
)
def test_a_malformed_pattern_file_names_its_line(row, words, tmp_path):
    with pytest.raises(TableError, match=rf"patterns\.csv, line 5: .*{words}"):
        runners(1, patterns=saved(tmp_path, [HEADER, *ROWS, row]))
