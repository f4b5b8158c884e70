"""Where the networks run, and on how many threads."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import torch
from torch import nn

from sparring.settings import SettingsError

_WORK_PER_THREAD = 2 * 10**7  # multiply-adds in one batch; for less, another thread costs more than it saves
_MOST_THREADS = 8
_POSITIONS = 64  # roughly, at which a convolution's kernel is applied


def choose_device(name: str | None) -> torch.device:
    """Return the device named, or else CUDA if there is one, as `mlagents-learn` does."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    match = re.fullmatch(r"cpu|cuda(?::(\d{1,3}))?", name.strip().lower())
    if match is None:
        raise SettingsError(f"The torch device '{name}' is not supported. Use cpu, cuda or cuda:N.")
    if match[0] != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        raise SettingsError(
            f"The torch device is '{name}', but torch {torch.__version__} sees {torch.cuda.device_count()} "
            "CUDA devices. Install a CUDA build of torch, or use --torch-device cpu."
        )
    return torch.device(match[0])


@contextlib.contextmanager
def threads(count: int) -> Iterator[int]:
    """Use so many CPU threads for a while. Yield the number that was in use before."""
    before = torch.get_num_threads()
    if count == before:
        yield before
        return
    torch.set_num_threads(count)
    try:
        yield before
    finally:
        torch.set_num_threads(before)


def work_of(network: nn.Module) -> int:
    """Return roughly the multiply-adds for one row."""
    return sum(each.numel() * (_POSITIONS if each.ndim == 4 else 1) for each in network.parameters())


def threads_for(work: int, available: int) -> int:
    """Return how many threads pay on a batch of so many multiply-adds."""
    return max(1, min(work // _WORK_PER_THREAD, available, _MOST_THREADS))
