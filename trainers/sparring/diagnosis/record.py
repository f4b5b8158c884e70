"""`run_logs/diagnosis.json`, which the report draws and a resumed run carries on from."""

from __future__ import annotations

import contextlib
import json
import logging
import time
from collections.abc import Mapping
from pathlib import Path

import pydantic

from sparring.diagnosis.board import Board
from sparring.diagnosis.checks.progress import VERDICTS
from sparring.files import write_whole

log = logging.getLogger(__name__)

_MOST_BYTES = 2**24
_REFRESH_SECONDS = 2.0  # writing waits for the disk, and a quick game has many summaries in a second


class _Picture(pydantic.BaseModel):
    x: list[float | str | None]
    series: dict[str, list[float | None]]


class _Finding(pydantic.BaseModel):
    code: str
    behavior: str
    picture: _Picture | None = None


class Earlier(pydantic.BaseModel):
    """What a resumed run takes over. It finds mistakes anew, since the game may have been mended."""

    model_config = pydantic.ConfigDict(allow_inf_nan=False)

    findings: list[_Finding] = []
    random_returns: dict[str, float] = {}

    @classmethod
    def read(cls, path: Path) -> Earlier:
        """A file that is missing or damaged holds nothing."""
        with contextlib.suppress(OSError, ValueError):
            if path.stat().st_size <= _MOST_BYTES:
                return cls.model_validate(json.loads(path.read_bytes()))
        return cls()

    def scores(self, behavior: str, measure: str) -> list[tuple[float, float]]:
        """Return the steps and values that a behavior's verdict was drawn from."""
        for each in self.findings:
            if each.behavior == behavior and each.code in VERDICTS and each.picture:
                points = zip(each.picture.x, each.picture.series.get(measure, ()), strict=False)
                return [(x, y) for x, y in points if isinstance(x, float) and y is not None]
        return []


class DiagnosisFile:
    """Is written at once when the findings change, and now and then for their latest numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._outline: object = None
        self._written_at = 0.0

    def write(self, board: Board, random_returns: Mapping[str, float], *, is_last: bool = False) -> None:
        """A failure is left for the next call to mend."""
        outline = [(each.behavior, each.code, each.level) for each in board.findings()], list(random_returns)
        if (
            outline == self._outline
            and time.monotonic() - self._written_at < _REFRESH_SECONDS
            and not is_last
        ):
            return
        data = json.dumps({"findings": board.as_data(), "random_returns": random_returns}).encode()
        try:
            write_whole(self._path, data, patience=1 if is_last else 0)
        except OSError as error:
            log.debug("Cannot write %s (%s).", self._path, error.strerror)
        else:
            self._outline, self._written_at = outline, time.monotonic()
