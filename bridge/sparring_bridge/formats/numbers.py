"""Numbers as spreadsheets write them, in any country."""

from __future__ import annotations

import math
import re

_SPACED = re.compile(r"[+-]?\d{1,3}([\s'’]\d{3})+([.,]\d*)?")
_GROUPED = {  # by the decimal mark
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = str.maketrans("−－＋．，０１２３４５６７８９", "--+.,0123456789")


def in_ascii(text: str) -> str:
    """Replace the typographic minus, and the full-width digits and marks that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_PLAIN)


def is_ambiguous(text: str) -> bool:
    """Whether its one mark could set off thousands or decimals, as in `1,250` and `1.250`."""
    return _AMBIGUOUS.fullmatch(in_ascii(text)) is not None


def parse_number(text: str, decimal_mark: str) -> float:
    """Read a number whose decimal mark is a point or a comma, as given. Return NaN if it is not one."""
    text, other_mark = in_ascii(text), "," if decimal_mark == "." else "."
    if other_mark in text:
        if not _GROUPED[decimal_mark].fullmatch(text):
            return math.nan
        text = text.replace(other_mark, "")
    text = text.replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return float(re.sub(r"[\s'’]", "", text)) if _SPACED.fullmatch(text) else math.nan


def read_number(text: str) -> float:
    """Read a number with either decimal mark. If it is ambiguous, the point is taken for that mark."""
    number = parse_number(text, ".")
    return parse_number(text, ",") if math.isnan(number) else number


def decimal_mark_of(text: str) -> str | None:
    """Return the decimal mark of whoever wrote this number, if it shows: a comma for `0,5` or `1.000.000`."""
    marks = [mark for mark in ".," if not math.isnan(parse_number(text, mark))]
    return marks[0] if len(marks) == 1 else None
