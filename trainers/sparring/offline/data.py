"""A `.demo`, or a table of observations and decisions, as examples."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.offline.columns import MAX_CATEGORIES, Column
from sparring.rollout.demonstrations import Demonstrations, read_demonstrations
from sparring.settings import SettingsError
from sparring.settings.offline import OfflineSettings
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.arrays import Array, Bools, Ints
from sparring_bridge.formats.tables import column_name, read_table

__all__ = ["MAX_CATEGORIES", "Dataset", "chunks", "held_out_rows", "read_dataset"]

MAX_TABLE_BYTES = 2**28
_EPISODE = "episode"
_ROWS_AT_ONCE = 4096


class Dataset(NamedTuple):
    """Examples, and what to call their parts."""

    examples: Demonstrations
    inputs: list[str]
    """For each column of the features. A word has a column of 0 or 1, named `column=word`."""
    values: list[str]
    choices: dict[str, list[str]]
    """Each branch's choices, by the branch's name."""

    def take(self, rows: Bools) -> Dataset:
        """Return a copy of some examples."""
        return self._select(rows, lambda values: values[rows])

    def split(self, is_held: Bools) -> tuple[Dataset, Dataset]:
        """Return the examples to learn from, and those held out. To save memory, this spoils `self`."""
        held, is_kept = self.take(is_held), ~is_held
        return self._select(is_kept, lambda values: _compact(values, is_kept)), held

    def _select(self, rows: Bools, select: Callable[[Array], Array]) -> Dataset:
        spec, features, actions, ended, lengths = self.examples
        ends = np.cumsum(lengths)
        kept = np.array(
            [np.count_nonzero(rows[a:b]) for a, b in zip(ends - lengths, ends, strict=True)], np.int64
        )
        examples = Demonstrations(
            spec, select(features), Actions(*map(select, actions)), select(ended), kept[kept > 0]
        )
        return self._replace(examples=examples)


def chunks(count: int) -> list[slice]:
    """Divide the rows, so that work on a large table needs no copy of all of it."""
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]


def _compact(values: Array, is_kept: Bools) -> Array:
    """Move the kept rows to the front, and return that part."""
    count = 0
    for rows in chunks(len(values)):
        part = values[rows][is_kept[rows]]
        values[count : count + len(part)] = part
        count += len(part)
    return values[:count]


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
    """Pass over the file twice: once to learn what each column holds, and once to fill the arrays."""
    choices, values = (
        [column_name(name) for name in names or ()] for names in (settings.choices, settings.values)
    )
    if not choices + values or len({*choices, *values}) < len(choices + values):
        raise SettingsError(f"Name each column of {path} that is a decision once, under choices or values.")
    columns: dict[str, Column] = {}
    episodes = Counter[str]()
    for row in read_table(path, [*choices, *values], MAX_TABLE_BYTES, optional=None):
        columns = columns or {
            name: Column(name) for name in row.cells if name != _EPISODE or name in choices + values
        }
        episodes[row.cells.get(_EPISODE, "").lower()] += 1
        for column in columns.values():
            column.count(row)
    observed = [column for name, column in columns.items() if name not in (*choices, *values)]
    if not observed:
        raise SettingsError(f"{path} needs rows, and a column of observations beside the decisions.")

    names = [column.input_names() for column in observed]
    inputs, firsts = list(itertools.chain(*names)), [0, *itertools.accumulate(map(len, names))]
    lengths = np.array([episodes[name] for name in sorted(episodes)])
    next_rows = dict(zip(sorted(episodes), (np.cumsum(lengths) - lengths).tolist(), strict=True))
    count = int(lengths.sum())
    features = np.zeros((count, len(inputs)), np.float32)
    actions = Actions(np.zeros((count, len(values)), np.float32), np.zeros((count, len(choices)), np.int64))
    # A live game's log can have grown since the first pass.
    for row in itertools.islice(read_table(path, [*choices, *values], MAX_TABLE_BYTES, optional=None), count):
        index = next_rows[episode := row.cells.get(_EPISODE, "").lower()]
        next_rows[episode] += 1
        for column, first in zip(observed, firsts, strict=False):
            if column.words:
                features[index, first + column.choice(row)] = 1
            else:
                features[index, first] = column.number(row)
        actions.continuous[index] = [columns[name].number(row) for name in values]
        actions.discrete[index] = [columns[name].choice(row) for name in choices]

    # A number is the index of a discrete action, and stays so even if some were never taken.
    branches = {
        name: list(columns[name].words or map(str, range(taken.max() + 1)))
        for name, taken in zip(choices, actions.discrete.T, strict=True)
    }
    spec = BehaviorSpec(
        (SensorSpec("", (len(inputs),)),), ActionSpec(len(values), tuple(map(len, branches.values())))
    )
    examples = Demonstrations(spec, features, actions, np.zeros(count, np.bool_), lengths)
    return Dataset(examples, inputs, values, branches)


def held_out_rows(lengths: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Choose whole episodes, since neighbouring steps are near copies. Of only one, choose its end."""
    if len(lengths) == 1:
        kept = max(round(lengths[0] * (1 - share)), 1)
        return np.repeat([False, True], [kept, lengths[0] - kept])
    count = int(np.clip(round(share * len(lengths)), share > 0, len(lengths) - 1))
    return np.repeat(rng.permutation(len(lengths)) < count, lengths)
