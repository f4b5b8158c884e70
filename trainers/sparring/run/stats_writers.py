"""Plugins that are given each summary, to send it to a file or to a service such as Weights & Biases."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from sparring.checkpoints.folder import run_path
from sparring.run import official_writers
from sparring.run.callback import Callback
from sparring.run.summary import Summary
from sparring.settings import BehaviorSettings, RunSettings, SettingsError
from sparring_bridge.errors import suggest

if TYPE_CHECKING:
    from sparring.run.trainer import BehaviorTrainer

log = logging.getLogger(__name__)

GROUP = "sparring.stats_writers"
CHOICE = "SPARRING_STATS_WRITERS"
"""The environment variable that names the writers to use. Without it, all that are installed are used."""
_MOST_WAITING = 1000  # summaries, for one writer
_QUIET_SECONDS, _CLOSING_SECONDS = 3.0, 60.0


@dataclass(frozen=True)
class RunInfo:
    """What a stats writer is told about its run."""

    run_id: str
    folder: Path
    settings: dict[str, Any]
    """All that `configuration.yaml` holds, as plain data."""
    is_resumed: bool


class StatsWriter:
    """The base of a plugin. An entry point in `sparring.stats_writers` names the class.

    A writer is made once the run has begun. It has a thread of its own, so it may wait for a network.
    """

    def __init__(self, run: RunInfo) -> None:
        self.run = run

    def write(self, behavior: str, step: int, stats: Mapping[str, float]) -> None:
        """Take one summary's numbers, by TensorBoard tag."""

    def fail(self, error: BaseException) -> None:
        """Hear that an error has ended the run. `close` follows."""

    def close(self) -> None:
        """Finish. The run has been saved by now, however it ended."""


class _Adapter(Protocol):
    """A plugin of either kind."""

    def add_behavior(self, name: str, settings: BehaviorSettings) -> None: ...
    def add_summary(self, behavior: str, step: int, summary: Summary) -> None: ...
    def close(self, error: BaseException | None) -> None: ...


class _OwnAdapter:
    def __init__(self, make: Callable[[RunInfo], StatsWriter], settings: RunSettings) -> None:
        choice = settings.checkpoint_settings
        folder = run_path(choice.results_dir, choice.run_id).absolute()
        self._writer = make(RunInfo(choice.run_id, folder, settings.as_dict(), choice.resume))

    def add_behavior(self, name: str, settings: BehaviorSettings) -> None:
        pass

    def add_summary(self, behavior: str, step: int, summary: Summary) -> None:
        self._writer.write(behavior, step, {tag: float(v) for tag, v in summary.scalars().items()})

    def close(self, error: BaseException | None) -> None:
        try:
            if error:
                self._writer.fail(error)
        finally:
            self._writer.close()


class _Plugin(NamedTuple):
    name: str
    make: Callable[[], _Adapter]


class _WriterThread(threading.Thread):
    """Makes one writer and calls it, so that neither its errors nor its delays reach the run."""

    def __init__(self, plugin: _Plugin) -> None:
        super().__init__(name=plugin.name, daemon=True)
        self.missed = 0
        self._make = plugin.make
        self._calls: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
        self._has_failed = False

    def call(self, method: str, *arguments: Any) -> None:
        if method == "add_summary" and self._calls.qsize() >= _MOST_WAITING:
            self.missed += 1
        elif self.is_alive():
            self._calls.put((method, arguments))

    def run(self) -> None:
        try:
            writer = self._make()
        except BaseException as error:  # a plugin may even call sys.exit
            _warn(self.name, "could not start, so the run goes on without it", error)
            return
        method = None
        while method != "close":
            method, arguments = self._calls.get()
            try:
                getattr(writer, method)(*arguments)
            except BaseException as error:
                self.missed += method == "add_summary"
                if method == "close":
                    _warn(self.name, "failed as it closed", error)
                elif not self._has_failed:
                    _warn(self.name, "failed. The run goes on, and gives it the next summary", error)
                self._has_failed = True


def _warn(name: str, what: str, error: BaseException) -> None:
    log.warning("The stats writer '%s' %s. %s: %s", name, what, type(error).__name__, error)


class StatsWriters(Callback):
    """All the plugins of one run. None is made unless the run begins."""

    def __init__(self, plugins: Sequence[_Plugin]) -> None:
        self._threads = [_WriterThread(plugin) for plugin in plugins]
        self._has_begun = False

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Start the writers, if these are the first behaviors."""
        if self._threads and not self._has_begun:
            self._has_begun = True
            log.info("Stats also go to: %s.", ", ".join(thread.name for thread in self._threads))
            for thread in self._threads:
                thread.start()
        for thread in self._threads:
            for trainer in trainers:
                thread.call("add_behavior", trainer.name, trainer.settings)

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Queue it. It must not be changed afterwards."""
        for thread in self._threads:
            thread.call("add_summary", trainer.name, summary.step, summary)

    def close(self, error: BaseException | None) -> None:
        """Let the writers catch up and finish, but not for ever. `error` is what ended the run, if any."""
        threads, start = self._threads if self._has_begun else [], time.monotonic()
        for thread in threads:
            thread.call("close", error)
        for thread in threads:
            thread.join(_QUIET_SECONDS)
            if thread.is_alive():
                log.info("Waiting for the stats writer '%s' to finish.", thread.name)
                thread.join(max(0.0, start + _CLOSING_SECONDS - time.monotonic()))
            if thread.is_alive():
                log.warning("The stats writer '%s' did not finish, and may lack summaries.", thread.name)
            elif thread.missed:
                log.warning("The stats writer '%s' missed %d of the summaries.", thread.name, thread.missed)


@contextlib.contextmanager
def open_stats_writers(settings: RunSettings) -> Iterator[StatsWriters]:
    """Import the installed writers now, before any game waits for it, and close them on leaving."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # both report to their makers otherwise
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    plugins = []
    for entry in _chosen(_installed()):
        is_own = entry.group == GROUP
        try:
            target = entry.load() if is_own else official_writers.load(entry)
        except (Exception, SystemExit) as error:
            _warn(entry.name, f"cannot be loaded from {entry.value}, so it is left out", error)
            continue
        adapter = _OwnAdapter if is_own else official_writers.OfficialAdapter
        plugins.append(_Plugin(entry.name, functools.partial(adapter, target, settings)))
    writers = StatsWriters(plugins)
    with contextlib.ExitStack() as stack:
        stack.push(lambda kind, error, traceback: writers.close(error))
        yield writers


def _installed() -> list[metadata.EntryPoint]:
    """A package that serves both trainers under one name is used once."""
    own = list(metadata.entry_points(group=GROUP))
    taken = {(entry.name, entry.dist and entry.dist.name) for entry in own}
    official = official_writers.installed()
    return own + [entry for entry in official if (entry.name, entry.dist and entry.dist.name) not in taken]


def _chosen(entries: Sequence[metadata.EntryPoint]) -> list[metadata.EntryPoint]:
    if not (choice := os.environ.get(CHOICE, "").strip()):
        return list(entries)
    wanted, names = {name.strip() for name in choice.split(",")} - {""}, [entry.name for entry in entries]
    if unknown := sorted(wanted - {"none", *names}):
        raise SettingsError(
            f"{CHOICE} names '{unknown[0]}', and no such stats writer is installed. "
            f"{suggest(unknown[0], [*names, 'none'])}"
        )
    return [entry for entry in entries if entry.name in wanted]
