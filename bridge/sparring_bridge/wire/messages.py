"""Message classes for `communicator.proto`, and the protocol's constants.

Generated `_pb2` code is tied to one protobuf release. A descriptor set in a private pool loads on all
of them, and beside `mlagents_envs`.
"""

from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from sparring_bridge.errors import ProtocolError

SERVICE = "communicator_objects.UnityToExternalProto"
METHOD = "Exchange"
EDITOR_PORT = 5004

CONTINUE, CLOSE = 200, 400
STEP, RESET, QUIT = 0, 1, 2
PNG = 1
GOAL = 1
LEGACY_CONTINUOUS = 1
NO_PROPERTY, TRANSLATION, VARIABLE_SIZE = 1, 2, 4

MAX_REPLY_BYTES = 4 * 2**20
"""The Unity package's gRPC client takes no more."""

Message: TypeAlias = Any
"""The classes are made at run time, so their fields have no static types."""


def _load_classes() -> dict[str, Any]:
    compiled = resources.files("sparring_bridge.wire").joinpath("communicator.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(compiled).file[0])
    factory: Any = message_factory
    # protobuf 3.20, which mlagents pins, has only the older of the two calls.
    make = getattr(factory, "GetMessageClass", None) or factory.MessageFactory(pool).GetPrototype
    types = pool.FindFileByName("communicator.proto").message_types_by_name
    return {name: make(types[name]) for name in types}


_classes = _load_classes()
Envelope = _classes["Envelope"]
Brain = _classes["Brain"]
Observation = _classes["Observation"]
DemoHeader = _classes["DemoHeader"]
DemoRecord = _classes["DemoRecord"]

CLOSING: bytes = Envelope(header={"status": CLOSE}).SerializeToString()
"""Unity's goodbye, and the reply that makes Unity quit."""


def parse(message_class: Any, data: bytes) -> Message:
    """Parse bytes as one of the classes above."""
    try:
        return message_class.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise ProtocolError(f"{len(data):,} bytes are not an ML-Agents message") from None
