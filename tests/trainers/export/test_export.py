import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto

from sparring.export.model import export_model
from sparring.export.verify import verify_model
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import OnnxPolicy, declared_constants, open_session
from tests.support.data import real
from tests.support.wire import make_steps

CONTINUOUS, DISCRETE, HYBRID = ActionSpec(2), ActionSpec(0, (3, 2)), ActionSpec(2, (3, 2))
CASES = [(a, "standard") for a in (CONTINUOUS, DISCRETE, HYBRID)] + [
    (CONTINUOUS, "legacy"),
    (DISCRETE, "legacy"),
    (HYBRID, "legacy"),
]
# What the official exporter emits for such policies. Barracuda 1.0 lacks the last.
OPERATORS = {
    "Add",
    "Clip",
    "Concat",
    "Div",
    "Gemm",
    "Identity",
    "Log",
    "Mul",
    "Multinomial",
    "RandomNormalLike",
}
OPERATORS |= {"Sigmoid", "Slice", "Softmax", "Sub", "ArgMax"}


def make_policy(actions, sizes=(3, 4), **network):
    rng = np.random.default_rng(0)
    spec = BehaviorSpec(tuple(SensorSpec(f"s{i}", (size,)) for i, size in enumerate(sizes)), actions)
    settings = BehaviorSettings.model_validate(
        {"network_settings": {"normalize": True, "hidden_units": 8, **network}}
    )
    policy = ActorPolicy(spec, settings, Resources(rng, torch.device("cpu")))
    policy.load_state(
        {
            k: v + rng.normal(0, 0.4, v.shape).astype(v.dtype) * ("actor" in k)
            for k, v in policy.state().items()
        }
    )
    policy.normalizer.update(rng.normal(5, 3, (50, sum(sizes))).astype(np.float32))
    return policy


def signature(values):
    tensors = {value.name: value.type.tensor_type for value in values}
    return {name: (t.elem_type, [d.dim_value or "B" for d in t.shape.dim]) for name, t in tensors.items()}


@pytest.mark.parametrize(("actions", "model_format"), CASES, ids=str)
def test_a_model_keeps_to_what_every_engine_imports(actions, model_format):
    model = onnx.load_from_string(export_model(make_policy(actions), model_format))
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [each.version for each in model.opset_import]) == (4, [9])
    assert {node.op_type for node in model.graph.node} <= OPERATORS - (
        {"ArgMax"} if model_format == "legacy" else set()
    )
    assert not any(attribute.name == "seed" for node in model.graph.node for attribute in node.attribute)


def test_the_standard_names_types_and_constants_and_a_load_with_nothing_allowed():
    model = onnx.load_from_string(export_model(make_policy(HYBRID), "standard"))
    real_number, whole = TensorProto.FLOAT, TensorProto.INT64
    inputs = {"obs_0": ["B", 3], "obs_1": ["B", 4], "action_masks": ["B", 5]}
    assert signature(model.graph.input) == {name: (real_number, shape) for name, shape in inputs.items()}
    constants = {"version_number": [3], "memory_size": [0], "continuous_action_output_shape": [2]}
    constants["discrete_action_output_shape"] = [[3, 2]]
    assert signature(model.graph.output) == {
        **{name: (real_number, list(np.shape(value))) for name, value in constants.items()},
        **{f"{kind}continuous_actions": (real_number, ["B", 2]) for kind in ("", "deterministic_")},
        **{f"{kind}discrete_actions": (whole, ["B", 2]) for kind in ("", "deterministic_")},
    }
    session, blank = (
        open_session(model, ""),
        {name: np.zeros((1, s[1]), np.float32) for name, s in inputs.items()},
    )
    assert [each.tolist() for each in session.run(list(constants), blank)] == list(constants.values())
    assert all(np.isfinite(each).all() for each in session.run(None, blank))


def test_a_bird_has_the_inputs_and_outputs_of_one_that_the_official_trainer_wrote():
    official = onnx.load(real("hummingbird/unity-split-input.onnx")).graph
    ours = onnx.load_from_string(export_model(make_policy(ActionSpec(5), (4, 28, 4, 10)), "standard")).graph
    assert signature(ours.input) == signature(official.input)
    assert signature(ours.output) == signature(official.output)


@pytest.mark.parametrize(
    ("actions", "extra", "width"), [(CONTINUOUS, "epsilon", 2), (DISCRETE, "action_masks", 5)]
)
def test_the_legacy_names_and_constants(actions, extra, width):
    model = onnx.load_from_string(export_model(make_policy(actions), "legacy"))
    assert {k: shape for k, (_, shape) in signature(model.graph.input).items()} == {
        "vector_observation": ["B", 7],
        extra: ["B", width],
    }
    feeds = {"vector_observation": np.zeros((1, 7), np.float32), extra: np.ones((1, width), np.float32)}
    names = ["version_number", "memory_size", "is_continuous_control", "action_output_shape", "action"]
    *constants, action = open_session(model, "").run(names, feeds)
    assert [each.item() for each in constants] == [2, 0, actions is CONTINUOUS, width] and action.shape == (
        1,
        width,
    )


@pytest.mark.parametrize(("actions", "model_format"), CASES, ids=str)
def test_a_model_samples_as_the_policy_does(actions, model_format):
    policy, count = make_policy(actions, sizes=(3,)), 20_000
    steps = make_steps(range(count), np.tile([4, 6, 5], (count, 1)), choices=actions.choices)
    steps.allowed[:, 1:2] = False
    played = OnnxPolicy(onnx.load_from_string(export_model(policy, model_format)), policy.spec).act(steps)
    for found, expected in zip(played, policy.act(steps).actions, strict=True):
        np.testing.assert_allclose(found.mean(axis=0), expected.mean(axis=0), atol=0.03)
        np.testing.assert_allclose(found.std(axis=0), expected.std(axis=0), atol=0.03)
    assert not (played.discrete[:, :1] == 1).any()


@pytest.mark.parametrize(("actions", "model_format"), [(HYBRID, "standard"), (DISCRETE, "legacy")], ids=str)
def test_a_deterministic_policy_exports_a_model_that_does_not_sample(actions, model_format):
    policy = make_policy(actions, sizes=(3,), deterministic=True)
    steps = make_steps(range(9), np.random.default_rng(0).normal(5, 3, (9, 3)), choices=5)
    played = OnnxPolicy(onnx.load_from_string(export_model(policy, model_format)), policy.spec).act(steps)
    for found, expected in zip(played, policy.act(steps).actions, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("actions", "model_format"), CASES, ids=str)
def test_the_check_notices_a_change_to_any_weight_or_statistic(actions, model_format):
    policy = make_policy(actions)
    data, state = export_model(policy, model_format), policy.state()
    for name, values in state.items():
        if values.size:
            policy.load_state({**state, name: values * 1.5})
            with pytest.raises(ModelError, match="differ from the policy's"):
                verify_model(data, policy)


def test_mixed_actions_for_package_1_7_are_final_values_and_logits():
    model = onnx.load_from_string(export_model(make_policy(HYBRID), "legacy"))
    outputs = signature(model.graph.output)
    assert outputs["continuous_actions"] == (TensorProto.FLOAT, ["B", 2])
    assert outputs["discrete_actions"] == (TensorProto.FLOAT, ["B", 5])
    assert declared_constants(model, "") == {
        "version_number": [2],
        "memory_size": [0],
        "continuous_action_output_shape": [2],
        "discrete_action_output_shape": [5],
    }


def test_package_1_always_samples_the_first_of_equally_good_choices_that_is_allowed():
    policy = make_policy(DISCRETE, sizes=(3,), deterministic=True)
    policy.load_state({name: values * ("actor" not in name) for name, values in policy.state().items()})
    steps = make_steps(range(200), np.ones((200, 3)), choices=5)
    steps.allowed[:, 0] = False
    played = OnnxPolicy(onnx.load_from_string(export_model(policy, "legacy")), policy.spec).act(steps)
    assert played.discrete.tolist() == [[1, 0]] * 200
