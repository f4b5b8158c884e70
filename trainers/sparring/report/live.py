"""Keeping a run's report up to date while it trains."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from sparring.files import PATIENCE_SECONDS, write_whole
from sparring.report.page import State, report_page
from sparring.report.runs import Run
from sparring.run.callback import Callback

log = logging.getLogger(__name__)

CPU_SHARE = 0.01
"""The most of one core that rewriting the page may take."""
_LEAST_PAUSE_SECONDS = 3.0
_HEARTBEAT_SECONDS = 30.0  # a page that is not rewritten for long means that the run was killed


class LiveReport(Callback, contextlib.AbstractContextManager["LiveReport"]):
    """Rewrites the page in a thread, so that the game never waits for the disk, and once more on leaving."""

    def __init__(self, path: Path, read_runs: Callable[[], Sequence[Run]]) -> None:
        self.is_finished = False
        """Set it before leaving, if the run got to its end."""
        self.written: str | None = None
        """The page's path, once the last page is written."""
        self._path, self._read_runs = path, read_runs
        self._thread = threading.Thread(target=self._keep_writing, name="report", daemon=True)
        self._has_changed, self._has_ended = threading.Event(), threading.Event()
        self._pause = _LEAST_PAUSE_SECONDS
        self._has_warned = False

    def begin(self) -> None:
        """Write the first page. Until then the folder is left alone, since the run may yet be refused."""
        if self._thread.ident is None:
            if self._write_live():
                log.info("To follow the run, open %s in a browser.", self._path)
            self._thread.start()

    def note_change(self) -> None:
        """Have the page rewritten soon."""
        self._has_changed.set()

    def on_behaviors(self, trainers: object) -> None:
        """Begin, since the run has now been saved."""
        self.begin()

    def on_summary(self, trainer: object, summary: object) -> None:
        """Note a change."""
        self.note_change()

    def _keep_writing(self) -> None:
        last_cost = 0.0
        while not self._has_ended.wait(self._pause):
            self._has_changed.wait(_HEARTBEAT_SECONDS)
            self._has_changed.clear()
            if not self._has_ended.is_set():
                start = time.thread_time()
                self._write_live()
                # By the cheaper of two, since a single page may pay for an import.
                costs = last_cost, (last_cost := time.thread_time() - start)
                self._pause = max(_LEAST_PAUSE_SECONDS, min(costs) / CPU_SHARE)

    def _write_live(self) -> bool:
        try:
            self._write("training", patience=0)
        except OSError:  # a full disk is told of by the next save, and a browser soon lets go of the file
            return False
        except Exception as error:
            if not self._has_warned:
                log.warning("The report cannot be kept up to date (%r). Training goes on.", error)
            self._has_warned = True
            return False
        return True

    def _write(self, state: State, patience: float) -> None:
        page = report_page(self._read_runs(), state, self._pause + _HEARTBEAT_SECONDS)
        write_whole(self._path, page, patience)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._thread.ident is None:
            return
        self._has_ended.set()
        self._has_changed.set()
        self._thread.join()
        has_failed = kind is not None and issubclass(kind, Exception)
        try:
            self._write(
                "failed" if has_failed else "finished" if self.is_finished else "stopped", PATIENCE_SECONDS
            )
            self.written = str(self._path)
        except Exception as error:
            if kind is None:
                log.warning(
                    "The run is saved, but not its report (%s). 'sparring report' can write it.", error
                )
