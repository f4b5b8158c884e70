import pytest


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    """Runs land in ./results."""
    monkeypatch.chdir(tmp_path)
