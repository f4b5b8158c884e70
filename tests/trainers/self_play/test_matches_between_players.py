import re
from pathlib import Path

import pytest

from sparring_mock.player.launcher import write_build
from tests.support.commands import quick, sparring
from tests.support.data import ROOT
from tests.support.reports import Page
from tests.support.wire import PATIENCE, Play, free_port

NOUGHTS = f"--mock={ROOT / 'examples/noughts.py'}"
FOUR = "--mock=connect-four"
TALLY = "wins", "draws", "losses"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A run on `connect-four` that has learned nothing."""
    folder = tmp_path_factory.mktemp("results")
    flags = f"--results-dir={folder}", "--run-id=novice", "--seed=1", "--json"
    assert sparring("learn", FOUR, *flags, *quick(max_steps=600, learning_rate=0)).json["finished"]
    return folder / "novice"


def against(*arguments):
    return sparring("eval", arguments[0], "--against", *arguments[1:], "--seed=1", "--json").json


def test_eval_against_plays_half_of_the_matches_from_each_seat():
    result = against("heuristic", "random", FOUR, "--episodes=100")
    assert (result["model"], result["against"]) == ("heuristic", "random")
    assert [(seat["team"], sum(seat[key] for key in TALLY)) for seat in result["seats"]] == [(0, 50), (1, 50)]
    assert all(result[key] == sum(seat[key] for seat in result["seats"]) for key in TALLY)
    assert all(seat["wins"] >= 35 for seat in result["seats"])
    assert result["share_of_points"] == pytest.approx((result["wins"] + result["draws"] / 2) / 100)


def test_random_play_of_the_example_game_wins_draws_and_loses_as_often_as_is_known_for_noughts_and_crosses():
    first, second = against("random", "random", NOUGHTS, "--option=boards=200", "--episodes=4000")["seats"]
    known = [737 / 1260, 160 / 1260, 363 / 1260]
    assert [first[key] / 2000 for key in TALLY] == pytest.approx(known, abs=0.05)
    assert [second[key] / 2000 for key in TALLY] == pytest.approx(known[::-1], abs=0.05)


def test_the_depth_reaches_the_heuristic_on_either_side():
    flags = FOUR, "--episodes=200"  # heuristic:GAME keeps that game's default, which is 2
    assert (
        against("heuristic", "heuristic:connect-four", *flags, "--option=depth=4")["share_of_points"] > 0.65
    )
    assert (
        against("heuristic:connect-four", "heuristic", *flags, "--option=depth=1")["share_of_points"] > 0.65
    )


def test_a_run_or_its_model_may_take_either_side(run):
    assert against(run, "heuristic", FOUR, "--episodes=60")["losses"] >= 45
    said = sparring(
        "eval", "heuristic", "--against", run / "ConnectFour.onnx", FOUR, "--episodes=60", "--seed=1"
    ).out
    total, *seats = said.splitlines()
    assert (
        int(re.match(r"heuristic against .*ConnectFour.onnx: (\d+) wins, \d+ draws, \d+ l", total)[1]) >= 45
    )
    assert [line.partition(":")[0] for line in seats] == ["  as team 0", "  as team 1"]


def test_plain_eval_says_who_played_whom():
    said = sparring("eval", "heuristic", FOUR, "--episodes=4").out
    assert "team 0 by heuristic; team 1 by heuristic" in said and "--against" in said
    flags = "--mock=tests.support.hidden_games:Noughts", "--option=two_behaviors=true", "--episodes=4"
    assert sparring("eval", "random", *flags, "--json", "--behavior=Crosses").json["teams"].keys() == {
        "0",
        "1",
    }
    assert "--against" not in sparring("eval", "random", "--mock=match", "--episodes=4").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--mock=match"], "no seat for an opponent"),
        ([FOUR, "--episodes=0"], "at least 1"),
        ([FOUR, "--behavior=ConnectFour"], "--behavior has no effect"),
    ],
)
def test_matches_that_cannot_be_played_are_refused(flags, words):
    assert words in sparring("eval", "random", "--against=random", *flags).refusal


def test_a_model_of_another_game_is_refused(run):
    assert "cannot play against random" in sparring("eval", run, "--against=random", NOUGHTS).refusal


def test_rank_plays_every_pair_and_its_page_has_the_same_figures(run):
    result = sparring(
        "rank", run, "heuristic", "heuristic", "random", FOUR, "--games=60", "--seed=1", "--json"
    ).json
    players = {each["name"]: each for each in result["players"]}
    best, elos = players["heuristic"], [each["elo"] for each in result["players"]]
    assert len(elos) == 3 and elos == sorted(elos, reverse=True) and elos[0] == best["elo"]
    assert players["random"]["elo"] == 1200 and best["interval"][0] > players[str(run)]["interval"][1]
    assert all(each["interval"][0] < each["elo"] < each["interval"][1] for each in players.values())
    shares = {(each["player"], each["opponent"]): each["share_of_points"] for each in result["matches"]}
    assert shares.keys() == {(str(run), "random"), ("heuristic", "random"), ("heuristic", str(run))}
    assert [sum(each[key] for key in TALLY) for each in result["matches"]] == [60] * 3
    page = Page(result["page"])
    rows = page.rows
    assert "from 180 matches" in page.source and "random play has one too" in page.source
    assert rows[1] == ["1", "heuristic", f"{best['elo']:.0f}", "{:.0f} to {:.0f}".format(*best["interval"])]
    assert rows[5] == ["1", "heuristic", *(f"{shares['heuristic', name]:.0%}" for name in list(players)[1:])]


def test_rank_prints_a_table():
    head, first, second, page = sparring(
        "rank", "heuristic", FOUR, "--games=40", "--seed=1", "-o=a/b.html"
    ).out.splitlines()
    assert head.split() == ["player", "ELO", "95%", "interval", "v", "1", "v", "2"]
    assert re.fullmatch(r" 1  heuristic +\d+ +\d+ to \d+ +- +\d+%", first)
    assert re.fullmatch(r" 2  random +1200 +1200 to 1200 +\d+% +-", second)
    assert page == f"Page: {Path('a/b.html')}" and Path("a/b.html").is_file()


@pytest.mark.posix  # Windows allows no such name
def test_a_name_stays_text_in_the_page_and_a_pattern_is_expanded(run):
    name = '<b onclick="x">&amp; é.onnx'
    Path(name).write_bytes((run / "ConnectFour.onnx").read_bytes())
    page = Page(sparring("rank", "*.onnx", FOUR, "--games=2", "--json").json["page"])
    assert sum(name in row for row in page.rows) == 2
    assert not page.tags & {"b", "script"} and not page.attributes & {"onclick", "src", "href"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["random"], "besides random"),
        (["heuristic", "-o=model.onnx"], "ends in .html"),
        (["heuristic", "--games=0"], "at least 1"),
        (["."], "holds no .onnx"),
    ],
)
def test_rank_refuses_and_writes_nothing(arguments, words):
    assert words in sparring("rank", *arguments, FOUR).refusal and not list(Path().iterdir())


def test_matches_are_played_in_a_build(tmp_path):
    build = write_build(tmp_path, "connect-four", [])
    result = against("heuristic:connect-four", "random", "--env", build, "--base-port=0", "--episodes=100")
    assert [sum(seat[key] for key in TALLY) for seat in result["seats"]] == [50, 50]
    assert all(seat["wins"] >= 35 for seat in result["seats"])


def test_players_are_ranked_in_the_editor_with_one_press_of_play(run):
    play = Play(port := free_port(), "connect-four", wait=PATIENCE)
    flags = f"--base-port={port}", "--games=40", "--seed=1", "--json"
    result = sparring("rank", run, "heuristic:connect-four", *flags).json
    play.join(PATIENCE)
    assert result["players"][0]["name"] == "heuristic:connect-four" and play.error is None
    assert [sum(each[key] for key in TALLY) for each in result["matches"]] == [40] * 3
