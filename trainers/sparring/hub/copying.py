"""Making a copy of a run that is safe to give away, and safe to take. The original is only read."""

from __future__ import annotations

import json
import logging
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.message import DecodeError, Message
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.checkpoints.format import read_checkpoint
from sparring.checkpoints.official import read_official
from sparring.checkpoints.record import RunRecord, read_record
from sparring.checkpoints.status import read_status
from sparring.files import write_whole
from sparring.hub.layout import EVENTS_PREFIX, JSON_CONFIGURATION, Kind, kind_of, listed
from sparring.hub.records import portable_behavior, portable_record, portable_status
from sparring.settings import BehaviorSettings
from sparring_bridge import SparringError
from sparring_bridge.arousal.model import RANGE_KEY
from sparring_bridge.formats.onnx_model import SENSORS_KEY, load_model

log = logging.getLogger(__name__)


def copy_run(source: RunFolder, names: Iterable[str], target: RunFolder) -> RunRecord:
    """Copy the models, checkpoints and curves among `names`, and the run's logs. Return the new record.

    A file that cannot be read cannot be vouched for, so it is left out with a warning.
    """
    for name in sorted(names):
        if copy := _COPIERS.get(kind_of(name)):
            (target.path / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                copy(source.path / name, target.path / name)
            except SparringError as error:
                log.warning("%s is left out. %s", name, str(error).replace(str(source.path / name), "It"))
    if status := read_status(source):
        _write_json(target.status, portable_status(status, target))
    _copy_timers(source.timers, target.timers)
    return _copy_record(source, target)


def write_configuration(target: RunFolder, configuration: dict[str, Any]) -> None:
    """Write it as YAML for the trainers, and as the `config.json` that `mlagents-push-to-hf` adds."""
    write_whole(target.configuration, yaml.safe_dump(configuration, sort_keys=False, encoding="utf-8"))
    _write_json(target.path / JSON_CONFIGURATION, configuration)


def _write_json(path: Path, value: object) -> None:
    write_whole(path, json.dumps(value, indent=2).encode())


def _copy_record(source: RunFolder, target: RunFolder) -> RunRecord:
    """Always write one: without it, a resumed run would take its behavior's name for a task to import."""
    try:
        stored = read_record(source)
    except RunError:
        log.warning("The run's record is damaged, so --mock, --gym and --option must be given to resume it.")
        stored = RunRecord()
    record = portable_record(stored)
    lost = [f"--{key}" for key in ("mock", "gym") if getattr(stored, key) and not getattr(record, key)]
    if lost := lost or [f"--option {key}" for key in stored.options if key not in record.options]:
        log.warning("Left out, since it may name a file or a module: %s. To resume, give it.", listed(lost))
    _write_json(target.record, record.model_dump())
    if record.mock:
        _write_json(target.mock, {**record.options, "game": record.mock})
    return record


def _copy_timers(source: Path, target: Path) -> None:
    """The `metadata` of `mlagents-learn` holds its whole command line."""
    try:
        timers = dict(json.loads(source.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):  # nothing needs the file
        return
    _write_json(target, {key: value for key, value in timers.items() if key != "metadata"})


def _copy_model(source: Path, target: Path) -> None:
    model = load_model(source)
    ours = [(each.key, each.value) for each in model.metadata_props if each.key in (SENSORS_KEY, RANGE_KEY)]
    _clear_notes(model)
    for key, value in ours:
        model.metadata_props.add(key=key, value=value)
    target.write_bytes(model.SerializeToString())


def _clear_notes(message: Message) -> None:
    """Torch can note on each node the stack trace that made it, with the paths of its files."""
    for field, value in message.ListFields():
        if field.name in ("doc_string", "metadata_props"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                _clear_notes(part)


def _copy_checkpoint(source: Path, target: Path) -> None:
    checkpoint = read_checkpoint(source)
    block = portable_behavior(checkpoint.header.settings.model_dump(mode="json"))
    portable = checkpoint.with_header(settings=BehaviorSettings.model_validate(block), init_paths=())
    write_whole(target, portable.to_pieces())


def _copy_official_checkpoint(source: Path, target: Path) -> None:
    """It is a pickle, so pass it on only if it holds nothing but tensors."""
    read_official(source)
    shutil.copyfile(source, target)


def _copy_events(source: Path, target: Path) -> None:
    """Keep the numbers, and no text: `mlagents-learn` logs its settings. It also names files by the host."""
    seconds = re.split(r"\D", source.name.removeprefix(EVENTS_PREFIX))[0]
    count = len(list(target.parent.glob(f"{EVENTS_PREFIX}*")))
    with target.with_name(f"{EVENTS_PREFIX}{seconds}.{count:06}").open("wb") as file:
        writer = RecordWriter(file)
        for data in RawEventFileLoader(str(source)).Load():
            try:
                event = event_pb2.Event.FromString(data)
            except DecodeError:
                break
            kept = event_pb2.Event(wall_time=event.wall_time, step=event.step)
            if event.file_version:
                kept.file_version = event.file_version
            elif event.HasField("session_log"):
                kept.session_log.status = event.session_log.status
            for value in event.summary.value:
                if value.WhichOneof("value") in ("simple_value", "histo"):
                    value.ClearField("metadata")
                    kept.summary.value.append(value)
            if kept.WhichOneof("what"):
                writer.write(kept.SerializeToString())


_COPIERS: dict[Kind | None, Any] = {
    Kind.MODEL: _copy_model,
    Kind.CHECKPOINT: _copy_checkpoint,
    Kind.OFFICIAL_CHECKPOINT: _copy_official_checkpoint,
    Kind.EVENTS: _copy_events,
}
