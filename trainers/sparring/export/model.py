"""The inputs and outputs that Unity looks for, around a policy's own graph."""

from __future__ import annotations

import json
from collections.abc import Mapping

import onnx
from onnx import TensorProto, helper

from sparring.export import ModelFormat
from sparring.export.formats import packages_for
from sparring.export.graph import Exportable, Graph, Graphable
from sparring.export.legacy import legacy_model
from sparring.export.rules import broken_rules
from sparring.export.verify import verify_model
from sparring_bridge import SensorKind, SensorSpec
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import BRANCHES_KEY, SENSORS_KEY

_NEVER = 1e-30  # keeps the logarithm of a forbidden action's probability finite


def export_model(
    policy: Graphable, model_format: ModelFormat, metadata: Mapping[str, str] | None = None
) -> bytes:
    """Return a model file's bytes, once they keep the engines' rules and give the policy's results."""
    names = [sensor.name for sensor in policy.spec.sensors]
    model = legacy_model(policy) if model_format == "legacy" else _standard_model(policy)
    # A legacy model's own constants give only the total of its branches.
    branches = {BRANCHES_KEY: json.dumps(policy.spec.actions.branches)} if model_format == "legacy" else {}
    helper.set_model_props(model, {SENSORS_KEY: json.dumps(names), **branches, **(metadata or {})})
    for fault in broken_rules(model, packages_for(policy.spec, model_format)):
        raise ModelError(f"The model was not written, because it would fail in Unity's {fault}")
    data = model.SerializeToString()
    if isinstance(policy, Exportable):
        verify_model(data, policy)
    return data


def _sensor_input(graph: Graph, name: str, sensor: SensorSpec) -> str:
    values = graph.input(name, sensor.shape)
    if sensor.kind is not SensorKind.ENTITIES or 1 in sensor.shape:
        return values
    # Packages on Barracuda write a buffer sensor's rows into a tensor that Barracuda reads by columns.
    # Those on Sentis do not. One file serves both, since Barracuda is also the one engine that skips Cast:
    # a quarter, cast to a whole number and back, is still a quarter there and 0 everywhere else.
    whole = graph.node("Cast", graph.constant(0.25), to=TensorProto.INT32)
    on_barracuda = graph.node("Mul", graph.node("Cast", whole, to=TensorProto.FLOAT), graph.constant(4))
    elsewhere = graph.node("Add", graph.node("Mul", on_barracuda, graph.constant(-1)), graph.constant(1))
    reordered = graph.reshape(graph.node("Transpose", values, perm=[0, 2, 1]), *sensor.shape)
    return graph.node("Add", graph.node("Mul", values, elsewhere), graph.node("Mul", reordered, on_barracuda))


def _standard_model(policy: Graphable) -> onnx.ModelProto:
    graph, actions, vectors = Graph(), policy.spec.actions, []
    for index, sensor in enumerate(policy.spec.sensors):
        values = _sensor_input(graph, f"obs_{index}", sensor)
        if len(sensor.shape) > 1:
            graph.sensors[index] = values
        elif sensor.size:
            vectors.append(values)
    nodes = policy.export(graph, graph.join(vectors) if vectors else "", graph.action_masks(actions.choices))
    graph.constant_output("version_number", 3)
    graph.constant_output("memory_size", policy.memory_size)
    if nodes.memory:
        graph.output("recurrent_out", nodes.memory, 1, policy.memory_size)
    if actions.continuous:
        sampled = nodes.sampled if policy.samples else graph.copy(nodes.greedy)
        graph.output("continuous_actions", sampled, actions.continuous)
        graph.constant_output("continuous_action_output_shape", actions.continuous)
        graph.output("deterministic_continuous_actions", nodes.greedy, actions.continuous)
    if actions.branches:
        branches = [graph.columns(nodes.logits, branch) for branch in actions.branch_slices]
        greedy = [_best(graph, logits) for logits in branches]
        chosen = [
            _sample(graph, each) if policy.samples else _best(graph, graph.copy(each)) for each in branches
        ]
        graph.output("discrete_actions", graph.join(chosen), len(branches), kind=TensorProto.INT64)
        graph.constant_output("discrete_action_output_shape", [actions.branches])
        graph.output(
            "deterministic_discrete_actions", graph.join(greedy), len(branches), kind=TensorProto.INT64
        )
    return graph.model()


def _best(graph: Graph, logits: str) -> str:
    return graph.node("ArgMax", logits, axis=1, keepdims=1)


def _sample(graph: Graph, logits: str) -> str:
    """The engines exponentiate what Multinomial is given, so large logits are brought into range first."""
    probabilities = graph.node("Add", graph.node("Softmax", logits, axis=1), graph.constant(_NEVER))
    return graph.node("Multinomial", graph.node("Log", probabilities), dtype=TensorProto.INT64, sample_size=1)
