"""PNG observations: one or more RGB files, back to back, that hold an image's channels."""

from __future__ import annotations

import io
import itertools
import struct
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from sparring_bridge.arrays import Array, Floats
from sparring_bridge.errors import ProtocolError

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEADER = struct.Struct(">I4s")
_CHECKSUM_BYTES = 4
_PLAIN_RGB = bytes([8, 2, 0, 0, 0])  # in the header: 8 bits, color, and no interlacing


def split_pngs(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each file, with its compressed pixels.

    Chunks are walked, because the signature can occur by chance inside one.
    """
    start = 0
    while start < len(data):
        if not data.startswith(_SIGNATURE, start):
            raise ProtocolError(f"no PNG starts at byte {start} of a compressed observation")
        end, kind, pixels = start + len(_SIGNATURE), b"", []
        while kind != b"IEND":
            if end + _CHUNK_HEADER.size > len(data):
                raise ProtocolError("a PNG observation is cut off")
            size, kind = _CHUNK_HEADER.unpack_from(data, end)
            end += _CHUNK_HEADER.size
            if kind == b"IDAT":
                pixels.append(data[end : end + size])
            end += size + _CHECKSUM_BYTES
        yield data[start:end], b"".join(pixels)
        start = end


def _read_planes(png: bytes, pixels: bytes, height: int, width: int) -> Array:
    """Decode one file to bytes [3, height, width]."""
    found = struct.unpack_from(">II", png, 16) if len(png) >= 24 else (0, 0)
    if found != (width, height):  # checked first, so that a small file cannot unpack to a huge image
        raise ProtocolError(f"a PNG is {found[0]} x {found[1]} pixels, but its sensor is {width} x {height}")
    try:
        if png.startswith(_PLAIN_RGB, 24):  # opening a camera's small file takes longer than decoding it
            image = Image.frombytes("RGB", found, pixels, "zip", "RGB")
        else:
            image = Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ProtocolError(f"a PNG observation is damaged ({error})") from None
    return np.frombuffer(image.tobytes(), np.uint8).reshape(height, width, 3).transpose(2, 0, 1)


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
    files = [_read_planes(*png, height, width) for png in pngs]
    if channels == 3 and len(files) == 1 and list(mapping) == [0, 1, 2]:
        return np.divide(files[0], np.float32(255), order="C")
    image = np.zeros(shape, np.float32)
    for channel, plane in zip(mapping[missing:], itertools.chain(*files), strict=True):
        if channel >= 0:
            image[channel] += plane
    image /= 255 * np.bincount([channel for channel in mapping if channel >= 0])[:, None, None]
    return image
