"""A run knows its own settings and files, and which of its checkpoints to take."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import yaml

import sparring as api
from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.format import Checkpoint, DamagedCheckpointError, read_checkpoint
from sparring.checkpoints.record import RunRecord
from sparring.run.request import RunRequest, resolve
from sparring_bridge import SparringError
from sparring_mock.compat import MockEnvironment
from tests.support.commands import contents, quick, sets, sparring

RUN = Path("results/ppo")
FOLDER = RUN / "Reach"
CHECKPOINT = FOLDER / "checkpoint.safetensors"
LESSONS = """\
default_settings: {}
environment_parameters:
  spread:
    curriculum:
      - {name: near, value: 0.5, completion_criteria: {behavior: Reach, measure: progress, threshold: 0.5}}
      - {name: far, value: 1}
"""
FLAGS = "--mock=reach", "--option=agents=5", "--num-envs=2", "--autosave=500"
SETTINGS = quick(max_steps=2000, checkpoint_interval=500, summary_freq=500, keep_checkpoints=4)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "c.yaml").write_text(LESSONS, "utf-8")
    assert (
        sparring("learn", folder / "c.yaml", *FLAGS, *SETTINGS, "--results-dir", folder / "results").code == 0
    )
    return folder


@pytest.fixture
def steps(trained):
    """Put a finished run in `RUN`. Return the steps of its four numbered checkpoints."""
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return RunFolder(RUN).files_of("Reach").numbered_steps()


def resume(*flags):
    return sparring("learn", "--resume", "--json", *flags)


def recorded(name="configuration.yaml"):
    return yaml.safe_load((RUN / name).read_bytes())


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-2048] + bytes(2048))


def test_resume_alone_carries_on_as_the_run_was_and_what_is_given_anew_wins(steps):
    before, record = recorded(), recorded("run_logs/run.json")
    result = api.train(resume=True, max_steps=2500)
    assert result["behaviors"]["Reach"]["steps"] >= 2500 and read_checkpoint(CHECKPOINT).header.lessons == {
        "spread": 1
    }
    before["default_settings"]["max_steps"] = 2500
    assert {**recorded(), "checkpoint_settings": 0} == {**before, "checkpoint_settings": 0}
    assert recorded("run_logs/run.json") == record and record["options"] == {"agents": "5"}

    outcome = resume("--seed=1000001", "--option=AGENTS=6", "--num-envs=3")
    assert outcome.json["seed"] == 1000001 and "env_settings.num_envs was 2 and is now 3" in outcome.err
    assert recorded("run_logs/run.json") == record | {"options": {"AGENTS": "6"}}
    assert record["first_seed"] == before["env_settings"]["seed"] and record["autosave_seconds"] == 500


def test_a_config_stands_alone_but_costs_neither_the_seed_nor_the_lesson(steps):
    seed = recorded()["env_settings"]["seed"]
    Path("plain.yaml").write_text("default_settings: {}", "utf-8")
    outcome = resume("plain.yaml", "--mock=reach", *SETTINGS)
    assert outcome.json["seed"] == seed and "environment_parameters is gone" in outcome.err
    assert recorded()["env_settings"]["num_envs"] == 1
    assert read_checkpoint(CHECKPOINT).header.lessons == {"spread": 1}


@pytest.mark.parametrize(
    ("config", "flags", "build"),
    [(None, {"base_port": "5004"}, None), ("c.yaml", {}, None), (None, {"env_path": "Game"}, "Game")],
)
def test_a_run_of_a_mock_moves_to_unity_without_the_mocks_flags(steps, config, flags, build):
    options = resolve(RunRequest(config, ["resume=true"], flags, RunRecord()))
    assert (options.env_spec.mock, options.env_spec.options, options.env_spec.editor_port) == (None, {}, 5004)
    assert (options.settings.env_settings.env_path, options.settings.env_settings.num_envs) == (build, 1)
    assert options.settings.environment_parameters.keys() == {"spread"}


def test_a_run_of_a_base_env_asks_for_it():
    api.train(env=MockEnvironment("match"), max_steps=64, hidden_units=4)
    with pytest.raises(SparringError, match="trained on a BaseEnv"):
        api.train(resume=True)
    assert api.train(env=MockEnvironment("match"), resume=True)["finished"]


@pytest.mark.parametrize("name", ["configuration.yaml", "run_logs/run.json"])
def test_settings_that_are_damaged_are_named_and_not_replaced_by_defaults(steps, name):
    (RUN / name).write_bytes(bytes(99))
    before = contents(RUN)
    assert Path(name).name in resume().refusal and contents(RUN) == before


def test_force_removes_only_what_the_run_wrote(steps):
    written = set(contents(RUN))
    shutil.copytree(FOLDER, RUN / "Reach - Copy")
    (RUN / "keep").mkdir()
    copies = {
        FOLDER / "best.safetensors": ["keep/best.safetensors", "Reach/Reach-7.safetensors"],
        RUN / "Reach.onnx": ["keep.onnx", "keep.best.onnx", "Reach - Copy.onnx", "Reach/Reach-2024.onnx"],
        RUN / "configuration.yaml": ["keep/fit.json", "keep/checkpoint.pt", "run_logs/Player-mine.log"],
    }
    for source, names in copies.items():
        for name in names:
            shutil.copy(source, RUN / name)
    mine = {path: data for path, data in contents(RUN).items() if path not in written}
    assert resume("--set=max_steps=2600", "--set=keep_checkpoints=1").json["finished"]
    assert sparring("learn", "--mock=match", "--force", *quick(max_steps=64)).code == 0
    left = contents(RUN)
    assert {path: data for path, data in left.items() if path in mine or "Reach" in str(path)} == mine


@pytest.mark.slow
def test_a_second_trainer_is_kept_out_whatever_its_temporary_folder(steps, tmp_path):
    program = "import sys; from sparring.cli import main; sys.exit(main(['learn', '--mock=xor', '--force']))"
    elsewhere = {**os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))}
    before = contents(RUN)
    with RunFolder(RUN).locked():
        second = subprocess.run(
            [sys.executable, "-c", program], env=elsewhere, capture_output=True, check=False
        )
    assert b"Another trainer is running" in second.stderr and contents(RUN) == before


def test_a_refused_new_run_leaves_no_folder():
    assert "no option" in sparring("learn", "--mock=xor", "--option=typo=1", "--run-id=a/b").refusal
    assert not list(Path().iterdir())


def test_safetensors_reads_each_kind_of_array_that_is_written(steps):
    arrays = {kind: np.arange(6).astype(kind).reshape(2, 3).T for kind in ("?", "u1", "f2", "i4", "f4", "i8")}
    arrays |= {"one": np.array(2.5), "none": np.zeros((0, 3), np.float32)}
    Path("x").write_bytes(Checkpoint(read_checkpoint(CHECKPOINT).header, arrays).to_bytes())
    for read in safetensors.numpy.load_file("x"), read_checkpoint(Path("x")).arrays:
        np.testing.assert_equal(read, arrays)
        assert all((read[name].dtype, read[name].shape) == (v.dtype, v.shape) for name, v in arrays.items())


def test_no_changed_byte_of_a_checkpoint_goes_unnoticed(steps):
    whole, data = read_checkpoint(CHECKPOINT), CHECKPOINT.read_bytes()
    noticed = 0
    for place in np.random.default_rng(0).choice(len(data), 300):
        Path("x").write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        try:
            read = read_checkpoint(Path("x"))
        except SparringError:
            noticed += 1
        else:  # a byte that means nothing
            assert read.header == whole.header
            np.testing.assert_equal(read.arrays, whole.arrays)
    assert noticed > 290
    Path("x").write_bytes(data.replace(b'\\"step\\":2', b'\\"step\\":1'))
    with pytest.raises(DamagedCheckpointError, match="checksum"):
        read_checkpoint(Path("x"))


def test_a_damaged_checkpoint_is_refused_and_the_newest_whole_one_is_offered(steps):
    for path in CHECKPOINT, FOLDER / "best.safetensors", FOLDER / f"Reach-{steps[-1]}.safetensors":
        zero_the_end(path)
    before = contents(RUN)
    refusal = resume().refusal
    assert "checksum" in refusal and f"Reach-{steps[-2]}.safetensors" in refusal and contents(RUN) == before
    assert f"from step {steps[-2]:,}" in resume("--set", refusal.split('"')[-2]).err
    for name in "Reach.onnx", "Reach.best.onnx":
        assert (RUN / "before-resume" / name).read_bytes() == before[RUN / name][0]


def test_a_cut_off_best_checkpoint_costs_a_notice_and_not_its_model(steps):
    best, model = FOLDER / "best.safetensors", (RUN / "Reach.best.onnx").read_bytes()
    best.write_bytes(best.read_bytes()[:999])
    outcome = resume("--set=max_steps=2600")
    assert outcome.code == 0 and "best.safetensors is damaged" in outcome.err
    assert (RUN / "before-resume/Reach.best.onnx").read_bytes() == model


def test_numbered_checkpoints_alone_are_enough(steps):
    for path in CHECKPOINT, FOLDER / "best.safetensors", RUN / "run_logs/training_status.json":
        path.unlink()
    outcome = resume()
    assert outcome.json["behaviors"]["Reach"]["steps"] == steps[-1]
    assert f"starts from Reach-{steps[-1]}.safetensors" in outcome.err


def test_a_missing_best_model_is_written_again(steps):
    model = (RUN / "Reach.best.onnx").read_bytes()
    (RUN / "Reach.best.onnx").unlink()
    assert resume().code == 0 and (RUN / "Reach.best.onnx").read_bytes() == model


def test_a_damaged_replay_buffer_fills_anew():
    flags = "learn", "sac", "--mock=reach", "--set=save_replay_buffer=true", "--set=time_horizon=4"
    sparring(*flags, *sets(max_steps=900, hidden_units=4, buffer_init_steps=0, steps_per_update=20))
    data = bytearray((FOLDER / "replay.safetensors").read_bytes())
    data[len(data) // 2] ^= 1
    (FOLDER / "replay.safetensors").write_bytes(data)
    outcome = resume()
    assert outcome.code == 0 and "replay.safetensors is damaged" in outcome.err


def test_after_a_roll_back_the_new_numbered_checkpoints_are_the_ones_kept(steps):
    shutil.copy(FOLDER / f"Reach-{steps[0]}.safetensors", CHECKPOINT)
    model = (RUN / "Reach.onnx").read_bytes()
    last = resume("--set=max_steps=800", "--set=keep_checkpoints=2").json["behaviors"]["Reach"]["steps"]
    status = json.loads((RUN / "run_logs/training_status.json").read_bytes())["Reach"]
    assert RunFolder(RUN).files_of("Reach").numbered_steps() == [last, steps[-1]]
    assert [each["steps"] for each in status["checkpoints"]] == [steps[-1], last]
    assert status["final_checkpoint"]["steps"] == last
    assert (RUN / "before-resume/Reach.onnx").read_bytes() == model


def test_resume_goes_back_to_an_init_path_once(steps):
    assert "no checkpoint at" in resume("--set=init_path=typo.safetensors").refusal
    back, latest = (
        f"--set=init_path={FOLDER.as_posix()}/Reach-{steps[0]}.safetensors",
        CHECKPOINT.read_bytes(),
    )
    outcome = resume(back, "--set=max_steps=9000", "--set=summary_freq=9000", "--inference")
    assert outcome.code == 0 and CHECKPOINT.read_bytes() == latest
    stopped = api.train(
        resume=True,
        init_path=f"Reach-{steps[0]}.safetensors",
        stopping=lambda: (RUN / "before-resume").exists(),
    )
    assert stopped["behaviors"]["Reach"]["steps"] < steps[1] and read_checkpoint(
        CHECKPOINT
    ).header.lessons == {"spread": 0}
    assert (RUN / "before-resume/Reach/checkpoint.safetensors").read_bytes() == latest
    step = resume("--set=max_steps=1000").json["behaviors"]["Reach"]["steps"]
    for flags in [], ["--set=init_path=null"], [back]:
        assert f"from step {step:,}" in resume(*flags).err


def test_the_command_that_began_with_an_init_path_resumes_where_it_stopped(steps):
    shutil.copy(CHECKPOINT, "donor.safetensors")
    command = (
        "learn",
        "--mock=reach",
        "--run-id=b",
        "--json",
        *quick(init_path="donor.safetensors", max_steps=300),
    )
    step = sparring(*command).json["behaviors"]["Reach"]["steps"]
    Path("donor.safetensors").unlink()
    assert sparring(*command, "--resume").json["behaviors"]["Reach"]["steps"] == step < 1000


@pytest.mark.parametrize("init_path", ["null", "B-24.safetensors"])
def test_a_behavior_that_the_earlier_run_lacks_starts_untrained(init_path):
    flags = "learn", "--mock=tests.support.games:Cast", "--set=hidden_units=4"
    sparring(*flags, "--option=keys=B:0", "--set=max_steps=24", "--run-id=ppo")
    start = "--initialize-from=ppo", "--run-id=b", f"--set=init_path={init_path}", "--set=max_steps=1"
    outcome = sparring(*flags, "--option=keys=A:0,B:0", *start)
    assert outcome.code == 0 and "behavior 'A', so that one starts untrained" in outcome.err
    old, new = (read_checkpoint(Path("results", run, "B/checkpoint.safetensors")) for run in ("ppo", "b"))
    weights = [name for name in old.arrays if name.endswith("weight")]
    assert weights and all(np.array_equal(new.arrays[name], old.arrays[name]) for name in weights)
