"""What Unity's engines demand of a model's graph, beyond being valid ONNX.

Packages 1.x and 2.x run models on Barracuda, 3.0 on Sentis, and 4.x on Inference Engine. ONNX Runtime runs
a model that breaks these rules without complaint, so only they can tell. docs/models.md has the evidence.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from onnx import ModelProto, NodeProto, TensorProto, numpy_helper, shape_inference

from sparring.export.formats import PACKAGES, Package, between, describe_packages
from sparring_bridge.formats.onnx_model import input_shapes, transposed_buffers

# The operators that each importer added, by the first package that has it.
_BARRACUDA_1 = """Abs Add And AveragePool BatchNormalization Cast Ceil Clip Concat Constant Conv
ConvTranspose DepthToSpace Div Dropout Elu Equal Exp Expand Flatten Floor Gather Gemm GlobalAveragePool
GlobalMaxPool Greater Identity ImageScaler InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax
MatMul Max MaxPool Mean Min Mul Multinomial Neg Not OneHot Or PRelu Pad Pow RandomNormal RandomNormalLike
RandomUniform RandomUniformLike Reciprocal ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape
Resize Round Selu Shape Sigmoid Slice Softmax SpaceToDepth Sqrt Squeeze Sub Sum Swish Tanh Transpose
Unsqueeze Upsample Xor"""
_SENTIS = """Bernoulli CastLike Celu Compress CumSum Einsum GatherElements GatherND Gelu GreaterOrEqual
GridSample HardSwish Hardmax IsInf IsNaN LayerNormalization Mod ReduceL1 ReduceL2 ReduceLogSum
ReduceLogSumExp ReduceSumSquare Scatter ScatterElements Shrink Size Softsign ThresholdedRelu Trilu"""
_OPERATORS_SINCE = {
    operator: package
    for package, operators in {
        (1, 0): _BARRACUDA_1,
        (1, 4): "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan TopK",
        (1, 7): "ArgMax ArgMin ConstantOfShape LessOrEqual NonMaxSuppression NonZero Split Tile Where",
        (1, 8): "Softplus",
        (2, 0): "Range Sign",
        (2, 2): "Erf HardSigmoid RoiAlign ScatterND",
        (3, 0): _SENTIS,
        (4, 0): "Mish",
    }.items()
    for operator in operators.split()
}
_FLOAT_OUTPUTS = (
    "version_number",
    "memory_size",
    "continuous_action_output_shape",
    "discrete_action_output_shape",
)
_ON_BARRACUDA, _ON_SENTIS = between((1, 0), (2, 3)), between((3, 0))


class Fault(NamedTuple):
    """A rule that a model breaks."""

    packages: tuple[Package, ...]
    reason: str

    def __str__(self) -> str:
        return f"package {describe_packages(self.packages)}: {self.reason}"


def broken_rules(model: ModelProto, packages: Collection[Package] = PACKAGES) -> list[Fault]:
    """Return each reason why a model fails, or acts wrongly, in one of `packages`."""
    faults = (fault for rule in _RULES for fault in rule(model))
    return [
        Fault(among, fault.reason)
        for fault in faults
        if (among := tuple(each for each in fault.packages if each in packages))
    ]


def _operators(model: ModelProto) -> Iterator[Fault]:
    for operator in sorted({node.op_type for node in model.graph.node}):
        since = _OPERATORS_SINCE.get(operator)
        if lacking := tuple(each for each in PACKAGES if since is None or each < since):
            yield Fault(lacking, f"its engine does not import the operator {operator}.")


def _axes_as_inputs(model: ModelProto) -> Iterator[Fault]:
    takes_axes = "Reduce", "Squeeze", "Unsqueeze", "Split"
    if any(node.op_type.startswith(takes_axes) and len(node.input) > 1 for node in model.graph.node):
        yield Fault(_ON_BARRACUDA, "Barracuda reads axes only from attributes, as opset 9 gives them.")


def _external_weights(model: ModelProto) -> Iterator[Fault]:
    if any(each.data_location == TensorProto.EXTERNAL for each in model.graph.initializer):
        yield Fault(_ON_BARRACUDA, "Barracuda cannot read weights from a second file.")


def _output_types(model: ModelProto) -> Iterator[Fault]:
    for output in model.graph.output:
        is_float = output.type.tensor_type.elem_type == TensorProto.FLOAT
        if output.name == "action" and not any(o.name.endswith("_actions") for o in model.graph.output):
            yield Fault(_ON_SENTIS, "the package throws on a model with only the outputs of package 1.0.")
        elif output.name in _FLOAT_OUTPUTS and not is_float:
            yield Fault(_ON_SENTIS, f"the package throws unless the output {output.name} is float.")


def _equal_outputs(model: ModelProto) -> Iterator[Fault]:
    """Sentis merges nodes that do the same to the same inputs, and then cannot name one of them twice."""
    stored = {each.name for each in model.graph.initializer}
    first_names: dict[object, str] = {}
    merged: dict[str, str] = {}
    for node in model.graph.node:
        inputs = tuple(merged.get(name, name) for name in node.input)
        if node.op_type == "Constant" or stored.issuperset(node.input):
            stored.update(node.output)
        elif node.op_type == "Identity":
            merged[node.output[0]] = inputs[0]
        elif not node.op_type.startswith(("Random", "Multinomial")):
            work = node.op_type, inputs, tuple(each.SerializeToString() for each in node.attribute)
            merged[node.output[0]] = first_names.setdefault(work, node.output[0])
    results = [merged.get(each.name, each.name) for each in model.graph.output]
    if len(set(results)) < len(results):
        yield Fault(between((3, 0), (3, 0)), "Sentis 2.1.0 cannot import a model with two equal outputs.")


def _flattened_images(model: ModelProto) -> Iterator[Fault]:
    images = _images(model)
    if any(node.op_type == "Flatten" and node.input[0] in images for node in model.graph.node):
        has_convolution = any(node.op_type == "Conv" for node in model.graph.node)
        packages = ((1, 7), (2, 0), (2, 1)) if has_convolution else ((1, 7),)
        yield Fault(packages, "Barracuda reads an image in the wrong order after Flatten, and acts wrongly.")


def _reshapes_to_channels(model: ModelProto) -> Iterator[Fault]:
    nodes = model.graph.node
    targets = {node.input[-1] for node in nodes if node.op_type == "Reshape"}
    shapes = (numpy_helper.to_array(each) for each in model.graph.initializer if each.name in targets)
    has_convolution = any(node.op_type == "Conv" for node in nodes)
    if has_convolution and any(shape.size == 4 and shape[1] == shape[2] == 1 for shape in shapes):
        reason = "beside a convolution, Barracuda takes a Reshape to [B, 1, 1, n] for a change of layout."
        yield Fault(between((2, 1), (2, 1)), reason)


def _buffer_layout(model: ModelProto) -> Iterator[Fault]:
    by_columns = transposed_buffers(model)
    transposed = {node.input[0] for node in model.graph.node if node.op_type == "Transpose"}
    for name, shape in input_shapes(model).items():
        if name.startswith("obs_") and len(shape) == 2 and 1 not in shape:
            if name in by_columns:
                yield Fault(_ON_SENTIS, f"the buffer sensor {name} is read in the order of package 2.x.")
            elif name not in transposed:
                yield Fault(_ON_BARRACUDA, f"the buffer sensor {name} is read in the order of package 3.0.")


def _variable_products(model: ModelProto) -> Iterator[Fault]:
    nodes = model.graph.node
    stored = {each.name for each in model.graph.initializer}
    stored.update(node.output[0] for node in nodes if node.op_type == "Constant")
    if any(node.op_type == "MatMul" and node.input[1] not in stored for node in nodes):
        yield Fault(between((1, 0), (1, 7)), "Barracuda takes MatMul only with constant weights.")


def _broadcasts(model: ModelProto) -> Iterator[Fault]:
    if broadcast_columns(model):
        yield Fault(between((1, 1), (1, 1)), "Barracuda 0.7 broadcasts a column wrongly, and acts wrongly.")


def broadcast_columns(model: ModelProto) -> list[tuple[NodeProto, int, int]]:
    """Return the arithmetic between [B, 1] and [B, width]: the node, the column's place in it, and width."""
    try:
        graph = shape_inference.infer_shapes(model).graph
    except shape_inference.InferenceError:  # a model from elsewhere may misstate its own shapes
        return []
    widths = {
        each.name: sizes[1].dim_value
        for each in (*graph.input, *graph.value_info)
        if len(sizes := each.type.tensor_type.shape.dim) == 2 and not sizes[0].dim_value
    }
    found = []
    for node in (node for node in model.graph.node if node.op_type in ("Add", "Sub", "Mul", "Div")):
        pair = [widths.get(name, 0) for name in node.input]
        if min(pair) == 1 < max(pair):
            found.append((node, pair.index(1), max(pair)))
    return found


def _dense_layers(model: ModelProto) -> Iterator[Fault]:
    if miscounted_dense_layers(model):
        reason = "Barracuda takes the joined inputs of a dense layer for an image, and reorders its weights."
        yield Fault(between((1, 0), (1, 3)), reason)


def miscounted_dense_layers(model: ModelProto) -> list[NodeProto]:
    """Return the Gemm nodes whose weights Barracuda 1.0 would wrongly reorder.

    It gives each result as many channels as the node's first input had, even after Concat or Slice.
    A Gemm with any other number of inputs, it takes to follow a flattened image of that many channels.
    """
    channels = {name: shape[0] for name, shape in input_shapes(model).items() if shape}
    images = _images(model)
    weights = {each.name: tuple(each.dims) for each in model.graph.initializer}
    miscounted = []
    for node in (node for node in model.graph.node if node.input):
        source, result, count = node.input[0], node.output[0], channels.get(node.input[0], 1)
        if node.op_type in ("Gemm", "Conv") and len(sizes := weights.get(node.input[1], ())) >= 2:
            is_transposed = any(each.name == "transB" and each.i for each in node.attribute)
            outputs, inputs = sizes[:2] if is_transposed or node.op_type == "Conv" else sizes[1::-1]
            if node.op_type == "Gemm" and source not in images and count not in (1, inputs):
                miscounted.append(node)
            count = outputs
        channels[result] = count
    return miscounted


def _images(model: ModelProto) -> set[str]:
    """Return the names of the image inputs, and of all that is made from them before a dense layer."""
    images = {name for name, shape in input_shapes(model).items() if len(shape) == 3}
    for node in model.graph.node:
        if images.intersection(node.input[:1]) and node.op_type not in ("Gemm", "Concat", "Slice"):
            images.add(node.output[0])
    return images


_RULES: tuple[Callable[[ModelProto], Iterator[Fault]], ...] = (
    _operators,
    _axes_as_inputs,
    _external_weights,
    _output_types,
    _equal_outputs,
    _flattened_images,
    _reshapes_to_channels,
    _buffer_layout,
    _variable_products,
    _broadcasts,
    _dense_layers,
)
