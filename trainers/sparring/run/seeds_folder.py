"""The folder of `learn --seeds`: a run for each seed, and what they were all told."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import pydantic

from sparring.checkpoints.folder import RunError, RunFolder

_SEED_FOLDER = re.compile(r"seed-(0|[1-9][0-9]*)")


class SeedsRecord(pydantic.BaseModel):
    """`run_logs/seeds.json`."""

    seeds: list[pydantic.NonNegativeInt] = pydantic.Field(min_length=1)
    initialize_from: str | None = None
    """For the seeds that have not begun. A resumed run's settings no longer have it."""
    settings_checksum: str = ""
    results: dict[int, dict[str, Any]] = {}
    """Of the seeds that have finished under those settings."""


class SeedsFolder(RunFolder):
    """`results/RUN_ID`, with `seed-1`, `seed-2`, … inside."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.single_configuration = self.configuration
        self.configuration = self.logs / "seeds.yaml"
        self.seeds = self.logs / "seeds.json"

    def run_of(self, seed: int) -> RunFolder:
        """Return one seed's run."""
        return RunFolder(self.path / f"seed-{seed}")

    def begun(self) -> list[int]:
        """Return the seeds that have a run here."""
        names = (path.parent.name for path in self.path.glob(f"seed-*/{self.single_configuration.name}"))
        return sorted(int(match[1]) for name in names if (match := _SEED_FOLDER.fullmatch(name)))

    def holds_seeds(self) -> bool:
        """Whether `learn --seeds` has trained here."""
        return self.configuration.is_file() and not self.single_configuration.is_file()

    def read_record(self) -> SeedsRecord:
        """Return which seeds there are, and which have finished."""
        try:
            if not self.seeds.is_file():
                return SeedsRecord(seeds=self.begun() or [1])
            return SeedsRecord.model_validate_json(self.seeds.read_text("utf-8-sig"))
        except ValueError:
            raise RunError(f"{self.seeds} is damaged. Delete it, and resume with --seeds N again.") from None
