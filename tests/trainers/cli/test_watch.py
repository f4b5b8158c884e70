import numpy as np
import pytest
from PIL import Image, ImageSequence

from sparring_mock.film.canvas import BLUE, RED, TOP, YELLOW
from sparring_mock.registry import GAMES
from tests.support.commands import sparring


def film(model, game, *flags):
    result = sparring("watch", model, f"--mock={game}", "-o", "film.gif", "--seed=1", "--json", *flags).json
    with Image.open("film.gif") as image:
        frames = [
            (np.array(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(image)
        ]
    assert sum(duration for _, duration in frames) == round(1000 * result["seconds"])
    return result, [pixels[TOP + 1 :] for pixels, _ in frames]


def area_of(colour, pixels):
    return np.count_nonzero((np.abs(pixels.astype(int) - colour) < 12).all(axis=2))


@pytest.mark.parametrize("game", GAMES)
def test_every_game_is_drawn_and_moves(game):
    result, frames = film("random", game, "--seconds=0.4", "--speed=5")
    assert result["seconds"] == 0.4 and any((each != frames[0]).any() for each in frames)


def test_a_film_of_one_episode_ends_on_the_runners_death():
    result, frames = film("random", "gravity-run", "--episodes=1", "--speed=8")
    (survived,) = result["returns"]
    assert result["seconds"] == pytest.approx(survived / 8 + 0.6, abs=0.06)
    corridor = [pixels[:240] for pixels in frames]
    assert area_of(YELLOW, corridor[-1]) > 300 and area_of(YELLOW, corridor[0]) == 0
    assert area_of(RED, corridor[0]) > 500 and area_of(BLUE, corridor[-1]) > 500


def test_the_returns_on_film_are_those_that_eval_measures():
    for game in "match", "snake":
        flags = "--option=agents=1", "--episodes=3", "--seed=1"
        played = sparring("eval", "random", f"--mock={game}", *flags, "--json").json["mean_return"]
        assert np.mean(film("random", game, *flags, "--speed=100")[0]["returns"]) == pytest.approx(played)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-o", "a.gif"], "Add --mock"),
        (["--mock=snake", "-o", "a.mp4"], "ends in .gif"),
        (["--mock=snake", "-o", "a.gif", "--seconds=1e9"], "at most 120"),
        (["--mock=snake", "-o", "a.gif", "--speed=0"], "--speed from"),
    ],
)
def test_what_cannot_be_filmed_is_refused(flags, words):
    assert words in sparring("watch", "random", *flags).refusal
