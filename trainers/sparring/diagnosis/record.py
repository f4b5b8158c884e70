"""`run_logs/diagnosis.json`, which the report draws."""

from __future__ import annotations

import json
import logging
import time
from pathlib import Path

from sparring.diagnosis.board import Board
from sparring.files import write_whole

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 2.0  # writing waits for the disk, and a quick game has many summaries in a second


class DiagnosisFile:
    """Is written at once when the findings change, and now and then for their latest numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._outline: object = None
        self._written_at = 0.0

    def write(self, board: Board, *, is_last: bool = False) -> None:
        """A failure is left for the next call to mend."""
        outline = [(each.behavior, each.code, each.level) for each in board.findings()]
        if (
            outline == self._outline
            and time.monotonic() - self._written_at < _REFRESH_SECONDS
            and not is_last
        ):
            return
        data = json.dumps({"findings": board.as_data()}).encode()
        try:
            write_whole(self._path, data, patience=1 if is_last else 0)
        except OSError as error:
            log.debug("Cannot write %s (%s).", self._path, error.strerror)
        else:
            self._outline, self._written_at = outline, time.monotonic()
