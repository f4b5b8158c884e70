"""CSV files as people and spreadsheets really save them."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sparring_bridge.errors import SparringError

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50


class TableError(SparringError):
    """A table that cannot be read."""


@dataclass(frozen=True)
class Row:
    """The wanted cells of one line, by lower-case column name."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, fault: str) -> TableError:
        """Return an error that names this line."""
        return TableError(f"{self.path}, line {self.line}: {fault}")

    def number(self, column: str) -> float:
        """Read a finite number, with a decimal point or comma."""
        text = self.cells[column]
        try:
            value = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text[:40]!r}. Write a plain number, such as 1.25.")
        return value


def read_table(path: Path, columns: Sequence[str], max_bytes: int) -> list[Row]:
    """Read the rows below the first line that names all of `columns`, in any order and letter case."""
    if not path.is_file():
        raise TableError(f"There is no file {path}. It should have the columns {', '.join(columns)}.")
    if path.stat().st_size > max_bytes:
        raise TableError(f"{path} is over the limit of {max_bytes:,} bytes for such a file.")
    lines = io.StringIO(path.read_text("utf-8-sig", errors="replace").replace("\0", "�")).readlines()
    try:
        start, separator, header = _find_header(path, lines, columns)
        reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
        rows = []
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if not any(cells):
                continue
            named = dict(zip(header, cells, strict=False))
            row = Row(path, start + 1 + reader.line_num, {name: named.get(name, "") for name in columns})
            if any(cells[len(header) :]):
                raise row.error(
                    f"there are {len(cells)} cells under a header of {len(header)}. "
                    "With decimal commas, separate the cells with semicolons."
                )
            rows.append(row)
    except csv.Error as error:
        raise TableError(f"{path} is not a CSV file ({error}). Save it as CSV UTF-8.") from None
    return rows


def _find_header(path: Path, lines: Sequence[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if set(columns) <= set(header):
                if twice := [name for name in columns if header.count(name) > 1]:
                    raise TableError(
                        f"{path}, line {index + 1}: two columns are named {twice[0]}. Remove one."
                    )
                while not header[-1]:
                    header.pop()
                return index, separator, header
    raise TableError(
        f"{path} has no header line with the columns {', '.join(columns)}. "
        "Add one, and save the file as CSV UTF-8."
    )
