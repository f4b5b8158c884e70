"""The `sweep` block of a config."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import model_validator

from sparring.settings import SettingsError
from sparring.settings.document import fault, fold, read_document
from sparring.settings.section import Section, require_block
from sparring.settings.values import Flag, Real, one_or_each, text


class Range(Section):
    """What one setting may be."""

    title = "a range"

    low: Real | None = None
    high: Real | None = None
    log: Flag = False
    whole: Flag = False
    choices: Annotated[list[str], one_or_each(text())] | None = None

    @classmethod
    def expand(cls, value: Any, info: Any) -> Any:
        """A list is short for its choices."""
        return {"choices": value} if isinstance(value, list) else value

    @model_validator(mode="wrap")
    @classmethod
    def _relate(cls, value: Any, read: Any) -> Any:
        own: Range = read(value)
        has_ends = own.low is not None and own.high is not None and own.low < own.high
        if own.model_fields_set != {"choices"} if own.choices else not has_ends:
            raise fault(value, "a range is a list of choices, or has a low and a higher high.")
        if own.log and (own.low or 0) <= 0:
            raise fault(value, "a range with log needs a low above 0.")
        return own

    @property
    def corners(self) -> list[Any]:
        """The choices, or the two ends: if these are valid settings, every value of the range is."""
        return self.choices or [round(each or 0) if self.whole else each for each in (self.low, self.high)]

    def suggest(self, trial: Any, key: str) -> Any:
        """Ask an Optuna trial for a value."""
        if self.choices:
            return trial.suggest_categorical(key, self.choices)
        return (trial.suggest_int if self.whole else trial.suggest_float)(key, *self.corners, log=self.log)


def read_ranges(path: Path) -> dict[str, Range]:
    """Return a config's ranges, by the key that `--set` takes."""
    block = next(
        (v for key, v in require_block(read_document(path, []), str(path)).items() if fold(key) == "sweep"),
        None,
    )
    if not block:
        raise SettingsError(
            f"{path} has no ranges. Add a block such as 'sweep: {{hidden_units: [64, 128]}}'."
        )
    return {str(key): Range.model_validate(value) for key, value in require_block(block, "sweep").items()}
