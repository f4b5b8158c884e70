import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring_bridge import Actions, BehaviorKey, Steps
from sparring_bridge.compat import FloatPropertiesChannel
from sparring_bridge.formats.demos import demo_bytes, read_demo
from sparring_bridge.side_channel import SideChannels
from sparring_bridge.side_channel.built_in import STATS_ID, StatsChannel
from sparring_mock import make_game
from tests.support.mangling import bounded, mangled


def small_demo(game):
    scene = make_game(game, {"agents": 1, "actions": "hybrid"})
    steps, (spec,) = (
        Steps.join([*scene.start().values(), *scene.step({}).values()]),
        [c.spec for c in scene.contracts.values()],
    )
    return demo_bytes(BehaviorKey("B"), spec, steps, Actions.zeros(steps.size, spec.actions))


@pytest.mark.parametrize("whole", [small_demo("pick"), small_demo("obey")], ids=["entities", "vectors"])
@given(data=st.data())
def test_a_demo(tmp_path_factory, whole, data):
    path = tmp_path_factory.getbasetemp() / "mangled.demo"
    path.write_bytes(data.draw(mangled(whole)))
    with bounded():
        steps, actions = read_demo(path).pairs()
        assert steps.size == len(actions.discrete) == len(actions.continuous)


def frames():
    properties = FloatPropertiesChannel()
    properties.set_property("name", 1)
    stat = bytes(properties.message_queue[0]) + np.int32(1).tobytes()
    return SideChannels([properties]).pack() + STATS_ID.bytes_le + np.int32(len(stat)).tobytes() + stat


@given(mangled(frames()))
def test_side_channels(data):
    stats = StatsChannel()
    with bounded():
        SideChannels([stats, FloatPropertiesChannel()]).deliver(data)
        assert len(stats.take()) <= 1
