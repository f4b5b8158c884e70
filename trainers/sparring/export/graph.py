"""An ONNX graph, built node by node from what all of Unity's engines import."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

import sparring
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Bools, Floats

OPSET = 9
IR_VERSION = 4
BATCH = "batch"
NOISE_INPUT = "epsilon"
_LARGEST = 1e38
_ROUNDING = 1e-6  # about 8 steps of float32, as a share of the value
FORBIDDEN = -1e8
"""The logit of a masked choice. It is finite, so that a branch with nothing allowed gives no NaN."""


class ActionNodes(NamedTuple):
    """A policy's results, by node name. Those of an action type that it lacks are empty."""

    sampled: str = ""  # [B, continuous], in the game's units
    greedy: str = ""  # [B, continuous]
    logits: str = ""  # [B, choices], masked
    memory: str = ""  # [B, 1, memory_size]


class Graph:
    """Values are named by strings. Nodes come out in the order added, which is a topological one."""

    def __init__(self, *, legacy: bool = False) -> None:
        """`legacy` is for package 1.x, which supplies the noise as an input."""
        self.sensors: dict[int, str] = {}
        """The inputs of the sensors that are not vectors, by index."""
        self.appended_inputs = ""
        """What follows the sensors in a network's input, if anything."""
        self._legacy = legacy
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Sequence[int]) -> str:
        """Declare a float input of [B, *shape]."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, *shape]))
        return name

    def action_masks(self, choices: int) -> str:
        """Declare the input that has 1 for each allowed choice, if there are any choices."""
        return self.input("action_masks", [choices]) if choices else ""

    def constant(self, values: ArrayLike) -> str:
        """Store floats in the file. A scalar becomes [1], which Barracuda needs."""
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(values, np.float32, ndmin=1), name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add an operator with one result."""
        return self.nodes(operator, 1, *inputs, **attributes)[0]

    def nodes(self, operator: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Add an operator with `count` results."""
        name = f"{operator}_{len(self._nodes)}"
        results = [name, *(f"{name}_{index}" for index in range(1, count))]
        self._nodes.append(helper.make_node(operator, inputs, results, name, **attributes))
        return results

    def reshape(self, values: str, *shape: int) -> str:
        """Reshape to [-1, *shape]."""
        if len(shape) == 3 and shape[:2] == (1, 1):
            # Beside a convolution, package 2.1 takes such a Reshape for a change to channels-last.
            return self.node("Unsqueeze", self.reshape(values, 1, shape[2]), axes=[1])
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array([-1, *shape], np.int64), name))
        return self.node("Reshape", values, name)

    def columns(self, values: str, part: slice) -> str:
        """Take a range of the columns of [B, n]."""
        return self.node("Slice", values, axes=[1], starts=[part.start], ends=[part.stop])

    def swish(self, values: str) -> str:
        """Multiply values by their sigmoid."""
        return self.node("Mul", values, self.node("Sigmoid", values))

    def is_above(self, values: str, negated_limit: str) -> str:
        """Return 1 where a value is above the limit, else 0. Engines differ on comparisons and casts."""
        excess = self.node("Clip", self.node("Add", values, negated_limit), min=0.0, max=1.0)
        return self.node("Clip", self.node("Mul", excess, self.constant(1e30)), min=0.0, max=1.0)

    def is_zero(self, sizes: str) -> str:
        """Return 1 where a value is 0, and 0 where it is positive."""
        above = self.is_above(sizes, self.constant(0))
        return self.node("Add", self.node("Mul", above, self.constant(-1)), self.constant(1))

    def affine(self, values: str, weights: Floats, biases: ArrayLike | None = None) -> str:
        """Map [B, inputs] by weights [outputs, inputs]."""
        biases = np.zeros(len(weights)) if biases is None else biases
        return self.node(
            "Gemm", values, self.constant(weights), self.constant(biases), alpha=1.0, beta=1.0, transB=1
        )

    def widen(self, column: str, width: int) -> str:
        """Make [B, 1] fit for arithmetic with [B, width]. Barracuda 0.7 broadcasts a column wrongly."""
        return self.affine(column, np.ones((width, 1))) if self._legacy else column

    def gaps_to_best(self, values: str, width: int, *, exact: bool = False) -> str:
        """Return how far each of [B, width] lies below the largest of its row.

        Unless `exact`, a gap as small as rounding is 0. Each engine rounds sums in its own way, and would
        otherwise break a tie in its own way.
        """
        largest = self.node("ReduceMax", values, axes=[1], keepdims=1)
        if exact:
            return self.node("Sub", self.widen(largest, width), values)
        size = self.node("Add", self.node("Abs", largest), self.constant(1))
        least = self.node("Add", largest, self.node("Mul", size, self.constant(-_ROUNDING)))
        return self.node("Relu", self.node("Sub", self.widen(least, width), values))

    def join(self, parts: Sequence[str]) -> str:
        """Put [B, n] values side by side."""
        if len(parts) == 1:
            return parts[0]
        joined = self.node("Concat", *parts, axis=1)
        # Barracuda 1.0 to 1.2 lends a Concat's memory out twice, unless arithmetic is the first to read it.
        return self.node("Mul", joined, self.constant(1)) if self._legacy else joined

    def mask(self, logits: str, masks: str) -> str:
        """Put `FORBIDDEN` wherever `masks` is 0."""
        kept = self.node("Mul", logits, masks)
        # 1 - x is written as the official exporter writes it, in case an engine swaps Sub's operands.
        forbidden = self.node("Add", self.node("Mul", masks, self.constant(-1)), self.constant(1))
        return self.node("Add", kept, self.node("Mul", forbidden, self.constant(FORBIDDEN)))

    def copy(self, values: str) -> str:
        """Return the same floats from a node that an engine cannot merge with the original."""
        return self.node("Clip", values, min=-_LARGEST, max=_LARGEST)

    def noise_like(self, values: str, width: int) -> str:
        """Draw normal [B, width]. `values` must depend on an input, or Barracuda freezes the draw."""
        return self.input(NOISE_INPUT, [width]) if self._legacy else self.node("RandomNormalLike", values)

    def output(self, name: str, value: str, *shape: int, kind: int = TensorProto.FLOAT) -> None:
        """Declare a result of [B, *shape]."""
        self._add_output(name, value, [BATCH, *shape], kind)

    def constant_output(self, name: str, values: ArrayLike) -> None:
        """Declare one of the constants by which Unity knows a model."""
        self._add_output(name, self.constant(values), np.shape(values) or [1], TensorProto.FLOAT)

    def _add_output(self, name: str, value: str, shape: Sequence[int | str], kind: int) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name], name))
        self._outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def model(self) -> onnx.ModelProto:
        """Return the finished model."""
        return helper.make_model(
            helper.make_graph(self._nodes, "policy", self._inputs, self._outputs, self._constants),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="sparring",
            producer_version=sparring.__version__,
        )


class Graphable(ABC):
    """A policy that can be written as an ONNX graph."""

    spec: BehaviorSpec
    memory_size: int = 0
    samples: bool
    """False if it always takes its best action."""

    @abstractmethod
    def export(self, graph: Graph, vectors: str, masks: str) -> ActionNodes:
        """Add the policy to a graph that has the joined vector sensors and the action masks."""


class Exportable(Graphable):
    """A policy that its model can be compared with. Any memory comes as the last of `observations`."""

    def on_cpu(self) -> Exportable:
        """Return it as it computes on the CPU. A GPU may round its products to 10 bits (TF32)."""
        return self

    def next_memory(self, observations: Sequence[Floats], allowed: Bools) -> Floats | None:
        """Return [B, memory_size], if it has any."""
        return None

    @abstractmethod
    def explain(self, observations: Sequence[Floats], allowed: Bools, noise: Floats) -> tuple[Floats, Floats]:
        """Return what a model must match: continuous actions for this noise, and probabilities."""

    @abstractmethod
    def typical_observations(self, count: int, rng: np.random.Generator) -> Sequence[Floats]:
        """Draw inputs, per sensor [count, *shape], in the range where the policy's answers vary."""
