"""CSV files as people and spreadsheets really save them."""

from __future__ import annotations

import csv
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sparring_bridge.errors import SparringError

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_ABSENT = {"", "nan", "na", "n/a", "#n/a", "none", "null"}


class TableError(SparringError):
    """A table that cannot be read."""


@dataclass(frozen=True)
class Row:
    """The wanted cells of one line, by column name. An optional column that the file lacks has none."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, fault: str) -> TableError:
        """Return an error that names this line."""
        return TableError(f"{self.path}, line {self.line}: {fault}")

    def number(self, column: str, *, may_lack: bool = False) -> float:
        """Read a finite number, with a decimal point or comma. With `may_lack`, a cell left empty is NaN."""
        text = self.cells.get(column, "")
        try:
            value = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) and not (may_lack and text.lower() in _ABSENT):
            raise self.error(f"{column} is {text[:40]!r}. Write a plain number, such as 1.25.")
        return value


def column_name(text: str) -> str:
    """`Head X` and `head.x` are both `head_x`."""
    return re.sub(r"[\s.-]+", "_", text.strip().lower())


def read_table(
    path: Path,
    columns: Sequence[str],
    max_bytes: int,
    optional: Sequence[str] | None = (),
    aliases: Mapping[str, str] | None = None,
) -> Iterator[Row]:
    """Yield the rows below the first line that names all of `columns`, in any order and letter case.

    With `optional` None, every other named column is wanted too. `aliases` leads from other
    spellings to the columns' names.
    """
    if not path.is_file():
        raise TableError(f"There is no file {path}. It should have the columns {', '.join(columns)}.")
    if path.stat().st_size > max_bytes:
        raise TableError(f"{path} is over the limit of {max_bytes:,} bytes for such a file.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        try:
            header_line, separator, header = _find_header(path, file, columns, aliases or {})
            optional = (
                [name for name in header if name and name not in columns] if optional is None else optional
            )
            if twice := [name for name in (*columns, *optional) if header.count(name) > 1]:
                raise TableError(f"{path}, line {header_line}: two columns are named {twice[0]}. Remove one.")
            places = {name: header.index(name) for name in (*columns, *optional) if name in header}
            needed = 1 + max(places[name] for name in columns)
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                if not any(cells):
                    continue
                padded = cells + [""] * (len(header) - len(cells))
                row = Row(
                    path, header_line + reader.line_num, {name: padded[i] for name, i in places.items()}
                )
                count = f"there are {len(cells)} cells under a header of {len(header)}."
                if len(cells) < needed:
                    raise row.error(f"{count} The line is cut off: complete it or remove it.")
                if any(cells[len(header) :]):
                    raise row.error(f"{count} With decimal commas, separate the cells with semicolons.")
                yield row
        except csv.Error as error:
            raise TableError(f"{path} is not a CSV file ({error}). Save it as CSV UTF-8.") from None


def _find_header(
    path: Path, lines: Iterator[str], columns: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """Return its line's number, the separator, and the names."""
    nearest: tuple[int, list[str]] = 1, list(columns)
    for number, line in enumerate(itertools.islice(lines, _HEADER_SEARCH_LINES), 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = list(map(column_name, cells))
            header = [aliases.get(name, name) for name in header]
            missing = [name for name in columns if name not in header]
            if not missing:
                while not header[-1]:
                    header.pop()
                return number, separator, header
            if len(missing) < len(nearest[1]):
                nearest = number, missing
    if len(nearest[1]) < len(columns):
        raise TableError(
            f"{path}, line {nearest[0]}: the header lacks {', '.join(nearest[1])}. Add or rename them."
        )
    raise TableError(
        f"{path} has no header line with the columns {', '.join(columns)}. "
        "Add one, and save the file as CSV UTF-8."
    )
