"""The inputs and outputs that Unity looks for, around a policy's own graph."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping

from onnx import TensorProto, helper

from sparring.export import ModelFormat
from sparring.export.graph import Exportable, Graph, Graphable
from sparring.export.verify import verify_model
from sparring.rollout.features import vector_size
from sparring_bridge import SensorKind
from sparring_bridge.arousal.features import Feature
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import SENSORS_KEY

_NEVER = 1e-30  # keeps the logarithm of a forbidden action's probability finite
_SHARPNESS = (
    1e8  # package 1.x always samples from the logits; scaled by this, all but the best have no chance
)


def export_model(
    policy: Graphable, model_format: ModelFormat, metadata: Mapping[str, str] | None = None
) -> bytes:
    """Return a model file's bytes, after running them and comparing the results with the policy's."""
    names = [sensor.name for sensor in policy.spec.sensors]
    if any(map(Feature.of_sensor, names)):  # arousal is an estimate, to which sampling adds only noise
        policy = copy.copy(policy)
        policy.samples = False
    model = (_legacy_graph(policy) if model_format == "legacy" else _standard_graph(policy)).model()
    helper.set_model_props(model, {SENSORS_KEY: json.dumps(names), **(metadata or {})})
    data = model.SerializeToString()
    if isinstance(policy, Exportable):
        verify_model(data, policy)
    return data


def _masks(graph: Graph, policy: Graphable) -> str:
    choices = policy.spec.actions.choices
    return graph.input("action_masks", [choices]) if choices else ""


def _standard_graph(policy: Graphable) -> Graph:
    graph, actions = Graph(), policy.spec.actions
    sensors = [graph.input(f"obs_{index}", sensor.shape) for index, sensor in enumerate(policy.spec.sensors)]
    graph.sensors = {i: sensors[i] for i, sensor in enumerate(policy.spec.sensors) if len(sensor.shape) > 1}
    vectors = [
        sensors[i] for i, sensor in enumerate(policy.spec.sensors) if sensor.size and i not in graph.sensors
    ]
    nodes = policy.export(graph, graph.join(vectors) if vectors else "", _masks(graph, policy))
    graph.constant_output("version_number", 3)
    graph.constant_output("memory_size", policy.memory_size)
    if nodes.memory:
        graph.output("recurrent_out", nodes.memory, 1, policy.memory_size)
    if actions.continuous:
        graph.output(
            "continuous_actions", nodes.sampled if policy.samples else nodes.greedy, actions.continuous
        )
        graph.constant_output("continuous_action_output_shape", actions.continuous)
        graph.output("deterministic_continuous_actions", nodes.greedy, actions.continuous)
    if actions.branches:
        branches = [graph.columns(nodes.logits, branch) for branch in actions.branch_slices]
        greedy = graph.join([graph.node("ArgMax", logits, axis=1, keepdims=1) for logits in branches])
        sampled = graph.join([_sample(graph, logits) for logits in branches]) if policy.samples else greedy
        graph.output("discrete_actions", sampled, len(branches), kind=TensorProto.INT64)
        graph.constant_output("discrete_action_output_shape", [actions.branches])
        graph.output("deterministic_discrete_actions", greedy, len(branches), kind=TensorProto.INT64)
    return graph


def _sample(graph: Graph, logits: str) -> str:
    """The engines exponentiate what Multinomial is given, so large logits are brought into range first."""
    probabilities = graph.node("Add", graph.node("Softmax", logits, axis=1), graph.constant(_NEVER))
    return graph.node("Multinomial", graph.node("Log", probabilities), dtype=TensorProto.INT64, sample_size=1)


def _legacy_graph(policy: Graphable) -> Graph:
    graph, actions = Graph(noise_is_input=policy.samples), policy.spec.actions
    beyond = {
        "both continuous and discrete actions": actions.continuous and actions.branches,
        "memory": policy.memory_size,
        "a variable-length sensor": any(each.kind is SensorKind.ENTITIES for each in policy.spec.sensors),
    }
    for what in filter(beyond.get, beyond):
        raise ModelError(
            f"A model for Unity package 1.x cannot have {what}. "
            "Use package 2.0 or later, and the standard format."
        )
    vectors = graph.input("vector_observation", [size]) if (size := vector_size(policy.spec)) else ""
    for index, sensor in enumerate(policy.spec.sensors):
        if sensor.kind is SensorKind.IMAGE:
            graph.sensors[index] = graph.input(f"visual_observation_{len(graph.sensors)}", sensor.shape)
    nodes = policy.export(graph, vectors, _masks(graph, policy))
    if nodes.logits and not policy.samples:
        nodes = nodes._replace(logits=graph.node("Mul", nodes.logits, graph.constant(_SHARPNESS)))
    width = actions.continuous or actions.choices
    graph.output("action", nodes.logits or (nodes.sampled if policy.samples else nodes.greedy), width)
    graph.constant_output("version_number", 2)
    graph.constant_output("memory_size", 0)
    graph.constant_output("is_continuous_control", bool(actions.continuous))
    graph.constant_output("action_output_shape", width)
    return graph
