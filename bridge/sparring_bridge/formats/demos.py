"""Reading and writing `.demo` files, the recordings of Unity's Demonstration Recorder."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sparring_bridge.arrays import Floats, Ints
from sparring_bridge.core.specs import BehaviorKey, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.core.steps import Actions, Steps
from sparring_bridge.errors import ProtocolError
from sparring_bridge.wire import messages
from sparring_bridge.wire.decoding import StepDecoder, decode_actions
from sparring_bridge.wire.encoding import CHANNELS_FIRST, dimension_properties
from sparring_bridge.wire.messages import Message

_BRAIN_OFFSET = 33
_OLDEST_BRAIN_TAGS = b"\x08", b"\x10"  # its fields 1 and 2, the vector's size and stack, were later dropped
_OUR_NAME = "Sparring (CHW)"  # says how the floats of its images lie, which nothing else in a file does
_ORDER_IN_NAME = {".chw": True, ".hwc": False}
_CLEARLY_SMOOTHER = 0.6  # noise and scattered grid cells give a ratio near 1, and camera images about 1 / 3
_FRAMES_COMPARED = 64
MAX_DEMO_BYTES = 2**31


@dataclass(frozen=True)
class Demonstration:
    """One agent's records. As a rule, each holds the action that *led to* its observation."""

    name: str
    behavior: BehaviorKey
    spec: BehaviorSpec
    records: Steps
    actions: Actions
    has_legacy_actions: bool
    holds_answers: bool
    """True of the oldest recordings, such as Unity's of 3DBall, whose records hold the answering action."""
    guesses_image_order: bool = False
    """True if nothing shows how its uncompressed images lie. They are then read as H, W, C."""

    def pairs(self) -> tuple[Steps, Actions]:
        """Return each observation with the action that answered it, in the game's units."""
        rows = self.answered_rows()
        return self.records.take(rows), self.actions.take(rows + (not self.holds_answers))

    def answered_rows(self) -> Ints:
        """Return the records whose answer is known."""
        if self.holds_answers:
            return np.flatnonzero(~self.records.done)
        answered = ~self.records.done[:-1]
        if self.has_legacy_actions:
            # Package 1.0's last record of an episode has a zeroed vector and repeats the action before.
            blank = np.zeros(self.records.size, np.bool_)
            for values in self.records.observations:
                if values.ndim == 2 and values.size:
                    blank |= ~values.any(axis=1)
            answered &= ~(self.records.done & blank)[1:]
        return np.flatnonzero(answered)


class _CutOffError(ProtocolError):
    """The data ends inside a message."""


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = self.last_start = 0

    def read(self, message_class: Message) -> Message:
        """Read a message that is prefixed with its length, as a varint."""
        size, start = 0, self.offset
        for position, byte in enumerate(self.data[start : start + 5]):
            size |= (byte & 0x7F) << (7 * position)
            if byte < 0x80:
                start += position + 1
                break
        if start == self.offset or start + size > len(self.data):
            raise _CutOffError("the file ends inside a record")
        message = messages.parse(message_class, self.data[start : start + size])
        self.last_start, self.offset = start, start + size
        return message


def read_demo(path: Path, *, channels_first: bool | None = None) -> Demonstration:
    """Read a recording.

    Uncompressed images lie as H, W, C up to package 4.0.0 and as C, H, W after it, and the file does not say
    which. Without `channels_first`, a name that ends in `.hwc.demo` or `.chw.demo` decides, and failing that
    the order in which the images are smoother.
    """
    if channels_first is None:
        channels_first = _ORDER_IN_NAME.get(Path(path.stem).suffix.lower())
    if path.stat().st_size > MAX_DEMO_BYTES:
        raise ProtocolError(f"{path} is over the limit of {MAX_DEMO_BYTES >> 30} GiB. Record shorter files.")
    cursor = _Cursor(path.read_bytes())
    try:
        return _read(cursor, channels_first)
    except ProtocolError as error:
        raise ProtocolError(
            f"{path} is not a whole .demo file: {error} (at byte {cursor.offset:,}). Record it again."
        ) from None


def _read(cursor: _Cursor, channels_first: bool | None) -> Demonstration:
    header = cursor.read(messages.DemoHeader)
    if header.api_version not in (0, 1) or cursor.offset > _BRAIN_OFFSET:
        raise ProtocolError("its header is not a demonstration's")
    cursor.offset = _BRAIN_OFFSET
    brain = cursor.read(messages.Brain)
    first_tag = cursor.data[cursor.last_start : cursor.last_start + 1]
    records: list[Message] = []
    # Stray bytes follow the records, so the count says where to stop. One that was never closed has none.
    while header.record_count == 0 or len(records) < header.record_count:
        try:
            record = cursor.read(messages.DemoRecord)
        except _CutOffError:
            if header.record_count:
                raise
            break
        if not record.entry.observations:
            raise ProtocolError("a record has no observations")
        records.append(record)
    if not records:
        raise ProtocolError("it holds no records")

    first = records[0].entry
    labelled_first = any(list(o.dimension_properties) == CHANNELS_FIRST for o in first.observations)
    if header.name == _OUR_NAME:
        channels_first = True
    elif channels_first is None and not labelled_first:  # a shape of (H, W, C) is from before package 3.0
        channels_first = False
    decoder = StepDecoder(
        brain, first, labelled_channels_first=labelled_first, channels_first=bool(channels_first)
    )
    actions = [record.action for record in records]
    legacy = not any(action.continuous or action.discrete for action in actions)
    demo = Demonstration(
        name=header.name,
        behavior=BehaviorKey.parse(brain.key),
        spec=decoder.spec,
        records=decoder.decode([record.entry for record in records]),
        actions=decode_actions(actions, decoder.spec.actions, legacy),
        has_legacy_actions=legacy,
        holds_answers=first_tag in _OLDEST_BRAIN_TAGS,
    )
    raw_images = [
        index
        for index, (sensor, sent) in enumerate(zip(demo.spec.sensors, first.observations, strict=True))
        if sensor.kind is SensorKind.IMAGE
        and sent.compression != messages.PNG
        and 1 < sensor.shape[0] < sensor.size
    ]
    return _in_smoother_order(demo, raw_images) if channels_first is None and raw_images else demo


def _in_smoother_order(demo: Demonstration, raw_images: list[int]) -> Demonstration:
    """Take images that were read as H, W, C, and read them as C, H, W if that is clearly smoother."""
    observations, verdicts = list(demo.records.observations), set()
    for index in raw_images:
        as_hwc = observations[index]
        observations[index] = as_hwc.transpose(0, 2, 3, 1).reshape(as_hwc.shape)
        hwc, chw = _roughness(as_hwc), _roughness(observations[index])
        if min(hwc, chw) < _CLEARLY_SMOOTHER * max(hwc, chw):
            verdicts.add(chw < hwc)
    if verdicts == {True}:
        return replace(demo, records=demo.records._replace(observations=tuple(observations)))
    return replace(demo, guesses_image_order=len(verdicts) != 1)


def _roughness(images: Floats) -> float:
    """Return how much neighbouring pixels of [N, C, H, W] differ, along the side where they differ more."""
    sample = images[:: len(images) // _FRAMES_COMPARED + 1]
    return max(
        float(np.square(np.diff(sample, axis=axis)).mean()) for axis in (2, 3) if sample.shape[axis] > 1
    )


def demo_bytes(behavior: BehaviorKey, spec: BehaviorSpec, entries: Steps, answers: Actions) -> bytes:
    """Return a file of episodes that lie end to end. `answers` has a row for every entry, done or not."""
    episodes = int(entries.done.sum()) + 1  # as Unity counts them
    header = messages.DemoHeader(
        api_version=1,
        name=_OUR_NAME,
        record_count=entries.size,
        episode_count=episodes,
        mean_reward=float(entries.rewards.sum()) / episodes,
    )
    actions = {
        "continuous": spec.actions.continuous,
        "branch_count": len(spec.actions.branches),
        "branches": spec.actions.branches,
    }
    parts = [
        _delimited(header).ljust(_BRAIN_OFFSET, b"\0"),
        _delimited(messages.Brain(key=str(behavior), action_spec=actions)),
    ]
    record, blank = messages.DemoRecord(), Actions.zeros(1, spec.actions)
    record.entry.observations.extend(map(_describe_sensor, spec.sensors))
    for row in range(entries.size):
        entry = record.entry
        entry.reward, entry.forbidden = float(entries.rewards[row]), (~entries.allowed[row]).tobytes()
        entry.done, entry.interrupted = bool(entries.done[row]), bool(entries.interrupted[row])
        for observation, values in zip(entry.observations, entries.observations, strict=True):
            observation.floats.data = values[row].astype("<f4").tobytes()
        continuous, discrete = (
            blank if row == 0 or entries.done[row - 1] else answers.take(slice(row - 1, row))
        )
        record.action.continuous, record.action.discrete[:] = (
            continuous.astype("<f4").tobytes(),
            discrete[0].tolist(),
        )
        parts.append(_delimited(record))
    return b"".join(parts)


def _describe_sensor(sensor: SensorSpec) -> Message:
    return messages.Observation(
        name=sensor.name,
        shape=sensor.shape,
        dimension_properties=dimension_properties(sensor),
        observation_type=messages.GOAL * sensor.is_goal,
    )


def _delimited(message: Message) -> bytes:
    data, prefix = message.SerializeToString(), bytearray()
    size = len(data)
    while size >= 0x80:
        prefix.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*prefix, size]) + data
