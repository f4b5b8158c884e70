"""Real files from Unity and from users. They lie beside the checkout, and are not part of it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("SPARRING_TEST_DATA", ROOT.parent / "shared" / "data"))
MAY_SKIP = not (os.environ.get("CI") and (DATA.is_dir() or "SPARRING_TEST_DATA" in os.environ))
"""In CI that has the data, a skip would hide a missing file or tool. A clone without it has to skip."""


def real(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} of the real test data; set SPARRING_TEST_DATA to its folder")
    return DATA / name


def real_names(pattern):
    """Where the data is absent, the pattern stands in, so that its test skips and does not vanish."""
    return sorted(path.relative_to(DATA).as_posix() for path in DATA.glob(pattern)) or [pattern]
