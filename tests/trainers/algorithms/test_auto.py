"""`auto` in whole runs: what it learns with no settings, when it is used, and when it ends."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import sparring as api
from sparring.algorithms.auto.chosen_settings import FOUND, SEARCHING, SLOW_GAME
from sparring.checkpoints.format import read_checkpoint
from sparring.report.history import read_history
from sparring.settings import SettingsError, load_settings
from sparring_mock.games.probes.reach import Reach
from sparring_mock.player.launcher import write_build
from tests.support.commands import sets, sparring
from tests.support.data import ROOT
from tests.support.learners import played_return, trained_return

SMALL = {"hidden_units": 32, "batch_size": 64}
WIDE = {"hidden_units": 128}
HYPER = {"goal_conditioning_type": "hyper"}
MEMORY = "{sequence_length: 8, memory_size: 16}"


def learn(*flags, **settings):
    return sparring("learn", "auto", "--seed=1", "--json", *flags, *sets(**SMALL | settings))


def behavior_of(outcome):
    (behavior,) = outcome.json["behaviors"].values()
    return behavior


@pytest.mark.parametrize(
    ("game", "options", "settings", "least"),
    [
        ("match", ["continuous=2", "branches=2", "masks=true", "offset=500"], {"max_steps": 8000}, 0.9),
        ("obey", ["actions=hybrid"], {"max_steps": 9000, **WIDE}, 0.9),
        ("recall", [], {"max_steps": 6000, "memory": MEMORY}, 0.9),
        pytest.param("obey", [], {"max_steps": 12_000, **HYPER}, 0.9, marks=pytest.mark.slow),
        pytest.param("spot", [], {"max_steps": 6000}, 0.9, marks=pytest.mark.slow),
        pytest.param("pick", [], {"max_steps": 8000}, 0.9, marks=pytest.mark.slow),
        pytest.param("reach", [], {"max_steps": 24_000, "threaded": "true"}, 4, marks=pytest.mark.slow),
        pytest.param("reach", ["agents=1"], {"max_steps": 12_000}, 4, marks=pytest.mark.slow),
        pytest.param("reach", ["agents=1000"], {"max_steps": 80_000}, 4, marks=pytest.mark.slow),
    ],
)  # fmt: skip
def test_it_learns_with_any_sensors_and_actions(game, options, settings, least):
    assert trained_return(game, *options, config="auto", **SMALL | settings) > least


def test_a_time_limit_is_not_a_death():
    assert trained_return("endure", config="auto", max_steps=4000, **SMALL) == 0.5
    assert trained_return("endure", "deadly_limit=true", config="auto", max_steps=4000, **SMALL) == 1


def test_a_member_who_has_died_is_credited_with_the_groups_reward():
    outcome = learn("--mock=relay", max_steps=6000)
    played = sparring("eval", behavior_of(outcome)["model"], "--mock=relay", "--seed=2", "--json").json
    assert played["mean_group_return"] > 0.9 and "Warning" not in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_an_action_is_credited_with_a_reward_that_comes_late_and_leaves_no_trace(seed):
    """Chance scores 0.25, and a policy that has settled on a wrong answer to one cue 0.75."""
    game = {"mock": f"{ROOT / 'benchmarks/group_credit.py'}:Crew"}
    model = api.train("auto", max_steps=40_000, seed=seed, **game)["behaviors"]["Crew"]["model"]
    assert api.evaluate(model, episodes=128, seed=0, **game)["mean_group_return"] > 0.85


def test_it_finds_a_reward_that_chance_never_would_and_says_and_records_what_it_does():
    outcome = learn("--mock=lock", max_steps=24_000)
    behavior = behavior_of(outcome)
    assert played_return(behavior["model"], "lock") == 1
    assert behavior["choices"][-2:] == [SEARCHING, FOUND] and outcome.err.count(SEARCHING) == 1
    status = json.loads(Path("results/unnamed/run_logs/training_status.json").read_text("utf-8"))
    assert [each["choice"] for each in status["Lock"]["choices"]] == behavior["choices"]


@pytest.mark.slow
def test_a_crash_penalty_does_not_keep_the_kart_still():
    result = sparring("learn", "--mock=kart", "--seed=1", "--json", *sets(max_steps=30_000))
    assert played_return(behavior_of(result)["model"], "kart", episodes=16) > 20


@pytest.mark.slow
def test_self_play_beats_the_champion():
    own = {"self_play": "{save_steps: 2000, team_change: 8000, swap_steps: 500}", "max_steps": 30_000}
    assert played_return(behavior_of(learn("--mock=duel", **own))["model"], "duel", "opponent=champion") > 0.3


@pytest.mark.slow
@pytest.mark.parametrize("block", ["behavioral_cloning", "reward_signals.gail"])
def test_a_demonstration_teaches_what_no_reward_does(block):
    assert sparring("record", "heuristic", "--mock=cartpole", "--episodes=4", "-o", "a.demo").code == 0
    settings = {f"{block}.demo_path": "a.demo", "reward_signals.extrinsic.strength": 0, "max_steps": 30_000}
    assert trained_return("cartpole", "agents=16", config="auto", episodes=16, **SMALL, **settings) > 150


class OtherUnits(Reach):
    """Powers of two, so that rounding stays the same too."""

    def advance(self, actions):
        rewards, done = super().advance(actions)
        return 1024 * rewards, done

    def observe(self, agents):
        return [128 * each for each in super().observe(agents)]


def test_units_do_not_change_what_it_learns():
    """The run is short, since a longer one would magnify a last bit of rounding into another agent."""
    (steps,), answers = Reach(Reach.Options(), 5).start().values(), []
    (seen,) = steps.observations
    for game, count, unit in ("reach", 500, 1), ("reach", 1500, 1), (f"{__name__}:OtherUnits", 1500, 128):
        run = api.train("auto", mock=game, max_steps=count, seed=1, force=True, **SMALL)
        policy = api.load_policy(run["behaviors"]["Reach"]["model"], deterministic=True)
        answers.append(policy.answer([unit * seen]).continuous)
    untrained, trained, in_other_units = answers
    assert np.abs(in_other_units - trained).mean() < np.abs(untrained - trained).mean() / 20


def test_one_seed_gives_one_model_and_a_resumed_run_keeps_its_networks_and_its_steps():
    model, checkpoint = (
        Path("results/unnamed/Reach.onnx"),
        Path("results/unnamed/Reach/checkpoint.safetensors"),
    )
    learn("--mock=reach", max_steps=1600)
    first, before = model.read_bytes(), read_checkpoint(checkpoint)
    assert learn("--mock=reach", "--force", max_steps=1600).code == 0 and model.read_bytes() == first

    assert sparring("learn", "--resume").code == 0  # it has had its steps, so this only loads and saves
    after = read_checkpoint(checkpoint)
    assert all(np.array_equal(values, after.arrays[name]) for name, values in before.arrays.items())
    # Too few steps to fill a buffer anew, so it can learn only from the saved one.
    assert "Warning" not in sparring("learn", "--resume", *sets(max_steps=2200)).err
    assert read_checkpoint(checkpoint).header.updates > before.header.updates
    more = sets(max_steps=2800, **{"reward_signals.rnd.strength": 0.1})
    assert sparring("learn", "--resume", "--json", *more).json["finished"]


@pytest.mark.slow
def test_with_no_max_steps_it_ends_once_the_return_is_flat_and_can_be_resumed(monkeypatch):
    monkeypatch.setattr("sparring.run.callbacks.early_stopping.PATIENCE", 3000)
    monkeypatch.setattr("sparring.run.callbacks.early_stopping.CHECK_INTERVAL", 250)
    outcome = learn("--mock=xor")
    first = behavior_of(outcome)
    assert outcome.json["finished"] and "has not improved since step" in outcome.err
    assert played_return(first["model"], "xor") == 1
    stored = yaml.safe_load(Path("results/unnamed/configuration.yaml").read_text("utf-8"))
    assert stored["default_settings"]["max_steps"] is None

    second = behavior_of(sparring("learn", "--resume", "--json"))
    assert second["steps"] >= first["steps"] + 3000 and played_return(second["model"], "xor") == 1


def test_a_behavior_inherits_only_what_the_defaults_of_another_type_wrote():
    text = "default_settings: {trainer_type: %s, summary_freq: 7}\nbehaviors: {A: {trainer_type: %s}}"
    for types, expected in {("auto", "ppo"): (True, 64, False), ("ppo", "auto"): (False, 16, True)}.items():
        Path("c.yaml").write_text(text % types, "utf-8")
        own = load_settings(Path("c.yaml"))[0].behaviors["A"]
        assert (own.has_max_steps, own.time_horizon, own.network_settings.normalize) == expected
        assert own.summary_freq == 7
        assert own.reward_signals["extrinsic"].gamma == (0.99 if own.trainer_type == "ppo" else None)


@pytest.mark.parametrize(
    "assignment",
    [
        "even_checkpoints=true",
        "learning_rate_schedule=linear",
        "environment_parameters.size.curriculum=[{name: a, value: 1, completion_criteria: "
        "{behavior: A, measure: progress, threshold: 0.5}}, {name: b, value: 2}]",
    ],
)
def test_what_needs_the_length_of_the_run_asks_for_max_steps(assignment):
    with pytest.raises(SettingsError, match="max_steps"):
        load_settings(None, ["trainer_type=auto", assignment])
    load_settings(None, ["trainer_type=auto", assignment, "max_steps=5000"])


@pytest.mark.parametrize("package", [pytest.param("1.0.8", marks=pytest.mark.slow), "3.0.0"])
def test_it_learns_over_the_wire(package, tmp_path):
    """The machine's timing decides the updates there, so the game has no second-best play to settle on."""
    build = write_build(tmp_path, "match", [f"--package={package}", "--option=continuous=0"])
    model = behavior_of(learn("--env", build, "--base-port=0", max_steps=9000))["model"]
    assert played_return(model, "match", "continuous=0") > 0.9


@pytest.mark.slow
def test_several_behaviors_whose_agents_come_and_go_all_learn():
    behaviors = learn("--mock=crowd", max_steps=7000).json["behaviors"]
    assert len(behaviors) == 2 and all(each["mean_return"] > 0.8 for each in behaviors.values())


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"steps_per_update": 12}], ids=["free", "set"])
def test_it_learns_more_from_each_step_of_a_slow_game_unless_the_config_says_how_much(settings, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    build = write_build(Path("build"), "tests.support.games:SlowReach", [])
    outcome = learn("--env", build, "--base-port=0", max_steps=3000, summary_freq=1000, **settings)
    steps_per_update = read_history(Path("results/unnamed/Reach"))["Policy/Steps per Update"].values[-1]
    assert (SLOW_GAME in behavior_of(outcome)["choices"]) == (not settings)
    assert steps_per_update > 10 if settings else steps_per_update < 6
