"""The mock player: faithful to the game behind it, and as unforgiving as the package that it poses as."""

import contextlib

import numpy as np
import pytest

from sparring_bridge import Actions
from sparring_bridge.side_channel import OutgoingMessage, SideChannel
from sparring_bridge.side_channel.built_in import EngineConfig
from sparring_bridge.side_channel.samplers import Constant, Gaussian, MultiRange, Uniform
from sparring_bridge.unity import Editor, LinkOptions
from sparring_bridge.wire import messages
from sparring_bridge.wire.server import Server
from sparring_mock import GameEnvironment, make_game
from sparring_mock.games.probes.sensors import ECHO_ID
from tests.support.commands import sparring
from tests.support.wire import Play, free_port, next_steps, serve_until, zeros_for

OLD = {"buffer": False}


@pytest.mark.parametrize(
    ("game", "package", "options"),
    [
        ("sensors", "1.0.8", {**OLD, "actions": "continuous"}),
        ("sensors", "1.0.8", {**OLD, "actions": "discrete"}),
        ("sensors", "1.7.2", OLD),
        *[("sensors", package, {}) for package in ("2.0.1", "3.0.0", "4.0.0", "4.1.0")],
        ("crowd", "3.0.0", {"late": 5}),
        ("hummingbird", "1.0.8", {"islands": 2}),
        ("push", "3.0.0", {"agents": 2}),
        ("kart", "3.0.0", {"agents": 2}),
    ],
)
def test_the_wire_carries_just_what_the_game_gives_in_process(game, package, options):
    local, rng = GameEnvironment(make_game(game, options, seed=5)), np.random.default_rng(0)
    with Editor(0, LinkOptions(seed=5)) as remote:
        play = Play(remote.port, game, package, **options)
        for _ in range(25):
            expected, found = local.receive(0), next_steps(remote)
            assert found.steps.keys() == expected.steps.keys() and found.stats == expected.stats
            actions = {}
            for key, steps in expected.steps.items():
                for mine, theirs in zip(found.steps[key].observations, steps.observations, strict=True):
                    np.testing.assert_allclose(mine, theirs, atol=1e-6)
                for field in set(steps._fields) - {"observations"}:
                    np.testing.assert_array_equal(getattr(found.steps[key], field), getattr(steps, field))
                spec, count = local.specs[key.name].actions, steps.decision_count
                continuous = rng.uniform(-2, 2, (count, spec.continuous)).astype(np.float32)  # nobody clips
                actions[key] = Actions(continuous, rng.integers(0, 2, (count, len(spec.branches))))
            local.send(actions)
            remote.send(actions)
        assert package < "2" or remote.specs == local.specs
    play.join(10)
    assert not play.is_alive() and not play.error and not play.player.faults


def test_engine_settings_areas_and_a_users_own_channel_arrive():
    class Listener(SideChannel):
        def on_message_received(self, message):
            heard.append(message.read_string())

    heard, channel, message = [], Listener(ECHO_ID), OutgoingMessage()
    message.write_string("hello")
    channel.queue_message_to_send(message)
    engine = EngineConfig(640, 480, 1, 2.5, 30, 0)
    with Editor(0, LinkOptions(num_areas=5, engine=engine, side_channels=[channel])) as editor:
        play = Play(editor.port, "sensors")
        (steps,) = next_steps(editor).steps.values()
    assert (play.player.engine.config, steps.size, heard) == (engine, 5, ["hello"])


@pytest.mark.parametrize("package", ["1.0.8", "3.0.0"])
@pytest.mark.parametrize(
    ("sampler", "fits", "varies"),
    [
        (Constant(2), lambda value: value == 2, False),
        (Uniform(3, 4, seed=1), lambda value: 3 <= value <= 4, True),
        (Gaussian(100, 1, seed=1), lambda value: 94 < value < 106, True),
        (MultiRange(((1, 2), (8, 9)), seed=1), lambda value: 1 <= value <= 2 or 8 <= value <= 9, True),
    ],
)
def test_samplers_reach_the_scene_even_where_the_package_has_none(package, sampler, fits, varies):
    values = []
    with Editor(0) as editor:
        editor.set_parameter("level", sampler)
        Play(editor.port, "sensors", package, actions="discrete", **OLD)
        for _ in range(20):
            tick = next_steps(editor)
            values += [stat.value for stat in tick.stats]
            editor.send(zeros_for(editor, tick))
    assert len(values) == 19 and all(map(fits, values)) and (len(set(values)) > 3) == varies


@contextlib.contextmanager
def scripted_trainer(package, welcome, first_input=True):
    server = Server(0)
    play = Play(server.port, "reach", package, agents=2)
    server.next_call(10).answer(
        messages.Envelope(header={"status": 200}, input={"welcome": welcome}).SerializeToString()
    )
    second = messages.Envelope(header={"status": 200}, input={"step": {}} if first_input else None)
    server.next_call(10).answer(second.SerializeToString())
    try:
        yield server, play
    finally:
        server.close()


GOOD_WELCOME = {"package_version": "1.1.0", "capabilities": {"base": True}}


@pytest.mark.parametrize(
    ("package", "welcome", "first_input", "complaint"),
    [
        ("1.0.8", GOOD_WELCOME, True, "refuses a trainer of version 1.1.0"),
        ("3.0.0", {"package_version": "1.1.0"}, True, "lacks"),
        ("3.0.0", GOOD_WELCOME, False, "lacks"),
    ],
)
def test_it_drops_a_trainer_that_unity_would_drop(package, welcome, first_input, complaint):
    with scripted_trainer(package, welcome, first_input) as (_, play):
        play.join(10)
    assert complaint in str(play.error)


def test_one_short_reply_breaks_the_replies_after_it_until_a_reset():
    def answer(count, command=messages.STEP):
        reply = messages.Envelope(header={"status": 200}, input={"step": {"command": command}})
        for _ in range(count):
            reply.input.step.behaviors["Reach?team=0"].actions.add(continuous=bytes(8))
        server.next_call(10).answer(reply.SerializeToString())

    with scripted_trainer("3.0.0", GOOD_WELCOME) as (server, play):
        for count, command in [
            (1, messages.STEP),
            (2, messages.STEP),
            (0, messages.RESET),
            (2, messages.STEP),
        ]:
            answer(count, command)
        server.next_call(10)
    assert play.player.faults == [f"{2 * n} agents of 'Reach?team=0' got {n} actions" for n in (1, 2)]


def test_an_old_package_refuses_what_it_cannot_send():
    with Editor(0) as editor:
        play = Play(editor.port, "match", "1.0.8")
        serve_until(editor, lambda: not play.is_alive())
    assert "continuous and discrete actions together" in str(play.error)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["reach", "--wait=0"], "Start the trainer first"),
        (["humingbird"], "Did you mean 'hummingbird'?"),
        (["hummingbird", "--option=ilands=3"], "Did you mean 'islands'?"),
        (["hummingbird", "--option=islands=0"], "islands=0"),
        (["reach", "--package=9.0"], "from 1.0 to 4.x"),
    ],
)
def test_mistakes_on_its_command_line(arguments, complaint):
    assert complaint in sparring("mock", *arguments, "--mlagents-port", free_port()).refusal
