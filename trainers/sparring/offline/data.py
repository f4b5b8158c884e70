"""A `.demo`, or a table of observations and decisions, as examples."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.rollout.demonstrations import Demonstrations, read_demonstrations
from sparring.settings import SettingsError
from sparring.settings.offline import OfflineSettings
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.formats.tables import Row, column_name, read_table

MAX_TABLE_BYTES = 2**28
MAX_CATEGORIES = 256
_EPISODE = "episode"
_NUMERIC = re.compile(r"[-−+]?[\d.,]+(e[-+]?\d+)?|[-+]?(nan|inf(inity)?)", re.IGNORECASE)


class Dataset(NamedTuple):
    """Examples, and what to call their parts."""

    examples: Demonstrations
    inputs: list[str]
    """For each column of the features. A word has a column of 0 or 1, named `column=word`."""
    values: list[str]
    choices: dict[str, list[str]]
    """Each branch's choices, by the branch's name."""

    def take(self, rows: Bools) -> Dataset:
        """Select examples."""
        spec, features, actions, ended, lengths = self.examples
        kept = np.unique(np.repeat(np.arange(len(lengths)), lengths)[rows], return_counts=True)[1]
        return self._replace(
            examples=Demonstrations(spec, features[rows], actions.take(rows), ended[rows], kept)
        )


def read_dataset(settings: OfflineSettings) -> Dataset:
    """Read what `data` names."""
    path = Path(settings.data).expanduser()
    if not (path.is_dir() or path.suffix.lower() == ".demo"):
        return _read_csv(path, settings)
    if settings.choices or settings.values:
        raise SettingsError(f"choices and values name a table's columns. {path} has its own: remove them.")
    examples = read_demonstrations(settings.data)
    sensors = sorted(enumerate(examples.spec.sensors), key=lambda pair: len(pair[1].shape) > 1)
    actions = examples.spec.actions
    return Dataset(
        examples,
        [f"{sensor.name or f'sensor {index}'}[{n}]" for index, sensor in sensors for n in range(sensor.size)],
        [f"continuous {index}" for index in range(actions.continuous)],
        {f"branch {index}": list(map(str, range(size))) for index, size in enumerate(actions.branches)},
    )


def _read_csv(path: Path, settings: OfflineSettings) -> Dataset:
    choices, values = (
        [column_name(name) for name in names or ()] for names in (settings.choices, settings.values)
    )
    if not choices + values or len({*choices, *values}) < len(choices + values):
        raise SettingsError(f"Name each column of {path} that is a decision once, under choices or values.")
    rows = list(read_table(path, [*choices, *values], MAX_TABLE_BYTES, optional=None))
    observed = [name for name in rows[0].cells if name not in (*choices, *values, _EPISODE)] if rows else []
    if not observed:
        raise SettingsError(f"{path} needs rows, and a column of observations beside the decisions.")
    inputs, columns = [], []
    for name in observed:
        if _is_numeric(rows, name):
            inputs.append(name)
            columns.append(_numbers(rows, name))
        else:
            words, codes = _words(rows, name)
            inputs += [f"{name}={word}" for word in words]
            columns += [codes == code for code in range(len(words))]
    branches = {name: _choices(rows, name) for name in choices}
    actions = Actions(
        np.array([_numbers(rows, name) for name in values], np.float32).reshape(-1, len(rows)).T,
        np.array([codes for _, codes in branches.values()], np.int64).reshape(-1, len(rows)).T,
    )
    spec = BehaviorSpec(
        (SensorSpec("", (len(inputs),)),),
        ActionSpec(len(values), tuple(len(words) for words, _ in branches.values())),
    )
    episodes = np.unique([row.cells.get(_EPISODE, "").lower() for row in rows], return_inverse=True)[1]
    order, features = np.argsort(episodes, kind="stable"), np.column_stack(columns).astype(np.float32)
    examples = Demonstrations(
        spec, features[order], actions.take(order), np.zeros(len(rows), np.bool_), np.bincount(episodes)
    )
    return Dataset(examples, inputs, values, {name: words for name, (words, _) in branches.items()})


def _is_numeric(rows: list[Row], name: str) -> bool:
    """By the majority, so that one slip in a column of numbers is an error and not a category."""
    return 2 * sum(bool(_NUMERIC.fullmatch(row.cells[name])) for row in rows) > len(rows)


def _numbers(rows: list[Row], name: str) -> Floats:
    numbers = np.array([row.number(name) for row in rows])
    if abs(numbers[worst := np.abs(numbers).argmax()]) > 1e12:
        raise rows[worst].error(f"{name} is {numbers[worst]:g}. Keep numbers within 1e12.")
    return numbers


def _words(rows: list[Row], name: str) -> tuple[list[str], Ints]:
    """Return the column's words in alphabetical order, and each row's place."""
    for row in (row for row in rows if not row.cells[name]):
        raise row.error(f"{name} is empty. Fill it in, or remove the line.")
    cells = [unicodedata.normalize("NFKC", row.cells[name]).casefold() for row in rows]
    words = sorted(set(cells))
    if len(words) > MAX_CATEGORIES:
        raise rows[0].error(
            f"{name} has {len(words):,} different words. The limit is {MAX_CATEGORIES}: remove it."
        )
    places = {word: place for place, word in enumerate(words)}
    return words, np.array([places[cell] for cell in cells])


def _choices(rows: list[Row], name: str) -> tuple[list[str], Ints]:
    """A number is the index of a discrete action, and stays it even if some were never taken."""
    if not _is_numeric(rows, name):
        return _words(rows, name)
    numbers = _numbers(rows, name)
    for row in np.flatnonzero((numbers % 1 != 0) | (numbers < 0) | (numbers >= MAX_CATEGORIES)):
        raise rows[row].error(
            f"{name} is {numbers[row]:g}. A choice is a word, or a whole number from 0 to "
            f"{MAX_CATEGORIES - 1}. List a quantity under values."
        )
    return list(map(str, range(int(numbers.max()) + 1))), numbers.astype(np.int64)


def held_out_rows(lengths: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Choose whole episodes, since neighbouring steps are near copies. Of only one, choose its end."""
    if len(lengths) == 1:
        return np.arange(lengths[0]) >= max(round(lengths[0] * (1 - share)), 1)
    count = int(np.clip(round(share * len(lengths)), share > 0, len(lengths) - 1))
    return np.repeat(rng.permutation(len(lengths)) < count, lengths)
