"""Where the networks run, and on how many threads."""

from __future__ import annotations

import contextlib
import functools
import logging
import re
import warnings
from collections.abc import Iterator

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import nn

from sparring.settings import SettingsError
from sparring_bridge import SparringError

log = logging.getLogger(__name__)

_WORK_PER_THREAD = 2 * 10**7  # multiply-adds in one batch; for less, another thread costs more than it saves
_MOST_THREADS = 8
_LEAST_WORK_FOR_ONEDNN = 10**7  # each of its calls costs more
_REUSED_BYTES, _SMALL_BLOCK_BYTES = 48 * 2**20, 2**16
_POSITIONS = 64  # roughly, at which a convolution's kernel is applied


def choose_device(name: str | None) -> torch.device:
    """Return the device named, or else CUDA if there is one that works."""
    if name is None:
        has_gpu = torch.cuda.is_available()
        if has_gpu and (fault := _gpu_fault("cuda")):
            log.warning(
                "%s Training uses the CPU; --torch-device cpu chooses it without this warning.", fault
            )
            has_gpu = False
        return torch.device("cuda" if has_gpu else "cpu")
    match = re.fullmatch(r"cpu|cuda(?::(\d{1,3}))?", name.strip().lower())
    if match is None:
        raise SettingsError(f"The torch device '{name}' is not supported. Use cpu, cuda or cuda:N.")
    if match[0] != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        raise SettingsError(
            f"The torch device is '{name}', but torch {torch.__version__} sees {torch.cuda.device_count()} "
            "CUDA devices. Install a CUDA build of torch, or use --torch-device cpu."
        )
    if match[0] != "cpu" and (fault := _gpu_fault(match[0])):
        raise SettingsError(f"{fault} Install a build of torch for this card, or use --torch-device cpu.")
    return torch.device(match[0])


def _gpu_fault(name: str) -> str | None:
    """Say why a GPU cannot compute. Torch also calls one available that is too old for it, or is full."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch's own, on the same matter
            ones = torch.ones(1, 1, 4, 4, device=name)
            nn.functional.conv2d(ones @ ones, ones).item()  # the kernels of torch, cuBLAS and cuDNN
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot compute on the GPU ({_first_sentence(error)})."
    return None


def _first_sentence(error: Exception) -> str:
    return re.split(r"\.\s|\n", str(error).strip())[0]


@contextlib.contextmanager
def explaining_full_gpu() -> Iterator[None]:
    """Turn torch's errors for a GPU that is out of memory into one plain message."""
    try:
        yield
    except RuntimeError as error:
        if not re.search(r"CUDA.*out of memory|(CUBLAS|CUDNN|CUSOLVER)\w*ALLOC", str(error)):
            raise
        raise SparringError(
            "The GPU ran out of memory. Use --torch-device cpu, close other programs that use the GPU, or "
            "lower batch_size. --resume goes on from the last save."
        ) from error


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


def one_numpy_thread() -> contextlib.AbstractContextManager[object]:
    """NumPy's threads spin for a while after each product, and take the core from the game or from torch."""
    return ThreadpoolController().select(internal_api="openblas").limit(limits=1)


def reuse_freed_memory(block_bytes: int) -> None:
    """Keep Linux's allocator from giving each minibatch's memory back, only to fault it in for the next.

    It does so from the start for small blocks. Of the rest it holds on to twice the largest that it has seen
    freed. This block is never touched.
    """
    if block_bytes > _SMALL_BLOCK_BYTES:
        np.empty(_REUSED_BYTES // 2, np.uint8)


def work_of(network: nn.Module) -> int:
    """Return roughly the multiply-adds for one row."""
    return sum(each.numel() * (_POSITIONS if each.ndim == 4 else 1) for each in network.parameters())


@contextlib.contextmanager
def cpu_for(work: int, cores: int) -> Iterator[None]:
    """Use the threads, and the library for products, that pay on batches of so many multiply-adds."""
    uses_onednn = work >= _LEAST_WORK_FOR_ONEDNN and is_onednn_exact()
    with (
        threads(max(1, min(work // _WORK_PER_THREAD, cores, _MOST_THREADS))),
        _onednn_products() if uses_onednn else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def _onednn_products() -> Iterator[None]:
    """Torch hands products to oneDNN only if it may round them. Its usual MKL is half as fast on AMD."""
    settings = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, settings.fp32_precision = settings.fp32_precision, "bf16"
    try:
        yield
    finally:
        settings.fp32_precision = before


@functools.cache
def is_onednn_exact() -> bool:
    """Whether it rounds nothing even so, as on a CPU that has no unit for products of bfloat16."""
    if not hasattr(torch.backends.mkldnn, "matmul"):  # before torch 2.9
        return False
    values = torch.full((256, 256), 1 + 2**-20)
    with _onednn_products():
        return torch.equal(values @ torch.eye(256), values)
