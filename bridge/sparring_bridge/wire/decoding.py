"""From Unity's messages to specs and arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.specs import ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import ProtocolError
from sparring_bridge.wire import messages
from sparring_bridge.wire.images import decode_pngs
from sparring_bridge.wire.messages import Message

MAX_OBSERVATION_FLOATS = 2**24
MAX_ACTION_VALUES = 2**16
MAX_DECODED_BYTES = 2**32
"""For one behavior's entries in one message or file. PNGs can be a thousandth of their arrays."""

_SCALARS = np.dtype(
    [
        ("id", np.int64),
        ("group_id", np.int64),
        ("reward", np.float32),
        ("group_reward", np.float32),
        ("done", np.bool_),
        ("interrupted", np.bool_),
    ],
    align=True,
)
_read_scalars = operator.attrgetter(*(_SCALARS.names or ()))


def decode_action_spec(brain: Message) -> ActionSpec:
    """Read a behavior's actions from whichever fields its package fills."""
    if brain.action_spec.continuous or brain.action_spec.branch_count:
        spec = ActionSpec(brain.action_spec.continuous, tuple(brain.action_spec.branches))
    elif brain.legacy_space_type == messages.LEGACY_CONTINUOUS:
        spec = ActionSpec(continuous=next(iter(brain.legacy_action_sizes), 0))
    else:
        spec = ActionSpec(branches=tuple(brain.legacy_action_sizes))
    if spec.continuous < 0 or min(spec.branches, default=1) < 1:
        raise ProtocolError(f"'{brain.key}' has actions of {spec}; give each branch a size of at least 1")
    if spec.continuous + spec.choices > MAX_ACTION_VALUES:
        raise ProtocolError(f"'{brain.key}' has more than the limit of {MAX_ACTION_VALUES:,} action values")
    return spec


def decode_sensor_spec(observation: Message, labelled_channels_first: bool) -> SensorSpec:
    """Read a sensor's spec from one of its observations."""
    shape = tuple(observation.shape)
    if not 1 <= len(shape) <= 4 or min(shape) < 0 or max(*shape, math.prod(shape)) > MAX_OBSERVATION_FLOATS:
        raise ProtocolError(
            f"sensor '{observation.name}' has the shape {shape[:8]}; "
            f"the limit is 4 dimensions and {MAX_OBSERVATION_FLOATS:,} values"
        )
    if len(shape) == 1:
        kind = SensorKind.VECTOR
    elif len(shape) == 3:
        kind = SensorKind.IMAGE
        shape = shape if labelled_channels_first else (shape[2], shape[0], shape[1])
    elif len(shape) == 2 and messages.VARIABLE_SIZE in observation.dimension_properties:
        kind = SensorKind.ENTITIES
    else:
        kind = SensorKind.OTHER
    return SensorSpec(observation.name, shape, kind, observation.observation_type == messages.GOAL)


class StepDecoder:
    """Turns one behavior's entries into arrays, with images always as [C, H, W]."""

    def __init__(
        self, brain: Message, first_entry: Message, *, labelled_channels_first: bool, channels_first: bool
    ) -> None:
        """`channels_first` is how uncompressed floats really lie, whatever the shape's label says."""
        sensors = tuple(decode_sensor_spec(o, labelled_channels_first) for o in first_entry.observations)
        self.spec = BehaviorSpec(sensors, decode_action_spec(brain))
        self._key = brain.key
        self._channels_first = channels_first
        self._entry_bytes = 4 * sum(sensor.size for sensor in sensors) + self.spec.actions.choices

    def decode(self, entries: Sequence[Message]) -> Steps:
        """Decode at least one entry."""
        entries = list(entries)  # protobuf builds a new wrapper on each access
        if len(entries) * self._entry_bytes > MAX_DECODED_BYTES:
            raise ProtocolError(f"'{self._key}' would unpack to more than {MAX_DECODED_BYTES >> 30} GiB")
        per_entry = [entry.observations for entry in entries]
        sensor_count = len(self.spec.sensors)
        for entry, found in zip(entries, map(len, per_entry), strict=True):
            if found != sensor_count:
                raise self._disagreement(entry, f"has {found} sensors, not {sensor_count}")
        observations = tuple(
            self._decode_sensor(sensor, [row[index] for row in per_entry], entries)
            for index, sensor in enumerate(self.spec.sensors)
        )
        scalars = np.array(list(map(_read_scalars, entries)), _SCALARS)
        return Steps(
            ids=scalars["id"] & 0xFFFFFFFF,  # a pool keeps the upper bits for itself
            observations=observations,
            rewards=scalars["reward"],
            done=scalars["done"],
            interrupted=scalars["interrupted"],
            allowed=self._decode_masks(entries),
            group_ids=scalars["group_id"],
            group_rewards=scalars["group_reward"],
        )

    def _decode_sensor(
        self, sensor: SensorSpec, observations: list[Message], entries: list[Message]
    ) -> Floats:
        is_image = sensor.kind is SensorKind.IMAGE
        if is_image and observations[0].compression == messages.PNG:
            return np.stack([decode_pngs(o.pngs, sensor.shape, o.channel_mapping) for o in observations])
        chunks = [observation.floats.data for observation in observations]
        size = sensor.size
        if set(map(len, chunks)) != {4 * size}:
            row = next(row for row, chunk in enumerate(chunks) if len(chunk) != 4 * size)
            raise self._disagreement(entries[row], f"sent {len(chunks[row]) // 4} values for sensor {sensor}")
        values = np.frombuffer(bytearray().join(chunks), "<f4")
        if is_image and not self._channels_first:
            channels, height, width = sensor.shape
            values = values.reshape(len(chunks), height, width, channels).transpose(0, 3, 1, 2)
        return np.ascontiguousarray(values).reshape(len(chunks), *sensor.shape)

    def _decode_masks(self, entries: list[Message]) -> Bools:
        width = self.spec.actions.choices
        if width == 0:
            return np.empty((len(entries), 0), np.bool_)
        nothing_forbidden = bytes(width)
        masks = [entry.forbidden or nothing_forbidden for entry in entries]
        for entry, mask in zip(entries, masks, strict=True):
            if len(mask) != width:
                raise self._disagreement(entry, f"sent a mask of {len(mask)} actions, not {width}")
        return np.frombuffer(b"".join(masks), np.uint8).reshape(-1, width) == 0

    def _disagreement(self, entry: Message, fault: str) -> ProtocolError:
        return ProtocolError(
            f"agent {entry.id} of '{self._key}' {fault}; "
            "all agents of one behavior need the same sensors and actions"
        )


def decode_actions(actions: Sequence[Message], spec: ActionSpec, legacy: bool) -> Actions:
    """Decode actions as Unity does: values that are missing are zero, and too many are an error."""
    decoded = Actions.zeros(len(actions), spec)
    try:
        if legacy:
            target = decoded.continuous if spec.continuous else decoded.discrete
            with np.errstate(invalid="ignore"):
                target[:] = _float_rows([action.legacy for action in actions], target.shape[1])
            return decoded
        decoded.continuous[:] = _float_rows([action.continuous for action in actions], spec.continuous)
        if spec.branches:
            for row, action in zip(decoded.discrete, actions, strict=True):
                row[: len(action.discrete)] = list(action.discrete)
    except ValueError:
        raise ProtocolError(f"an action has more values than the behavior's {spec}") from None
    return decoded


def _float_rows(chunks: list[bytes], width: int) -> Floats:
    padded = b"".join([chunk.ljust(4 * width, b"\0") for chunk in chunks])
    return np.frombuffer(padded, "<f4").reshape(len(chunks), width)
