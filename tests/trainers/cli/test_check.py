"""`sparring check`, on faithful scenes and on scenes with one fault each."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from sparring.environments.factory import ContractChecker
from sparring.settings import load_settings
from sparring_bridge import Actions, ActionSpec, BehaviorKey, BehaviorSpec, SensorSpec
from sparring_bridge.core.survey import SceneStats, name_slots, survey
from sparring_mock import GameEnvironment, make_game
from sparring_mock.player.launcher import write_build
from sparring_mock.registry import GAMES, find_game
from tests.support.commands import FAULTY, quick, sparring
from tests.support.data import ROOT
from tests.support.wire import make_steps


def build_of(game, *arguments):
    few = f"--option={find_game(game).area_option}=2"
    return "--env", write_build(Path("build"), game, [few, *arguments]), "--base-port=0", "--seed=1"


@pytest.mark.parametrize("game", GAMES)
def test_each_mock_player_passes(game):
    result = sparring("check", game, *build_of(game), "--steps=150", "--json").json
    assert result["passed"] and result["findings"] == [] and result["behaviors"]


def test_a_player_whose_package_names_no_sensors_passes():
    assert (
        sparring("check", "hummingbird", *build_of("hummingbird", "--package=1.0.8"), "--steps=50").code == 0
    )


def test_a_difference_is_an_exit_code_and_options_choose_the_contract():
    build = build_of("gravity-run", "--option=level=hard")
    outcome = sparring("check", "gravity-run", *build, "--steps=50")
    assert outcome.code == 1 and "set Space Size to 9" in outcome.out and "does not keep" in outcome.out
    assert (
        "keeps to the contract"
        in sparring("check", "gravity-run", "--option=level=hard", *build, "--steps=50").out
    )


class Altered(GameEnvironment):
    """A mock as a scene with a fault: other settings, or other entries."""

    def __init__(self, game, *, name=None, sensors=None, actions=None, entries=None, **contract):
        super().__init__(make_game(game, {find_game(game).area_option: 2}, seed=5))
        self.game.contract = dataclasses.replace(self.game.contract, **contract)
        self._name, self._sensors, self._actions, self._entries = name, sensors or list, actions, entries

    def receive(self, timeout):
        tick, contract = super().receive(timeout), self.game.contract
        ((self._key, steps),) = tick.steps.items()
        self._allowed = steps.decisions().allowed
        pairs = self._sensors(
            [(s.spec.name, o) for s, o in zip(contract.sensors, steps.observations, strict=True)]
        )
        spec = BehaviorSpec(
            tuple(SensorSpec(n, o.shape[1:]) for n, o in pairs), self._actions or contract.actions
        )
        steps = steps._replace(
            observations=tuple(o for _, o in pairs),
            allowed=np.ones((steps.size, spec.actions.choices), np.bool_),
        )
        name = self._name or self._key.name
        self.specs[name], tick.steps = (
            spec,
            {BehaviorKey(name): self._entries(steps) if self._entries else steps},
        )
        return tick

    def send(self, actions):
        self.specs[self._key.name] = self.game.contract.spec
        super().send({self._key: Actions.random(self._allowed, self.game.contract.actions, self.game.rng)})


def vector(change):
    return {"sensors": lambda pairs: [*pairs[:-1], (pairs[-1][0], change(pairs[-1][1]))]}


BIRD, RUNNER = "hummingbird", "gravity-run"
SEEDED = [
    (BIRD, {"name": "Bird"}, "should be named 'Hummingbird'", "set Behavior Name to Hummingbird"),
    (BIRD, {"sensors": lambda p: p[1:]}, "'RayDown' (vector, 4) is missing", "Rays Per Direction to 0"),
    (
        BIRD,
        {"sensors": lambda p: [*p, ("Zoom", p[1][1][:, :3])]},
        "'Zoom' (vector, 3), is not in",
        "Remove that",
    ),
    (
        BIRD,
        {"sensors": lambda p: [p[0], p[2], p[1], p[3]]},
        "in the order RayDown, RayUp",
        "sorts them by Sensor Name",
    ),
    (
        BIRD,
        {"sensors": lambda p: [("Below", p[0][1]), *p[1:]]},
        "'Below' stands for 'RayDown'",
        "Sensor Name to RayDown",
    ),
    (
        BIRD,
        {"sensors": lambda p: [p[0], (p[1][0], p[1][1][:, :20]), *p[2:]]},
        "(vector, 20)",
        "Rays Per Direction to 3",
    ),
    (BIRD, {"actions": ActionSpec(3)}, "3 continuous actions, not 5", "Continuous Actions to 5"),
    (BIRD, vector(lambda o: o * ([1] * 9 + [200])), "value 9 of 'VectorSensor_size10' ran from", "the scale"),
    (BIRD, {"max_step": 500}, "100 decisions. It should be cut after 1000", "Max Step to 5000"),
    (
        RUNNER,
        {"sensors": lambda p: [("VectorSensor_size8", p[0][1][:, :8])]},
        "(vector, 8)",
        "Space Size to 9",
    ),
    (
        RUNNER,
        {"sensors": lambda p: [(f"StackingSensor_size3_{p[0][0]}", np.tile(p[0][1], 3))]},
        "stacks 3 frames, not 1",
        "Stacked Vectors to 1",
    ),
    (RUNNER, {"actions": ActionSpec(0, (3,))}, "branches are [3], not [2]", "Branch 0 Size to 2"),
    (
        RUNNER,
        vector(lambda o: o[:, [1, 0, *range(2, 9)]]),
        "value 1 of 'VectorSensor_size9' should be whole",
        "the order",
    ),
    (
        RUNNER,
        vector(lambda o: o * ([1, 0] + [1] * 7)),
        "value 1 of 'VectorSensor_size9' never changed",
        "the order",
    ),
    (
        RUNNER,
        vector(lambda o: o * ([0.05] + [1] * 8)),
        "value 0 of 'VectorSensor_size9' varied far less",
        "the scale",
    ),
    (RUNNER, {"entries": lambda s: s._replace(rewards=0 * s.rewards)}, "no reward", "AddReward"),
    (
        RUNNER,
        {"entries": lambda s: s._replace(rewards=2 * s.rewards)},
        "outside [0, 0.1]",
        "Decision Period to 5",
    ),
    (
        RUNNER,
        {"entries": lambda s: s._replace(rewards=s.rewards / 5)},
        "at most 0.02",
        "Decision Period to 5",
    ),
    (
        "snake",
        {"entries": lambda s: s._replace(interrupted=s.done)},
        "should have no time limit",
        "Max Step to 0",
    ),
    ("cartpole", {"entries": lambda s: s.decisions()}, "no episode ended", "EndEpisode"),
    (
        "reach",
        {"max_step": 10**6, "entries": lambda s: s.decisions()},
        "should be cut after 100",
        "Max Step to 100",
    ),
    (
        "arousal",
        {"sensors": lambda p: [("HandSpeeds_head", p[0][1])]},
        "stands for",
        "set Feature to Tracking",
    ),
]


@pytest.mark.parametrize(("game", "fault", "problem", "fix"), SEEDED, ids=[each[2] for each in SEEDED])
def test_a_seeded_fault_is_named_with_its_place_and_nothing_else_is(game, fault, problem, fix):
    steps = 120 if game == BIRD else 450
    (finding,) = ContractChecker(game, {}).differences(survey(Altered(game, **fault), steps))
    assert problem in finding.problem and fix in finding.fix


def test_a_behavior_that_never_asks_and_one_too_many_are_named():
    scene_stats = survey(GameEnvironment(make_game("crowd", {"late": 10**6})), 30)
    (missing,) = ContractChecker("crowd", {}).differences(scene_stats)
    assert (missing.behavior, missing.level) == (
        "Chooser",
        "error",
    ) and "Decision Requester" in missing.fix
    (extra,) = ContractChecker("xor", {}).differences(
        {**scene_stats, **survey(GameEnvironment(make_game("xor")), 30)}
    )
    assert (extra.behavior, extra.level) == ("Walker", "warning")


def test_any_scene_is_described_and_its_starter_config_trains():
    outcome = sparring("check", *build_of("crowd"), "--steps=100", "--write-config=mine.yaml")
    assert outcome.code == 0 and "in each of 2 teams" in outcome.out
    assert "Nothing looks wrong" not in outcome.out and "time-scale (too few steps)" in outcome.out
    assert "sensor 0:  VectorSensor_size1 (vector, 1), from -1 to 1" in outcome.out
    assert load_settings(Path("mine.yaml"))[1] == []
    assert sparring("learn", "mine.yaml", "--mock=crowd", "--json", *quick(max_steps=600)).json["finished"]
    assert "is left as it is" in sparring("check", "--mock=reach", "--write-config=mine.yaml").refusal


def test_badly_scaled_inputs_are_flagged_and_the_starter_config_is_auto():
    flags = "--mock=match", "--option=offset=500", "--steps=20", "--write-config=c.yaml", "--json"
    (finding,) = sparring("check", *flags).json["findings"]
    assert "Values 0 to 3" in finding["problem"] and "auto" in finding["fix"]
    assert load_settings(Path("c.yaml"))[0].behaviors["Match"].trainer_type == "auto"


def test_a_scene_that_sends_nan_fails_with_the_value_named(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    build = write_build(Path("build"), FAULTY, ["--option=fault=nan", "--option=at=5"])
    outcome = sparring("check", "--env", build, "--base-port=0", "--steps=120", "--json")
    (finding,) = json.loads(outcome.out)["findings"]
    assert outcome.code == 1 and "NaN or infinity in value 3" in finding["problem"]


def test_a_fully_masked_branch_is_an_error():
    seen = SceneStats("A", BehaviorSpec((SensorSpec("x", (3,)),), ActionSpec(0, (2,))))
    for time in range(5):
        steps = make_steps([0], [[7, time, 0]], choices=2)
        seen.add(BehaviorKey("A"), steps._replace(allowed=steps.allowed & (time != 3)))
    assert [(each.level, each.problem) for each in seen.faults()] == [
        ("error", "all of branch 0 was masked.")
    ]
    assert name_slots(np.arange(40) % 4 < 2).endswith("24 to 25, 28 to 29 and more")
