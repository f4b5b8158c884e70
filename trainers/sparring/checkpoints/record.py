"""What a run was told that its `configuration.yaml`, which has the official shape, has no place for."""

from __future__ import annotations

import json

import pydantic

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.export import ModelFormat


class RunRecord(pydantic.BaseModel):
    """`run_logs/run.json`. None stands for a flag that was not given."""

    model_config = pydantic.ConfigDict(frozen=True, protected_namespaces=())

    first_seed: int | None = None
    """The seed that the run began with, whatever it was resumed with."""
    mock: str | None = None
    gym: str | None = None
    options: dict[str, str] = {}
    base_env: bool = False
    editor_port: int | None = None
    channels_first: bool | None = None
    model_format: ModelFormat | None = None
    autosave_seconds: float | None = None
    model_to: str | None = None
    ray: str | None = None
    ray_workers: int | None = None


def read_record(run: RunFolder) -> RunRecord:
    """Return a run's record. A run from before there were any has at most its mock."""
    path = run.record if run.record.is_file() else run.mock
    try:
        fields = json.loads(path.read_bytes()) if path.is_file() else {}
        if fields and path == run.mock:
            fields = {"mock": fields.pop("game"), "options": fields}
        return RunRecord.model_validate(fields)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise RunError(
            f"{path} is damaged. Delete it, and give again any --mock, --gym and --option that the run had."
        ) from None
