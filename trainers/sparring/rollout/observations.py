"""Storing each observation once, and images as bytes.

A store copies observations into pages as they arrive. Trajectories and buffers hold only row numbers and
references to those pages, and a page is freed when nothing refers to it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sparring.rollout.features import vector_size
from sparring_bridge import BehaviorSpec, SensorKind
from sparring_bridge.arrays import Array, Floats, Ints

VALUES_AT_ONCE = 2**20
"""How many floats to unpack at a time: enough to hide the cost of a call, and few enough to stay cached."""
_PAGE_BYTES = 2**22
_PAGE_SHIFT = 32  # a row's number holds its page's number above this many bits
_OFFSET_MASK = 2**_PAGE_SHIFT - 1
_BYTE = np.float32(255)
_page_numbers = itertools.count()  # shared, so that rows of different stores can be mixed

Page: TypeAlias = list[Array]
"""All vector sensors joined, and then each other sensor, as [rows, size] of float32 or uint8."""


def _pack(pixels: Floats) -> Array:
    """Return an image as bytes if that loses nothing, and otherwise as it is."""
    with np.errstate(invalid="ignore"):
        packed = (pixels * _BYTE + np.float32(0.5)).astype(np.uint8)
    return packed if np.array_equal(packed / _BYTE, pixels) else pixels


def _unpack(values: Array) -> Floats:
    return values / _BYTE if values.dtype == np.uint8 else values


def observation_bytes(spec: BehaviorSpec, sample: Sequence[Floats] | None = None) -> int:
    """Return the size of one stored observation. Images count as bytes, unless those of `sample` are not."""
    return sum(
        sensor.size * (1 if sample is None else _pack(sample[index]).itemsize)
        if sensor.kind is SensorKind.IMAGE
        else sensor.size * 4
        for index, sensor in enumerate(spec.sensors)
    )


@dataclass(frozen=True)
class Observations:
    """N stored observations. Indexing and joining copy none of them."""

    pages: Mapping[int, Page]
    rows: Ints  # [N]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Array | slice) -> Observations:
        return Observations(self.pages, self.rows[index])

    @staticmethod
    def concatenate(parts: Sequence[Observations]) -> Observations:
        """Put observations end to end."""
        pages = {number: page for part in parts for number, page in part.pages.items()}
        return Observations(pages, np.concatenate([part.rows for part in parts]))

    @property
    def width(self) -> int:
        """The number of values in one observation."""
        return sum(part.shape[1] for part in next(iter(self.pages.values())))

    def chunks(self) -> Iterator[Observations]:
        """Split into parts that are small enough to unpack."""
        size = max(1, VALUES_AT_ONCE // self.width)
        return (self[start : start + size] for start in range(0, len(self), size))

    def features(self, *, only_vectors: bool = False) -> Floats:
        """Return [N, width] floats, laid out as by `join_sensors`."""
        numbers, offsets = self.rows >> _PAGE_SHIFT, self.rows & _OFFSET_MASK
        first = next(iter(self.pages.values()))
        if len(self.pages) == 1 and (only_vectors or len(first) == 1):
            return first[0].take(offsets, axis=0)
        edges = np.cumsum([0, *(part.shape[1] for part in first[: 1 if only_vectors else None])]).tolist()
        features = np.empty((len(self), edges[-1]), np.float32)
        order = np.argsort(numbers, kind="stable")
        in_use, starts = np.unique(numbers[order], return_index=True)
        for number, places in zip(in_use.tolist(), np.split(order, starts[1:]), strict=False):
            for part, (start, end) in zip(self.pages[number], itertools.pairwise(edges), strict=False):
                features[places, start:end] = _unpack(part.take(offsets[places], axis=0))
        return features

    def pages_in_use(self) -> dict[int, Page]:
        """Return only the pages that these rows lie in."""
        return {number: self.pages[number] for number in np.unique(self.rows >> _PAGE_SHIFT).tolist()}

    def compacted(self) -> tuple[list[Page], Ints]:
        """Return pages that hold just these observations, and where each lies [N] among all of their rows."""
        distinct, places = np.unique(self.rows, return_inverse=True)
        numbers, starts = np.unique(distinct >> _PAGE_SHIFT, return_index=True)
        pages = []
        for number, offsets in zip(
            numbers.tolist(), np.split(distinct & _OFFSET_MASK, starts[1:]), strict=True
        ):
            is_prefix = offsets[-1] + 1 == len(offsets)  # the usual case, which needs no copy
            pages.append(
                [part[: len(offsets)] if is_prefix else part[offsets] for part in self.pages[number]]
            )
        return pages, places


class ObservationStore:
    """Appends the observations of one behavior to pages."""

    def __init__(self, spec: BehaviorSpec) -> None:
        self.pages: dict[int, Page] = {}
        """Replaced and never changed, so that `Observations` can share it."""
        self._vectors = [index for index, sensor in enumerate(spec.sensors) if len(sensor.shape) == 1]
        self._others = {index: sensor for index, sensor in enumerate(spec.sensors) if len(sensor.shape) > 1}
        self._layout: list[tuple[int, type]] = [(vector_size(spec), np.float32)]
        self._layout += [
            (sensor.size, np.uint8 if sensor.kind is SensorKind.IMAGE else np.float32)
            for sensor in self._others.values()
        ]
        self._page_rows = max(1, _PAGE_BYTES // max(1, observation_bytes(spec)))
        self._number, self._filled = -1, self._page_rows

    def append(self, observations: Sequence[Floats]) -> Ints:
        """Store an array [N, *shape] for each sensor. Return their row numbers [N]."""
        count, vectors = len(observations[0]), [observations[index] for index in self._vectors]
        parts = [vectors[0] if len(vectors) == 1 else np.hstack([np.zeros((count, 0), np.float32), *vectors])]
        for index, sensor in self._others.items():
            values = observations[index].reshape(count, sensor.size)
            parts.append(_pack(values) if sensor.kind is SensorKind.IMAGE else values)
        return self._write(parts)

    def _write(self, parts: Page) -> Ints:
        rows, done = np.arange(len(parts[0])), 0
        while done < len(rows):
            if self._filled == self._page_rows:
                self._number, self._filled = next(_page_numbers), 0
                page: Page = [np.zeros((self._page_rows, size), kind) for size, kind in self._layout]
                self.pages = {**self.pages, self._number: page}
            page, count = self.pages[self._number], min(len(rows) - done, self._page_rows - self._filled)
            for index, part in enumerate(parts):
                values = part[done : done + count]
                if page[index].dtype != values.dtype:  # an image that is no whole bytes makes its page floats
                    page[index], values = _unpack(page[index]), _unpack(values)
                page[index][self._filled : self._filled + count] = values
            rows[done : done + count] += (self._number << _PAGE_SHIFT) + self._filled - done
            self._filled, done = self._filled + count, done + count
        return rows

    def keep_only(self, rows: Ints) -> None:
        """Let go of the pages that hold none of these rows, except the one being filled."""
        self.pages = {**Observations(self.pages, rows).pages_in_use(), self._number: self.pages[self._number]}
