"""Telling a table's columns of numbers from its columns of words."""

from __future__ import annotations

import functools
import re
import unicodedata

from sparring_bridge.formats.numbers import in_ascii
from sparring_bridge.formats.tables import Row, TableError, is_absent

MAX_CATEGORIES = 256
_LARGEST = 1e12
_MOST_SPELLINGS = 8 * MAX_CATEGORIES  # remembered for a column, so that memory does not grow with the file
_INVISIBLE = re.compile("[\0\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}]")
_DIGITS = r"[\d.,]*\d[.,]?([\s'’]\d{3}[\d.,]*)*(e[-+]?\d+)?"
_NUMBER = re.compile(rf"[-−+]?({_DIGITS}|inf(inity)?)", re.IGNORECASE)
# `45%`, `$5`, `(5)`, `2 m` and `1.5f` are refused as numbers, and must not pass for words. `2nd` is a word.
_WITH_UNIT = re.compile(
    rf"[^\w\s]{{0,2}}\s?{_DIGITS}(\s?[^\w\s]\w?|\s[^\d\s]{{1,4}})?|[-−+]?\d*[.,]\d+[^\d\s]{{1,4}}",
    re.IGNORECASE,
)


def _is_quantity(cell: str) -> bool:
    return len(cell) < 50 and bool(_NUMBER.fullmatch(cell) or _WITH_UNIT.fullmatch(cell))


@functools.lru_cache(maxsize=_MOST_SPELLINGS)
def _word(cell: str) -> str:
    """`Flee`, ` flee` and `flee.` are one word."""
    word = " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", cell)).casefold().split())
    return word.removesuffix(".") or word


class Column:
    """Is shown every row with `count`, and can then read them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._quantities = self._others = 0  # cells that are not absent
        self._spellings: dict[str, bool] = {}  # whether each is a quantity
        self._first_row: Row | None = None

    def count(self, row: Row) -> None:
        """Take note of this column's cell."""
        cell, self._first_row = row.cells[self.name], self._first_row or row
        if (is_quantity := self._spellings.get(cell)) is None:
            is_quantity = _is_quantity(in_ascii(cell))
            if len(self._spellings) < _MOST_SPELLINGS:
                self._spellings[cell] = is_quantity
        self._quantities += is_quantity
        self._others += not (is_quantity or is_absent(cell))

    @functools.cached_property
    def words(self) -> dict[str, int]:
        """Each word's place in alphabetical order. A column of numbers has none.

        It is one of numbers if most of its cells are, or most of its different values. A slip or a gap in
        it is then an error, and does not turn each number into a word.
        """
        kinds = [is_quantity for cell, is_quantity in self._spellings.items() if not is_absent(cell)]
        if self._quantities > self._others or 2 * sum(kinds) > len(kinds):
            return {}
        words = sorted(set(map(_word, self._spellings)))
        if len(words) > MAX_CATEGORIES or len(self._spellings) == _MOST_SPELLINGS:
            assert self._first_row
            raise self._first_row.error(
                f"{self.name} has too many different words. The limit is {MAX_CATEGORIES}: remove it."
            )
        return {word: place for place, word in enumerate(words)}

    def input_names(self) -> list[str]:
        """Name the observations that it becomes."""
        return [f"{self.name}={word}" for word in self.words] or [self.name]

    def number(self, row: Row) -> float:
        """Read the cell as a quantity."""
        try:
            number = row.number(self.name)
        except TableError:
            if _NUMBER.fullmatch((cell := row.cells[self.name])[:50]):
                raise
            raise row.error(
                f"{self.name} is {cell[:40]!r}, in a column of numbers. Write a plain number, with no unit. "
                "Where there is none, write what the game will send then, such as -1, or remove the line."
            ) from None
        if abs(number) > _LARGEST:
            raise row.error(f"{self.name} is {number:g}. Keep numbers within 1e12.")
        return number

    def choice(self, row: Row) -> int:
        """Read the cell as a word's place, or as the number of a discrete action."""
        if self.words:
            if not (cell := row.cells[self.name]):
                raise row.error(f"{self.name} is empty. Fill it in, or remove the line.")
            return self.words[_word(cell)]
        number = self.number(row)
        if number % 1 or not 0 <= number < MAX_CATEGORIES:
            raise row.error(
                f"{self.name} is {number:g}. A choice is a word, or a whole number from 0 to "
                f"{MAX_CATEGORIES - 1}. List a quantity under values."
            )
        return int(number)
