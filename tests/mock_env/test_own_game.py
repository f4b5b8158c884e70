"""`check_game`, and the example of the guide."""

import dataclasses
import sys

import numpy as np
import pytest

from examples.catch import CONTRACT, Catch
from sparring_bridge import Actions
from sparring_mock import BatchedGame, Sensor, check_game
from sparring_mock.registry import GAMES, GameError, find_game
from tests.support.commands import sets, sparring
from tests.support.data import ROOT


@pytest.mark.parametrize("game", GAMES)
def test_every_shipped_game_passes(game):
    assert check_game(game, {find_game(game).area_option: 4}, steps=100) is None


def test_the_example_is_checked_and_learned_from_its_own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "examples")
    monkeypatch.setattr(sys, "path", sys.path[:])
    assert "Nothing looks wrong" in sparring("check", "--mock=catch:Catch", "--steps=100").out
    settings = sets(max_steps=4e4, batch_size=256, buffer_size=2048, learning_rate=3e-3, hidden_units=32)
    result = sparring(
        "learn", "--mock=catch:Catch", "--seed=1", f"--results-dir={tmp_path}", "--json", *settings
    )
    assert result.json["behaviors"]["Catch"]["mean_return"] > 0.5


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
