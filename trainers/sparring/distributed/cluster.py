"""Joining a Ray cluster, or starting a private one."""

from __future__ import annotations

import contextlib
import importlib.util
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from unittest import mock

from sparring.settings import SettingsError

LOCAL = "local"
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process, however many clusters that starts
_KNOCK_SECONDS = 5
_STORE_BYTES = 2**30  # by default Ray reserves 30% of the memory


@contextlib.contextmanager
def privately() -> Iterator[None]:
    """Make any Ray node that starts meanwhile listen on loopback alone, and speak to nothing else."""
    switches = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, switches),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # read when Ray was imported
        # With no dashboard, this process only gathers usage statistics. Even when those are off, it asks
        # the metadata addresses of three clouds where it is, and Ray has no setting against that.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextlib.contextmanager
def joined(address: str, workers: int | None) -> Iterator[None]:
    """Be connected for a while. A program's own connection is used as it is, and left open."""
    if importlib.util.find_spec("ray") is None:
        raise SettingsError("--ray needs Ray. Install Sparring's 'ray' extra.")
    is_local = address.strip().lower() == LOCAL
    with contextlib.ExitStack() as stack:
        if is_local and "RAY_AUTH_MODE" not in os.environ:  # loopback is open to the machine's other users
            keys = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": _TOKEN}
            stack.enter_context(mock.patch.dict(os.environ, keys))
        import ray

        if not ray.is_initialized():
            options: dict[str, object] = {"log_to_driver": False, "logging_level": logging.ERROR}
            if is_local:
                stack.enter_context(privately())
                cpus = max(os.cpu_count() or 1, workers or 0)
                options |= {"num_cpus": cpus, "include_dashboard": False, "object_store_memory": _STORE_BYTES}
            else:
                _knock(address)
            stack.callback(ray.shutdown)
            on_terminate = signal.getsignal(signal.SIGTERM)
            try:
                ray.init(LOCAL if is_local else address, **options)  # type: ignore[arg-type]
            except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise SettingsError(f"--ray {address}: Ray could not connect. {error}") from None
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)  # Ray's own would exit without saving
        yield


def _knock(address: str) -> None:
    """Ray would try a wrong address for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise SettingsError(f"--ray {address}: give 'local', 'auto', or the head's HOST:PORT.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _KNOCK_SECONDS).close()
    except OSError as error:
        raise SettingsError(
            f"--ray {address}: nothing answers there ({error}). Start a cluster with 'ray start --head', "
            "or use --ray local."
        ) from None
