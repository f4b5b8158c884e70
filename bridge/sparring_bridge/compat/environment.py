"""`UnityEnvironment`: a build or the editor, for a script that steps it."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from pathlib import Path

from sparring_bridge.compat.base_env import ActionTuple, BaseEnv, BehaviorSpec, DecisionSteps, TerminalSteps
from sparring_bridge.compat.exception import (
    UnityEnvironmentException,
    UnityWorkerInUseException,
    official_exceptions,
    require_distinct_ids,
)
from sparring_bridge.core.versions import COMMUNICATION_VERSION, format_version
from sparring_bridge.errors import PlayerError, PlayerTimeoutError, PortInUseError, ProtocolError
from sparring_bridge.side_channel import SideChannel
from sparring_bridge.unity import Build, Editor, LaunchOptions, LinkOptions, RestartLimits
from sparring_bridge.unity.link import NO_DECISIONS_HINT, Link, Stage
from sparring_bridge.wire.messages import EDITOR_PORT
from sparring_bridge.wire.server import LOOPBACK

# The original imports the others too, and scripts take them from it.
__all__ = ["ActionTuple", "BaseEnv", "BehaviorSpec", "DecisionSteps", "TerminalSteps", "UnityEnvironment"]

log = logging.getLogger(__name__)


class _ScriptedEditor(Editor):
    """Raises where a trainer would tell the user and wait."""

    def _on_lost(self, stage: Stage, error: ProtocolError | None) -> None:
        if error:
            raise PlayerError(f"Ended this Play, because {error}.") from error
        super()._on_lost(stage, error)

    def _on_silence(self, seconds: float) -> None:
        super()._on_silence(seconds)
        if self._stage is not Stage.ABSENT and seconds > self._first_play_timeout:
            self._quiet_since = time.monotonic()  # the next step waits as long again
            hint = "If it is paused, step again." if self._stage is Stage.STEPPING else NO_DECISIONS_HINT
            raise PlayerTimeoutError(
                f"Unity sent nothing within the timeout_wait of {self._first_play_timeout:g} s. {hint}"
            )


class UnityEnvironment(BaseEnv):
    """A build, or without `file_name` the editor."""

    API_VERSION = format_version(COMMUNICATION_VERSION)
    DEFAULT_EDITOR_PORT, BASE_ENVIRONMENT_PORT = EDITOR_PORT, EDITOR_PORT + 1

    def __init__(
        self,
        file_name: str | None = None,
        worker_id: int = 0,
        base_port: int | None = None,
        seed: int = 0,
        no_graphics: bool = False,
        no_graphics_monitor: bool = False,
        timeout_wait: float = 60,
        additional_args: Sequence[str] | None = None,
        side_channels: Sequence[SideChannel] | None = None,
        log_folder: str | None = None,
        num_areas: int = 1,
        *,
        listen: str = LOOPBACK,
        wait: bool = True,
    ) -> None:
        """Start the build, and wait for Unity to connect. With `wait=False`, the first `reset` waits.

        `listen` is the address at which the editor is awaited, for a trainer in Docker or WSL.
        """
        require_distinct_ids(side_channels or ())
        options = LinkOptions(seed, num_areas, None, side_channels or ())
        if file_name is None:
            if worker_id:
                raise UnityEnvironmentException(
                    "The editor has no worker_id. Leave it at 0, or give a file_name."
                )
            for_builds = {
                "no_graphics": no_graphics,
                "no_graphics_monitor": no_graphics_monitor,
                "additional_args": additional_args,
                "log_folder": log_folder,
            }
            if unused := [name for name, value in for_builds.items() if value]:
                log.warning("These arguments do not apply to the editor: %s.", ", ".join(unused))
        elif listen != LOOPBACK:
            raise UnityEnvironmentException(
                "listen is for the editor. A build runs on this machine: leave it out."
            )
        if base_port is None:
            base_port = self.DEFAULT_EDITOR_PORT if file_name is None else self.BASE_ENVIRONMENT_PORT
        link: Link
        try:
            if file_name is None:
                link = _ScriptedEditor(base_port, options, host=listen, first_play_timeout=timeout_wait)
            else:
                is_headless = no_graphics or (no_graphics_monitor and worker_id != 0)
                logs = Path(log_folder) if log_folder else None
                # A script would not notice a restart, and would take new episodes for the old ones.
                launch = LaunchOptions(
                    Path(file_name), additional_args or (), is_headless, logs, timeout_wait, RestartLimits(0)
                )
                link = Build(launch, base_port + worker_id, options, index=worker_id)
        except PortInUseError:
            raise UnityWorkerInUseException(worker_id, base_port + worker_id) from None
        super().__init__(link)
        if wait and (file_name is not None or base_port):  # nobody has told the editor a port that was drawn
            try:
                with official_exceptions():
                    link.wait_for_hello()
            except BaseException:
                self.close()
                raise
