"""Games of the kinds that users bring, trained with no config."""

import re
from pathlib import Path

import numpy as np
import pytest

from sparring import api
from sparring.checkpoints.format import read_checkpoint
from sparring_bridge import ActionSpec, SensorKind
from sparring_mock import BatchedGame, Contract, GameOptions, Sensor
from tests.support.commands import quick, sets, sparring
from tests.support.data import ROOT, real


def field(name):
    return f"{real('field/games.py')}:{name}"


def trained(game, **settings):
    (result,) = api.train("auto", mock=game, seed=1, **settings)["behaviors"].values()
    return api.evaluate(result["model"], mock=game, seed=2)


@pytest.mark.parametrize(
    "block", ["behavioral_cloning", pytest.param("reward_signals.gail", marks=pytest.mark.slow)]
)
def test_with_no_rewards_it_follows_its_teacher(block):
    game = field("CopyMe")
    assert sparring("record", "heuristic", f"--mock={game}", "--episodes=32", "-o", "a.demo").code == 0
    assert trained(game, max_steps=10_000, **{f"{block}.demo_path": "a.demo"})["stats"]["Agrees"] > 0.9


@pytest.mark.parametrize("name", ["Board", pytest.param("Near", marks=pytest.mark.slow)])
def test_it_learns_from_a_small_grid_and_from_small_entities(name):
    assert trained(field(name), max_steps=6000, hidden_units=32)["mean_return"] > 0.75


@pytest.mark.slow
def test_check_and_ppo_warn_of_entities_that_pass_for_padding():
    for command in ["check"], ["learn", *quick(max_steps=10_000)]:
        findings = sparring(*command, f"--mock={field('Near')}", "--json").json["findings"]
        assert any("empty rows" in each["problem"] and each["level"] == "warning" for each in findings)


@pytest.mark.parametrize("command", ["check", "learn"])
def test_a_grid_with_no_tags_is_named(command):
    outcome = sparring(command, f"--mock={field('NoTags')}")
    assert outcome.code and all(
        each in outcome.out + outcome.err for each in ("GridSensor", "Detectable Tags")
    )


class Large(BatchedGame):
    """A branch of 4,096 masked choices, or a grayscale camera, whose pixels are not whole bytes."""

    class Options(GameOptions):
        camera: bool = False

    def __init__(self, options, seed):
        sensor = Sensor("Eye", (1, 84, 84), SensorKind.IMAGE) if options.camera else Sensor("x", (1,))
        actions = ActionSpec(0, (2 if options.camera else 4096,))
        super().__init__(options, seed, Contract("Large", (sensor,), actions, max_step=16), 64)

    def begin(self, agents):
        self.allowed = self.rng.random((64, self.contract.actions.choices)) < 0.5
        self.allowed[:, 0] = True

    def advance(self, actions):
        return np.ones(64), np.zeros(64, bool)

    def observe(self, agents):
        return [self.rng.integers(765, size=(len(agents), *self.contract.spec.sensors[0].shape)) / 765]


@pytest.mark.parametrize("camera", [False, True])
def test_large_steps_keep_to_the_limits_of_the_buffer(camera, monkeypatch):
    monkeypatch.setattr("sparring.algorithms.auto.learner._MOST_BYTES_SAVED", 10**6)
    monkeypatch.setattr(
        "sparring.algorithms.auto.learner._MOST_BYTES_KEPT", limit := (5 if camera else 1) * 10**7
    )
    sizes = []

    class Weigh(api.Callback):
        def on_end(self, error):
            stored = self.run.behaviors["Large"].learner.replay_buffer.state(10**12)
            sizes.append(sum(each.nbytes for each in stored.values()))

    game = {"mock": f"{__name__}:Large", "options": {"camera": camera}}
    api.train(**game, max_steps=3000, steps_per_update=1000, hidden_units=8, callbacks=[Weigh()])
    assert 10**6 < sizes[0] < 1.05 * limit
    assert Path("results/unnamed/Large/replay.safetensors").stat().st_size < 1.05 * 10**6


def test_a_buffer_from_long_before_the_checkpoint_is_not_loaded():
    flags = "learn", "auto", "--mock=reach", "--set=hidden_units=8"
    replay = Path("results/unnamed/Reach")
    sparring(*flags, "--set=max_steps=600")
    early = (replay / "replay.safetensors").read_bytes()
    sparring(*flags, "--resume", "--set=max_steps=2500")
    (replay / "replay.safetensors").write_bytes(early)  # as a kill leaves it
    updates = read_checkpoint(replay / "checkpoint.safetensors").header.updates
    sparring(*flags, "--resume", "--set=max_steps=3300")
    assert read_checkpoint(replay / "checkpoint.safetensors").header.updates == updates


def test_a_run_that_starts_from_another_is_trained_and_first_refills_its_buffer():
    flags = "learn", "auto", "--mock=reach", "--json", "--set=hidden_units=8"
    sparring(*flags, "--run-id=a", *sets(max_steps=16_000, steps_per_update=500))
    new = sparring(*flags, "--run-id=b", "--initialize-from=a", "--set=max_steps=16").json
    assert not new["behaviors"]["Reach"]["is_untrained"]
    steps = []
    heard = lambda _, stats: steps.append(bool(stats))  # noqa: E731
    stopping = lambda: any(steps)  # noqa: E731
    run = api.train(
        "auto", mock="reach", initialize_from="a", hidden_units=8, on_update=heard, stopping=stopping
    )
    assert run["behaviors"]["Reach"]["steps"] >= 1600


def test_the_run_and_what_stands_on_it_read_no_hyperparameters():
    layers = "run", "diagnosis", "metrics", "sweep", "distributed", "cli", "evaluation"
    paths = [path for layer in layers for path in (ROOT / "trainers/sparring" / layer).rglob("*.py")]
    assert len(paths) > 50
    reading = re.compile(r"\.hyperparameters\b(?! import)")
    assert not [path.name for path in paths if reading.search(path.read_text("utf-8"))]
