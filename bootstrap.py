"""Run Sparring from this checkout, with nothing installed but Python.

    python bootstrap.py learn --mock hummingbird    any sparring command
    python bootstrap.py test                        the tests; further arguments go to pytest

The first call makes a virtual environment in .venv and installs into it.
"""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras: str) -> None:
    """Install the project, unless this same pyproject.toml was installed before."""
    receipt, project = ENVIRONMENT / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if receipt.is_file() and receipt.read_bytes() == project:
        return
    print(f"Installing into {ENVIRONMENT}. This takes a few minutes, once.", file=sys.stderr)
    if not (ENVIRONMENT / "pyvenv.cfg").exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call(
        [PYTHON, "-m", "pip", "install", "--editable", f".{extras}"], cwd=ROOT, stdout=sys.stderr
    ):
        sys.exit(f"The install failed. Mend what pip reports above, or delete {ENVIRONMENT}, and try again.")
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
    signal.signal(signal.SIGINT, lambda *_: None)  # the child gets Ctrl-C too, and needs time to save
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
