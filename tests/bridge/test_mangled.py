"""Damaged bytes give a result or our own error, in bounded memory."""

import contextlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring_bridge import Actions, BehaviorKey, SparringError, Steps
from sparring_bridge.channels import STATS_ID, StatsChannel
from sparring_bridge.compat import FloatPropertiesChannel
from sparring_bridge.demos import demo_bytes, read_demo
from sparring_bridge.side_channel import SideChannels
from sparring_mock import make_game


@st.composite
def mangled(draw, whole):
    data = bytearray(whole)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 4))] = draw(
            st.binary(max_size=5) | st.just(b"\xff\xff\xff\x7f")
        )
    return bytes(data)


@contextlib.contextmanager
def bounded():
    tracemalloc.start()
    try:
        with contextlib.suppress(SparringError):
            yield
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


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
