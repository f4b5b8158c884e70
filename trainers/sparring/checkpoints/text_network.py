"""Gravity Run's `NeuralNetwork.txt`: six counts and codes, a line for each input, and one for each neuron."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparring.algorithms.genetic.topology import ACTIVATIONS, Topology
from sparring.checkpoints.format import Checkpoint, Header
from sparring.settings import BehaviorSettings
from sparring.settings.behavior import MAX_HIDDEN_UNITS, MAX_LAYERS
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.arrays import Floats
from sparring_bridge.errors import ModelError

SUFFIX = ".txt"
_MAX_BYTES = 8 * 2**20
_MAX_WEIGHT = 1e6
_CODES = "sigmoid", "tanh", "relu"
_SUMS_AT_A_HALF = {"sigmoid": 0.0, "tanh": math.atanh(0.5), "relu": 0.5}
_OLD = 1000  # generations: too old to be drawn anew
_HEADER = {
    "the number of inputs": range(1, 65_537),
    "the number of hidden layers": range(MAX_LAYERS + 1),
    "the number of neurons in a hidden layer": range(1, MAX_HIDDEN_UNITS + 1),
    "the number of outputs": range(1, 1025),
    "the code of the hidden activation": range(len(_CODES)),
    "the code of the output activation": range(len(_CODES)),
}


def is_text_network(path: Path) -> bool:
    """Whether a path's name is that of such a file."""
    return path.suffix.lower() == SUFFIX and not path.is_dir()


@dataclass(frozen=True)
class TextNetwork:
    """A file's network. One output is a yes when it is above 0.5; of several, the largest is chosen."""

    topology: Topology
    output_activation: str
    genome: Floats  # [genes]
    source: str

    def outputs(self, inputs: Floats) -> Floats:
        """Return [N, outputs], as the game computes them."""
        return ACTIVATIONS[self.output_activation](self.topology.forward(self.genome, inputs))

    @property
    def spec(self) -> BehaviorSpec:
        """The simplest behavior that it fits."""
        sensor = SensorSpec("", (self.topology.inputs,))
        return BehaviorSpec((sensor,), ActionSpec(branches=(max(2, self.topology.outputs),)))

    def checkpoint(self, behavior: str, spec: BehaviorSpec) -> Checkpoint:
        """Return it as the champion and only member of a genetic run, which takes the same actions."""
        topology, inputs = self.topology, sum(sensor.size for sensor in spec.sensors)
        all_vectors = all(sensor.kind is SensorKind.VECTOR for sensor in spec.sensors)
        if (inputs, spec.actions) != (topology.inputs, self.spec.actions) or not all_vectors:
            raise ModelError(
                f"{self.source} does not fit '{behavior}': it takes {topology.inputs} plain inputs and gives "
                f"{self.spec.actions}, and the behavior has {inputs} and {spec.actions}."
            )
        *hidden, last = topology.layers(self.genome.copy())
        if topology.outputs == 1:
            last[0, 0] -= _SUMS_AT_A_HALF[self.output_activation]
        elif topology.outputs == 2:
            last = last[1:] - last[:1]
        genome = np.concatenate([layer.ravel() for layer in (*hidden, last)])
        settings = {
            "trainer_type": "genetic",
            "hyperparameters": {"activation": topology.activation},
            "network_settings": {"num_layers": topology.hidden_layers, "hidden_units": topology.hidden_units},
        }
        header = Header(behavior=behavior, spec=spec, settings=BehaviorSettings.model_validate(settings))
        arrays = {"policy.champion.genome": genome, "learner.genomes": genome[None]}
        return Checkpoint(header, {**arrays, "learner.age": np.array([_OLD], np.int64)}, self.source)


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._number = path, 0
        self._lines = self._filled(text)

    def _filled(self, text: str) -> Iterator[str]:
        for self._number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
            if "\0" in line:
                raise self.error("this is not plain text. Save the file as UTF-8.")
            if kept := line.replace('"', "").strip().rstrip(";,\t "):  # a spreadsheet pads short rows
                yield kept
        self._number += 1

    def error(self, fault: str) -> ModelError:
        return ModelError(f"{self._path}, line {self._number}: {fault}")

    def numbers(self, count: int, what: str) -> list[float]:
        if (line := next(self._lines, None)) is None:
            raise self.error(f"the file ends where {what} should be. It is cut off: save the network again.")
        words = re.split(r"\s*;\s*|\s+", line)
        if count > 1 and ";" not in line and ("." in line or len(words) == 1):
            words = re.split(r"\s*,\s*|\s+", line)
        values = []
        for word in words[: count + 1]:
            try:
                values.append(float(word.replace(",", ".").replace("−", "-")))
            except ValueError:
                values.append(math.nan)
            if not abs(values[-1]) <= _MAX_WEIGHT:
                raise self.error(
                    f"{word[:40]!r}, in {what}, is not a number within ±{_MAX_WEIGHT:,.0f}. Mend it."
                )
        if len(words) != count:
            raise self.error(
                f"{what} needs {count} {'numbers, separated by ;' if count > 1 else 'number'} "
                f"and the line has {len(words)}. Mend it, or the counts on the first four lines."
            )
        return values

    def whole(self, what: str, choices: range) -> int:
        (value,) = self.numbers(1, what)
        if not value.is_integer() or int(value) not in choices:
            raise self.error(
                f"{what} is {value:g}. Write a whole number from {choices[0]} to {choices[-1]:,}."
            )
        return int(value)

    def require_end(self) -> None:
        if next(self._lines, None) is not None:
            raise self.error(
                "the network ended on the line before. Remove the rest, or mend the counts at the top."
            )


def read_network(path: Path) -> TextNetwork:
    """Read a file with decimal commas or points."""
    if not path.is_file():
        raise ModelError(f"There is no network at {path}.")
    if path.stat().st_size > _MAX_BYTES:
        raise ModelError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB for a network in text.")
    try:
        reader = _Reader(path, path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not UTF-8 text. Save the file as UTF-8.") from None
    inputs, layers, units, outputs, hidden_code, output_code = (
        reader.whole(*each) for each in _HEADER.items()
    )
    topology = Topology(inputs, layers, units, outputs, _CODES[hidden_code])
    for index in range(inputs):
        reader.numbers(1, f"the line of input {index + 1}")  # the game never uses it
    genes: list[float] = []
    for layer, (neurons, size) in enumerate(topology.shapes, 1):
        for neuron in range(1, neurons + 1):
            genes += reader.numbers(
                size, f"output {neuron}" if layer > layers else f"neuron {neuron} of layer {layer}"
            )
    reader.require_end()
    return TextNetwork(topology, _CODES[output_code], np.array(genes, np.float32), str(path))


def network_text(checkpoint: Checkpoint, decimal_mark: str) -> str:
    """Return the file for a genetic checkpoint's champion. The game reads numbers by its system's locale."""
    header, network = checkpoint.header, checkpoint.header.settings.network_settings
    actions, kind = header.spec.actions, header.settings.trainer_type
    obstacles = {
        f"it was trained by {kind}, not genetic": kind != "genetic",
        f"its actions are {actions}, not one branch": actions.continuous or len(actions.branches) != 1,
        "it normalises its inputs": network.normalize,
        "it has no hidden layer": network.num_layers == 0,
    }
    if reason := next((reason for reason, is_so in obstacles.items() if is_so), None):
        raise ModelError(f"{checkpoint.source} cannot be written as text: {reason}. Export it as .onnx.")

    from sparring.algorithms.genetic.policy import GenomePolicy
    from sparring.checkpoints.restoring import restore_policy

    policy = restore_policy(checkpoint)
    assert isinstance(policy, GenomePolicy)
    topology = policy.topology
    counts = topology.inputs, topology.hidden_layers, topology.hidden_units, topology.outputs
    lines = [*map(str, counts), str(_CODES.index(topology.activation)), str(_CODES.index("sigmoid"))]
    lines += ["1"] * topology.inputs
    for layer in topology.layers(policy.genome):
        lines += [";".join(np.format_float_positional(gene, trim="-") for gene in neuron) for neuron in layer]
    return "\n".join(lines).replace(".", decimal_mark) + "\n"
