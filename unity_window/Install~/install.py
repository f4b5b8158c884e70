"""Installs Sparring for the Train window, which copies this file into the project and runs it there.

It keeps `install.json` up to date and needs nothing of the editor, so a domain reload does not disturb it.
"""

import contextlib
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT, STATUS, LOG = HERE / "env", HERE / "install.json", HERE / "install.log"
USUAL_LIBRARIES = 50  # that pip collects; only the progress bar goes by this


def tell(state: str, progress: float, message: str) -> None:
    """Replace the status in one step. The window may be reading it, so a failure is tried again."""
    partial = STATUS.with_suffix(".partial")
    partial.write_text(json.dumps({"state": state, "progress": progress, "message": message}), "utf-8")
    for _ in range(1000):
        with contextlib.suppress(PermissionError):
            partial.replace(STATUS)
            return


def install(source: str) -> str:
    """Return what went wrong, if anything."""
    tell("installing", 0.02, "Making a Python environment")
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    command = [str(python), "-X", "utf8", "-m", "pip", "install", "--no-input", "--progress-bar=off", source]
    collected, errors = 0, []
    pip = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
    with pip, LOG.open("w", encoding="utf-8") as log:
        for line in pip.stdout or ():
            print(line, end="", file=log, flush=True)
            if line.startswith("Collecting"):
                collected += 1
                tell(
                    "installing",
                    0.05 + 0.65 * min(collected / USUAL_LIBRARIES, 1),
                    line.split("(")[0].strip(),
                )
            elif line.startswith("Installing collected"):
                tell("installing", 0.8, "Unpacking, which takes a few minutes")
            elif line.startswith("ERROR"):
                errors.append(line.removeprefix("ERROR:").strip())
    return (
        f"{errors[0] if errors else 'pip failed.'} All that pip said is in {LOG}." if pip.returncode else ""
    )


if __name__ == "__main__":
    try:
        problem = install(os.environ["SPARRING_SOURCE"])
    except (OSError, subprocess.SubprocessError, SystemExit) as error:
        problem = f"{sys.executable} could not make an environment in {ENVIRONMENT}: {error}"
    tell("failed" if problem else "finished", 1, problem and f"Sparring could not be installed. {problem}")
