"""A clone without the real data skips the tests that need it. CI beside the data may skip nothing."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.data import ROOT

TESTS = {
    "test_file.py": "from tests.support.data import real\n\ndef test():\n    real('absent.demo')\n",
    "test_tool.py": "import pytest\n\npytest.importorskip('an_absent_tool')\n",
}


@pytest.mark.parametrize(("has_data", "summary"), [(False, "2 skipped"), (True, "1 failed, 1 error")])
def test_ci_may_skip_only_where_the_data_is_absent(tmp_path, has_data, summary):
    tests = tmp_path / "clone/tests"
    (tests / "support").mkdir(parents=True)
    for name in "conftest.py", "support/data.py":
        shutil.copy(ROOT / "tests" / name, tests / name)
    for name, text in TESTS.items():
        (tests / name).write_text(text, "utf-8")
    if has_data:
        (tmp_path / "shared/data").mkdir(parents=True)
    variables = {name: value for name, value in os.environ.items() if name != "SPARRING_TEST_DATA"}
    said = subprocess.run(
        [sys.executable, "-m", "pytest", "-ra", "--continue-on-collection-errors", "--color=no"],
        cwd=tests.parent,
        env={**variables, "CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    ).stdout
    assert summary in said and "needs absent.demo" in said and "an_absent_tool" in said
