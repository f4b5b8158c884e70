"""Run Sparring from this checkout, with nothing installed but Python.

    python bootstrap.py learn --mock hummingbird    any sparring command
    python bootstrap.py test                        the tests; further arguments go to pytest

The first call makes a virtual environment in .venv and installs into it.
"""

from __future__ import annotations  # so that an old Python gets as far as the message for it

import os
import platform
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
SITE_PACKAGES = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"
SOURCES = "bridge", "mock_env", "trainers"
VERSION_FILE = "bridge/sparring_bridge/__init__.py"
NEWEST_PYTHON = 3, 14
"""The newest that is tested. A later one is tried, since it only needs the libraries to catch up."""


def require_suitable_python() -> None:
    """Refuse before .venv is made, since it would keep this Python even after a better one is installed."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(f"Sparring needs Python 3.10 or later, and this is {platform.python_version()}. {advice()}")
    if (sys.platform, platform.machine()) == ("darwin", "x86_64") and sys.version_info >= (3, 13):
        sys.exit(
            "The last torch for Intel Macs needs Python 3.10, 3.11 or 3.12. Run this with one of those. "
            "On Apple silicon, use a Python that was built for it."
        )
    if sysconfig.get_platform() in ("win32", "win-arm64"):
        sys.exit("On Windows, torch and grpcio need the 64-bit Python for x86. Run this with that one.")


def advice() -> str:
    """Say how to run this with the newest Python that is known to work."""
    newest = ".".join(map(str, NEWEST_PYTHON))
    command = f"py -{newest}" if os.name == "nt" else f"python{newest}"
    return f"Install Python {newest}, and run: {command} bootstrap.py"


def create_environment() -> None:
    """Make .venv, or leave none: half of one would be taken for a whole one on the next call."""
    require_suitable_python()
    existed = ENVIRONMENT.exists()
    try:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    except (OSError, subprocess.CalledProcessError, SystemExit) as error:  # Debian's venv exits
        if not existed:
            shutil.rmtree(ENVIRONMENT, ignore_errors=True)
        sys.exit(
            f"Cannot make {ENVIRONMENT} ({error}). Check that you may write there. "
            "On Debian and Ubuntu, install the package python3-venv."
        )


def make_source_paths_relative() -> None:
    """Rewrite the .pth file by which the environment finds this checkout, so that it is plain ASCII.

    pip leaves absolute paths there in UTF-8, and Python before 3.13 reads them in Windows' local code page.
    """
    for file in ENVIRONMENT.glob(f"{SITE_PACKAGES}/*sparring.pth"):
        file.write_text(
            "".join(f"{os.path.relpath(ROOT / name, file.parent)}\n" for name in SOURCES), "ascii"
        )


def install(extras: str) -> None:
    """Install the project, unless this same pyproject.toml and version were installed before."""
    receipt = ENVIRONMENT / f"installed{extras}.toml"
    lines = (ROOT / VERSION_FILE).read_bytes().splitlines(keepends=True)
    project = b"".join(line for line in lines if line.startswith(b"__version__"))
    project += (ROOT / "pyproject.toml").read_bytes()
    if receipt.is_file() and receipt.read_bytes() == project:
        return
    is_new = not ENVIRONMENT.exists()
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        create_environment()
    print(f"Installing into {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    make_source_paths_relative()  # one left by an earlier install could keep Python from starting
    if subprocess.call(
        [PYTHON, "-m", "pip", "install", "--editable", f".{extras}"], cwd=ROOT, stdout=sys.stderr
    ):
        if is_new and sys.version_info[:2] > NEWEST_PYTHON:
            shutil.rmtree(ENVIRONMENT)  # it would keep this Python
            sys.exit(
                f"The install failed. The libraries may not be built yet for a Python as new as "
                f"{platform.python_version()}. {advice()}"
            )
        sys.exit(f"The install failed. Mend what pip reports above, or delete {ENVIRONMENT}, and try again.")
    make_source_paths_relative()
    receipt.write_bytes(project)


def main(arguments: list[str]) -> int:
    """Install if need be, and hand over."""
    if arguments[:1] == ["test"]:
        install("[dev]")
        os.chdir(ROOT)
        command = [str(PYTHON), "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", *arguments[1:]]
    else:
        install("")
        command = [str(PYTHON), "-m", "sparring", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, lambda *_: None)  # the child gets them too, and needs time to save
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
