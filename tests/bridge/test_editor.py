import logging
import socket

import pytest

from sparring_bridge.errors import PlayerError
from sparring_bridge.side_channel.samplers import Constant
from sparring_bridge.unity import Editor, LinkOptions
from tests.support.wire import Caller, Play, next_steps, serve_until, step_request, vector, zeros_for

BRAIN = {"action_spec": {"continuous": 1}}


@pytest.fixture
def editor(caplog):
    caplog.set_level(logging.INFO)
    with Editor(0, LinkOptions(max_request_bytes=10_000), pause_seconds=0.1) as editor:
        yield editor


def stop(editor, play):
    play.player.stop()
    ticks = []
    while not any(tick.disconnected for tick in ticks):
        ticks.append(editor.receive(1))
        editor.send(zeros_for(editor, ticks[-1]))
    play.join(10)
    return ticks[-1]


def test_a_pause_is_named_and_outlasted(editor, caplog):
    with Caller(editor) as unity:
        unity.connect()
        unity.exchange(step_request([{}], brain=BRAIN))
        serve_until(editor, lambda: "it is paused" in caplog.text)
        assert "paused" in editor.waiting_for
        assert unity.exchange(step_request([{}])).header.status == 200


def test_a_scene_that_never_asks_is_explained(editor, caplog):
    with Caller(editor) as unity:
        unity.connect()
        serve_until(editor, lambda: "no agent has asked" in caplog.text)
    assert "Decision Requester" in caplog.text


def test_play_can_be_stopped_and_pressed_again_and_gets_the_parameters_again(editor):
    editor.set_parameter("level", Constant(4))
    for _ in range(2):
        play = Play(editor.port, "sensors")
        editor.send(zeros_for(editor, next_steps(editor)))
        tick = next_steps(editor)
        assert [stat.value for stat in tick.stats] == [4]
        editor.send(zeros_for(editor, tick))
        assert stop(editor, play).abandoned == (0,)
        assert not play.is_alive() and "Play" in editor.waiting_for


def test_a_changed_scene_is_refused_by_its_difference_and_the_old_one_is_taken_back(editor, caplog):
    play = Play(editor.port, "match")
    editor.send(zeros_for(editor, next_steps(editor)))
    stop(editor, play)
    changed = Play(editor.port, "match", continuous=2)
    serve_until(editor, lambda: not changed.is_alive())
    assert "(vector, 4) and is now 'VectorSensor_size5' (vector, 5)" in caplog.text
    assert "were 1 continuous and discrete branches [3] and are now 2 continuous" in caplog.text
    Play(editor.port, "match")
    assert next_steps(editor).steps


def test_a_second_client_is_turned_away_and_the_first_goes_on(editor, caplog):
    first = Play(editor.port)
    editor.send(zeros_for(editor, next_steps(editor)))
    second = Play(editor.port)
    serve_until(editor, lambda: not second.is_alive())
    assert caplog.text.count("another Unity is already connected") == 1 and second.error
    exchanges = first.player.exchanges
    serve_until(editor, lambda: first.player.exchanges > exchanges + 5)
    assert not first.player.faults


def test_an_editor_that_crashed_does_not_block_the_next(editor, caplog):
    with Caller(editor) as crashing:
        crashing.connect()
        crashing.exchange(step_request([{}], brain=BRAIN))
    serve_until(editor, lambda: "went away without a goodbye" in caplog.text)
    Play(editor.port)
    assert next_steps(editor).steps


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (b"\xff\xff\xff", "not an ML-Agents message"),
        (bytes(10_001), "over the limit of 10,000"),
        (step_request([{}], "Other?team=0"), "without its behavior parameters"),
        (step_request([{"id": 3, "observations": [vector(1, 2)]}]), "agent 3 of 'B?team=0' sent 2 values"),
        (
            step_request([{"observations": [{"shape": [2**30]}]}], "C?team=0", BRAIN),
            "the limit is 4 dimensions",
        ),
    ],
    ids=["garbage", "oversized", "unannounced", "ragged", "huge shape"],
)
def test_a_bad_message_ends_that_play_with_one_error(editor, caplog, message, complaint):
    with Caller(editor) as unity:
        unity.connect()
        unity.exchange(step_request([{}], brain=BRAIN))
        assert unity.exchange(message).header.status == 400
    (error,) = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert complaint in error
    Play(editor.port)
    assert next_steps(editor).steps


def test_a_port_in_use_is_named_and_a_closed_one_is_free_at_once():
    with Editor(0) as first:
        Play(first.port)
        next_steps(first)
        with pytest.raises(PlayerError, match=rf"port {first.port} .*--base-port"):
            Editor(first.port)
    with Editor(first.port), socket.create_connection(("127.0.0.1", first.port)):
        pass


def test_the_first_play_can_be_given_a_deadline():
    with (
        Editor(0, first_play_timeout=0.05) as editor,
        pytest.raises(PlayerError, match="Nobody pressed Play"),
    ):
        editor.receive(0.1)
