"""The ways in which the ML-Agents protocol misleads, each over a real socket."""

import struct
from uuid import UUID

import numpy as np
import psutil
import pytest

from sparring_bridge import Actions, ActionSpec, BehaviorKey, SparringError
from sparring_bridge.side_channel import OutgoingMessage, SideChannel
from sparring_bridge.side_channel.built_in import Aggregation, Stat
from sparring_bridge.unity import Editor, LinkOptions
from sparring_bridge.wire import messages
from tests.support.wire import Caller, Play, hello, next_steps, step_request, vector, zeros_for

KEY = BehaviorKey("B")
TWO_CONTINUOUS = {"action_spec": {"continuous": 2}}


@pytest.fixture
def editor():
    with Editor(0) as editor:
        yield editor


@pytest.fixture
def unity(editor):
    with Caller(editor) as caller:
        yield caller


def answered(future):
    return messages.Envelope.FromString(future.result(10)).input.step


def continuous(rows):
    return Actions(np.float32(rows), np.zeros((len(rows), 0), np.int64))


@pytest.mark.parametrize(
    ("package", "protocol", "claimed"), [("1.0.8", "1.0.0", "0.20.0"), ("3.0.0-exp.1", "1.5.0", "1.1.0")]
)
def test_the_version_claimed_is_one_that_the_package_accepts(unity, package, protocol, claimed):
    welcome = unity.exchange(hello(package, protocol)).input.welcome
    assert (welcome.package_version, welcome.communication_version) == (claimed, protocol)


def test_another_major_protocol_is_refused_although_unity_would_go_on(unity, caplog):
    assert unity.exchange(hello("5.0.0", "2.0.0")).header.status == 400
    assert "speaks protocol 2.0.0" in caplog.text


@pytest.mark.parametrize(
    ("package", "shape", "order", "override"),
    [
        ("1.0.8", (2, 4, 3), (1, 2, 0), None),
        ("2.0.1", (2, 4, 3), (1, 2, 0), None),
        ("3.0.0", (3, 2, 4), (1, 2, 0), None),
        ("4.0.0", (3, 2, 4), (1, 2, 0), None),
        ("4.0.1", (3, 2, 4), (0, 1, 2), None),
        ("4.0.0", (3, 2, 4), (0, 1, 2), True),
    ],
)
def test_raw_images_are_read_as_they_lie_and_not_as_they_are_labelled(package, shape, order, override):
    image = np.fromfunction(lambda c, h, w: 100 * c + 10 * h + w, (3, 2, 4), dtype=np.float32)
    observation = {"shape": shape, "floats": {"data": image.transpose(order).tobytes()}}
    with Editor(0, LinkOptions(channels_first=override)) as editor, Caller(editor) as unity:
        unity.connect(package=package)
        _held = unity.begin(step_request([{"observations": [observation]}], brain=TWO_CONTINUOUS))
        np.testing.assert_array_equal(next_steps(editor).steps[KEY].observations[0][0], image)


def test_actions_go_by_position_to_entries_that_are_not_done_and_an_id_can_come_twice(editor, unity):
    unity.connect()
    entries = [{"id": 4, "done": True, "reward": 1}, {"id": 9}, {"id": 4, "reward": 0.5}]
    future = unity.begin(step_request(entries, brain=TWO_CONTINUOUS))
    steps = next_steps(editor).steps[KEY]
    assert (steps.ids.tolist(), steps.done.tolist()) == ([4, 9, 4], [True, False, False])
    editor.send({KEY: continuous([[1, 2], [3, 4]])})
    actions = answered(future).behaviors["B?team=0"].actions
    assert [struct.unpack("<2f", action.continuous) for action in actions] == [(1, 2), (3, 4)]


@pytest.mark.parametrize(
    ("actions", "complaint"),
    [
        ({KEY: continuous([[0, 0]])}, r"needs continuous actions of shape \(2, 2\)"),
        ({}, "were given no action"),
        ({KEY: continuous([[0, 0], [0, np.nan]])}, "NaN or infinite"),
        ({KEY: continuous([[0, 0]] * 2), BehaviorKey("B", 1): continuous([[0, 0]])}, "had no entry"),
    ],
)
def test_a_reply_that_would_derail_unity_is_never_sent(editor, unity, actions, complaint):
    unity.connect()
    future = unity.begin(step_request([{"id": 1}, {"id": 2}], brain=TWO_CONTINUOUS))
    tick = next_steps(editor)
    with pytest.raises(SparringError, match=complaint):
        editor.send(actions)
    editor.send(zeros_for(editor, tick))
    assert len(answered(future).behaviors["B?team=0"].actions) == 2


def test_a_message_of_only_terminal_entries_is_answered_with_an_empty_step(unity):
    unity.connect()
    reply = unity.exchange(step_request([{"done": True}], brain=TWO_CONTINUOUS))
    assert reply.input.HasField("step") and not reply.input.step.behaviors


def test_reset_ends_no_episode_keeps_stacks_and_runs_one_zero_action(editor):
    Play(editor.port, "sensors")
    first = next_steps(editor)
    editor.reset()
    editor.send({})
    tick = next_steps(editor)
    (before,), (after,) = first.steps.values(), tick.steps.values()
    assert tick.abandoned == (0,) and not after.done.any()
    assert after.rewards.tolist() == [1, 1, 1]  # 1 plus the sum of the actions
    np.testing.assert_array_equal(after.observations[-1][:, 2:4], before.observations[-1][:, 4:])


def test_a_behavior_is_known_from_its_first_entry_whenever_that_comes(editor, unity):
    unity.connect()
    unity.exchange(step_request([{}], brain=TWO_CONTINUOUS))
    unity.exchange(step_request([{}]))
    assert list(editor.specs) == ["B"]
    brain = {"action_spec": {"branch_count": 1, "branches": [3]}}
    odd_name = "a/b?team=1#?team=2"
    reply = unity.exchange(step_request([{"observations": [vector(1, 2)]}], odd_name, brain))
    assert editor.specs["a/b?team=1#"].actions == ActionSpec(branches=(3,))
    assert list(reply.input.step.behaviors) == [odd_name]


def test_true_in_a_mask_forbids_and_an_empty_mask_allows_all(editor, unity):
    unity.connect()
    brain = {"action_spec": {"branch_count": 2, "branches": [2, 2]}}
    _held = unity.begin(step_request([{"forbidden": bytes([0, 1, 1, 0])}, {"id": 1}], brain=brain))
    assert next_steps(editor).steps[KEY].allowed.tolist() == [[True, False, False, True], [True] * 4]


@pytest.mark.parametrize(
    ("package", "brain", "expected"),
    [
        ("1.0.8", {"legacy_action_sizes": [3, 3]}, (struct.pack("<2f", 2, 1), [])),
        ("2.0.1", {"action_spec": {"branch_count": 2, "branches": [3, 3]}}, (b"", [2, 1])),
    ],
)
def test_actions_go_in_the_field_that_the_package_reads(editor, unity, package, brain, expected):
    unity.connect(package=package)
    future = unity.begin(step_request([{}], brain=brain))
    next_steps(editor)
    editor.send({KEY: Actions(np.zeros((1, 0), np.float32), np.array([[2, 1]]))})
    (action,) = answered(future).behaviors["B?team=0"].actions
    assert (action.legacy, list(action.discrete)) == expected


def test_side_channel_ids_are_in_dotnet_order_and_unknown_ones_are_skipped(editor, unity):
    unity.connect()
    request = step_request([{}], brain=TWO_CONTINUOUS)
    seen_in_unity = bytes.fromhex("b7f7d8a1c8cef950b78bd3e165a78520 0d000000 01000000 73 0000c03f 00000000")
    request.output.step.side_channel = bytes(16) + struct.pack("<i", 1) + b"?" + seen_in_unity
    _held = unity.begin(request)
    assert next_steps(editor).stats == [Stat("s", 1.5, Aggregation.AVERAGE)]


def test_the_goodbye_is_answered_and_so_is_a_call_that_is_open_at_closing():
    with Editor(0) as editor, Caller(editor) as unity:
        unity.connect()
        assert unity.exchange(messages.CLOSING).header.status == 400
        unity.connect()
        future = unity.begin(step_request([{}], brain=TWO_CONTINUOUS))
        next_steps(editor)
        editor.close()
        assert future.result(10) == messages.CLOSING


def test_the_handshake_has_the_parts_that_protobuf_would_leave_out(unity):
    first, second = unity.connect()
    assert first.input.welcome.capabilities.hybrid_actions and first.input.welcome.num_areas == 1
    assert second.input.HasField("step") and second.input.step.command == messages.RESET


def test_a_request_may_pass_4_mib_but_a_reply_may_not():
    channel = SideChannel(UUID(int=1))
    with Editor(0, LinkOptions(side_channels=[channel])) as editor, Caller(editor) as unity:
        unity.connect()
        large = {"shape": [2**21], "floats": {"data": bytes(2**23)}}
        _held = unity.begin(step_request([{"observations": [large]}], brain=TWO_CONTINUOUS))
        tick = next_steps(editor)
        assert tick.steps[KEY].observations[0].shape == (1, 2**21)
        message = OutgoingMessage()
        message.set_raw_bytes(bytes(2**22))
        channel.queue_message_to_send(message)
        with pytest.raises(SparringError, match="over Unity's limit of 4,194,304"):
            editor.send(zeros_for(editor, tick))


def test_zeros_are_absent_on_the_wire_and_still_mean_something(editor, unity):
    unity.connect(package="1.0.8", communication="1.0.0")
    future = unity.begin(
        step_request([{"id": 0}], brain={"legacy_action_sizes": [2], "legacy_space_type": 0})
    )
    tick = next_steps(editor)
    assert tick.steps[KEY].ids.tolist() == [0] and editor.specs["B"].actions == ActionSpec(branches=(2,))
    editor.send(zeros_for(editor, tick))
    reply = answered(future)
    assert reply.command == messages.STEP and len(reply.behaviors["B?team=0"].actions) == 1


def test_the_server_listens_on_loopback_alone(editor):
    listening = [c.laddr for c in psutil.Process().net_connections("tcp") if c.status == psutil.CONN_LISTEN]
    assert {ip.removeprefix("::ffff:") for ip, port in listening if port == editor.port} == {"127.0.0.1"}
