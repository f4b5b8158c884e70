"""Run Sparring from this checkout, with nothing installed but Python.

    python bootstrap.py learn --mock hummingbird    any sparring command
    python bootstrap.py test                        the tests; further arguments go to pytest

The first call makes a virtual environment in .venv and installs into it.
"""

import os
import platform
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
SITE_PACKAGES = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"
SOURCES = "bridge", "mock_env", "trainers"


def require_suitable_python() -> None:
    """Refuse before .venv is made, since it would keep this Python even after a better one is installed."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(f"Sparring needs Python 3.10 or later, and this is {platform.python_version()}.")
    if (sys.platform, platform.machine()) == ("darwin", "x86_64") and sys.version_info >= (3, 13):
        sys.exit(
            "The last torch for Intel Macs needs Python 3.10, 3.11 or 3.12. Run this with one of those. "
            "On Apple silicon, use a Python that was built for it."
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
    """Install the project, unless this same pyproject.toml was installed before."""
    receipt, project = ENVIRONMENT / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if receipt.is_file() and receipt.read_bytes() == project:
        return
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        require_suitable_python()
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    print(f"Installing into {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    make_source_paths_relative()  # one left by an earlier install could keep Python from starting
    if subprocess.call(
        [PYTHON, "-m", "pip", "install", "--editable", f".{extras}"], cwd=ROOT, stdout=sys.stderr
    ):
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
