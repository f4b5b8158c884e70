"""The model that Unity package 1.x loads, with `version_number` 2."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sparring.export.graph import Graph, Graphable
from sparring.export.rules import broadcast_columns, miscounted_dense_layers
from sparring.rollout.features import vector_size
from sparring_bridge import BehaviorSpec, SensorKind
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import input_shapes

_CERTAIN = 32  # a logit that trails by this much is never sampled


def require_legacy_support(
    spec: BehaviorSpec, *, has_memory: bool = False, conditions_on_goals: bool = False
) -> None:
    """Raise `ModelError` for a network that package 1.x cannot run."""
    if any(sensor.kind is SensorKind.ENTITIES for sensor in spec.sensors):
        what, advice = "a variable-length sensor", "Use"
    elif has_memory:
        what, advice = (
            "memory",
            "Remove memory from network_settings and train with --model-format legacy, or use",
        )
    elif conditions_on_goals and any(sensor.is_goal for sensor in spec.sensors):
        what, advice = "a hypernetwork for its goal", "Set goal_conditioning_type to none, or use"
    else:
        return
    raise ModelError(
        f"A model for Unity package 1.x cannot have {what}. "
        f"{advice} package 2.0 or later, and the standard format."
    )


def legacy_model(policy: Graphable) -> onnx.ModelProto:
    """Package 1.x supplies the noise of continuous actions, and samples discrete ones from logits itself."""
    require_legacy_support(policy.spec, has_memory=bool(policy.memory_size))
    graph, actions = Graph(legacy=True), policy.spec.actions
    vectors = graph.input("vector_observation", [size]) if (size := vector_size(policy.spec)) else ""
    for index, sensor in enumerate(policy.spec.sensors):
        if sensor.kind is SensorKind.IMAGE:
            graph.sensors[index] = graph.input(f"visual_observation_{len(graph.sensors)}", sensor.shape)
    nodes = policy.export(graph, vectors, graph.action_masks(actions.choices))
    continuous, logits = nodes.sampled if policy.samples else nodes.greedy, nodes.logits
    if logits and not policy.samples:
        logits = graph.join([_only_best(graph, logits, branch) for branch in actions.branch_slices])
    graph.constant_output("version_number", 2)
    graph.constant_output("memory_size", 0)
    if actions.continuous and actions.branches:
        graph.output("continuous_actions", continuous, actions.continuous)
        graph.constant_output("continuous_action_output_shape", actions.continuous)
        graph.output("discrete_actions", logits, actions.choices)
        graph.constant_output("discrete_action_output_shape", actions.choices)
    else:
        graph.output("action", logits or continuous, actions.continuous or actions.choices)
        graph.constant_output("is_continuous_control", bool(actions.continuous))
        graph.constant_output("action_output_shape", actions.continuous or actions.choices)
    model = graph.model()
    # Of the layers that get this far, only a hypernetwork sums its own products. The others use Gemm.
    has_hypernetwork = any(node.op_type == "ReduceSum" for node in model.graph.node)
    require_legacy_support(policy.spec, conditions_on_goals=has_hypernetwork)
    _widen_columns(model)
    _correct_channel_counts(model)
    return model


def _only_best(graph: Graph, logits: str, branch: slice) -> str:
    """Return logits from which sampling takes the branch's first best choice, as ArgMax would."""
    size = branch.stop - branch.start
    is_best = graph.is_zero(graph.gaps_to_best(graph.columns(logits, branch), size, exact=True))
    lead = graph.node("Mul", is_best, graph.constant(_CERTAIN * size))
    return graph.node("Add", lead, graph.constant(-_CERTAIN * np.arange(size)))


def _widen_columns(model: onnx.ModelProto) -> None:
    """Do as `Graph.widen` wherever a layer has not, so that plain ONNX such as a layer norm is right."""
    graph = model.graph
    for node, place, width in broadcast_columns(model):
        name = f"widen_{len(graph.node)}"
        names = [f"{name}_weights", f"{name}_biases"]
        arrays = np.ones((width, 1), np.float32), np.zeros(width, np.float32)
        graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
        dense = helper.make_node("Gemm", [node.input[place], *names], [name], name, transB=1)
        graph.node.insert(list(graph.node).index(node), dense)
        node.input[place] = name


def _correct_channel_counts(model: onnx.ModelProto) -> None:
    """Keep Barracuda 1.0 from reordering the weights of dense layers whose inputs it has miscounted.

    It takes a sum's width from the first term, and knows the width of a Gemm's result. So each such layer
    gets zeros from a Gemm, plus its inputs.
    """
    graph = model.graph
    shapes = {each.name: tuple(each.dims) for each in graph.initializer}

    def insert(place: int, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"count_{len(graph.node)}"
        graph.node.insert(place, helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def zeros(place: int, values: str, inputs: int, outputs: int) -> str:
        names = [f"zero_{kind}_{len(graph.node)}" for kind in ("weights", "biases")]
        arrays = np.zeros((outputs, inputs), np.float32), np.zeros(outputs, np.float32)
        graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
        return insert(place, "Gemm", values, *names, transB=1)

    column = ""
    for dense in miscounted_dense_layers(model):
        if not column:  # from the vector sensors, or else from the first image's dense layer
            first = next(node for node in graph.node if node.op_type == "Gemm")
            vectors = input_shapes(model).get("vector_observation")
            source = "vector_observation" if vectors else first.name
            width = (vectors or shapes[first.input[1]])[0]
            column = zeros(list(graph.node).index(dense), source, width, 1)
        place = list(graph.node).index(dense)
        dense.input[0] = insert(
            place + 1, "Add", zeros(place, column, 1, shapes[dense.input[1]][1]), dense.input[0]
        )
