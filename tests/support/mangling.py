"""Damaged input must give a result or our own error, quickly and in bounded memory."""

import contextlib
import sys
import tracemalloc

from hypothesis import strategies as st

from sparring_bridge import SparringError

MOST_BYTES, MOST_CALLS = 2**24, 10**6


@st.composite
def mangled(draw, whole):
    data = bytearray(whole)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        patch = draw(st.binary(max_size=5) | st.sampled_from([b"\xff\xff\xff\x7f", b"999999999"]))
        data[start : start + draw(st.integers(0, 4))] = patch
    return bytes(data)


@contextlib.contextmanager
def bounded():
    """Work is counted in calls, which unlike seconds do not depend on the machine."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1
        assert calls < MOST_CALLS

    tracemalloc.start()
    sys.setprofile(count)
    try:
        with contextlib.suppress(SparringError):
            yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
