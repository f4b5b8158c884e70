"""No test runs a benchmark, so a name that moves in the source would break one unnoticed."""

import importlib
from pathlib import Path

import pytest

from tests.support.data import ROOT

FOLDER = ROOT / "benchmarks"
NAMES = sorted({path.stem for path in FOLDER.glob("*.py")} - {"official_trainer"})  # it needs mlagents


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_finds_all_that_it_imports(name, monkeypatch):
    if "sb3" in name:
        pytest.importorskip("stable_baselines3")
    monkeypatch.syspath_prepend(FOLDER)
    assert Path(importlib.import_module(name).__file__).parent == FOLDER
