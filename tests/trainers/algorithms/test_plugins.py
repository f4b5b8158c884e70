"""Trainer types, encoders and layers from outside the package."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from sparring.checkpoints.format import read_checkpoint
from sparring.networks import layers
from sparring.networks.encoder import Encoder
from sparring.networks.layers import Linear, Mlp, Swish, export_layer_norm, layer_norm, to_array
from sparring.settings.registry import ENCODERS
from sparring.settings.trainer_types import TRAINER_TYPES, settings_type
from tests.support.commands import sets, sparring
from tests.support.data import ROOT
from tests.support.learners import played_return, trained_return

PLUGIN = ROOT / "examples" / "plugin"
CHECKPOINT = Path("results/unnamed/Match/checkpoint.safetensors")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Lay down the record that pip would, with the example's own entry point and a broken one."""
    lines = (PLUGIN / "pyproject.toml").read_text("utf-8").splitlines()
    entry = lines[lines.index('[project.entry-points."sparring.trainer_types"]') + 1].replace('"', "")
    (record := tmp_path / "site" / "example-0.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text("Name: example\nVersion: 0\n", "utf-8")
    (record / "entry_points.txt").write_text(
        f"[sparring.trainer_types]\n{entry}\nbroken = gone:Gone\n", "utf-8"
    )
    monkeypatch.syspath_prepend(record.parent)
    monkeypatch.syspath_prepend(PLUGIN)
    vars(TRAINER_TYPES).pop("_classes", None)
    yield
    vars(TRAINER_TYPES).pop("_classes", None)


def test_the_example_trains_resumes_and_exports(installed):
    command = "learn", "--mock=match", "--seed=1", "--json"
    assert sparring(*command, *sets(trainer_type="reinforce", steps_per_batch=128, max_steps=2000)).json[
        "finished"
    ]
    first = read_checkpoint(CHECKPOINT)
    assert first.header.settings.hyperparameters.steps_per_batch == 128
    assert sparring("learn", "--resume", "--json", *sets(max_steps=30_000)).json["finished"]
    later = read_checkpoint(CHECKPOINT)
    assert later.arrays["learner.optimizer.steps"] == later.header.updates > first.header.updates > 0
    assert (
        sparring("export", "results/unnamed", "-o", "m.onnx").code == 0
        and played_return("m.onnx", "match") > 0.9
    )
    assert len((PLUGIN / "sparring_reinforce.py").read_text("utf-8").splitlines()) < 100


def test_a_plugins_settings_are_checked_and_a_broken_plugin_harms_only_its_own_runs(installed):
    def config(**settings):
        return sparring("config", "--mock=match", *sets(**settings))

    assert "steps_per_batch" in config(trainer_type="reinforce", steps_per_batch=-1).refusal
    assert "Did you mean 'reinforce'" in config(trainer_type="reinforse").refusal
    assert "gone:Gone" in config(trainer_type="broken").refusal and config(trainer_type="sac").code == 0
    assert "does not support memory" in config(trainer_type="reinforce", memory_size=8).err


def test_a_run_whose_plugin_is_gone_says_so(installed):
    sparring("learn", "--mock=match", *sets(trainer_type="reinforce", max_steps=600))
    TRAINER_TYPES._classes.pop("reinforce")
    refusal = sparring("export", CHECKPOINT, "-o", "m.onnx").refusal
    assert "reinforce" in refusal and "plugin" in refusal and "whole" not in refusal


@pytest.mark.slow
def test_pip_installs_the_example(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", tmp_path / "site", PLUGIN]
    subprocess.run(pip, check=True)
    command = [
        sys.executable,
        "-m",
        "sparring",
        "learn",
        "--mock=match",
        *sets(trainer_type="reinforce", max_steps=600),
    ]
    subprocess.run(command, check=True, env={**os.environ, "PYTHONPATH": str(tmp_path / "site")})
    assert Path("results/unnamed/Match.onnx").exists()


def test_each_built_in_type_reads_the_settings_that_its_class_declares():
    for name in "ppo", "sac", "poca", "dqn", "q_table", "genetic", "taught":
        assert TRAINER_TYPES.load(name).settings_type is settings_type(name)


class LayerNorm(nn.Module):
    """All that a new layer takes."""

    def __init__(self, width):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))

    def forward(self, values):
        return layer_norm(values) * self.gain

    def export(self, graph, values):
        return graph.node("Mul", export_layer_norm(graph, values), graph.constant(to_array(self.gain)))


@pytest.mark.parametrize("config", ["default", "sac"])
def test_a_new_layer_trains_acts_and_exports_with_no_other_change(config, monkeypatch):
    def with_layer_norm(inputs, width, rng, gain):
        return [Linear.kaiming(inputs, width, rng, gain), LayerNorm(width), Swish()]

    monkeypatch.setattr(layers, "hidden_layer", with_layer_norm)
    assert trained_return("match", config=config, max_steps=12_000 if config == "default" else 4000) > 0.8
    assert np.ptp(only_checkpoint().arrays["policy.actor.body.mlp.layers.1.gain"]) > 0.001


def only_checkpoint():
    (path,) = Path("results").glob("*/Match/checkpoint.safetensors")
    return read_checkpoint(path)


class Wide(Encoder):
    def __init__(self, spec, settings, rng):
        super().__init__()
        self.width = 24
        self.mlp = Mlp(sum(sensor.size for sensor in spec.sensors), self.width, 1, rng)

    def forward(self, features):
        return self.mlp(features)

    def export(self, graph, vectors):
        return self.mlp.export(graph, vectors)


def test_a_users_encoder_is_trained_and_exported_and_cannot_be_swapped_on_resuming(monkeypatch):
    monkeypatch.setitem(vars(ENCODERS), "_classes", dict(ENCODERS._classes))
    ENCODERS.register("wide", Wide)
    assert trained_return("match", encoder="wide", max_steps=12_000) > 0.8
    assert only_checkpoint().arrays["policy.actor.body.encoder.mlp.layers.0.bias"].all()
    assert "encoder was wide" in sparring("learn", "--resume", *sets(encoder="default")).refusal
