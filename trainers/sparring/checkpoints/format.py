"""The checkpoint file: safetensors arrays, and a JSON header that says what they are."""

from __future__ import annotations

import dataclasses
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import safetensors

from sparring.checkpoints.migrations import migrate_arrays
from sparring.export import ModelFormat
from sparring.settings import BehaviorSettings, SettingsError
from sparring_bridge import BehaviorSpec, SensorKind, SparringError
from sparring_bridge.arrays import Array

FORMAT_VERSION = 3
SUFFIX = ".safetensors"
_HEADER_KEY, _CHECKSUM_KEY = "sparring", "crc32"
_ZEROS_TO_BE_DAMAGE = 8


class CheckpointError(SparringError):
    """A checkpoint that cannot be read, or does not fit."""


class DamagedCheckpointError(CheckpointError):
    """A checkpoint that is cut off, or has changed since it was written."""


class Header(pydantic.BaseModel):
    """All of a checkpoint but its arrays."""

    model_config = pydantic.ConfigDict(frozen=True, protected_namespaces=())

    format_version: int = FORMAT_VERSION
    behavior: str
    spec: BehaviorSpec
    settings: BehaviorSettings
    step: pydantic.NonNegativeInt = 0
    updates: pydantic.NonNegativeInt = 0
    lessons: dict[str, pydantic.NonNegativeInt] = {}
    """By parameter. All behaviors share them, so a resume takes those of the highest `serial`."""
    serial: int = 0
    model_format: ModelFormat = "standard"
    mean_return: float | None = None
    elo: float | None = None
    reward_per_step: float | None = None
    """The figure of a best model that was chosen before any episode had ended."""
    is_untrained: bool = False
    """Whether the weights are still those that were drawn at random."""
    init_paths: tuple[str, ...] = ()
    """Each `init_path` that the behavior has started from, so that resuming does not go back to it."""
    official_checksum: str | None = None
    """Of the `checkpoint.pt` beside it when it was written: empty if there was none, None in format 1."""


@dataclass(frozen=True)
class Checkpoint:
    """One behavior at one moment."""

    header: Header
    arrays: dict[str, Array]
    """The states of the `policy.`, the `learner.` and the run's other parts, each under its prefix."""
    source: str = "The checkpoint"

    @property
    def step(self) -> int:
        """The behavior's step count."""
        return self.header.step

    def to_bytes(self) -> bytes:
        """Return the file's contents."""
        return b"".join(self.to_pieces())

    def to_pieces(self) -> list[bytes | memoryview]:
        """Return the file's contents as views of the arrays.

        safetensors' own `save` makes two copies, and a replay buffer can take a gigabyte.
        """
        fields = json.loads(self.header.model_dump_json())
        fields[_CHECKSUM_KEY] = _checksum(fields, self.arrays)
        index: dict[str, Any] = {"__metadata__": {_HEADER_KEY: json.dumps(fields, separators=(",", ":"))}}
        pieces, end = [], 0
        # The widest types come first, so that each array is aligned.
        for name, values in sorted(self.arrays.items(), key=lambda item: (-item[1].itemsize, item[0])):
            kind = "BOOL" if values.dtype == np.bool_ else f"{values.dtype.kind.upper()}{8 * values.itemsize}"
            index[name] = {"dtype": kind, "shape": values.shape, "data_offsets": [end, end + values.nbytes]}
            pieces.append(_raw(values))
            end += values.nbytes
        text = json.dumps(index, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        return [len(text).to_bytes(8, "little"), text, *pieces]

    def with_header(self, **changes: Any) -> Checkpoint:
        """Return the same arrays under a changed header."""
        return dataclasses.replace(self, header=self.header.model_copy(update=changes))

    def network_changes(self, settings: BehaviorSettings) -> list[str]:
        """List the changes in `settings` that these weights do not fit."""
        before, now = (_network_shape(each, self.header.spec) for each in (self.header.settings, settings))
        changed = [key for key in before if before[key] != now.get(key, before[key])]
        return [f"{key} was {before[key]} and is now {now[key]}" for key in changed]


def _network_shape(settings: BehaviorSettings, spec: BehaviorSpec) -> dict[str, object]:
    network, own = settings.network_settings, settings.hyperparameters
    shape = {
        "trainer_type": settings.trainer_type,
        "normalize": str(network.normalize).lower(),
        "encoder": network.encoder,
        "hidden_units": network.hidden_units,
        "num_layers": max(int(own.uses_torch), network.num_layers),  # a network has at least one layer
        "memory_size": network.memory.memory_size if network.memory else "none",
        **{key: getattr(own, key) for key in own.shape_keys},
    }
    if images := [sensor.shape for sensor in spec.sensors if sensor.kind is SensorKind.IMAGE]:
        encoders = dict.fromkeys(map(network.image_encoder, images))
        shape["vis_encode_type"] = " and ".join("auto" if border else name for name, border in encoders)
    if any(sensor.is_goal for sensor in spec.sensors):
        shape["goal_conditioning_type"] = network.goal_conditioning_type
    return {key: value for key, value in shape.items() if key not in own.unused_keys}


def _raw(values: Array) -> memoryview:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8).data


def _checksum(fields: Mapping[str, Any], arrays: Mapping[str, Array]) -> int:
    """Return the CRC-32 of the header and of each array's name, type, shape and bytes."""
    total = zlib.crc32(json.dumps(fields, sort_keys=True).encode())
    for name, values in sorted(arrays.items()):
        total = zlib.crc32(json.dumps([name, values.dtype.name, values.shape]).encode(), total)
        total = zlib.crc32(_raw(values), total)
    return total


def _has_zeroed_weights(arrays: Mapping[str, Array]) -> bool:
    """Format 1 has no checksum. But a power cut leaves zeros, and a layer's random weights are never 0."""
    weights = (values for name, values in arrays.items() if name.endswith("weight"))
    return any(values.size - np.count_nonzero(values) >= _ZEROS_TO_BE_DAMAGE for values in weights)


def read_checkpoint(path: Path, *, header_only: bool = False) -> Checkpoint:
    """Read a checkpoint, which cannot hold code. `header_only` is quick, and does not test the checksum."""
    if not path.is_file():
        raise CheckpointError(f"There is no checkpoint at {path}.")
    checksum = None
    try:
        with safetensors.safe_open(path, "np") as file:
            fields = json.loads((file.metadata() or {})[_HEADER_KEY])
            if (version := fields["format_version"]) > FORMAT_VERSION:
                raise CheckpointError(
                    f"{path} has format {version}, from a later Sparring. Upgrade to read it."
                )
            arrays = {} if header_only else {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        checksum = None if header_only else fields.pop(_CHECKSUM_KEY, None)
        if checksum is not None and checksum != _checksum(fields, arrays):
            raise _damaged(path, "its checksum does not match")
        header = Header.model_validate(fields)
    except SettingsError as error:
        if checksum is not None:  # so the file is whole
            raise CheckpointError(
                f"{path} needs a plugin that is not installed, or a later Sparring: {error}"
            ) from None
        raise _damaged(path, "its settings cannot be read") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError):
        raise _damaged(path, "it is cut off or garbled") from None
    if not all(np.isfinite(values).all() for values in arrays.values() if values.dtype.kind == "f"):
        raise _damaged(path, "it holds NaN or infinity")
    if version == 1 and _has_zeroed_weights(arrays):
        raise _damaged(path, "a part of it is zeros")
    return Checkpoint(
        header.model_copy(update={"format_version": FORMAT_VERSION}),
        migrate_arrays(arrays, version, has_self_play=header.settings.self_play is not None),
        str(path),
    )


def read_header(path: Path) -> Header | None:
    """Return a checkpoint's header, or None if the file is missing or no checkpoint that can be read."""
    try:
        return read_checkpoint(path, header_only=True).header
    except (CheckpointError, OSError):
        return None


def _damaged(path: Path, reason: str) -> DamagedCheckpointError:
    return DamagedCheckpointError(
        f"{path} is not a whole Sparring checkpoint: {reason}. If it was copied, copy it again."
    )
