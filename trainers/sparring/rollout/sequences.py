"""Cutting trajectories into the sequences that an LSTM learns from."""

from __future__ import annotations

import numpy as np

from sparring_bridge.arrays import Bools, Ints


def sequence_sizes(lengths: Ints, longest: int) -> Ints:
    """For trajectories end to end, return [N]: a sequence's size at its first row, and elsewhere 0."""
    offsets = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.minimum(np.repeat(lengths, lengths) - offsets, longest) * (offsets % longest == 0)


def sizes_within(sizes: Ints, total: int) -> Ints:
    """Return the first of these sizes that make up `total` rows, with the last one cut to fit."""
    left = total - (np.cumsum(sizes) - sizes)
    return np.minimum(sizes, left)[left > 0]


def sequence_rows(starts: Ints, sizes: Ints) -> tuple[Ints, Bools]:
    """Return the rows of S sequences, and where they lie in [S, longest]."""
    steps = np.arange(sizes.max())
    present = steps < sizes[:, None]
    return (starts[:, None] + steps)[present], present
