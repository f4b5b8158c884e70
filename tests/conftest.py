import os

import pytest
from hypothesis import settings

from tests.support.data import MAY_SKIP

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers fill the cores already. Idle threads of NumPy and torch would spin, and slow them down.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Deselect the tests of the other kind of system. Skipping them would fail CI."""
    other = "posix" if os.name == "nt" else "windows"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(other)])
    items[:] = [item for item in items if not item.get_closest_marker(other)]


def failed_if_it_may_not_skip(report):
    if report.skipped and not MAY_SKIP:
        report.outcome = "failed"
        report.longrepr = f"CI may not skip a test where the real data is present: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failed_if_it_may_not_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """A whole file can skip as it is imported."""
    return failed_if_it_may_not_skip((yield))
