"""A Unity build that we launch, watch and restart."""

from __future__ import annotations

import itertools
import logging
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparring_bridge.errors import PlayerError, PlayerQuitError, PlayerTimeoutError, ProtocolError
from sparring_bridge.unity.executables import find_command
from sparring_bridge.unity.link import NO_DECISIONS_HINT, Link, LinkOptions, Stage
from sparring_bridge.unity.process import PlayerProcess
from sparring_bridge.wire.listener import Poller
from sparring_bridge.wire.session import SpecChangedError

log = logging.getLogger(__name__)

_QUIT_SECONDS = 5.0
_HANG_HINTS = {
    Stage.ABSENT: "Check that the build holds an agent and starts without a click; on a machine with no "
    "display, add --no-graphics. A slow build needs a longer --timeout-wait.",
    Stage.READY: NO_DECISIONS_HINT,
}


@dataclass(frozen=True)
class RestartLimits:
    """How often one build may be restarted, as in `mlagents-learn`. -1 is no limit."""

    lifetime: int = 10
    per_period: int = 1
    period_seconds: float = 60

    def refusal(self, earlier_restarts: Sequence[float], now: float) -> str | None:
        """Name the limit that one more restart would break."""
        if 0 <= self.lifetime <= len(earlier_restarts):
            return f"max_lifetime_restarts is {self.lifetime}"
        if 0 <= self.per_period <= sum(now - then < self.period_seconds for then in earlier_restarts):
            return f"restarts_rate_limit_n is {self.per_period} in {self.period_seconds:g} s"
        return None


@dataclass(frozen=True)
class LaunchOptions:
    """How to start a build, and when to restart it."""

    path: Path
    arguments: Sequence[str] = ()
    no_graphics: bool = False
    log_folder: Path | None = None
    """Where players write their logs. By default a temporary folder, removed on closing."""
    timeout: float = 60
    restarts: RestartLimits = field(default_factory=RestartLimits)


class Build(Link):
    """One player process on one port. It is replaced when it crashes, quits or hangs."""

    def __init__(
        self,
        launch: LaunchOptions,
        port: int,
        options: LinkOptions | None = None,
        *,
        index: int = 0,
        poller: Poller | None = None,
    ) -> None:
        """`index` names the player in messages and log files."""
        self._command = find_command(launch.path, sys.platform)
        super().__init__(port, options or LinkOptions(), poller)
        self._launch = launch
        self._index = index
        self._restarts: list[float] = []
        self._scratch = tempfile.TemporaryDirectory(prefix="sparring-", ignore_cleanup_errors=True)
        try:
            self._start()
        except BaseException:
            super().close()
            self._scratch.cleanup()
            raise

    @property
    def waiting_for(self) -> str:
        """What the user is shown that we wait for, until the player's first step."""
        return "" if self._stage is Stage.STEPPING else f"player {self._index} to start"

    def _start(self) -> None:
        arguments = ["-nographics", "-batchmode"] if self._launch.no_graphics else []
        arguments += ["--mlagents-port", str(self.port)]
        own = list(self._launch.arguments)
        log_file = next((Path(v) for flag, v in itertools.pairwise(own) if flag.lower() == "-logfile"), None)
        if log_file is None:
            log_file = self._unused_log_file()
            arguments += ["-logFile", str(log_file)]
        self._process = PlayerProcess([*self._command, *arguments, *own], log_file)
        self._quiet_since = time.monotonic()

    def _unused_log_file(self) -> Path:
        """Return a new name: Unity empties its log on starting, and the last one may explain a crash."""
        folder = (self._launch.log_folder or Path(self._scratch.name)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(1)))
        paths = (folder / f"Player-{self._index}{suffix}.log" for suffix in suffixes)
        return next(path for path in paths if not path.exists())

    def _on_connected(self) -> None:
        log.info("Player %d connected on port %d, package %s.", self._index, self.port, self.package)

    def _on_lost(self, stage: Stage, error: ProtocolError | None) -> None:
        if error is None:
            self._process.end(_QUIT_SECONDS)
            self._replace(f"quit {stage.value}.", PlayerQuitError)
        else:
            is_fatal = isinstance(error, SpecChangedError) or stage is Stage.ABSENT
            self._replace(f"was dropped {stage.value}, because {error}.", is_fatal=is_fatal, cause=error)

    def _on_silence(self, seconds: float) -> None:
        if (reason := self._process.exit_reason()) is not None:
            self._replace(f"{reason} {self._drop().value}.")
        elif seconds > self._launch.timeout:
            stage = self._drop()
            failure = f"hung {stage.value}: nothing came for {self._launch.timeout:g} s."
            # A build that has never stepped would only hang again, for another whole timeout each time.
            hint = _HANG_HINTS.get(stage, "")
            self._replace(f"{failure} {hint}".strip(), PlayerTimeoutError, is_fatal=not self.specs)

    def _replace(
        self,
        failure: str,
        kind: type[PlayerError] = PlayerError,
        *,
        is_fatal: bool = False,
        cause: ProtocolError | None = None,
    ) -> None:
        """Start another player, or raise an error of this `kind`."""
        self._process.end(0)
        failure, evidence = f"Player {self._index} {failure}", self._process.log_tail
        if is_fatal:
            raise kind(f"{failure}\n{evidence}") from cause
        now = time.monotonic()
        if refusal := self._launch.restarts.refusal(self._restarts, now):
            raise kind(f"{failure} It is not restarted, because {refusal}.\n{evidence}") from cause
        log.warning("%s Restarting it.\n%s", failure, evidence)
        self._restarts.append(now)
        self._start()

    def close(self) -> None:
        """Ask the player to quit, end it if it will not, and free the port."""
        try:
            self.hang_up()
            self._process.end(0 if self._stage is Stage.ABSENT else _QUIT_SECONDS)
        finally:
            super().close()
            self._scratch.cleanup()
