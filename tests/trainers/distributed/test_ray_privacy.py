"""`--ray local` refuses a Ray that it cannot keep to loopback. No test here starts Ray."""

from unittest import mock

import pytest
import ray

from sparring.distributed import cluster
from tests.support.commands import sparring


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    """Takes the place of all that would start Ray or look up this machine's address."""
    fake = mock.Mock()
    monkeypatch.setattr(ray, "init", fake.init)
    monkeypatch.setattr(ray, "shutdown", fake.shutdown)
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "127.0.0.1")
    return fake


def refusal():
    message = sparring("learn", "--mock=xor", "--ray=local").refusal
    assert "cannot keep Ray" in message and "leave out --ray" in message
    return message


@pytest.mark.parametrize(
    "name", ["ray._private.ray_constants.ENABLE_RAY_CLUSTER", "ray._private.node.Node.start_api_server"]
)
def test_a_ray_without_a_patched_name_is_not_started(stand_in, monkeypatch, name):
    monkeypatch.delattr(name)
    assert "lacks a switch" in refusal() and not stand_in.init.called


def test_a_ray_that_would_take_a_network_address_is_not_started(stand_in, monkeypatch):
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "192.0.2.7")
    assert "would listen on 192.0.2.7" in refusal() and not stand_in.init.called


def test_a_ray_without_tokens_is_not_started(stand_in, monkeypatch):
    monkeypatch.setattr(ray, "__version__", "2.51.1")
    assert "no token" in refusal() and not stand_in.init.called


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "::ffff:192.0.2.7"])
def test_a_ray_that_listens_elsewhere_all_the_same_is_stopped(stand_in, monkeypatch, host):
    programs_own = {("0.0.0.0", 80)}
    listening = [programs_own, {*programs_own, ("::ffff:127.0.0.1", 7), (host, 6379)}]
    monkeypatch.setattr(cluster, "_listening_addresses", mock.Mock(side_effect=listening))
    assert f"listened on {host}, port 6379" in refusal() and stand_in.shutdown.called


def test_a_ray_that_never_calls_the_patched_method_is_stopped(stand_in):
    assert "API server" in refusal() and stand_in.shutdown.called
