"""A run's folder, and starting from one."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import yaml
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparring.checkpoints.folder import BehaviorFiles
from sparring.checkpoints.format import read_checkpoint
from sparring.files import is_safe_name
from sparring.run.summary import Summary
from sparring_bridge.side_channel.built_in import Aggregation, Stat
from sparring_mock.player.launcher import write_build
from tests.support.commands import FAULTY, contents, quick, sparring
from tests.support.data import real

RUN = Path("results/ppo")
CHECKPOINT = RUN / "Match/checkpoint.safetensors"


def learn(*flags, **settings):
    return sparring("learn", "--mock=match", "--seed=1", "--json", *quick(**settings), *flags)


def test_the_folder_and_the_tensorboard_tags_are_those_of_mlagents():
    outcome = learn("--set=environment_parameters.bonus=0", checkpoint_interval=1000, keep_checkpoints=2)
    assert {re.sub(r"tfevents.*", "", path.relative_to(RUN).as_posix()) for path in contents(RUN)} == {
        *("Match.onnx", "Match.best.onnx", "configuration.yaml", "Match/events.out.", "report.html"),
        *("run_logs/timers.json", "run_logs/training_status.json", "run_logs/mock.json", "run_logs/run.json"),
        *("Match/checkpoint.safetensors", "Match/best.safetensors", "run_logs/diagnosis.json"),
        "run_logs/scores.json",
        *(f"Match/Match-{step}.{suffix}" for step in (2016, 3008) for suffix in ("onnx", "safetensors")),
    }
    status = json.loads((RUN / "run_logs/training_status.json").read_bytes())
    assert [each["steps"] for each in status["Match"]["checkpoints"]] == [2016, 3008]
    events = EventAccumulator(str(RUN / "Match"), {"histograms": 0}).Reload()
    assert set(events.Tags()["scalars"]) == {
        *(f"Environment/{tag}" for tag in ("Cumulative Reward", "Episode Length", "Lesson Number/bonus")),
        *(f"Environment/Ended {how}" for how in ("by Time Limit", "on a Reward", "on a Penalty")),
        *(f"Policy/{tag}" for tag in ("Entropy", "Extrinsic Reward", "Extrinsic Value Estimate")),
        *(f"Policy/{tag}" for tag in ("Learning Rate", "Epsilon", "Beta")),
        *(f"Policy/{tag}" for tag in ("Approx KL", "Clip Fraction", "Explained Variance")),
        *("Policy/Gradient Norm", "Policy/Critic Gradient Norm"),
        *("Losses/Policy Loss", "Losses/Value Loss", "Is Training", "Environment/Recent Return"),
    }
    returns = events.Scalars("Environment/Cumulative Reward")
    assert [each.step for each in returns] == [1000, 2000, 3000]
    histogram = events.Histograms("Environment/Cumulative Reward_hist")[0].histogram_value
    assert sum(histogram.bucket) == histogram.num == 1024 and histogram.sum / 1024 == pytest.approx(
        returns[0].value
    )
    recent = events.Scalars("Environment/Recent Return")[0].value
    line = rf"Match: step 1,000/3,000 \| return {recent:.3f} .* steps/s \| .* left \| game \d+%"
    assert re.search(line, outcome.err) and "\x1b" not in outcome.err


@pytest.mark.parametrize("keep", [0, -1])
def test_keeping_no_set_number_of_checkpoints_keeps_them_all(keep):
    learn(checkpoint_interval=500, keep_checkpoints=keep)
    assert len(BehaviorFiles(RUN, "Match").numbered_steps()) == 6


def test_the_recorded_configuration_repeats_the_run_and_cannot_erase_it():
    assert sparring("learn", "--mock=match", "--force", *quick()).code == 0
    assert "is in use" in sparring("learn", RUN / "configuration.yaml", "--mock=match").refusal
    assert sparring("learn", RUN / "configuration.yaml", "--mock=match", "--run-id=again").code == 0
    assert (RUN / "Match.onnx").read_bytes() == Path("results/again/Match.onnx").read_bytes()


def test_resuming_carries_on_with_the_optimiser_the_normaliser_and_the_schedule():
    learn()
    before = read_checkpoint(CHECKPOINT)
    assert "has had its max_steps" in learn("--resume").err
    np.testing.assert_equal(read_checkpoint(CHECKPOINT).arrays, before.arrays)
    assert learn("--resume", max_steps=6000).json["behaviors"]["Match"]["steps"] == 6016
    after = read_checkpoint(CHECKPOINT)
    assert (after.header.updates, after.arrays["learner.actor_optimizer.steps"]) == (10, 10 * 3 * 4)
    assert after.arrays["policy.normalizer.count"] == 6017
    rates = EventAccumulator(str(RUN / "Match")).Reload().Scalars("Policy/Learning Rate")
    assert [each.step for each in rates] == list(range(1000, 7000, 1000))
    assert rates[3].value == pytest.approx(2e-3 * (1 - (3008 + 544) / 6000), rel=1e-4)


def test_a_resumed_run_waits_for_a_late_behavior_that_has_steps_to_go():
    flags = "learn", "--mock=crowd", "--json", *quick()
    sparring(*flags)
    result = sparring(*flags, "--resume", "--set=behaviors.Chooser.max_steps=5000").json
    assert result["behaviors"]["Chooser"]["steps"] >= 5000 > result["behaviors"]["Walker"]["steps"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "The run id 'ppo' is in use"),
        (["--resume", "--run-id=pop"], r"nothing to resume in results.pop.* The runs there are: ppo"),
        (["--resume", "--set=hidden_units=32"], "hidden_units was 16 and is now 32"),
        (["--resume", "--set=normalize=false"], "normalize was true and is now false"),
        (["--resume", "--option=branches=2", "--moved=Nose=none"], "Nose"),
        (["--resume", "--mock=reach"], "no checkpoint of the game's behavior 'Reach'. It has: Match"),
        (["--initialize-from=ppo", "--run-id=b", "--set=num_layers=3"], "num_layers was 2 and is now 3"),
        (["--force", "--initialize-from=typo"], "nothing to initialize from"),
        (["--force", "--option=typo=1"], "has no option 'typo'"),
        (
            ["--force", "--model-format=legacy", "--set=memory={memory_size: 8, sequence_length: 4}"],
            "cannot have memory",
        ),
        (["--force", "--run-id=.."], "cannot be a folder's name"),
        (["--inference"], "Add --resume"),
    ],
)
def test_a_refusal_names_the_difference_and_touches_no_file(flags, complaint):
    learn(max_steps=600)
    before = contents(Path())
    assert re.search(complaint, learn(*flags).refusal)
    assert contents(Path()) == before


def test_a_resume_that_a_build_fails_leaves_not_even_a_players_log(tmp_path):
    learn(max_steps=600)
    before, build = contents(RUN), write_build(tmp_path, "reach", [])
    assert (
        "no checkpoint of the game's behavior"
        in sparring("learn", "--resume", "--env", build, "--base-port=0", *quick()).refusal
    )
    assert contents(RUN) == before


def test_a_run_of_the_official_trainer_in_another_scene_is_left_alone():
    shutil.copytree(real("official-run/dice-ppo-001"), RUN, copy_function=shutil.copyfile)
    before = contents(RUN)
    assert "the game's behavior 'Match'" in learn("--resume").refusal and "is in use" in learn().refusal
    assert contents(RUN) == before


def test_force_replaces_the_run_and_keeps_the_users_own_files():
    sparring("learn", "--mock=reach", *quick())
    for name in ("notes.txt", "Reach/shipped.onnx", "mine.onnx"):
        (RUN / name).write_text("mine", "utf-8")
    assert learn("--force").code == 0
    assert {path.name for path in contents(RUN) if "Reach" in str(path) or path.read_bytes() == b"mine"} == {
        *("notes.txt", "shipped.onnx", "mine.onnx")
    }


@pytest.mark.parametrize("flag", ["--initialize-from=ppo", f"--set=init_path={CHECKPOINT.as_posix()}"])
def test_initialising_takes_the_networks_and_starts_the_count_again(flag):
    learn(max_steps=15_000)
    result = learn("--run-id=b", flag, max_steps=200).json["behaviors"]["Match"]
    assert result["steps"] == 224
    assert (
        result["mean_return"]
        > learn("--run-id=c", max_steps=200).json["behaviors"]["Match"]["mean_return"] + 0.3
    )


def test_force_keeps_a_model_that_the_user_exported_as_best():
    learn(max_steps=600)
    sparring("export", RUN, "-o", RUN / "for_unity/best.onnx")
    assert learn("--force", max_steps=600).code == 0 and (RUN / "for_unity/best.onnx").exists()


def test_behaviors_that_give_the_same_bare_init_path_each_get_their_own_checkpoint():
    sparring("learn", "--mock=crowd", *quick())
    Path("c.yaml").write_text("behaviors:\n  Walker:\n  Chooser:\n", "utf-8")
    frozen = quick(
        init_path="checkpoint.safetensors", max_steps=300, learning_rate=0, learning_rate_schedule="constant"
    )
    assert (
        sparring("learn", "c.yaml", "--mock=crowd", "--initialize-from=ppo", "--run-id=b", *frozen).code == 0
    )
    for name in ("Walker", "Chooser"):
        before, after = (read_checkpoint(Path("results", run, name, CHECKPOINT.name)) for run in ("ppo", "b"))
        weights = "policy.actor.body.mlp.layers.0.weight"
        np.testing.assert_array_equal(after.arrays[weights], before.arrays[weights])


def test_inference_plays_the_saved_run_and_writes_nothing():
    trained = learn(max_steps=15_000).json["behaviors"]["Match"]["mean_return"]
    before = contents(Path())
    played = learn("--inference", "--resume").json["behaviors"]["Match"]
    assert played["mean_return"] == pytest.approx(trained, abs=0.1) and contents(Path()) == before


def test_the_best_model_is_kept_through_a_decline_and_a_resume():
    flags = "learn", f"--mock={FAULTY}", "--option=fault=decline", "--seed=1", "--json"
    first = sparring(*flags, "--option=at=300", *quick(max_steps=8000)).json["behaviors"]["Reach"]
    best = (RUN / "Reach.best.onnx").read_bytes()
    assert read_checkpoint(RUN / "Reach/best.safetensors").header.step < 4500
    assert first["best_return"] > first["mean_return"] and best != (RUN / "Reach.onnx").read_bytes()
    sparring(*flags, "--option=at=0", "--resume", *quick(max_steps=12_000))
    assert (RUN / "Reach.best.onnx").read_bytes() == best


def test_the_best_model_takes_the_format_that_a_resume_asks_for():
    learn()
    best = RUN / "Match/best.safetensors"
    before = read_checkpoint(best)
    for wanted in "legacy", "standard":
        learn("--resume", f"--model-format={wanted}")
        sparring("export", best, "-o", "m.onnx", f"--model-format={wanted}")
        assert (RUN / "Match.best.onnx").read_bytes() == Path("m.onnx").read_bytes()
        np.testing.assert_equal(read_checkpoint(best).arrays, before.arrays)


def test_only_a_model_with_random_weights_is_called_untrained():
    untrained = sparring("learn", "--mock=match", "--run-id=raw", *quick(max_steps=200, summary_freq=50)).out
    assert "It is untrained" in untrained and "best:" not in untrained
    learn()
    for source, run_id in ("raw", "a"), ("ppo", "b"):
        for flag in f"--initialize-from={source}", "--resume":
            result = learn(f"--run-id={run_id}", flag, max_steps=16).json
            assert result["behaviors"]["Match"]["is_untrained"] == (source == "raw")
            assert ("untrained" in str([result["findings"], result["behaviors"]["Match"]["verdict"]])) == (
                source == "raw"
            )


def rewrite(path, change):
    checkpoint = read_checkpoint(path)
    arrays, header = dict(checkpoint.arrays), json.loads(checkpoint.header.model_dump_json())
    change(arrays, header)
    safetensors.numpy.save_file(arrays, path, {"sparring": json.dumps(header)})


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "not a whole Sparring checkpoint"),
        (lambda path: path.write_bytes(b""), "not a whole Sparring checkpoint"),
        (
            lambda path: rewrite(path, lambda _, header: header.update(step=-1)),
            "not a whole Sparring checkpoint",
        ),
        (
            lambda path: rewrite(path, lambda _, header: header.update(format_version=99)),
            "from a later Sparring",
        ),
        (lambda path: rewrite(path, lambda arrays, _: arrays.pop("policy.actor.mean.bias")), "is damaged"),
    ],
)
def test_a_damaged_checkpoint_is_named(damage, complaint):
    learn(max_steps=600)
    damage(CHECKPOINT)
    for refusal in (learn("--resume").refusal, sparring("export", RUN, "-o", "m.onnx").refusal):
        assert complaint in refusal and "checkpoint.safetensors" in refusal


@given(
    st.text(max_size=200)
    | st.sampled_from(["..", "../x", "C:\\x", "/etc/x", "NUL", "aux.txt", "Run_Logs", ""])
)
def test_no_behavior_name_leads_outside_the_run(name):
    files = BehaviorFiles(RUN, name)
    assert files.folder.parent == files.model.parent == RUN and files.folder.name.lower() != "run_logs"
    assert is_safe_name(files.stem) and len(files.stem.encode()) <= 80


def test_ordinary_names_are_kept_and_those_that_would_share_files_are_noticed():
    assert BehaviorFiles(RUN, "My Vogel-1.5 é").model.name == "My Vogel-1.5 é.onnx"
    clashes = [BehaviorFiles(RUN, "a/b").clashes_with(BehaviorFiles(RUN, "a:b"))]
    clashes += [
        BehaviorFiles(RUN, "Bird").clashes_with(BehaviorFiles(RUN, other)) for other in ("bird", "Bird.best")
    ]
    assert clashes == [False, True, True]


def test_the_games_stats_are_aggregated_as_it_asks():
    summary = Summary()
    for aggregation in Aggregation:
        for value in (1, 5, 3):
            summary.add_stat(
                Stat(aggregation.name, value + (aggregation is Aggregation.MOST_RECENT), aggregation)
            )
    assert summary.scalars() == {"AVERAGE": 3, "MOST_RECENT": 4, "SUM": 9, "HISTOGRAM": 3}
    assert {tag: list(values) for tag, values in summary.histograms.items()} == {"HISTOGRAM": [1, 5, 3]}


def test_the_live_table_shows_the_pace_and_takes_names_as_text(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "120")
    flags = "--mock=tests.support.games:Cast", "--option=keys=[red]B:0", *quick(max_steps=1000)
    screen = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", sparring("learn", *flags).err)
    assert re.search(r"\[red]B .* 1,0\d\d/1,000 +[\d,]+ .* 0:00:00", screen) and "time: game" in screen


def test_flags_win_over_the_config_and_are_recorded():
    Path("c.yaml").write_text(
        "default_settings: {}\ncheckpoint_settings: {run_id: a, results_dir: out}", "utf-8"
    )
    outcome = learn("c.yaml", "--run-id=b/1", "--time-scale=5", "--deterministic", "--train", "--torch")
    recorded = yaml.safe_load(Path("out/b/1/configuration.yaml").read_bytes())
    assert recorded["default_settings"]["network_settings"]["deterministic"] is True
    assert (
        recorded["engine_settings"]["time_scale"] == 5 and "do not apply to a mock: time_scale" in outcome.err
    )
