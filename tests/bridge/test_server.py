"""The server on grpcio's private and public interfaces, and where it listens."""

import contextlib
import logging
import socket
import subprocess
import sys
import types

import psutil
import pytest
from grpc._cython import cygrpc

from sparring_bridge.errors import PlayerError
from sparring_bridge.unity import Editor
from sparring_bridge.wire import completion_queue, server
from sparring_bridge.wire.listener import ThreadedPoller
from tests.support.data import ROOT
from tests.support.wire import PATIENCE, Caller, Play, next_steps, serve_until, step_request, zeros_for

BRAIN = {"action_spec": {"continuous": 1}}


@pytest.fixture
def fresh_choice(monkeypatch):
    monkeypatch.delenv("SPARRING_GRPC", raising=False)
    server._find_fast_poller.cache_clear()
    yield
    server._find_fast_poller.cache_clear()


def test_the_fast_path_is_the_default_and_a_variable_chooses(fresh_choice, monkeypatch):
    assert isinstance(server.make_poller(), completion_queue.CompletionQueuePoller)
    monkeypatch.setenv("SPARRING_GRPC", "public")
    assert isinstance(server.make_poller(), ThreadedPoller)
    monkeypatch.setenv("SPARRING_GRPC", "quick")
    with pytest.raises(PlayerError, match="private or public"):
        server.make_poller()


@pytest.mark.parametrize(
    ("name", "replacement"),
    [
        ("CompletionQueue", None),
        ("CompletionType", None),
        ("ReceiveMessageOperation", None),
        ("SendStatusFromServerOperation", None),
        ("Server", lambda options, xds, new_argument: None),
        ("SendMessageOperation", lambda data, flags: cygrpc.SendMessageOperation(b"", flags)),
    ],
)
def test_the_public_path_takes_over_when_a_private_name_changes(fresh_choice, monkeypatch, name, replacement):
    names = {key: value for key, value in {**vars(cygrpc), name: replacement}.items() if value is not None}
    monkeypatch.setattr(completion_queue, "cygrpc", types.SimpleNamespace(**names))
    with Editor(0) as editor:
        Play(editor.port)
        editor.send(zeros_for(editor, next_steps(editor)))
        assert next_steps(editor).steps
    assert isinstance(server.make_poller(), ThreadedPoller)
    monkeypatch.setenv("SPARRING_GRPC", "private")
    with pytest.raises(PlayerError, match="does not work with this grpcio"):
        server.make_poller()


def test_without_the_private_module_a_program_runs_and_can_end_with_a_call_open(monkeypatch):
    monkeypatch.delenv("SPARRING_GRPC", raising=False)
    program = """
import sys, grpc._channel, grpc._server  # these keep the module, as they would under a new name
del sys.modules["grpc._cython"].cygrpc
sys.modules["grpc._cython.cygrpc"] = None
from sparring_bridge.unity import Editor
from tests.support.wire import Play, next_steps
editor = Editor(0)
Play(editor.port)
print(len(next_steps(editor).steps), "sparring_bridge.wire.completion_queue" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True, timeout=PATIENCE)
    assert output.split() == ["1", "False"]


def hide_sockets(monkeypatch, *, of_everyone):
    def denied(kind):
        raise psutil.AccessDenied

    monkeypatch.setattr(psutil.Process, "net_connections", lambda self, kind: [])
    if of_everyone:
        monkeypatch.setattr(psutil, "net_connections", denied)


@pytest.mark.parametrize("of_everyone", [False, True])
def test_play_after_a_crash_is_served_where_sockets_are_hidden(monkeypatch, of_everyone):
    hide_sockets(monkeypatch, of_everyone=of_everyone)
    with Editor(0) as editor:
        with Caller(editor) as crashing:
            crashing.connect()
            crashing.exchange(step_request([{}], brain=BRAIN))
        with Caller(editor) as restarted:
            assert [reply.header.status for reply in restarted.connect()] == [200, 200]
            assert restarted.exchange(step_request([{}], brain=BRAIN)).header.status == 200


def test_a_playing_editor_keeps_its_place_where_sockets_are_hidden(monkeypatch, caplog):
    hide_sockets(monkeypatch, of_everyone=True)
    with Editor(0) as editor:
        first = Play(editor.port)
        editor.send(zeros_for(editor, next_steps(editor)))
        second = Play(editor.port)
        serve_until(editor, lambda: not second.is_alive())
        assert second.error and first.is_alive() and "takes its place" not in caplog.text


def accepts(host, port):
    with contextlib.suppress(ConnectionRefusedError), socket.create_connection((host, port)):
        return True
    return False


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has one loopback address")
def test_the_editor_is_awaited_on_the_given_address_alone(caplog):
    with Editor(0) as editor:
        assert accepts("127.0.0.1", editor.port) and not accepts("127.0.0.2", editor.port)
    with Editor(0, host="127.0.0.2") as editor, Caller(editor, "127.0.0.2") as unity:
        assert unity.connect()[0].header.status == 200 and not accepts("127.0.0.1", editor.port)
    assert "password" not in caplog.text


def test_an_address_that_others_can_reach_is_warned_of(monkeypatch, caplog):
    """The server itself stays on loopback here."""
    monkeypatch.setattr("sparring_bridge.unity.link.Server", lambda port, poller, host: server.Server(port))
    with Editor(0, host="0.0.0.0"):
        (warning,) = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert "0.0.0.0" in warning.message and "no password" in warning.message


@pytest.mark.parametrize("host", ["", "localhost", "127.0.0.1:5004", "127.1"])
def test_what_is_not_an_address_is_refused(host):
    with pytest.raises(PlayerError, match="Give an IPv4 address"):
        Editor(0, host=host)
