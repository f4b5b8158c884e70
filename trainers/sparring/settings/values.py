"""Reading single values, as people type them."""

from __future__ import annotations

import math
import re
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, ValidationInfo

from sparring.settings.document import SettingsError, fault, fold
from sparring_bridge.errors import suggest

INT32_MAX = 2**31 - 1
_FLOAT32_MAX = 3.4e38
_TRUTHS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
_DOTTED_THOUSAND = re.compile(r"[1-9]\d{0,2}\.000")


def wrong_value(value: object, name: str | None, need: str) -> SettingsError:
    """Return an error that shows the value and says what is needed."""
    shown = (
        "a block" if isinstance(value, dict) else "a list" if isinstance(value, list) else repr(value)[:60]
    )
    return fault(value, f"{name} is {shown}. {need}")


def read_number(value: object, name: str | None) -> Decimal:
    """Read `1e6`, `1_000`, `0.5` or `0,5`."""
    text = str(value).strip().replace("−", "-")
    if _GROUPED_THOUSANDS.fullmatch(text):
        if text.count(",") == 1:
            readings = f"{text.replace(',', '')} or {text.replace(',', '.')}"
            raise wrong_value(value, name, f"The comma can be read in two ways: write {readings}.")
        text = text.replace(",", "")
    try:
        number = Decimal(text.replace(",", "."))
    except InvalidOperation:
        number = Decimal("nan")
    if not number.is_finite() or abs(float(number)) > _FLOAT32_MAX:
        raise wrong_value(value, name, "Write a number, such as 1000, 0.25 or 3e-4.")
    return number


def whole(least: int, most: int = 10**15) -> BeforeValidator:
    """Validate a whole number within bounds."""

    def read(value: Any, info: ValidationInfo) -> int:
        number = read_number(value, info.field_name)
        if _DOTTED_THOUSAND.fullmatch(text := str(value)):
            readings = f"{text.replace('.', '')} or {int(number)}"
            raise wrong_value(value, info.field_name, f"The point can be read in two ways: write {readings}.")
        if not least <= number <= most or number != number.to_integral_value():
            raise wrong_value(value, info.field_name, f"Write a whole number from {least:,} to {most:,}.")
        return int(number)

    return BeforeValidator(read)


def real(least: float = -math.inf, most: float = math.inf) -> BeforeValidator:
    """Validate a number within bounds."""

    def read(value: Any, info: ValidationInfo) -> float:
        number = float(read_number(value, info.field_name))
        if not least <= number <= most:
            bounds = f"of at least {least:g}" if math.isinf(most) else f"from {least:g} to {most:g}"
            raise wrong_value(value, info.field_name, f"Write a number {bounds}.")
        return number

    return BeforeValidator(read)


def one_or_each(single: BeforeValidator) -> BeforeValidator:
    """Validate one value for all inputs, or a list with one for each."""
    read: Any = single.func
    return BeforeValidator(
        lambda value, info: [
            read(each, info) for each in (value if isinstance(value, list) and value else [value])
        ]
    )


def read_choice(value: object, name: str | None, choices: tuple[str, ...]) -> str:
    """Read one of some words, in any letter case."""
    if fold(str(value)) not in choices:
        raise wrong_value(value, name, suggest(str(value), choices))
    return fold(str(value))


def text() -> BeforeValidator:
    """Validate any words."""
    return BeforeValidator(_read_text)


def one_of(*choices: str) -> BeforeValidator:
    """Validate one of some words."""
    return BeforeValidator(lambda value, info: read_choice(value, info.field_name, choices))


def read_truth(value: object, name: str | None) -> bool:
    """Read true or false."""
    if str(value).lower() not in _TRUTHS:
        raise wrong_value(value, name, "Write true or false.")
    return _TRUTHS[str(value).lower()]


def _read_text(value: Any, info: ValidationInfo) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise wrong_value(value, info.field_name, "Write one line of text.")
    return str(value)


Flag: TypeAlias = Annotated[bool, BeforeValidator(lambda value, info: read_truth(value, info.field_name))]
Words: TypeAlias = Annotated[str, text()]
Real: TypeAlias = Annotated[float, real()]
Amount: TypeAlias = Annotated[float, real(0)]
Share: TypeAlias = Annotated[float, real(0, 1)]
Count: TypeAlias = Annotated[int, whole(0)]
Size: TypeAlias = Annotated[int, whole(1)]
Seed: TypeAlias = Annotated[int, whole(-1, INT32_MAX)]
Schedule: TypeAlias = Annotated[str, one_of("constant", "linear")]
