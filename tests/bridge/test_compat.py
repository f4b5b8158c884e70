import numpy as np
import pytest

from sparring_bridge import UnityEnvironment
from sparring_bridge.compat import (
    ActionTuple,
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    RawBytesChannel,
    StatsSideChannel,
    UnityActionException,
    UnityEnvironmentException,
)
from sparring_mock.compat import MockEnvironment
from sparring_mock.games.probes.sensors import ECHO_ID
from sparring_mock.player.launcher import write_build

NAME = "Sensors?team=0"


@pytest.mark.parametrize("is_build", [False, True])
def test_a_script_for_mlagents_envs_runs_on_a_build_and_on_a_mock(is_build, tmp_path):
    channels = level, stats, echo = (
        EnvironmentParametersChannel(),
        StatsSideChannel(),
        RawBytesChannel(ECHO_ID),
    )
    if is_build:
        env = UnityEnvironment(str(write_build(tmp_path, "sensors", [])), base_port=0, side_channels=channels)
    else:
        env = MockEnvironment("sensors", side_channels=channels)
    level.set_float_parameter("level", 3)
    env.reset()
    spec = env.behavior_specs[NAME].action_spec
    echo.send_raw_data(b"hello")
    for _ in range(3):
        env.set_action_for_agent(
            NAME, 0, ActionTuple(np.ones((1, spec.continuous_size)), np.zeros((1, spec.discrete_size)))
        )
        env.step()
    asking, ended = env.get_steps(NAME)
    assert list(ended) == [0] and (ended[0].reward, ended[0].interrupted) == (1 + spec.continuous_size, False)
    assert asking[1].reward == 1 and asking[1].action_mask[0][1] and not asking[0].action_mask[0].any()
    assert [value for value, _ in stats.get_and_reset_stats()["level"]] == [3] * 3
    assert len(echo.get_and_clear_received_messages()) == 1
    with pytest.raises(UnityActionException, match="shape"):
        env.set_actions(NAME, spec.random_action(len(asking) + 1))
    with pytest.raises(UnityActionException, match="only: Sensors"):
        env.get_steps("Sensors")
    env.close()
    with pytest.raises(UnityEnvironmentException, match="closed"):
        env.step()


def test_only_the_engine_settings_that_are_given_are_sent():
    channel = EngineConfigurationChannel()
    channel.set_configuration_parameters(time_scale=2.0, target_frame_rate=60)
    assert channel.message_queue == [b"\2\0\0\0\0\0\0\x40", b"\3\0\0\0\x3c\0\0\0"]


def test_an_argument_for_the_other_kind_of_game_is_named(caplog):
    UnityEnvironment(base_port=0, no_graphics=True).close()
    assert "do not apply to the editor: no_graphics" in caplog.text
    with pytest.raises(Exception, match="listen is for the editor"):
        UnityEnvironment("Game", listen="127.0.0.2")
    with pytest.raises(Exception, match="Cannot listen on 'nonsense'"):
        UnityEnvironment(base_port=0, listen="nonsense")
