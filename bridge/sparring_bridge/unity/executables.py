"""Finding the command that starts a build, from the path that the user gave, on each platform."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from sparring_bridge.errors import PlayerError

_SUFFIXES = {"win32": (".exe",), "darwin": (".app",), "linux": (".x86_64", ".x86")}
_ALL_SUFFIXES = {suffix for suffixes in _SUFFIXES.values() for suffix in suffixes}
_SCRIPT = ".py"  # a mock's launcher; Windows has no other way to start a script without a shell


def find_command(build: Path, platform: str) -> list[str]:
    """Accept the executable, its name without a suffix or with another platform's, or its folder."""
    suffixes = _SUFFIXES.get(platform, _SUFFIXES["linux"])
    build = build.expanduser().absolute()
    stem = build.with_suffix("") if build.suffix.lower() in _ALL_SUFFIXES else build
    named = [build] if build.suffix.lower() in suffixes else []
    named += [Path(f"{stem}{suffix}") for suffix in (*suffixes, _SCRIPT)]
    found = next((path for path in named if path.exists()), None)
    if found is None and build.is_file() and stem == build:
        found = build
    if found is None and build.is_dir():
        found = _only_build_in(build, suffixes) or _only_build_in(build, (_SCRIPT,))
    if found is None:
        raise PlayerError(
            f"There is no Unity build for this system at {build}. "
            f"Give --env the {' or '.join(suffixes)} that Unity built, or the folder that holds it."
        )
    if found.suffix == _SCRIPT:
        return [sys.executable, str(found)]
    if found.is_dir():
        found = _binary_in_bundle(found)
    if platform != "win32" and not os.access(found, os.X_OK):
        raise PlayerError(f"The build {found} is not executable. Run chmod +x on it.")
    return [str(found)]


def _only_build_in(folder: Path, suffixes: tuple[str, ...]) -> Path | None:
    builds = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith("UnityCrashHandler")
    )
    if len(builds) > 1:
        names = ", ".join(path.name for path in builds)
        raise PlayerError(f"{folder} holds several builds: {names}. Give --env one of them.")
    return builds[0] if builds else None


def _binary_in_bundle(bundle: Path) -> Path:
    """The binary has the product's name, which need not be the bundle's."""
    binaries = sorted((bundle / "Contents" / "MacOS").glob("[!.]*"))
    if not binaries:
        raise PlayerError(f"{bundle} has no program in Contents/MacOS. Build it again from Unity.")
    return next((binary for binary in binaries if binary.name == bundle.stem), binaries[0])
