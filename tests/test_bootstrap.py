"""bootstrap.py, with a stand-in for pip that leaves what an editable install leaves."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import bootstrap
from tests.support.data import ROOT

PIP = """
from pathlib import Path
paths = "\\n".join(str(Path.cwd() / name) for name in ("bridge", "mock_env", "trainers"))
Path(__file__).with_name("_editable_impl_sparring.pth").write_text(paths, "utf-8", "surrogateescape")
"""


@pytest.mark.parametrize(
    "user", ["José", "Åsa Иванова"]
)  # cp1252 misreads the first, and cannot read the second
def test_it_runs_in_a_folder_whose_name_is_not_in_the_local_code_page(tmp_path, user):
    checkout = tmp_path / user
    venv.create(checkout / ".venv", symlinks=os.name != "nt")
    Path(
        sysconfig.get_path(
            "purelib", "posix_prefix" if os.name != "nt" else "nt", {"base": checkout / ".venv"}
        ),
        "pip.py",
    ).write_text(PIP, "utf-8")
    for name in ("bootstrap.py", "pyproject.toml", bootstrap.VERSION_FILE):
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, checkout / name)
    (checkout / "trainers").mkdir()
    (checkout / "trainers/sparring.py").write_text("print('it runs')", "utf-8")
    not_utf8 = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": ""}
    for _ in range(2):
        command = [sys.executable, str(checkout / "bootstrap.py")]
        assert subprocess.check_output(command, env=not_utf8, text=True) == "it runs\n"


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """Where .venv would be. Making it is only pretended, and so is pip, which succeeds."""

    def create(folder, **options):
        folder.mkdir(exist_ok=True)
        (folder / "pyvenv.cfg").touch()

    monkeypatch.setattr(bootstrap, "ENVIRONMENT", tmp_path / ".venv")
    monkeypatch.setattr(bootstrap.venv, "create", create)
    monkeypatch.setattr(bootstrap.subprocess, "call", lambda *arguments, **options: 0)
    return tmp_path / ".venv"


def refusal(monkeypatch, version=(3, 12, 0), system="linux", build="linux-x86_64"):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(bootstrap.platform, "machine", lambda: "x86_64")
        patch.setattr(sysconfig, "get_platform", lambda: build)
        patch.setattr(sys, "platform", system)
        patch.setattr(sys, "version_info", version)
        bootstrap.install("")
    return stop.value.code


@pytest.mark.parametrize(
    ("python", "advice"),
    [
        ({"version": (3, 9, 6)}, "3.10 or later"),
        ({"version": (3, 13, 0), "system": "darwin"}, "3.10, 3.11 or 3.12"),
        ({"build": "win32"}, "64-bit"),
        ({"build": "win-arm64"}, "for x86"),
    ],
)
def test_a_python_that_cannot_work_is_refused_before_anything_is_made(
    monkeypatch, environment, python, advice
):
    assert advice in refusal(monkeypatch, **python) and not environment.exists()


def test_a_python_too_new_for_the_libraries_is_not_kept_but_an_earlier_environment_is(
    monkeypatch, environment
):
    monkeypatch.setattr(bootstrap.subprocess, "call", lambda *arguments, **options: 1)
    assert "Install Python 3." in refusal(monkeypatch, (3, 99, 0)) and not environment.exists()
    for version in (3, 12, 0), (3, 99, 0):
        assert "Mend what pip reports" in refusal(monkeypatch, version) and environment.exists()


def test_half_an_environment_is_not_kept(monkeypatch, environment):
    def create(folder, **options):
        folder.mkdir()
        raise subprocess.CalledProcessError(1, "ensurepip")

    monkeypatch.setattr(bootstrap.venv, "create", create)
    assert "python3-venv" in refusal(monkeypatch) and not environment.exists()


def test_it_installs_again_only_for_another_version(monkeypatch, environment, tmp_path, capsys):
    monkeypatch.setattr(bootstrap, "VERSION_FILE", tmp_path / "version.py")
    for text, installs in (
        ("__version__ = '1'", True),
        ("a = 1\n__version__ = '1'", False),
        ("__version__ = '2'", True),
    ):
        bootstrap.VERSION_FILE.write_text(text, "utf-8")
        bootstrap.install("")
        assert ("Installing" in capsys.readouterr().err) == installs
