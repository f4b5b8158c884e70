"""bootstrap.py, with a stand-in for pip that leaves what an editable install leaves."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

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
    for name in ("bootstrap.py", "pyproject.toml"):
        shutil.copy(ROOT / name, checkout)
    (checkout / "trainers").mkdir()
    (checkout / "trainers/sparring.py").write_text("print('it runs')", "utf-8")
    not_utf8 = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    for _ in range(2):
        command = [sys.executable, str(checkout / "bootstrap.py")]
        assert subprocess.check_output(command, env=not_utf8, text=True) == "it runs\n"


@pytest.mark.parametrize(
    ("system", "version", "advice"),
    [("linux", (3, 9, 6), "3.10 or later"), ("darwin", (3, 13, 0), "3.10, 3.11 or 3.12")],
)
def test_a_python_that_cannot_work_is_refused_before_anything_is_made(
    monkeypatch, tmp_path, system, version, advice
):
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=advice):
        patch.setattr(bootstrap, "ENVIRONMENT", tmp_path / ".venv")
        patch.setattr(bootstrap.platform, "machine", lambda: "x86_64")
        patch.setattr(sys, "platform", system)
        patch.setattr(sys, "version_info", version)
        bootstrap.install("")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("system", "machine", "takes_numpy_2"),
    [
        ("darwin", "x86_64", False),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("linux", "x86_64", True),
    ],
)
def test_only_an_intel_mac_is_kept_to_numpy_1(system, machine, takes_numpy_2):
    lines = (ROOT / "pyproject.toml").read_text("utf-8").splitlines()
    bounds = [Requirement(line.strip(' ",')) for line in lines if line.strip().startswith('"numpy')]
    platform = {"sys_platform": system, "platform_machine": machine}
    applying = [each.specifier for each in bounds if not each.marker or each.marker.evaluate(platform)]
    assert all("2.2" in each for each in applying) == takes_numpy_2
