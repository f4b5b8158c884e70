from pathlib import Path

import numpy as np
import pytest

from sparring.rollout.demonstrations import read_demonstrations
from sparring_bridge.formats.demos import read_demo
from tests.support.commands import quick, sets, sparring
from tests.support.data import real, real_names
from tests.support.learners import learner_for


def record(game, *flags, model="random", output="a.demo"):
    return sparring(
        "record", model, f"--mock={game}", "-o", output, "--episodes=10", "--seed=1", "--json", *flags
    )


def test_a_recording_pairs_each_observation_with_its_answer():
    assert record("lock", model="heuristic").json["episodes"] == 10
    examples = read_demonstrations("a.demo")
    assert examples.lengths.tolist() == [10] * 10 and examples.ended.reshape(10, 10).sum(axis=0)[-1] == 10
    assert examples.features.argmax(axis=1).tolist() == list(range(10)) * 10
    assert examples.actions.discrete[:, 0].tolist() == [2, 0, 3, 1, 1, 3, 0, 2, 3, 0] * 10
    described = sparring("inspect", "a.demo", "--json").json
    assert (described["episodes"], described["mean_return"], described["times_chosen"]) == (
        10,
        1,
        [[30, 20, 20, 30]],
    )
    assert "--force" in record("lock").refusal


def test_every_kind_of_sensor_survives_a_recording():
    result = record("sensors").json
    demo = read_demo(Path("a.demo"))
    assert demo.records.rewards.sum() / 10 == pytest.approx(result["mean_return"])
    for sensor, values in zip(demo.spec.sensors, demo.records.observations, strict=True):
        if len(sensor.shape) == 3 and "Stacking" not in sensor.name:  # the game counts up through each
            assert set(np.diff(np.rint(255 * values.reshape(len(values), -1))).ravel() % 256) == {1}


def test_a_ragged_scene_is_recorded_episode_by_episode():
    result = record("crowd", "--behavior=Walker").json
    steps, actions = read_demo(Path("a.demo")).pairs()
    earned = (steps.observations[0] * actions.continuous > 0).sum() / 4
    assert earned / 10 == pytest.approx(result["mean_return"], abs=0.03)


@pytest.mark.parametrize("name", real_names("demos/*.demo"))
def test_every_real_demo_is_described_and_can_be_cloned(name):
    described, examples = sparring("inspect", real(name), "--json").json, read_demonstrations(str(real(name)))
    outside_their_branches = {"buffer-sensor": 26, "masks-grid-package-3.0": 3}.get(Path(name).stem, 0)
    assert described["decisions"] - outside_their_branches == len(examples.features) == examples.lengths.sum()
    learner = learner_for(
        examples.spec,
        demos={"behavioral_cloning": examples},
        hyperparameters={"learning_rate": 1e-3, "batch_size": 32},
        network_settings={"hidden_units": 16, "vis_encode_type": "fully_connected"},
        behavioral_cloning={"demo_path": name, "num_epoch": 2},
    )
    losses = [
        learner._cloning.update(learner.settings, learner.resources, 0, lambda: False)[
            "Losses/Pretraining Loss"
        ]
        for _ in range(12)
    ]
    assert np.mean(losses[-4:]) < np.mean(losses[:4])


def test_a_demo_that_is_missing_or_damaged_is_refused_before_anyone_presses_play():
    learn = "learn", "--base-port=0", "--set=behavioral_cloning.demo_path=a.demo"
    assert "There is no .demo at" in sparring(*learn).refusal
    record("lock")
    for damaged in Path("a.demo").read_bytes()[:-9], b"PK\x03\x04" + bytes(range(256)) * 99:
        Path("a.demo").write_bytes(damaged)
        refusal = sparring(*learn).refusal
        assert (
            "a.demo is not a whole .demo file" in refusal and "at byte" in refusal and "Play" not in refusal
        )


def test_a_demo_of_another_scene_is_refused_sensor_by_sensor():
    record("lock", output="demos/a.demo")
    settings = quick(**{"reward_signals.gail.demo_path": "demos"})
    refusal = sparring("learn", "--mock=obey", *settings).refusal
    assert (
        "sensor 0 is 'VectorSensor_size11' (vector, 11) in it, and 'Goal' (vector goal, 8) in the game"
        in refusal
    )
    assert "sensor 1 is missing" in refusal and "the actions are" in refusal and not Path("results").exists()
    record("obey", output="demos/b.demo")
    assert "b.demo does not fit its folder" in sparring("learn", "--mock=obey", *settings).refusal


@pytest.mark.slow
def test_a_bird_cloned_from_one_trained_in_unity_scores_at_least_half_as_much():
    teacher = real("hummingbird/unity-split-input.onnx")
    taught = record("hummingbird", "--episodes=32", "--option=islands=32", model=teacher).json["mean_return"]
    assert sparring("learn", "--seed=1", *sets(trainer_type="offline", data="a.demo", num_epoch=10)).code == 0
    flags = "--mock=hummingbird", "--episodes=32", "--option=islands=32", "--seed=2", "--json"
    cloned = sparring("eval", "results/unnamed/a.onnx", *flags).json["mean_return"]
    assert taught > 35 and cloned >= taught / 2
