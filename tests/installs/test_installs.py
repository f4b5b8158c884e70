"""Sparring and its bridge, installed by pip as users install them, and run outside the checkout.

These download, so they run only when named. A git URL installs the last commit, without later edits.
"""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from sparring_bridge import __version__
from tests.support.data import ROOT

pytestmark = pytest.mark.timeout(900)

BRIDGE = "bridge/sparring_bridge", "mock_env/sparring_mock"
WHOLE = *BRIDGE, "trainers/sparring"
MAX_BRIDGE_BYTES = 300e6
BVH = """HIERARCHY
ROOT Head {
  OFFSET 0 9 0
  CHANNELS 1 Yrotation
  JOINT LeftHand {
    OFFSET 3 0 0
  }
  JOINT RightHand {
    OFFSET -3 0 0
  }
}
MOTION
Frames: 3
Frame Time: 0.02
0
5
10
"""


def run(*command, folder):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    """A new virtual environment, in a folder where its commands also run."""

    def __init__(self, folder, borrows_libraries):
        """Borrowing the libraries of the tests' own environment spares a download of torch."""
        self.folder, self.prefix = folder, folder / "env"
        venv.create(self.prefix, with_pip=not borrows_libraries, symlinks=os.name != "nt")
        scheme = "nt" if os.name == "nt" else "posix_prefix"
        paths = sysconfig.get_paths(scheme, {"base": self.prefix, "platbase": self.prefix})
        self.scripts, self.packages = Path(paths["scripts"]), Path(paths["purelib"])
        self._flags = ["--no-deps", "--ignore-installed"] if borrows_libraries else []
        if borrows_libraries:
            (self.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()), "utf-8")

    def run(self, program, *arguments):
        return run(shutil.which(program, path=self.scripts), *arguments, folder=self.folder)

    def install(self, target):
        self.run("python", "-m", "pip", "install", "--quiet", *self._flags, target)

    def uninstall(self, name):
        self.run("python", "-m", "pip", "uninstall", "--quiet", "--yes", name)

    def files(self):
        return files_in(self.packages.glob("sparring*"))


def files_in(folders):
    """Return the files of these import packages, named as in a wheel."""
    return {
        path.relative_to(folder.parent).as_posix()
        for folder in map(ROOT.joinpath, folders)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and folder.suffix != ".dist-info"
    }


def git_url():
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git, and a checkout that git made")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """uv builds each wheel from its sdist, so these test the sdists too."""
    pytest.importorskip("uv")
    folder = tmp_path_factory.mktemp("dist")
    for project in ROOT, ROOT / "bridge":
        run(sys.executable, "-m", "uv", "build", "--out-dir", folder, project, folder=folder)
    return {
        "whole": folder / f"sparring-{__version__}-py3-none-any.whl",
        "bridge": folder / f"sparring_bridge-{__version__}-py3-none-any.whl",
    }


def test_the_bridge_alone_is_small_reads_arousal_and_drives_the_mock_player(tmp_path):
    environment = Environment(tmp_path, borrows_libraries=False)
    environment.install(f"{git_url()}#subdirectory=bridge")
    size = sum(path.lstat().st_size for path in environment.prefix.rglob("*"))
    assert size < MAX_BRIDGE_BYTES
    (tmp_path / "take.bvh").write_text(BVH, "utf-8")
    program = shutil.copy(Path(__file__).with_name("uses_the_bridge.py"), tmp_path)
    seen = json.loads(environment.run("python", program))
    assert Path(seen["file"]).parent.parent.samefile(environment.packages) and seen["found"] == []
    calm, wild = seen["arousal"]
    assert wild > calm + 0.5 and seen["frames"] == 3 and min(seen["episodes"]) > 10


@pytest.mark.parametrize(("name", "packages"), [("bridge", BRIDGE), ("whole", WHOLE)])
def test_a_wheel_has_every_file_of_its_packages_the_licence_and_nothing_else(wheels, name, packages):
    with zipfile.ZipFile(wheels[name]) as wheel:
        names = set(wheel.namelist())
    metadata = {each for each in names if ".dist-info/" in each}
    assert names - metadata == files_in(packages) and any(each.endswith("/LICENSE") for each in metadata)


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_the_whole_trains_a_mock(tmp_path, wheels, source):
    environment = Environment(tmp_path, borrows_libraries=True)
    environment.install(wheels["whole"] if source == "wheel" else git_url())
    assert environment.files() == files_in(WHOLE)
    assert environment.run("sparring", "--version").split() == ["sparring", __version__]
    result = json.loads(
        environment.run("sparring", "learn", "--mock=match", "--set=max_steps=3000", "--json")
    )
    assert result["finished"] and (tmp_path / result["report"]).is_file()
    assert (tmp_path / result["behaviors"]["Match"]["model"]).is_file()


def test_both_can_be_installed_and_the_one_that_stays_is_mended_by_installing_it_again(tmp_path, wheels):
    """They share the bridge's files, which pip deletes with either."""
    environment = Environment(tmp_path, borrows_libraries=True)
    environment.install(ROOT / "bridge")
    assert environment.files() == files_in(BRIDGE)
    environment.install(wheels["whole"])
    assert environment.files() == files_in(WHOLE)
    environment.uninstall("sparring-bridge")
    environment.install(wheels["whole"])
    assert environment.files() == files_in(WHOLE)
