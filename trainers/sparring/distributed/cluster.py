"""Joining a Ray cluster, or starting a private one."""

from __future__ import annotations

import contextlib
import importlib.util
import ipaddress
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Any
from unittest import mock

import psutil

from sparring.settings import SettingsError

LOCAL = "local"
_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process, however many clusters that starts
_CONNECT_SECONDS = 5
_FIRST_WITH_TOKENS = 2, 52
_STORE_BYTES = 2**30  # by default Ray reserves 30% of the memory


class NotPrivateError(SettingsError):
    """The installed Ray cannot be kept to loopback."""

    def __init__(self, reason: str) -> None:
        import ray

        super().__init__(
            f"--ray local cannot keep Ray {ray.__version__} private to this machine: {reason}. Install a Ray "
            "from 2.52 to 2.61, leave out --ray, or start a cluster yourself and give its address."
        )


@contextlib.contextmanager
def privately() -> Iterator[None]:
    """Make any Ray node that starts meanwhile listen on loopback alone, and contact nothing else.

    Ray has no public setting for either, so this patches two private names. It raises `NotPrivateError`
    if one is gone, or if the node would still take an address that other machines can reach.
    """
    import ray

    switches = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict(os.environ, switches))
        try:
            # Ray read the first of those switches when it was imported.
            patches.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # With no dashboard, the API server only gathers usage statistics. Even when those are off,
            # it asks the metadata addresses of three clouds where it is.
            patches.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
            address = ray.util.get_node_ip_address()
        except (ImportError, AttributeError):
            raise NotPrivateError("it lacks a switch that Sparring sets") from None
        if not _is_loopback(address):
            raise NotPrivateError(f"it would listen on {address}")
        yield


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return address == "localhost"


def _listening_addresses() -> set[tuple[str, int]]:
    """Return each host and port on which this process or one of its descendants listens."""
    found = set()
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.Error):  # it has ended, or is another user's
            sockets = process.net_connections("tcp")
            found |= {(each.laddr[0], each.laddr[1]) for each in sockets if each.status == psutil.CONN_LISTEN}  # type: ignore[misc]
    return found


@contextlib.contextmanager
def _local_cluster(workers: int | None) -> Iterator[None]:
    """Start a private cluster, and end it at once if it turns out not to be private."""
    import ray

    if tuple(map(int, ray.__version__.split(".")[:2])) < _FIRST_WITH_TOKENS:
        raise NotPrivateError("it has no token authentication")
    cpus, before = max(os.cpu_count() or 1, workers or 0), _listening_addresses()
    options = {"num_cpus": cpus, "include_dashboard": False, "object_store_memory": _STORE_BYTES}
    with privately(), _connected(LOCAL, **options):
        for host, port in sorted(_listening_addresses() - before):
            if not _is_loopback(host):
                raise NotPrivateError(f"it listened on {host}, port {port}, and was stopped")
        if not ray._private.node.Node.start_api_server.called:  # type: ignore[attr-defined]
            raise NotPrivateError("it went around the switch that keeps its API server off, and was stopped")
        yield


@contextlib.contextmanager
def _connected(address: str, **options: Any) -> Iterator[None]:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise SettingsError(f"--ray {address}: Ray could not connect. {error}") from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own would exit without saving
        yield
    finally:
        ray.shutdown()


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
            if not is_local:
                _require_reachable(address)
            stack.enter_context(_local_cluster(workers) if is_local else _connected(address))
        yield


def _require_reachable(address: str) -> None:
    """Refuse an address where nothing listens. Ray would keep trying it for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise SettingsError(f"--ray {address}: give 'local', 'auto', or the head's HOST:PORT.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise SettingsError(
            f"--ray {address}: nothing answers there ({error}). Start a cluster with 'ray start --head', "
            "or use --ray local."
        ) from None
