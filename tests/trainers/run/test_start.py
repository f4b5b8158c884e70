"""Which trainer a run with no config gets, what it is called, and what wins between a flag and a config."""

import os
import shutil
from pathlib import Path

import pytest

from sparring.checkpoints.record import RunRecord
from sparring.run.request import RunRequest, resolve
from tests.support.commands import sets, sparring
from tests.support.data import real
from tests.support.walking import PROBE

TABLE = f"--mock={PROBE}", *sets(trainer_type="q_table", max_steps=20)


def resolved(config, *assignments):
    if config:
        Path("c.yaml").write_text(config, "utf-8")
    settings = resolve(RunRequest(config and "c.yaml", assignments, {}, RunRecord(mock=PROBE))).settings
    return settings.default_settings.trainer_type, settings.checkpoint_settings.run_id


@pytest.mark.parametrize(
    "assignment",
    [
        "buffer_size=50000",
        "hyperparameters.buffer_size=50000",
        "learning_rate=0.01",
        "environment_parameters.beta=2",
        "behavioral_cloning={demo_path: a.demo}",
    ],
)
def test_a_setting_that_auto_takes_leaves_it_auto(assignment, caplog):
    assert resolved(None, assignment) == ("auto", "unnamed") and not caplog.text


def test_a_buffer_size_that_looks_meant_for_ppo_is_doubted(caplog):
    assert resolved(None, "buffer_size=2048")[0] == "auto" and "set trainer_type to ppo" in caplog.text
    assert (
        resolved(None, "behavioral_cloning.demo_path=a.demo", "behavioral_cloning.num_epoch=2")[0] == "auto"
    )


@pytest.mark.parametrize(
    "assignment",
    ["beta=0.1", "Num-Epoch=2", "default_settings.hyperparameters.lambd=1", "default_settings={}"],
)
def test_a_switch_to_ppo_is_a_warning(assignment, caplog):
    assert resolved(None, assignment) == ("ppo", "ppo")
    assert (
        "WARNING" in caplog.text
        and "trains with ppo and its default settings, and not with auto" in caplog.text
    )


def test_a_run_that_starts_from_another_has_its_trainer_type(caplog):
    assert sparring("learn", *TABLE, "--run-id=old").code == 0
    assert resolved(None, "initialize_from=old")[0] == "q_table" and "it starts from 'old'" in caplog.text
    assert resolved(None, "initialize_from=NeuralNetwork.txt")[0] == "genetic"
    assert "not with auto" not in sparring("learn", f"--mock={PROBE}", "--initialize-from=typo").refusal


@pytest.mark.parametrize(
    ("config", "assignments", "run_id"),
    [
        (None, ["trainer_type=ppo"], "ppo"),
        (None, ["trainer_type=sac"], "unnamed"),
        ("default_settings: {}", [], "ppo"),
        ("default_settings: {trainer_type: sac}", [], "ppo"),  # as mlagents-learn has it
        ("default_settings: {trainer_type: auto}", [], "unnamed"),
        ("default_settings: {trainer_type: auto}", ["run_id=ppo"], "ppo"),
    ],
)
def test_a_run_with_no_id_is_called_ppo_only_if_it_is_or_mlagents_would(config, assignments, run_id):
    assert resolved(config, *assignments)[1] == run_id
    printed = sparring(
        "config", *["c.yaml"] * bool(config), f"--mock={PROBE}", *(f"--set={a}" for a in assignments)
    )
    assert f"run_id: {run_id}\n" in printed.out


def test_a_resume_with_no_id_finds_the_run_under_either_name():
    def resumed(*flags):
        outcome = sparring("learn", "--resume", "--json", *flags)
        return outcome.json["run_id"], "For the other" in outcome.err

    Path("c.yaml").write_text("default_settings: {trainer_type: q_table}", "utf-8")
    assert sparring("learn", *TABLE, "--run-id=ppo").code == 0  # as earlier releases named it
    assert resumed() == resumed("c.yaml", *TABLE) == resumed("--inference") == ("ppo", False)
    assert sparring("learn", *TABLE, "--initialize-from=ppo", "--json").json["run_id"] == "unnamed"
    os.utime("results/ppo/configuration.yaml", (0, 0))
    assert resumed() == ("unnamed", True)
    os.utime("results/unnamed/configuration.yaml", (0, 0))
    assert resumed("--run-id=ppo") == ("ppo", False) and resumed() == ("ppo", True)
    assert resumed("c.yaml", *TABLE) == ("unnamed", False)


def test_a_stored_run_with_no_id_is_resumed():
    shutil.copytree(real("stored-runs/8202b44/q-table"), "results/ppo", copy_function=shutil.copyfile)
    assert sparring("learn", "--resume", "--json").json["run_id"] == "ppo"


@pytest.mark.parametrize("key", ["resume", "load_model"])
def test_a_flag_wins_over_a_configs_resume_or_the_message_names_the_file(key):
    def learn(*flags):
        return sparring("learn", "c.yaml", *TABLE, "--json", *flags)

    Path("c.yaml").write_text(f"default_settings: {{}}\ncheckpoint_settings: {{{key}: true}}", "utf-8")
    refusal = learn().refusal
    assert "c.yaml has resume: true" in refusal and "Leave out" not in refusal
    assert "gives way to --force" in learn("--force").err
    assert learn("--set=max_steps=40").json["behaviors"]["Probe"]["steps"] >= 40
    for flags in ["--force"], ["--set=force=true"], ["--initialize-from=unnamed", "--run-id=b"]:
        assert learn(*flags).json["behaviors"]["Probe"]["steps"] < 40


@pytest.mark.parametrize("line", ["inference: true", "initialize_from: gone", "force: true"])
def test_a_config_that_acts_as_a_flag_is_named(line):
    Path("c.yaml").write_text(f"default_settings: {{}}\ncheckpoint_settings: {{{line}}}", "utf-8")
    assert f"c.yaml has {line}, which acts as --" in sparring("learn", "c.yaml", *TABLE).err


def test_a_game_that_is_named_wins_over_a_configs_build():
    Path("c.yaml").write_text("default_settings: {}\nenv_settings: {env_path: gone}", "utf-8")
    outcome = sparring("learn", "c.yaml", *TABLE)
    assert outcome.code == 0 and "c.yaml has an env_path, which gives way" in outcome.err
    assert "Choose one" in sparring("learn", "c.yaml", *TABLE, "--env=gone", "--force").refusal
