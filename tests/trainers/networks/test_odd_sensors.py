"""Sensors of an odd size or scale lose nothing in silence."""

import numpy as np
import onnx
import pytest
import torch

from sparring.export.model import export_model
from sparring.networks.normalizer import Normalizer, ScaleFreeNormalizer
from sparring.settings import BehaviorSettings, SettingsError
from sparring.settings.support import require_supported
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from sparring_bridge.formats.onnx_model import OnnxPolicy
from tests.support.learners import learner_for

SMALL = {"hidden_units": 16, "deterministic": True}


def spec_of(shape, kind):
    return BehaviorSpec((SensorSpec("Odd", shape, kind),), ActionSpec(1))


@pytest.mark.parametrize("sides", [(1, 1), (8, 8), (1, 90), (40, 3), (19, 20), (20, 20), (27, 21), (32, 45)])
def test_auto_sees_every_cell_of_a_grid_of_any_size_and_exports_it(sides):
    spec, signals = spec_of((2, *sides), SensorKind.IMAGE), {"extrinsic": {}, "rnd": {}}
    policy = learner_for(spec, trainer_type="auto", network_settings=SMALL, reward_signals=signals).policy
    cells = torch.rand(1, policy.inputs, requires_grad=True)
    policy.actor.body.encoder(cells).sum().backward()
    assert cells.grad.count_nonzero() == cells.numel()
    for model_format in "standard", "legacy":
        export_model(policy, model_format)  # which checks Unity's rules, and compares with the policy


def test_ppo_refuses_a_small_grid_and_names_the_fix():
    with pytest.raises(SettingsError, match=r"'Odd'.*vis_encode_type to one of: match3, fully_connected"):
        learner_for(spec_of((2, 8, 8), SensorKind.IMAGE), trainer_type="ppo")


@pytest.mark.parametrize(
    ("trainer_type", "saved_padding", "is_seen"),
    [("auto", None, True), ("auto", 0.01, False), ("ppo", None, False)],
)
def test_only_auto_sees_a_small_entity_unless_its_weights_learned_without(
    trainer_type, saved_padding, is_seen
):
    spec = spec_of((4, 2), SensorKind.ENTITIES)
    policy = learner_for(spec, trainer_type=trainer_type, network_settings=SMALL).policy
    if saved_padding:
        policy.load_state(policy.state() | {"actor.body.encoder.padding": np.float32([saved_padding])})
    entities = np.zeros((2, 4, 2), np.float32)
    entities[0, 1] = 0.03, -0.001
    steps = Steps.asking(np.arange(2), [entities], 0)
    actions = policy.act(steps).actions.continuous
    assert (abs(actions[0] - actions[1]) > 1e-6) == is_seen
    model = OnnxPolicy(onnx.load_from_string(export_model(policy, "standard")), spec, deterministic=True)
    assert model.act(steps).continuous == pytest.approx(actions, abs=1e-5)


@pytest.mark.parametrize(
    ("shape", "kind", "field"),
    [
        ((0, 20, 20), SensorKind.IMAGE, "Detectable Tags"),
        ((0, 3), SensorKind.ENTITIES, "Max Num Observables"),
        ((4, 0), SensorKind.ENTITIES, "Observable Size"),
    ],
)
def test_a_sensor_with_no_values_is_named_with_the_field_to_change(shape, kind, field):
    with pytest.raises(SettingsError, match=f"'Odd'.*{field}"):
        require_supported("Agent", BehaviorSettings(), spec_of(shape, kind))


def deviation_after(kind, values):
    normalizer = kind(1)
    for part in np.array_split(np.float32(values)[:, None], len(values) // 256):
        normalizer.update(part)
    return normalizer.deviation.item()


@pytest.mark.parametrize("kind", [Normalizer, ScaleFreeNormalizer])
@pytest.mark.parametrize("glitches", [[0], [500], [1700], [2500], [300, 1200], slice(1600, 1616)], ids=str)
@pytest.mark.parametrize("constant_for", [0, 1700])
def test_a_glitch_leaves_the_deviation_as_it_would_have_been(kind, glitches, constant_for):
    values = np.random.default_rng(0).uniform(-1, 1, 40_000)
    values[:constant_for] = 0
    expected, values[glitches] = values.std(), 8000
    assert deviation_after(kind, values) == pytest.approx(
        expected, rel=0.5 if glitches == slice(1600, 1616) else 0.1
    )


@pytest.mark.parametrize("size", [1e-4, 1e4])
def test_a_rare_signal_of_any_size_is_no_glitch(size):
    values = size * (np.arange(1, 20_001) % 2000 == 0)
    assert 0.002 < deviation_after(ScaleFreeNormalizer, values) / size < 0.03  # uncapped, it is 0.022
