"""Every run that a released version stored still resumes, starts a new run, reports and exports."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import yaml

from sparring.checkpoints.format import read_checkpoint
from sparring.export.formats import packages_for
from sparring.export.rules import broken_rules
from sparring_bridge import Steps
from sparring_bridge.formats.onnx_model import OnnxPolicy, load_model
from tests.support.commands import sparring
from tests.support.data import real, real_names

RUN = Path("results/old")
RUNS = real_names("stored-runs/*/*/configuration.yaml")
WITH_NETWORKS = [name for name in RUNS if Path(name).parent.name not in ("genetic", "q-table")]


@pytest.fixture(params=RUNS, ids=lambda p: p[12:-19])
def stored(request):
    """Copy a run to `RUN`. Return its behavior, its step and the flags that it was trained with."""
    source = real(request.param).parent
    shutil.copytree(source, RUN, copy_function=shutil.copyfile)
    for folder in RUN, *RUN.glob("*/"):
        folder.chmod(0o755)
    return json.loads((source.parent / "runs.json").read_bytes())[source.name]


def latest(stored, run=RUN):
    return read_checkpoint(run / stored["behavior"] / "checkpoint.safetensors")


def play(model, spec):
    """Return a model's best actions over 5 decisions of 200 agents, so that any memory has its say."""
    policy, rng = OnnxPolicy(load_model(model), spec, deterministic=True), np.random.default_rng(0)
    answers = []
    for _ in range(5):
        observations = [rng.random((200, *sensor.shape), np.float32) for sensor in spec.sensors]
        for values in observations:
            values[100:] = values[100:] > 0.5  # a Q-table knows only whole numbers
        answers.append(
            np.hstack(policy.act(Steps.asking(np.arange(200), observations, spec.actions.choices)))
        )
    return np.array(answers)


def test_it_resumes_whole_with_no_other_argument_and_exports_the_model_that_it_had(stored):
    before, folder = latest(stored), RUN / stored["behavior"]
    raw = safetensors.numpy.load_file(folder / "checkpoint.safetensors")
    raw = {name: v for name, v in raw.items() if "largest_scale" not in name}  # a floor that is gone
    assert sum(v.size for v in before.arrays.values()) >= sum(v.size for v in raw.values())
    had = play(RUN / f"{stored['behavior']}.onnx", before.header.spec)
    assert sparring("export", RUN, "-o", "new.onnx").code == 0
    np.testing.assert_allclose(play(Path("new.onnx"), before.header.spec), had, atol=1e-5)
    assert not broken_rules(load_model(Path("new.onnx")), packages_for(before.header.spec, "standard"))

    with safetensors.safe_open(folder / "checkpoint.safetensors", "numpy") as file:
        had_checksum = "crc32" in json.loads(file.metadata()["sparring"])
    config = yaml.safe_load((RUN / "configuration.yaml").read_bytes())
    model = (RUN / f"{stored['behavior']}.onnx").read_bytes()
    outcome = sparring("learn", "--resume", "--run-id=old", "--json")
    assert outcome.json["behaviors"][stored["behavior"]]["steps"] == stored["step"]
    assert outcome.json["seed"] == config["env_settings"]["seed"] and "fills anew" not in outcome.err
    np.testing.assert_allclose(play(RUN / f"{stored['behavior']}.onnx", before.header.spec), had, atol=1e-5)
    if not had_checksum:  # damage could go unseen, so the model may be all that is whole
        assert (RUN / f"before-resume/{stored['behavior']}.onnx").read_bytes() == model
    after = latest(stored)  # as the live learner saved it: networks, optimiser and opponents
    assert after.header.serial > before.header.serial
    np.testing.assert_equal({name: after.arrays[name] for name in before.arrays}, before.arrays)
    for key in "step", "updates", "lessons", "elo", "settings":
        assert getattr(after.header, key) == getattr(before.header, key)
    assert bool(after.header.lessons) == bool(config["environment_parameters"])
    if (folder / "replay.safetensors").exists():
        rows = max(len(v) for v in read_checkpoint(folder / "replay.safetensors").arrays.values() if v.ndim)
        assert rows > 0.9 * stored["step"]


@pytest.mark.parametrize("stored", WITH_NETWORKS, indirect=True, ids=lambda p: p[12:-19])
def test_a_zeroed_tail_is_noticed_in_a_network_even_without_a_checksum(stored):
    path, model = RUN / stored["behavior"] / "checkpoint.safetensors", RUN / f"{stored['behavior']}.onnx"
    whole, before = path.read_bytes(), model.read_bytes()
    for size in 512, 16_384:
        path.write_bytes(whole[:-size] + bytes(size))
        assert "not a whole" in sparring("learn", "--resume", "--run-id=old").refusal
    assert model.read_bytes() == before


@pytest.mark.slow
def test_it_trains_on_starts_a_new_run_and_reports(stored):
    before, words = latest(stored), stored["arguments"].split()
    game = next(words[i : i + 2] for i, word in enumerate(words) if word in ("--mock", "--gym"))
    config = RUN / "configuration.yaml"
    start = sparring("learn", config, *game, "--run-id=new", "--initialize-from=old", "--set=max_steps=1")
    assert start.code == 0, start.err
    new = latest(stored, Path("results/new"))
    assert new.step < before.step
    changes_at_once = "normalizer", "table", "champion"
    for name, values in before.arrays.items():
        if name.startswith("policy.") and not any(part in name for part in changes_at_once):
            np.testing.assert_array_equal(new.arrays[name], values)

    until_an_update = 11_000 if words[0] in ("--gym", "taught") else 2500  # those two update rarely
    more = f"--set=max_steps={stored['step'] + until_an_update}"
    assert f"from step {stored['step']:,}" in sparring("learn", "--resume", "--run-id=old", more).err
    assert latest(stored).header.updates > before.header.updates
    assert sparring("report", RUN, "-o", "r.html").code == 0
    assert stored["behavior"] in Path("r.html").read_text("utf-8")


@pytest.mark.slow
def test_force_removes_all_of_it(stored):
    assert (
        sparring("learn", "q_table", "--mock=cliff", "--run-id=old", "--force", "--set=max_steps=1").code == 0
    )
    left = [path for path in RUN.rglob("*") if path.is_file() and stored["behavior"] in str(path)]
    assert all("Cliff" in str(path) and str(stored["step"]) not in path.name for path in left)
    assert len(list(RUN.rglob("events.*"))) <= 1
