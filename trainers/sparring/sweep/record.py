"""What all trials of a sweep are told. It is kept in the sweep's folder, for `--resume`."""

from __future__ import annotations

from pathlib import Path

import pydantic

from sparring.checkpoints.folder import RunError, RunFolder
from sparring.files import write_whole


class SweepRecord(pydantic.BaseModel):
    """The flags of `sparring sweep`, as `run_logs/sweep.json` holds them."""

    mock: str | None = None
    gym: str | None = None
    env: str | None = None
    option: list[str] = []
    set: list[str] = []
    trials: int = 20
    parallel: int = 1
    seed: int = 0

    def overlaid(self, given: SweepRecord) -> SweepRecord:
        """Return these flags under those that were given anew. Another game drops the old one's options."""
        changes = given.model_dump(exclude_unset=True)
        if any(given.game) and given.game != self.game:
            changes |= given.model_dump(include={"mock", "gym", "env", "option"})
        else:
            changes["option"] = [*self.option, *given.option]
        return self.model_copy(update={**changes, "set": [*self.set, *given.set]})

    @property
    def game(self) -> tuple[str | None, str | None, str | None]:
        """The mock, the task and the build, of which one at most is given."""
        return self.mock, self.gym, self.env

    def learn_arguments(self, config: Path, *, has_build: bool) -> list[str]:
        """Return the arguments of `sparring learn` that all trials share."""
        flags = [*zip(("mock", "gym", "env"), self.game, strict=True), ("base-port", "0" * has_build)]
        flags += [*(("option", each) for each in self.option), *(("set", each) for each in self.set)]
        return [str(config.absolute()), *(f"--{flag}={value}" for flag, value in flags if value)]


class SweepFolder(RunFolder):
    """`results/SWEEP_ID`, with a run for each trial inside."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.study, self.best_config = path / "study.log", path / "best.yaml"
        self.config = self.logs / "sweep.yaml"
        """The copy of the config that trials read, so that editing the original changes none of them."""
        self._flags = self.logs / "sweep.json"

    def read_flags(self) -> SweepRecord:
        """Return the flags that the sweep last ran with."""
        try:
            return SweepRecord.model_validate_json(self._flags.read_bytes())
        except (FileNotFoundError, ValueError):
            raise RunError(
                f"{self._flags} is missing or damaged. To resume, give the sweep's config and flags again."
            ) from None

    def write(self, config: Path, flags: SweepRecord) -> None:
        """Keep the config and the flags."""
        write_whole(self.config, config.read_bytes())
        write_whole(self._flags, flags.model_dump_json(indent=2).encode())
