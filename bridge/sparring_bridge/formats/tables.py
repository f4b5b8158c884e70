"""CSV files as people and spreadsheets really save them."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sparring_bridge.errors import SparringError
from sparring_bridge.formats.numbers import decimal_mark_of, is_ambiguous, parse_number, read_number

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_MARK_SEARCH_ROWS = 5000
_ABSENT = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-", "–", "—", "?"}


class TableError(SparringError):
    """A table that cannot be read."""


def is_absent(cell: str) -> bool:
    """Whether a cell is one of the usual ways to write that there is no value."""
    return cell.lower() in _ABSENT


def read_lines(path: Path, error_type: type[SparringError] = TableError) -> Iterator[str]:
    """Yield the lines of a UTF-8 file. Any other encoding is refused, since a guess can garble words."""
    with path.open("rb") as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
        try:
            # Files that were joined have a byte order mark where each began.
            yield from (line.removeprefix("\N{BYTE ORDER MARK}") for line in file)
        except UnicodeDecodeError as error:
            position = raw.tell() - len(error.object) + error.start
            raw.seek(0)
            line = len((raw.read(position) + b".").splitlines())
            raise error_type(
                f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
            ) from None


@dataclass(frozen=True)
class Row:
    """The wanted cells of one line, by column name. An optional column that the file lacks has none."""

    table: _Table
    line: int
    cells: dict[str, str]

    def error(self, fault: str) -> TableError:
        """Return an error that names this line."""
        return TableError(f"{self.table.path}, line {self.line}: {fault}")

    def number(self, column: str, *, may_lack: bool = False) -> float:
        """Read a finite number, with a decimal point or comma. With `may_lack`, a cell left empty is NaN."""
        text = self.cells.get(column, "")
        if is_ambiguous(text):
            if mark := self.table.decimal_mark(column, text):
                return parse_number(text, mark)
            small, large = sorted((parse_number(text, mark) for mark in ".,"), key=abs)
            raise self.error(
                f"{column} is {text!r}, which could be {large:g} or {small:g}. Save the numbers without "
                f"thousands separators; or, if these are decimals, write this one as {text}0."
            )
        value = read_number(text)
        if not math.isfinite(value) and not (may_lack and is_absent(text)):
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
    yield from _Table(path, columns, optional, aliases or {}).rows()


class _Table:
    """A file whose header has been found. Its rows are read from the disk on each pass."""

    def __init__(
        self, path: Path, columns: Sequence[str], optional: Sequence[str] | None, aliases: Mapping[str, str]
    ) -> None:
        self.path = path
        self._header_line, self._separator, header = _find_header(path, columns, aliases)
        if optional is None:
            optional = [name for name in header if name and name not in columns]
        if twice := [name for name in (*columns, *optional) if header.count(name) > 1]:
            raise TableError(
                f"{path}, line {self._header_line}: two columns are named {twice[0]}. Remove one."
            )
        self._places = {name: header.index(name) for name in (*columns, *optional) if name in header}
        self._least_cells, self._width = 1 + max(self._places[name] for name in columns), len(header)

    def rows(self) -> Iterator[Row]:
        """Yield each row that holds something."""
        for line, cells in self._records():
            padded = cells + [""] * (self._width - len(cells))
            row = Row(self, line, {name: padded[place] for name, place in self._places.items()})
            if len(cells) < self._least_cells or any(cells[self._width :]):
                advice = (
                    "The line is cut off: complete it or remove it."
                    if len(cells) < self._least_cells
                    else "If a number holds a comma, put it in quotes, or separate the cells with semicolons."
                )
                raise row.error(f"there are {len(cells)} cells under a header of {self._width}. {advice}")
            yield row

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each first line's number and the cells. Files that were joined repeat their header."""
        lines = itertools.islice(read_lines(self.path), self._header_line - 1, None)
        # Two empty lines are added, so that a quote that is never closed shows as a cell that ends in them.
        reader = csv.reader(itertools.chain(lines, "\n\n"), delimiter=self._separator, skipinitialspace=True)
        line, header = self._header_line, None
        try:
            for raw in reader:
                if raw and raw[-1].endswith("\n\n"):
                    raise csv.Error("a quote is never closed")
                cells = [cell.strip() for cell in raw]
                header = header or [cell.lower() for cell in cells]
                is_header = (
                    bool(cells) and cells[0].lower() == header[0] and [c.lower() for c in cells] == header
                )
                if any(cells) and not is_header:
                    yield line, cells
                line = self._header_line + reader.line_num
        except csv.Error as error:
            raise TableError(
                f"{self.path}, line {line}: this is not CSV ({error}). Check the quotes on that line."
            ) from None

    @functools.cached_property
    def _marks(self) -> dict[str, set[str]]:
        """The decimal marks that each column's numbers show."""
        marks: dict[str, set[str]] = {name: set() for name in self._places}
        for row in itertools.islice(self.rows(), _MARK_SEARCH_ROWS):
            for name, cell in row.cells.items():
                marks[name].update(decimal_mark_of(cell) or "")
        return marks

    def decimal_mark(self, column: str, text: str) -> str | None:
        """Settle a number such as `1,250` by its column's other numbers, or else by the other columns'."""
        marks = self._marks[column] or set().union(*self._marks.values())
        if len(marks) == 1:
            return min(marks)
        return "." if self._separator == "," and "." in text and "," not in self._marks[column] else None


def _find_header(
    path: Path, columns: Sequence[str], aliases: Mapping[str, str]
) -> tuple[int, str, list[str]]:
    """Return its line's number, the separator, and the names."""
    nearest: tuple[int, list[str]] = 1, list(columns)
    for number, line in enumerate(itertools.islice(read_lines(path), _HEADER_SEARCH_LINES), 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = next(
                csv.reader(
                    [line[: csv.field_size_limit()].replace("\0", " ")],
                    delimiter=separator,
                    skipinitialspace=True,
                ),
                [],
            )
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
