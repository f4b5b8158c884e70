import itertools
from pathlib import Path

import numpy as np
import pytest

from sparring.levels.search import heights_by_matches, heights_by_return
from tests.support.commands import contents, quick, sets, sparring
from tests.support.data import ROOT

NOUGHTS = f"--mock={ROOT / 'examples/noughts.py'}"
MATCH = "--mock=match", "--option=continuous=0", "--option=branches=2"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run that has mastered a game without opponents."""
    folder = tmp_path_factory.mktemp("results")
    flags = f"--results-dir={folder}", "--run-id=solo", "--seed=1", "--json"
    result = sparring("learn", *MATCH, *flags, *quick(max_steps=8000, learning_rate=0.01)).json
    assert result["behaviors"]["Match"]["mean_return"] > 0.6
    return folder / "solo"


def elo_share(top_elo):
    """Stand in for matches, with a strength that grows fastest at first."""
    return lambda height, other: 1 / (1 + 10 ** (top_elo * (other**0.5 - height**0.5) / 400))


@pytest.mark.parametrize(("top_elo", "count", "wanted"), [(1000, 2, 0.75), (1000, 5, 0.75), (211, 4, 0.6)])
def test_each_level_takes_three_points_in_four_or_the_gaps_share_what_there_is(top_elo, count, wanted):
    heights = heights_by_matches(share := elo_share(top_elo), count)
    assert heights[-1] == 1 and heights == sorted(heights)
    shares = [share(upper, lower) for lower, upper in itertools.pairwise(heights)]
    assert shares == pytest.approx([wanted] * (count - 1), abs=0.02)


def test_levels_by_return_part_the_way_from_random_play_to_the_best_evenly():
    heights = heights_by_return(lambda height: np.array([80 * height**2 - 100]), 4)
    assert np.square(heights) == pytest.approx([0.25, 0.5, 0.75, 1], abs=0.02)


def test_the_three_models_that_it_writes_earn_what_it_says_in_rising_order(run):
    levels = sparring("levels", run, "--games=400", "--seed=1", "--json").json["levels"]
    paths = [run / f"levels/Match.{name}.onnx" for name in ("easy", "medium", "hard")]
    assert [each["models"] for each in levels] == [{"Match": str(path)} for path in paths]
    played = [
        sparring("eval", path, *MATCH, "--episodes=1000", "--seed=1", "--json").json["mean_return"]
        for path in paths
    ]
    assert played == pytest.approx([each["mean_return"] for each in levels], abs=0.1)
    assert np.diff([7 / 24, *played]).min() > 0.08  # random play is right in a third and in a quarter
    assert all(each["share_of_points"] > 0.55 for each in levels[1:])


def test_any_number_of_levels_go_to_any_folder_and_the_run_is_left_as_it_was(run):
    before = contents(run)
    lines = sparring("levels", run, "--levels=4", "--games=32", "-o=out").out.splitlines()
    paths = [Path(f"out/Match.level-{number}.onnx") for number in (1, 2, 3, 4)]
    assert sorted(Path("out").iterdir()) == paths and lines[1::2] == [f"  {path}" for path in paths]
    assert lines[-2].startswith("level-4: mean return") and "beats level-3 in" in lines[-2]
    assert contents(run) == before


@pytest.mark.parametrize(
    ("flag", "words"), [("--levels=1", "2 to 20"), ("--levels=21", "2 to 20"), ("--games=0", "at least 1")]
)
def test_a_count_out_of_range_is_refused(run, flag, words):
    assert words in sparring("levels", run, flag, "-o=out").refusal and not Path("out").exists()


def test_a_folder_that_is_no_run_is_refused():
    assert "holds no checkpoint" in sparring("levels", ".").refusal


def test_two_behaviors_that_compete_get_levels_by_matches_and_a_warning_if_those_are_too_close():
    game = "--mock=tests.support.hidden_games:Noughts", "--option=two_behaviors=true", "--option=agents=64"
    settings = quick(max_steps=1000, learning_rate=0, **{"self_play.window": 5})
    assert sparring("learn", *game, "--run-id=run", "--seed=1", "--json", *settings).json["finished"]
    outcome = sparring("levels", "results/run", "--levels=2", "--games=300", "--seed=1", "--json")
    easy, hard = outcome.json["levels"]
    assert (easy["name"], hard["name"]) == ("easy", "hard") and "train longer" in outcome.err
    assert hard["wins"] + hard["draws"] + hard["losses"] == 300
    names = sorted(path.name for path in Path("results/run/levels").iterdir())
    assert names == [f"{side}.{level}.onnx" for side in ("Crosses", "Noughts") for level in ("easy", "hard")]


@pytest.mark.slow
def test_each_level_of_a_league_beats_the_one_below_in_fresh_matches():
    assert sparring("learn", NOUGHTS, "--run-id=run", "--seed=1", "--json", *sets(max_steps=12_000)).json[
        "finished"
    ]
    said = sparring("levels", "results/run", "--seed=1").out
    assert "of the points from easy" in said and "of the points from medium" in said
    paths = [f"results/run/levels/Noughts.{name}.onnx" for name in ("easy", "medium", "hard")]
    for lower, upper in itertools.pairwise(paths):
        result = sparring(
            "eval", upper, "--against", lower, NOUGHTS, "--episodes=1000", "--seed=1", "--json"
        ).json
        assert 0.6 < result["share_of_points"] < 0.9
