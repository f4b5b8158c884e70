"""`check_game`, and the example of the guide."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

from examples.catch import CONTRACT, Catch
from examples.coins import Coins
from sparring_bridge import Actions
from sparring_mock import BatchedGame, Sensor, check_game
from sparring_mock.loading import GameError
from sparring_mock.registry import GAMES, find_game, make_game
from tests.support.commands import sets, sparring
from tests.support.data import ROOT


@pytest.mark.parametrize("game", GAMES)
def test_every_shipped_game_passes(game):
    assert check_game(game, {find_game(game).area_option: 4}, steps=100) is None


def test_the_example_is_checked_and_learned_from_its_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "examples")
    monkeypatch.setattr(sys, "path", sys.path[:])
    assert "Nothing looks wrong" in sparring("check", "--mock=catch:Catch", "--steps=100").out
    settings = sets(
        trainer_type="ppo",
        max_steps=4e4,
        batch_size=256,
        buffer_size=2048,
        learning_rate=3e-3,
        hidden_units=32,
    )
    result = sparring(
        "learn", "--mock=catch:Catch", "--seed=1", f"--results-dir={tmp_path}", "--json", *settings
    )
    assert result.json["behaviors"]["Catch"]["mean_return"] > 0.5


@pytest.fixture
def own_file(monkeypatch, tmp_path):
    """Return a writer of files, each of which begins as the example does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])

    def write(name, more="", start=(ROOT / "examples/catch.py").read_text("utf-8")):  # noqa: B008
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(start + more, "utf-8-sig", newline="\r\n")
        return name

    return write


@pytest.mark.parametrize("name", ["game.py", "my games/Mein Spiel.PY", "random.py"])
def test_a_game_is_found_by_its_file_whatever_that_is_called(own_file, name):
    assert find_game(own_file(name)).__name__ == "Catch"
    assert find_game(f"{Path(name).absolute()}:Catch") is find_game(name)
    assert hasattr(sys.modules["random"], "randint")


def test_a_files_game_trains_resumes_and_imports_its_neighbours(own_file):
    own_file("games/catch_rules.py", start="WIDTH = 1")
    mock = f"--mock={own_file('games/game.py', 'import catch_rules')}"
    assert sparring("learn", mock, *sets(max_steps=100)).code == 0
    resumed = sparring("learn", "--resume", "--json", *sets(max_steps=600))
    assert resumed.json["behaviors"]["Catch"]["steps"] >= 600


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "gone.py", "there is no file .*gone.py"),
        ("", "game", "For your own, give game.py"),
        ("", "game.py:Other", "no subclass of sparring_mock.Game by that name"),
        ("class Hard(Catch): pass", "game.py", "Give game.py:Catch or game.py:Hard"),
        ("del Catch", "game.py", "has no game"),
        ("speed = sped", "game.py", r"'sped' is not defined \(game.py, line 50\)"),
        ("def", "game.py", r"\(game.py, line 50\)"),
    ],
)
def test_a_file_that_gives_no_game_says_why(own_file, text, name, message):
    own_file("game.py", text)
    with pytest.raises(GameError, match=message):
        find_game(name)


def test_the_example_with_rays_stacks_them_and_is_cut_off_by_max_step():
    assert check_game(Coins, {"agents": 4}, steps=120) is None
    game = make_game(Coins, {"agents": 1})
    (first,) = game.start().values()
    assert first.observations[0].shape == (1, 56) and not first.observations[0][0, :28].any()
    game.coins[:] = 99
    ends = [next(iter(game.step({}).values())).interrupted.any() for _ in range(100)]
    assert ends == [False] * 99 + [True]


class Unseeded(Catch):
    def begin(self, agents):
        super().begin(agents)
        self.ball_x[agents] = np.random.default_rng().uniform(-1, 1, len(agents))


class Everyone(Catch):
    def observe(self, agents):
        return super().observe(agents[:1])


class OutOfBounds(Catch):
    def observe(self, agents):
        return [3 * super().observe(agents)[0]]


class NotANumber(Catch):
    def advance(self, actions):
        rewards, ended = super().advance(actions)
        return np.where(ended, np.nan, rewards), ended


class OneReward(Catch):
    def advance(self, actions):
        return 1.0, super().advance(actions)[1]


class NoWayOut(Catch):
    def allowed(self, agents):
        return super().allowed(agents) & (self.paddle[agents, None] < 0.3)


class Misordered(Catch):
    def __init__(self, options, seed):
        super().__init__(options, seed)
        contract = dataclasses.replace(CONTRACT, sensors=(Sensor("RayUp", (3,)), Sensor("RaysForward", (3,))))
        BatchedGame.__init__(self, options, seed, contract, options.agents)

    def observe(self, agents):
        return 2 * super().observe(agents)


class Reused(Catch):
    last = None

    def step(self, actions):
        for steps in (self.last or {}).values():
            steps.observations[0][:] = 0
        self.last = super().step(actions)
        return self.last


class Doubles(Catch):
    def step(self, actions):
        return {key: s._replace(rewards=np.float64(s.rewards)) for key, s in super().step(actions).items()}


class BadTeacher(Catch):
    @classmethod
    def heuristic(cls, spec):
        return lambda observations, allowed, rng: Actions(
            observations[0][:, :0], np.full((len(allowed), 1), 3)
        )


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (Unseeded, "self.rng alone"),
        (Everyone, r"observe gave \(1, 3\) for 32 agents"),
        (OutOfBounds, r"outside \[-1, 1\]"),
        (NotANumber, "reward was NaN"),
        (OneReward, "one reward and one end for each"),
        (NoWayOut, "all of branch 0 was masked"),
        (Misordered, "in the order RaysForward, RayUp"),
        (Reused, "Return copies"),
        (Doubles, "rewards must be float32"),
        (BadTeacher, "heuristic' was given a discrete action outside"),
    ],
)
def test_a_faulty_game_is_told_what_is_wrong(game, words):
    with pytest.raises(GameError, match=words):
        check_game(game, steps=40)
