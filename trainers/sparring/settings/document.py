"""YAML as a tree whose parts remember where they were written.

Scalars stay text, because only a setting knows how to read its own: to YAML 1.1, `1e6` is a word, the
run id `007` is the number 7, and the behavior name `No` is false.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

from sparring_bridge.errors import SparringError

MAX_BYTES = 2**19
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""An alias counts as all that it stands for, so that nested ones cannot fill the memory."""

_NULLS = {"", "~", "null"}
_YAML = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_YAML + name for name in ("str", "int", "float", "bool", "map", "seq"))}
# Older releases of mlagents-learn wrote these into configuration.yaml. Nothing that they name is imported.
_DATA_TAG = re.compile(_YAML + r"python/(tuple|name:.*)")
_DICT_TAG = re.compile(_YAML + r"python/object/(apply|new):(collections\.defaultdict|mlagents\..*Dict)")

# What YAML takes for an escape, in "C:\new" or "builds\x64", though no path has such a character.
_ESCAPE = re.compile(r"\\([0abtnvfreNLP_]|x[0-9])")
_WINDOWS_PATH = re.compile(r'"([A-Za-z]:|\.\.?)\\')
_PATH_KEY = re.compile(r".*_(path|dir)|data|initialize_from")
_BACKSLASH_ADVICE = (
    r"between double quotes a backslash begins an escape, such as \n. Put a Windows path in single quotes, "
    r"as in 'C:\Games\Bird', or write it with forward slashes."
)


class SettingsError(SparringError):
    """A config, flag or override that cannot be used."""


class Text(str):
    """A scalar or a key."""

    place = ""
    has_escape = False


class Table(dict[str, Any]):
    """A mapping."""

    place = ""


class Items(list[Any]):
    """A sequence."""

    place = ""


_Part = TypeVar("_Part", Text, Table, Items)


def placed(part: _Part, place: str) -> _Part:
    """Record where `part` came from."""
    part.place = place
    return part


def place_of(part: object) -> str:
    """Return a file and line, a flag, or nothing for a default."""
    return getattr(part, "place", "")


def located(part: object, message: str) -> str:
    """Put the place of `part` before a message."""
    return f"{place_of(part)}: {message}" if place_of(part) else message


def fault(part: object, message: str) -> SettingsError:
    """Return an error about `part`."""
    return SettingsError(located(part, message))


def fold(key: str) -> str:
    """Return a key in lower case, with underscores."""
    return key.strip().lower().replace("-", "_")


def find(part: Any, path: Sequence[str]) -> Any:
    """Return what lies at a path of keys, which match in any spelling, or None."""
    for name in path:
        block = part if isinstance(part, dict) else {}
        part = block.get(name if name in block else next((key for key in block if fold(key) == name), None))
    return part


def read_document(path: Path, notices: list[str]) -> Any:
    """Read a config file, in UTF-8 or UTF-16."""
    if not path.is_file():
        raise SettingsError(f"There is no config file {path.absolute()}. Check the name and the folder.")
    if path.stat().st_size > MAX_BYTES:
        raise SettingsError(f"{path} is over the limit of {MAX_BYTES >> 10} KiB for a config.")
    source = path.read_bytes()
    if b"\0" not in source:  # configs copied from web pages are indented with no-break spaces
        source = source.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    return parse_document(source, str(path), notices)


def parse_document(source: bytes | str, name: str, notices: list[str]) -> Any:
    """Parse a file's bytes, or a value typed on the command line, which has no line numbers."""
    builder = _Builder(name, isinstance(source, bytes), notices)
    try:
        return builder.build(yaml.parse(source, yaml.SafeLoader))
    except yaml.reader.ReaderError as error:
        line = source[: error.position].count(b"\n") if isinstance(source, bytes) else 0
        raise SettingsError(
            f"{builder.place(line)}: this is not plain text. Save the file as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        # A missing colon is noticed only on the line after it.
        mark = error.context_mark if error.context == "while scanning a simple key" else error.problem_mark
        if _is_about_backslash(error):
            mark, advice = error.context_mark, _BACKSLASH_ADVICE
        elif "'\\t'" in str(error.problem):
            advice = "YAML takes no tabs. Indent with spaces."
        else:
            advice = (
                f"this is not YAML ({error.problem}). Here and on the line above, check the indentation, "
                "that each key has a colon and a space after it, and that comments begin with #."
            )
        raise SettingsError(f"{builder.place(mark.line if mark else 0)}: {advice}") from None


def _is_about_backslash(error: yaml.MarkedYAMLError) -> bool:
    """Whether the fault is an unknown escape, or a backslash before the closing quote."""
    start = error.context_mark
    if start is None or not str(error.context).endswith("quoted scalar"):
        return False
    line = str(start.buffer)[start.pointer :].partition("\n")[0]
    return line.startswith('"') and "\\" in line


class _Builder:
    def __init__(self, name: str, has_lines: bool, notices: list[str]) -> None:
        self._name, self._has_lines, self._notices = name, has_lines, notices
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # a part, its count of values and its height
        self._values = self._deepest = 0

    def place(self, line: int) -> str:
        return f"{self._name}, line {line + 1}" if self._has_lines else self._name

    def build(self, events: Iterator[Any]) -> Any:
        self._events = events
        documents = []
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (document := self._part(event, 0)) is not None:
                documents.append(document)
        if len(documents) > 1:
            raise fault(documents[1], "a second YAML document begins here. Remove the --- above it.")
        return documents[0] if documents else None

    def _part(self, event: Any, depth: int) -> Any:
        place = self.place(event.start_mark.line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise SettingsError(f"{place}: *{event.anchor} needs a finished &{event.anchor} above it.")
            part, values, height = self._anchors[event.anchor]
            self._count(values, depth + height, place)
            return part
        is_tagged_dict = isinstance(event, yaml.MappingStartEvent) and _DICT_TAG.fullmatch(event.tag or "")
        if not (event.tag in _PLAIN_TAGS or is_tagged_dict or _DATA_TAG.fullmatch(event.tag)):
            raise SettingsError(f"{place}: a config holds only plain values. Remove the tag {event.tag}.")
        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        self._count(1, depth, place)
        if isinstance(event, yaml.ScalarEvent):
            part = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            part = placed(Items(self._children(depth)), place)
        else:
            table = self._table(self._children(depth), place)
            part = table.get("dictitems") if is_tagged_dict else table
        if event.anchor:
            self._anchors[event.anchor] = part, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return part

    def _scalar(self, event: Any, place: str) -> Text | None:
        if not event.style and event.value.lower() in _NULLS:
            return None
        text = placed(Text(event.value), place)
        if event.style == '"':
            written = event.start_mark.buffer[event.start_mark.pointer : event.end_mark.pointer]
            text.has_escape = bool(_ESCAPE.search(written.replace("\\\\", "")))
            if text.has_escape and _WINDOWS_PATH.match(written):
                raise fault(text, _BACKSLASH_ADVICE)
        return text

    def _count(self, values: int, depth: int, place: str) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise SettingsError(
                f"{place}: the config is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values."
            )

    def _children(self, depth: int) -> list[Any]:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._part(event, depth + 1))
        return children

    def _table(self, children: list[Any], place: str) -> Table:
        table, inherited = placed(Table(), place), Table()
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Text):
                raise SettingsError(f"{place_of(key) or place}: each key must be a plain name.")
            if isinstance(value, Text) and value.has_escape and _PATH_KEY.fullmatch(fold(key)):
                raise fault(value, _BACKSLASH_ADVICE)
            if key == "<<":
                for parent in value if isinstance(value, list) else [value]:
                    if not isinstance(parent, dict):
                        raise fault(key, "<< must be followed by an alias of a block of settings.")
                    inherited = Table({**parent, **inherited})
                continue
            if key in table:
                self._notices.append(located(key, f"'{key}' is given twice in one block. This one counts."))
                del table[key]
            table[key] = value
        table.update({key: value for key, value in inherited.items() if key not in table})
        return table
