"""Where `auto` learns. `cpu:0` stands in for a GPU, and a clock that counts gradient steps for its speed."""

from collections import Counter
from types import SimpleNamespace

import pytest
import torch

from sparring.algorithms.auto import timing
from sparring.algorithms.auto.learner import Auto
from sparring.run import trainer_factory
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from sparring_mock.player.launcher import write_build
from tests.support.commands import sets, sparring

GPU, CPU = torch.device("cpu:0"), torch.device("cpu")
SMALL = {"hidden_units": 8, "batch_size": 8}
VECTOR = SensorSpec("x", (3,))


def steps_by_device(monkeypatch, gpu_seconds):
    """A gradient step takes a second on the CPU."""
    steps, gradient_step = Counter(), Auto.gradient_step

    def counted(learner, *arguments):
        steps[learner.resources.device] += 1
        return gradient_step(learner, *arguments)

    clock = SimpleNamespace(perf_counter=lambda: steps[CPU] + gpu_seconds * steps[GPU])
    monkeypatch.setattr(Auto, "gradient_step", counted)
    monkeypatch.setattr(timing, "time", clock)
    return steps


def fastest(sensors=(VECTOR,), network=None, **more):
    own = {"hyperparameters": {"batch_size": 8}, "network_settings": {"hidden_units": 8, **(network or {})}}
    settings = BehaviorSettings.model_validate({"trainer_type": "auto", **own, **more})
    return timing.fastest_device(BehaviorSpec(sensors, ActionSpec(1, (2, 3))), settings, [GPU, CPU], 1)


@pytest.mark.parametrize(("gpu_seconds", "expected"), [(0.9, GPU), (1.1, CPU)])
def test_the_faster_device_is_taken(gpu_seconds, expected, monkeypatch):
    steps_by_device(monkeypatch, gpu_seconds)
    assert fastest() == expected


@pytest.mark.parametrize(
    "case",
    [
        {"sensors": (SensorSpec("eye", (1, 36, 36), SensorKind.IMAGE),)},
        {"sensors": (VECTOR, SensorSpec("others", (4, 2), SensorKind.ENTITIES))},
        {"network": {"memory": {"sequence_length": 4, "memory_size": 4}}},
        {"behavioral_cloning": {"demo_path": "unread.demo"}, "self_play": {}},
    ],
    ids=["camera", "buffer sensor", "memory", "cloning"],
)
def test_a_cpu_that_is_far_slower_is_not_waited_for(case, monkeypatch):
    steps = steps_by_device(monkeypatch, 0.01)
    assert fastest(**case) == GPU
    assert steps[GPU] == 48 and 0 < steps[CPU] <= 12


@pytest.mark.parametrize(
    ("is_build", "flags", "device"),
    [(True, [], CPU), (True, ["--torch-device=cuda"], GPU), (False, [], GPU)],
    ids=["measured", "named", "in process"],
)
def test_a_slow_gpu_is_left_only_over_the_wire_and_unless_it_is_named(
    is_build, flags, device, tmp_path, monkeypatch
):
    steps_by_device(monkeypatch, 2)
    monkeypatch.setattr(trainer_factory, "choose_device", lambda name: GPU)
    game = ["--env", write_build(tmp_path, "match", []), "--base-port=0"] if is_build else ["--mock=match"]
    outcome = sparring("learn", "auto", *game, *flags, *sets(max_steps=300, **SMALL))
    assert outcome.code == 0 and f"' on {device}: " in outcome.err + outcome.out
