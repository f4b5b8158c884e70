"""The rules of Unity's engines: each fails a graph known to fail there, and passes what we write."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from sparring import load_policy
from sparring.export.formats import between, describe_packages
from sparring.export.graph import ActionNodes, Graph, Graphable
from sparring.export.model import export_model
from sparring.export.rules import broken_rules
from sparring.networks.layers import export_layer_norm
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import OnnxPolicy, open_session
from sparring_mock.player.launcher import write_build
from tests.support.commands import quick, sparring
from tests.support.data import ROOT, real, real_names
from tests.support.learners import learner_for

STORED = "stored-runs/8202b44"
ENTITIES = np.arange(12, dtype=np.float32).reshape(1, 4, 3)


class Written(Graphable):
    """A policy that is one function of a graph."""

    samples = False

    def __init__(self, write, sensors, actions):
        self._write, self.spec = write, BehaviorSpec(sensors, ActionSpec(actions))

    def export(self, graph, vectors, masks):
        return ActionNodes(greedy=self._write(graph, vectors))


def faults(model):
    return [(describe_packages(fault.packages), fault.reason) for fault in broken_rules(model)]


def graph_of(write, name="result", kind=TensorProto.FLOAT):
    graph = Graph()
    graph.output(name, write(graph, graph.input("obs_0", [4])), 4, kind=kind)
    return graph.model()


def joined_dense(graph, values):
    return graph.affine(
        graph.join([graph.columns(values, slice(0, 2)), values]), np.arange(24).reshape(4, 6), np.arange(4)
    )


def centred(graph, values):
    return graph.node("Sub", values, graph.node("ReduceMean", values, axes=[1], keepdims=1))


@pytest.mark.parametrize(
    ("model", "works_in", "reason"),
    [
        ("dqn/Cliff.onnx", "2.0 to 2.3, 4.x", "package 3.0: Sentis 2.1.0 cannot import"),
        ("q-table/Cliff.onnx", "2.0 to 2.3, 4.x", "two equal outputs"),
        ("genetic/Xor.onnx", "2.0 to 2.3, 4.x", "two equal outputs"),
        ("taught/Snake.onnx", "2.0 to 2.3, 4.x", "two equal outputs"),
        ("ppo-camera/Spot.onnx", "2.2 to 4.x", "wrong order after Flatten"),
        ("ppo-entities/Pick.onnx", "3.0 to 4.x", "package 2.0 to 2.3: the buffer sensor obs_0"),
    ],
)
def test_inspect_says_where_an_earlier_export_fails(model, works_in, reason):
    result = sparring("inspect", real(f"{STORED}/{model}"), "--json").json
    assert result["for_package"] == works_in
    assert len(result["fails_in"]) == 1 and reason in result["fails_in"][0]


@pytest.mark.parametrize(
    "path",
    [
        lambda: real("hummingbird/unity-split-input.onnx"),
        lambda: real("official-run/dice-ppo-001/DiceBehavior.onnx"),
        lambda: real(f"{STORED}/ppo-memory/Recall.onnx"),
        lambda: ROOT / "bridge/sparring_bridge/arousal/hand_empathy.onnx",
        lambda: ROOT / "unity_stubs/Runtime/Resources/Sparring/HandEmpathy.onnx",
    ],
)
def test_official_models_and_the_shipped_ones_keep_every_rule(path):
    result = sparring("inspect", path(), "--json").json
    assert (result["for_package"], result["fails_in"]) == ("2.0 to 4.x", [])


@pytest.mark.parametrize("checkpoint", real_names(f"{STORED}/*/*/checkpoint.safetensors"))
def test_a_stored_run_exports_a_model_that_keeps_every_rule_and_acts_as_its_old_one(checkpoint):
    assert (
        sparring("export", real(checkpoint), "-o", "new.onnx", "--json").json["for_package"] == "2.0 to 4.x"
    )
    assert sparring("inspect", "new.onnx", "--json").json["fails_in"] == []
    old, new = (
        load_policy(path, deterministic=True)
        for path in (real(checkpoint).parent.with_suffix(".onnx"), "new.onnx")
    )
    rng = np.random.default_rng(0)
    for _ in range(3):
        observations = [rng.random((8, *sensor.shape), np.float32) for sensor in old.spec.sensors]
        steps = Steps.asking(np.arange(8), observations, old.spec.actions.choices)
        for found, expected in zip(new.act(steps), old.act(steps), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("write", "packages", "reason"),
    [
        (lambda graph, x: graph.node("GRU", x), "1.0 to 4.x", "the operator GRU"),
        (lambda graph, x: graph.node("Erf", x), "1.0 to 2.1", "the operator Erf"),
        (lambda graph, x: graph.node("LayerNormalization", x), "1.0 to 2.3", "LayerNormalization"),
        (lambda graph, x: graph.node("ReduceSum", x, graph.constant(1)), "1.0 to 2.3", "axes"),
        (lambda graph, x: graph.node("MatMul", x, x), "1.0 to 1.7", "constant weights"),
        (centred, "1.1", "broadcasts a column"),
        (joined_dense, "1.0 to 1.3", "reorders its weights"),
    ],
)
def test_a_graph_that_an_engine_cannot_take_is_named_with_its_packages(write, packages, reason):
    [(found, said)] = faults(graph_of(write))
    assert found == packages and reason in said


@pytest.mark.parametrize(
    ("name", "kind", "reason"),
    [("action", TensorProto.FLOAT, "only the outputs"), ("memory_size", TensorProto.INT64, "is float")],
)
def test_package_3_is_strict_about_outputs(name, kind, reason):
    [(found, said)] = faults(graph_of(lambda graph, x: x, name, kind))
    assert found == "3.0 to 4.x" and reason in said


def test_weights_in_a_second_file_do_not_reach_barracuda():
    onnx.save(onnx.load(real(f"{STORED}/no-config/CartPole.onnx")), "m.onnx", save_as_external_data=True)
    result = sparring("inspect", "m.onnx", "--json").json
    assert result["for_package"] == "3.0 to 4.x" and "second file" in result["fails_in"][0]


def test_a_model_that_breaks_a_rule_is_not_written():
    policy = Written(lambda graph, x: graph.node("Erf", x), (SensorSpec("v", (4,)),), 4)
    with pytest.raises(ModelError, match=r"not written.*package 2.0 to 2.1.*Erf"):
        export_model(policy, "standard")


def test_for_package_1_a_dense_layer_of_joined_inputs_gives_the_same_sums_and_keeps_the_rules():
    policy = Written(joined_dense, (SensorSpec("v", (4,)),), 4)
    model = onnx.load_from_string(export_model(policy, "legacy"))
    onnx.checker.check_model(model, full_check=True)
    assert not broken_rules(model, [(1, 0)])
    answer = OnnxPolicy(model, policy.spec).answer([np.float32([[1, 0, 0, 2]])])
    assert answer.continuous.tolist() == [[12, 37, 62, 87]]  # row r is 6r + (6r + 2) + 2 (6r + 5) + r


def test_package_1_takes_a_layer_norm_even_beside_a_goal():
    sensors = SensorSpec("v", (3,)), SensorSpec("goal", (1,), is_goal=True)
    policy = Written(export_layer_norm, sensors, 4)
    model = onnx.load_from_string(export_model(policy, "legacy"))
    onnx.checker.check_model(model, full_check=True)
    assert not broken_rules(model, between((1, 0), (1, 9)))
    answer = OnnxPolicy(model, policy.spec).answer(
        [np.float32([[1, 5, 1], [9, 9, 3]]), np.float32([[5], [3]])]
    )
    np.testing.assert_allclose(answer.continuous, [[-1, 1, -1, 1], [1, 1, -1, -1]], atol=1e-4)


@pytest.mark.parametrize("exact", [False, True])
def test_rounding_breaks_a_tie_only_if_asked_to(exact):
    policy = Written(lambda graph, x: graph.gaps_to_best(x, 3, exact=exact), (SensorSpec("v", (3,)),), 3)
    model = onnx.load_from_string(export_model(policy, "standard"))
    values = np.float32(
        [[best, np.nextafter(best, -np.inf, dtype=np.float32), best - 0.01] for best in (7, -7)]
    )
    gaps = OnnxPolicy(model, policy.spec).answer([values]).continuous
    assert (gaps > 0).tolist() == [[False, exact, True]] * 2


def test_package_1_is_refused_a_hypernetwork_before_training_and_takes_a_plain_goal():
    learn = "learn", "--mock=obey", "--model-format=legacy", "--set=max_steps=8", "--set=hidden_units=8"
    assert "Set goal_conditioning_type to none" in sparring(*learn).refusal
    assert not Path("results").exists()
    assert sparring(*learn, "--set=goal_conditioning_type=none").code == 0


def test_package_2_1_gets_attention_beside_a_camera_without_the_reshape_that_it_misreads():
    sensors = SensorSpec("b", (4, 3), SensorKind.ENTITIES), SensorSpec("c", (3, 20, 20), SensorKind.IMAGE)
    policy = learner_for(BehaviorSpec(sensors, ActionSpec(2)), network_settings={"hidden_units": 8}).policy
    model = onnx.load_from_string(export_model(policy, "standard"))
    [node] = (each for each in model.graph.node if each.op_type == "Unsqueeze")
    model.graph.initializer.append(helper.make_tensor("shape", TensorProto.INT64, [4], [-1, 1, 1, 4]))
    node.CopyFrom(helper.make_node("Reshape", [node.input[0], "shape"], node.output))
    [fault] = broken_rules(model, between((2, 0)))
    assert fault.packages == ((2, 1),) and "change of layout" in fault.reason


def buffer_model():
    sensors = (SensorSpec("b", (4, 3), SensorKind.ENTITIES),)
    policy = Written(lambda graph, _: graph.reshape(graph.sensors[0], 12), sensors, 12)
    return onnx.load_from_string(export_model(policy, "standard")), policy.spec


def test_one_model_reads_a_buffer_sensor_rightly_on_both_families_of_engine():
    model, spec = buffer_model()
    assert OnnxPolicy(model, spec).answer([ENTITIES]).continuous.tolist() == [list(range(12))]
    # Barracuda skips Cast, and takes the floats that the sensor wrote as [features, entities].
    for node in model.graph.node:
        if node.op_type == "Cast":
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
    fed = {"obs_0": ENTITIES.reshape(1, 3, 4).transpose(0, 2, 1)}
    assert open_session(model, "").run(["continuous_actions"], fed)[0].tolist() == [list(range(12))]


def test_a_buffer_model_written_for_barracuda_alone_is_played_rightly_and_kept_from_sentis():
    model, spec = buffer_model()
    for node in model.graph.node:
        if node.op_type == "Mul" and "obs_0" in node.input:
            node.input[0] = node.input[1]  # times 0
        elif node.op_type == "Cast":
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
    assert OnnxPolicy(model, spec).answer([ENTITIES]).continuous.tolist() == [list(range(12))]
    assert faults(model) == [("3.0 to 4.x", "the buffer sensor obs_0 is read in the order of package 2.x.")]


def test_package_1_9_trains_mixed_actions_and_gets_a_model_that_it_loads(tmp_path):
    build = write_build(tmp_path, "match", ["--package=1.9.1"])
    result = sparring("learn", *quick(max_steps=600), "--env", build, "--base-port=0", "--json").json
    [behavior] = result["behaviors"].values()
    model = sparring("inspect", behavior["model"], "--json").json
    assert (model["for_package"], model["fails_in"]) == ("1.7 to 1.9", [])
    assert model["continuous"] and model["branches"]


@pytest.mark.parametrize(
    "command", [["inspect"], ["eval", "--mock=cartpole"], ["export", "-o", "m.onnx"]], ids=lambda c: c[0]
)
def test_a_barracuda_file_is_called_by_its_name(command):
    Path("Bird.NN").write_bytes(b"\x10\0\0\0\0\0\0\0\x01\0\0\0")
    said = sparring(*command, "Bird.NN").refusal
    assert "Barracuda's own format" in said and "does not read .nn" in said
