"""The device and the batch size of `auto`. `cpu:0` stands in for a GPU, and a made-up clock for its speed."""

import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sparring.algorithms.auto import timing
from sparring.algorithms.auto.learner import Auto
from sparring.policies.base import Resources
from sparring.run import trainer_factory
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from sparring_mock.player.launcher import write_build
from tests.support.commands import sets, sparring
from tests.support.learners import make_learner

GPU, CPU = torch.device("cpu:0"), torch.device("cpu")
VECTOR = SensorSpec("x", (3,))


def steps_by_device(monkeypatch, gpu_cost, doubling_cost=2):
    """Count gradient steps. One of 256 rows takes a millisecond on the CPU, where twice as many take two."""
    steps, seconds, gradient_step = Counter(), [], Auto.gradient_step

    def counted(learner, batch, schedule):
        device, doublings = learner.resources.device, math.log2(len(batch.features) / 256)
        steps[device] += 1
        seconds.append((2**doublings if device == CPU else gpu_cost * doubling_cost**doublings) / 1000)
        return gradient_step(learner, batch, schedule)

    monkeypatch.setattr(Auto, "gradient_step", counted)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: sum(seconds)))
    return steps


def fitted(sensors=(VECTOR,), network=None, batch_size=8, **more):
    network = {"hidden_units": 8, **(network or {})}
    own = {"hyperparameters": {"batch_size": batch_size}, "network_settings": network, **more}
    settings = BehaviorSettings.model_validate({"trainer_type": "auto", **own})
    spec, lent = BehaviorSpec(sensors, ActionSpec(1, (2, 3))), Resources(np.random.default_rng(0), GPU)
    resources = timing.fit_to_machine(spec, settings, lent, may_leave_device=True)
    assert lent.rng.random() == np.random.default_rng(0).random()
    return resources.device, resources.batch_size


@pytest.mark.parametrize(
    ("gpu_cost", "doubling_cost", "given", "expected"),
    [
        (0.9, 1.3, None, (GPU, 256)),
        (0.9, 1.2, None, (GPU, 1024)),
        (1.1, 1.2, None, (CPU, 256)),
        (1.1, 1.2, 512, (GPU, 512)),
    ],
)
def test_it_takes_the_faster_device_and_a_batch_that_costs_little_more(
    gpu_cost, doubling_cost, given, expected, monkeypatch
):
    steps_by_device(monkeypatch, gpu_cost, doubling_cost)
    assert fitted(batch_size=given) == expected


def test_a_batch_of_images_is_not_made_larger(monkeypatch):
    steps_by_device(monkeypatch, 0.01, 1)
    assert fitted((SensorSpec("grid", (1, 4, 4), SensorKind.IMAGE),), batch_size=None) == (GPU, 256)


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
    assert fitted(**case) == (GPU, 8)
    assert steps[GPU] == 48 and 0 < steps[CPU] <= 12


@pytest.mark.parametrize(
    ("is_build", "flags", "device", "batch"),
    [(True, [], CPU, "256"), (True, ["--torch-device=cuda"], GPU, "1,024"), (False, [], GPU, "256")],
    ids=["measured", "named", "in process"],
)
def test_a_run_times_the_machine_only_over_the_wire(is_build, flags, device, batch, tmp_path, monkeypatch):
    steps_by_device(monkeypatch, 2, 1)
    monkeypatch.setattr(trainer_factory, "choose_device", lambda name: GPU)
    game = ["--env", write_build(tmp_path, "match", []), "--base-port=0"] if is_build else ["--mock=match"]
    outcome = sparring("learn", "auto", *game, *flags, *sets(max_steps=300, hidden_units=8))
    assert outcome.code == 0 and f"' on {device}: " in outcome.err
    assert f"a batch of {batch} steps" in " ".join(outcome.err.split())


def test_a_batch_that_is_left_open_holds_a_whole_sequence():
    memory = {"memory": {"sequence_length": 300, "memory_size": 4}}
    assert make_learner("auto", ActionSpec(1), network=memory).batch_size == 300
