"""Writing a stand-in for a Unity build, which a trainer's `--env` can launch."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

_SCRIPT = '''\
"""A mock Unity build, written by `sparring mock --write-build`."""

import os
import sys

sys.path.pop(0)  # this file may share its name with a module

from sparring_mock.player.command import main

os.chdir({folder!r})  # where the options' relative paths were given
sys.exit(main({arguments!r} + sys.argv[1:], as_build=True))
'''


def write_build(folder: Path, game: str, arguments: Sequence[str], platform: str = sys.platform) -> Path:
    """Write the launcher, in the shape of that platform's builds, and return the path to give `--env`.

    Windows has no executable scripts, so only Sparring can launch the one written there.
    """
    name = re.sub(r"[^\w-]", "_", game)
    folder.mkdir(parents=True, exist_ok=True)
    script = (folder / f"{name}.py").absolute()
    if script.exists() and not script.read_bytes().startswith(_SCRIPT.splitlines()[0].encode()):
        raise FileExistsError(f"{script} is not a mock build. Give --write-build another folder.")
    script.write_text(_SCRIPT.format(folder=str(Path.cwd()), arguments=[game, *arguments]), "utf-8")
    if platform != "win32":
        executable = folder / (
            f"{name}.app/Contents/MacOS/{name}" if platform == "darwin" else f"{name}.x86_64"
        )
        executable.parent.mkdir(parents=True, exist_ok=True)
        executable.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script)])} "$@"\n', "utf-8")
        executable.chmod(0o755)
    return folder / name
