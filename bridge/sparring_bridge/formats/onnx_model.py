"""Playing an ML-Agents `.onnx` model as Unity would, whoever exported it."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime

from sparring_bridge.arrays import Array, Bools, Floats
from sparring_bridge.core.memories import Memories
from sparring_bridge.core.specs import ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.core.steps import Actions, Agents, Steps, choose
from sparring_bridge.errors import ModelError

log = logging.getLogger(__name__)

_Entry = TypeVar("_Entry")
SENSORS_KEY = "sensors"
"""In the metadata of our models: the sensors' names as JSON. Unity does not read it."""
BRANCHES_KEY = "branches"
"""The same for the sizes of the discrete branches, of which version 2 declares only the total."""


def open_session(model: onnx.ModelProto, label: str) -> Any:
    """Return an ONNX Runtime session on one thread, which suits a policy's small batches."""
    onnxruntime.disable_telemetry_events()  # in case the program imported it before the bridge
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise ModelError(f"{label} cannot be run: {error}") from None


def refuse_barracuda_file(path: Path) -> None:
    """Raise `ModelError` for a `.nn`, which would otherwise be taken for a damaged file."""
    if path.suffix.lower() == ".nn":
        raise ModelError(
            f"{path} is in Barracuda's own format, which ML-Agents wrote while it trained with TensorFlow. "
            "Sparring does not read .nn files. Use the run's .onnx if it has one, or train the agent again."
        )


def load_model(path: Path) -> onnx.ModelProto:
    """Read a model file."""
    refuse_barracuda_file(path)
    if not path.is_file():
        raise ModelError(
            f"There is no model at {path}. A run leaves its own in results/RUN_ID/BEHAVIOR.onnx."
        )
    try:
        model = onnx.load(str(path), format="protobuf")
    except Exception as error:  # from protobuf, or from the search for weights kept in a second file
        raise ModelError(f"{path} is not a whole ONNX model ({error}). Export it again.") from None
    if not model.graph.node:
        raise ModelError(f"{path} is not an ONNX model: it has no graph. Export it again.")
    return model


def _recorded(model: onnx.ModelProto, key: str, kind: Callable[[Any], _Entry]) -> list[_Entry]:
    text = {each.key: each.value for each in model.metadata_props}.get(key, "[]")
    try:
        return [kind(entry) for entry in json.loads(text)]
    except (TypeError, ValueError, OverflowError, RecursionError):  # another exporter's use of the same key
        return []


def recorded_sensors(model: onnx.ModelProto) -> list[str]:
    """Return the names of the sensors that a model was trained on, if it records them."""
    return _recorded(model, SENSORS_KEY, str)


def joined_branches(model: onnx.ModelProto, choices: int) -> tuple[int, ...] | None:
    """Return the branches of a model of version 2, if its metadata or its graph shows them."""
    sizes = _recorded(model, BRANCHES_KEY, int)
    makers = {name: node for node in model.graph.node for name in node.output}
    if not sizes and (last := makers.get("action") or makers.get("discrete_actions")):
        # mlagents takes the logarithm of each branch's probabilities, and joins those.
        parts = list(last.input if last.op_type == "Concat" else last.output)
        if all(name in makers and makers[name].op_type == "Log" for name in parts):
            opened = onnx.ModelProto()
            opened.CopyFrom(model)
            opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in parts)
            sizes = [each.shape[-1] for each in open_session(opened, "The model").run(parts, _ones(model))]
    return tuple(sizes) if sum(sizes) == choices and min(sizes, default=0) > 0 else None


def _ones(model: onnx.ModelProto) -> dict[str, Array]:
    return {name: np.ones((1, *shape), np.float32) for name, shape in input_shapes(model).items()}


def model_inputs(spec: BehaviorSpec, observations: Sequence[Floats], allowed: Bools) -> dict[str, Array]:
    """Name observations as Unity does, for both generations of model."""
    feeds: dict[str, Array] = {f"obs_{index}": values for index, values in enumerate(observations)}
    kinds = [sensor.kind for sensor in spec.sensors]
    vectors = [values for values, kind in zip(observations, kinds, strict=True) if kind is SensorKind.VECTOR]
    images = [values for values, kind in zip(observations, kinds, strict=True) if kind is SensorKind.IMAGE]
    if vectors:
        feeds["vector_observation"] = np.concatenate(vectors, axis=1)
    feeds.update({f"visual_observation_{index}": values for index, values in enumerate(images)})
    feeds["action_masks"] = allowed.astype(np.float32)  # 1 is allowed, the opposite of the wire
    return feeds


def _read_constants(session: Any, label: str, feeds: Mapping[str, Array]) -> dict[str, list[int]]:
    outputs = [each.name for each in session.get_outputs()]
    if "version_number" not in outputs:
        raise ModelError(f"{label} is not an ML-Agents model: it has no 'version_number' output.")
    wanted = "version_number", "is_continuous_control", "memory_size"
    names = [name for name in outputs if name in wanted or name.endswith("_output_shape")]
    try:
        values = session.run(names, feeds)
    except Exception as error:
        raise ModelError(f"{label} failed to run: {error}") from None
    return {name: value.astype(int).ravel().tolist() for name, value in zip(names, values, strict=True)}


def _declared_actions(constants: Mapping[str, list[int]]) -> ActionSpec:
    continuous = sum(constants.get("continuous_action_output_shape", []))
    branches = tuple(size for size in constants.get("discrete_action_output_shape", []) if size)
    if continuous or branches:
        return ActionSpec(continuous, branches)
    size = sum(constants.get("action_output_shape", []))
    return ActionSpec(size) if any(constants.get("is_continuous_control", [])) else ActionSpec(0, (size,))


def input_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    """Return the shape of each input, without the batch."""
    stored = {each.name for each in model.graph.initializer}
    inputs = (each for each in model.graph.input if each.name not in stored)
    return {
        each.name: tuple(size.dim_value for size in each.type.tensor_type.shape.dim[1:]) for each in inputs
    }


def transposed_buffers(model: onnx.ModelProto) -> set[str]:
    """Return the buffer sensors' inputs that are only read transposed, as mlagents wrote for Barracuda."""
    buffers = {name for name, shape in input_shapes(model).items() if "obs" in name and len(shape) == 2}
    return buffers - {name for node in model.graph.node if node.op_type != "Transpose" for name in node.input}


def declared_constants(model: onnx.ModelProto, label: str) -> dict[str, list[int]]:
    """Return the outputs by which Unity knows a model."""
    return _read_constants(open_session(model, label), label, _ones(model))


def declared_spec(model: onnx.ModelProto, label: str) -> BehaviorSpec:
    """Return the behavior that a model is for, as far as it says. Version 2 joins the vector sensors."""
    kinds = {1: SensorKind.VECTOR, 2: SensorKind.ENTITIES, 3: SensorKind.IMAGE}
    shapes = {name: shape for name, shape in input_shapes(model).items() if "obs" in name}
    if all(name.removeprefix("obs_").isdecimal() for name in shapes):  # an empty sensor may have no input
        count = min(max((int(name.removeprefix("obs_")) + 1 for name in shapes), default=0), 4 * len(shapes))
        shapes = {f"obs_{index}": shapes.get(f"obs_{index}", (0,)) for index in range(count)}
    names = recorded if len(recorded := recorded_sensors(model)) == len(shapes) else [""] * len(shapes)
    sensors = (
        SensorSpec(n, s, kinds.get(len(s), SensorKind.OTHER))
        for n, s in zip(names, shapes.values(), strict=True)
    )
    actions = _declared_actions(constants := declared_constants(model, label))
    if constants["version_number"][0] < 3 and actions.choices:
        if branches := joined_branches(model, actions.choices):
            actions = ActionSpec(actions.continuous, branches)
        else:
            log.warning("%s has %d choices, and does not say in how many branches.", label, actions.choices)
    return BehaviorSpec(tuple(sensors), actions)


class OnnxPolicy:
    """A model bound to one behavior. It samples, as Unity does, unless `deterministic`."""

    def __init__(
        self,
        model: onnx.ModelProto,
        spec: BehaviorSpec,
        *,
        label: str = "The model",
        deterministic: bool = False,
        seed: int = 0,
    ) -> None:
        """`label` names the model in errors."""
        self.spec, self._label = spec, label
        self._rng = None if deterministic else np.random.default_rng(seed)
        onnxruntime.set_seed(seed)  # read when a session is made
        self._session = open_session(_without_noise(model) if deterministic else model, label)
        self._inputs = {each.name: each.shape for each in self._session.get_inputs()}
        self._transposed = transposed_buffers(model)
        memory_shape = self._inputs.get("recurrent_in", [])[1:]
        self._memories = Memories(*(size if isinstance(size, int) else 1 for size in memory_shape))
        self._check_inputs()
        for before, sensor in zip(recorded_sensors(model), spec.sensors, strict=False):
            if before and sensor.name and not (before.endswith(sensor.name) or sensor.name.endswith(before)):
                log.warning(
                    "%s was trained on the sensor '%s', and is given '%s'.", label, before, sensor.name
                )
        outputs = {each.name for each in self._session.get_outputs()}
        constants = _read_constants(self._session, label, self._blank_feeds())
        self._gives_logits = constants["version_number"][0] < 3
        self._check_actions(constants)
        self._outputs = {"recurrent_out": "recurrent_out"} if "recurrent_in" in self._inputs else {}
        for kind, size in (("continuous", spec.actions.continuous), ("discrete", spec.actions.choices)):
            names = [f"deterministic_{kind}_actions"] * deterministic + [f"{kind}_actions", "action"]
            if size:
                self._outputs[kind] = next((name for name in names if name in outputs), f"{kind}_actions")

    def _mismatch(self, difference: str) -> ModelError:
        return ModelError(f"{self._label} does not fit this behavior: {difference}.")

    def _blank_feeds(self) -> dict[str, Array]:
        observations = [np.zeros((1, *sensor.shape), np.float32) for sensor in self.spec.sensors]
        return self._feeds(
            observations, np.ones((1, self.spec.actions.choices), np.bool_), self._memories.blank[None]
        )

    def _check_inputs(self) -> None:
        feeds = self._blank_feeds()
        sensors = ", ".join(map(str, self.spec.sensors))
        for name, shape in self._inputs.items():
            if name not in feeds:
                raise self._mismatch(f"it has the input '{name}', and the sensors are {sensors}")
            given = feeds[name].shape[1:]
            wanted = zip(shape[1:], given, strict=False)
            if len(shape[1:]) != len(given) or any(isinstance(a, int) and a != b for a, b in wanted):
                raise self._mismatch(
                    f"its input '{name}' takes {list(shape[1:])}, and the behavior gives {list(given)} "
                    f"(sensors: {sensors}; actions: {self.spec.actions})"
                )
        for index, sensor in enumerate(self.spec.sensors):
            images_before = sum(each.kind is SensorKind.IMAGE for each in self.spec.sensors[:index])
            legacy_names = {
                SensorKind.VECTOR: "vector_observation",
                SensorKind.IMAGE: f"visual_observation_{images_before}",
            }
            if sensor.size and not {f"obs_{index}", legacy_names.get(sensor.kind)} & self._inputs.keys():
                raise self._mismatch(f"it has no input for sensor {index}, {sensor}")

    def _check_actions(self, constants: Mapping[str, list[int]]) -> None:
        found = _declared_actions(constants)
        continuous, branches = found.continuous, found.branches
        actions = self.spec.actions
        # Version 2 records only the branches' total.
        fits = sum(branches) == actions.choices if self._gives_logits else tuple(branches) == actions.branches
        if continuous != actions.continuous or not fits:
            raise self._mismatch(f"its actions are {found}, and the behavior's are {actions}")

    def _feeds(
        self, observations: Sequence[Floats], allowed: Bools, memories: Floats | None = None
    ) -> dict[str, Array]:
        feeds = model_inputs(self.spec, observations, allowed)
        for name in self._transposed & feeds.keys():  # lay the rows out as Barracuda finds them
            count, entities, size = feeds[name].shape
            feeds[name] = feeds[name].reshape(count, size, entities).transpose(0, 2, 1)
        if "epsilon" in self._inputs:
            shape = len(allowed), self.spec.actions.continuous
            noise = np.zeros(shape) if self._rng is None else self._rng.standard_normal(shape)
            feeds["epsilon"] = noise.astype(np.float32)
        if memories is not None:
            feeds["recurrent_in"] = memories
        return {name: values for name, values in feeds.items() if name in self._inputs}

    def _run(self, names: list[str], feeds: Mapping[str, Array]) -> list[Array]:
        try:
            return self._session.run(names, feeds)
        except Exception as error:
            raise ModelError(f"{self._label} failed to run: {error}") from None

    def act(self, steps: Steps) -> Actions:
        """Answer the entries that ask for a decision. An episode's end clears that agent's memory."""
        memories = self._memories.recall(steps) if "recurrent_out" in self._outputs else None
        asking = steps.decisions()
        if asking.size == 0 or not self._outputs:
            return Actions.zeros(asking.size, self.spec.actions)
        feeds = self._feeds(asking.observations, asking.allowed, memories)
        results = dict(zip(self._outputs, self._run(list(self._outputs.values()), feeds), strict=True))
        if memories is not None:
            self._memories.keep(steps, results["recurrent_out"])
        return self._actions(results, asking.size)

    def _actions(self, results: Mapping[str, Array], count: int) -> Actions:
        blank = Actions.zeros(count, self.spec.actions)
        discrete = results.get("discrete", blank.discrete)
        if "discrete" in results and self._gives_logits:
            discrete = choose(discrete, self.spec.actions, self._rng)
        return Actions(results.get("continuous", blank.continuous), discrete.astype(np.int64))

    def answer(self, observations: Sequence[Floats], allowed: Bools | None = None) -> Actions:
        """Answer observations that belong to no episode. By default every choice is allowed."""
        if "recurrent_out" in self._outputs:
            raise ModelError(f"{self._label} has memory, so it cannot answer single observations.")
        count = len(observations[0])
        allowed = np.ones((count, self.spec.actions.choices), np.bool_) if allowed is None else allowed
        values = self._run(list(self._outputs.values()), self._feeds(observations, allowed))
        return self._actions(dict(zip(self._outputs, values, strict=True)), count)

    def forget(self, agents: Agents) -> None:
        """Clear the memories of some agents."""
        self._memories.forget(agents)


def _without_noise(model: onnx.ModelProto) -> onnx.ModelProto:
    """Make the sampled outputs greedy. Models from before package 2.2 have no others."""
    greedy = onnx.ModelProto()
    greedy.CopyFrom(model)
    for node in greedy.graph.node:
        if node.op_type == "RandomNormalLike":
            node.CopyFrom(onnx.helper.make_node("Sub", [node.input[0], node.input[0]], node.output))
        elif node.op_type == "Multinomial":
            node.CopyFrom(onnx.helper.make_node("ArgMax", node.input, node.output, axis=1, keepdims=1))
    return greedy
