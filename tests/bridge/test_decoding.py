import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.errors import ProtocolError
from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, split_frames
from sparring_bridge.wire import messages
from sparring_bridge.wire.images import decode_pngs
from sparring_bridge.wire.session import Session
from tests.support.mangling import bounded
from tests.support.wire import hello, step_request, vector


def png(red, green, blue):
    file = io.BytesIO()
    Image.new("RGB", (2, 1), (red, green, blue)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("files", "mapping", "channels"),
    [
        ([(10, 20, 60)], [], [30]),
        ([(10, 20, 30), (40, 0, 0)], [], [10, 20, 30, 40]),
        ([(10, 20, 30), (3, 6, 9)], [0, 0, 0, 1, 1, 1], [20, 6]),
        (
            [(0, 0, 0), (1, 2, 3), (4, 9, 9)],
            [0, 1, 2, 3, -1, -1, 4, 5, 6, 7, -1, -1],
            [0, 0, 0, 0, 1, 2, 3, 4],
        ),
    ],
    ids=["gray", "four channels", "stacked gray", "a stack short of planes"],
)
def test_png_planes_become_channels(files, mapping, channels):
    image = decode_pngs(b"".join(png(*color) for color in files), (len(channels), 1, 2), mapping)
    np.testing.assert_allclose(image[:, 0, 1] * 255, channels, atol=1e-4)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L"])
def test_a_png_of_any_kind_and_many_chunks_gives_its_pixels(mode):
    noise = np.random.default_rng(0).integers(256, size=(150, 200, 3), dtype=np.uint8)
    picture, file = Image.fromarray(noise).convert(mode), io.BytesIO()
    picture.save(file, "PNG")
    image = decode_pngs(file.getvalue(), (3, 150, 200), [])
    assert image.dtype == np.float32
    np.testing.assert_array_equal(np.rint(255 * image), np.transpose(picture.convert("RGB"), (2, 0, 1)))


@pytest.mark.parametrize(
    "data",
    [png(1, 2, 3)[:-9], b"JFIF", png(1, 2, 3) * 2, png(1, 2, 3).replace(b"IDATx", b"IDAT?")],
    ids=["cut", "other", "two", "pixels"],
)
def test_damaged_pngs_are_refused(data):
    with pytest.raises(ProtocolError):
        decode_pngs(data, (3, 1, 2), [])


@given(st.data())
def test_a_damaged_message_decodes_consistently_or_is_a_protocol_error(data):
    camera = {"shape": [3, 1, 2], "compression": 1, "pngs": png(1, 2, 3)}
    entry = {"id": 1, "forbidden": b"\0\1", "observations": [vector(1, 2), camera]}
    brain = {"action_spec": {"continuous": 1, "branch_count": 1, "branches": [2]}}
    damaged = bytearray(step_request([entry, entry], brain=brain).SerializeToString())
    for _ in range(data.draw(st.integers(1, 3))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    specs = {}
    with bounded():
        request = messages.parse(messages.Envelope, bytes(damaged))
        for key, steps in Session(hello(), specs, None).read_steps(request).items():
            assert [o.shape for o in steps.observations] == [
                (steps.size, *s.shape) for s in specs[key.name].sensors
            ]


@given(st.booleans(), st.integers(-(2**31), 2**31 - 1), st.lists(st.floats(width=32, allow_nan=False)))
def test_side_channel_values_survive_the_trip_and_the_end_gives_defaults(flag, number, floats):
    sent = OutgoingMessage()
    sent.write_bool(flag)
    sent.write_string("name")
    sent.write_int32(number)
    sent.write_float32_list(floats)
    got = IncomingMessage(bytes(sent.buffer))
    assert (got.read_bool(), got.read_string(), got.read_int32()) == (flag, "name", number)
    assert (got.read_float32_list(), got.read_float32(7)) == (floats, 7)


@pytest.mark.parametrize("data", [bytes(19), bytes(16) + b"\x05\0\0\0abc", bytes(16) + b"\xff\xff\xff\xff"])
def test_a_broken_side_channel_frame_is_refused(data):
    with pytest.raises(ProtocolError, match="frame"):
        list(split_frames(data))


def test_sensors_that_swap_places_are_a_change_and_a_renamed_one_is_not():
    def spec(*names):
        return BehaviorSpec(tuple(SensorSpec(name, (4,)) for name in names), ActionSpec(1))

    assert spec("Up", "Below").changes_since(spec("Up", "Down")) == []
    assert len(spec("Down", "Up").changes_since(spec("Up", "Down"))) == 2


def test_the_descriptor_set_is_that_of_the_proto_file(tmp_path):
    pytest.importorskip("grpc_tools")
    folder, built = Path(messages.__file__).parent, tmp_path / "built"
    command = [
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        "-I.",
        f"--descriptor_set_out={built}",
        "communicator.proto",
    ]
    subprocess.run(command, cwd=folder, check=True)
    read = descriptor_pb2.FileDescriptorSet.FromString
    assert read(built.read_bytes()) == read((folder / "communicator.binpb").read_bytes())
