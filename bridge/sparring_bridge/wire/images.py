"""PNG observations: one or more RGB files, back to back, that hold an image's channels."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from sparring_bridge.arrays import Floats
from sparring_bridge.errors import ProtocolError

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEADER = struct.Struct(">I4s")
_CHECKSUM_BYTES = 4


def split_pngs(data: bytes) -> Iterator[bytes]:
    """Yield each file. Chunks are walked, because the signature can occur by chance inside one."""
    start = 0
    while start < len(data):
        if not data.startswith(_SIGNATURE, start):
            raise ProtocolError(f"no PNG starts at byte {start} of a compressed observation")
        end, kind = start + len(_SIGNATURE), b""
        while kind != b"IEND":
            if end + _CHUNK_HEADER.size > len(data):
                raise ProtocolError("a PNG observation is cut off")
            size, kind = _CHUNK_HEADER.unpack_from(data, end)
            end += _CHUNK_HEADER.size + size + _CHECKSUM_BYTES
        yield data[start:end]
        start = end


def _read_planes(png: bytes, height: int, width: int) -> Floats:
    """Decode one file to [3, height, width]."""
    found = struct.unpack_from(">II", png, 16) if len(png) >= 24 else (0, 0)
    if found != (width, height):  # checked first, so that a small file cannot unpack to a huge image
        raise ProtocolError(f"a PNG is {found[0]} x {found[1]} pixels, but its sensor is {width} x {height}")
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            pixels = np.asarray(image.convert("RGB"), np.float32).reshape(height, width, 3)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ProtocolError(f"a PNG observation is damaged ({error})") from None
    return pixels.transpose(2, 0, 1) / np.float32(255)


def decode_pngs(data: bytes, shape: tuple[int, ...], mapping: Sequence[int]) -> Floats:
    """Decode one observation to `shape`, which is (C, H, W).

    `mapping` gives each plane's channel, or -1 to drop it. Planes that share a channel are averaged.
    """
    channels, height, width = shape
    if not mapping:
        # A grayscale camera still sends color.
        mapping = [0, 0, 0] if channels == 1 else [*range(channels), *[-1] * (-channels % 3)]
    if set(mapping) - {-1} != set(range(channels)) or len(mapping) > 3 * channels:
        raise ProtocolError(f"the channel mapping {list(mapping)[:20]} does not fill {channels} channels")
    pngs = list(split_pngs(data))
    # Before 4.1.0, each empty frame of a stack is a single black file however many channels it has.
    # Those frames are the oldest, so the planes that are missing belong at the front.
    missing = len(mapping) - 3 * len(pngs)
    if missing < 0 or not pngs:
        raise ProtocolError(f"{len(pngs)} PNG files do not make an image of {channels} channels")
    image = np.zeros(shape, np.float32)
    planes = (plane for png in pngs for plane in _read_planes(png, height, width))
    for channel, plane in zip(mapping[missing:], planes, strict=True):
        if channel >= 0:
            image[channel] += plane
    image /= np.bincount([channel for channel in mapping if channel >= 0])[:, None, None]
    return image
