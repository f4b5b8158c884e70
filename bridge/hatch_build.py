"""Packs the mocks with the bridge, so that a program can be tried with neither Unity nor the trainer."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddMocks(BuildHookInterface):
    """In a checkout the mocks lie outside this folder. In an sdist they are in it already."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """An editable install finds them by `dev-mode-dirs`, and a copy would hide later changes."""
        mocks = Path(self.root).parent / "mock_env" / "sparring_mock"
        if mocks.is_dir() and version != "editable":
            build_data["force_include"][str(mocks)] = "sparring_mock"
