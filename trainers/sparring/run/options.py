"""All that a run is told, checked as far as it can be before any game starts."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparring.carry_over.moves import Move
from sparring.checkpoints.folder import RunFolder
from sparring.checkpoints.record import RunRecord
from sparring.environments.factory import EnvironmentSpec
from sparring.export import ModelFormat
from sparring.files import FileBatch, remove_files
from sparring.settings import RunSettings

AUTOSAVE_SECONDS = 60


def ignore(*_: object) -> None:
    """Do nothing. This is the default callback."""


@dataclass(frozen=True)
class RunOptions:
    """The config, and what the command line adds to it."""

    settings: RunSettings
    """With the seed drawn, and neither `force` nor `initialize_from` beside `resume`."""
    env_spec: EnvironmentSpec
    model_format: ModelFormat | None = None
    """By default, what the connected Unity package loads."""
    autosave_seconds: float = AUTOSAVE_SECONDS
    """The most training that a killed process can lose."""
    ray: str | None = None
    """The address of the cluster to play on, or `local`."""
    ray_workers: int | None = None
    """By default one for each free CPU. There are never more than `num_envs`."""
    on_update: Callable[[str, Mapping[str, float]], None] = field(default=ignore)
    """Is called with each update's numbers, by TensorBoard tag."""
    on_summary: Callable[[str, int, Mapping[str, float]], None] = field(default=ignore)
    moves: Sequence[Move] = ()
    """How sensors and actions have changed since the checkpoint, where the user has said."""
    model_to: Path | None = None
    """A folder in which to keep each behavior's best model."""
    first_seed: int | None = None
    """The seed that a resumed run began with."""
    seeds: int | None = None
    """How many runs to train, each with a seed of its own. The seed of `settings` is then not drawn."""
    parallel: int | None = None
    """How many of those at a time. By default, as many as cores and memory allow."""

    def write_to(self, folder: RunFolder, batch: FileBatch) -> None:
        """Write all that `--resume` needs to carry on in the same way."""
        spec = self.env_spec
        record = RunRecord(
            first_seed=self.settings.env_settings.seed if self.first_seed is None else self.first_seed,
            mock=spec.mock,
            gym=spec.gym,
            options=dict(spec.options),
            base_env=spec.base_env is not None,
            editor_port=spec.editor_port,
            channels_first=spec.channels_first,
            model_format=self.model_format,
            autosave_seconds=self.autosave_seconds,
            model_to=str(self.model_to.absolute()) if self.model_to else None,
            ray=self.ray,
            ray_workers=self.ray_workers,
        )
        batch.write(folder.record, json.dumps(record.model_dump(), indent=2).encode())
        batch.write(folder.configuration, self.settings.as_run_file())
        if spec.mock:
            batch.write(folder.mock, json.dumps({**spec.options, "game": spec.mock}).encode())
        else:
            remove_files([folder.mock])


def with_seed(settings: RunSettings) -> RunSettings:
    """Draw the seed if none was given, so that it can be recorded."""
    is_drawn = settings.env_settings.seed == -1
    return settings.changed("env_settings", seed=secrets.randbelow(1_000_000)) if is_drawn else settings
