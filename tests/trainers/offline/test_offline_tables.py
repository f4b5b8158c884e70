"""An offline table is read rightly or refused, in little memory."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from sparring.offline.data import read_dataset
from sparring.settings.offline import OfflineSettings
from sparring_bridge import SparringError
from tests.support.commands import sets, sparring
from tests.support.data import real


def read(text):
    Path("t.csv").write_text(text, "utf-8")
    return read_dataset(OfflineSettings(data="t.csv", choices="action"))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("thousands", "line 4: gold is '1,250', which could be 1250 or 1.25"),
        ("windows-1251", "line 2: this is not UTF-8 text"),
        ("mostly-na", "line 3: range is 'NA', in a column of numbers"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(name, complaint):
    changes = sets(trainer_type="offline", data=real(f"field/{name}.csv"), choices="action", model="tree")
    assert complaint in sparring("learn", *changes).refusal


@pytest.mark.parametrize(
    "cells",
    [
        ["far"] * 9 + ["1.5", "2.5"],
        ["-"] * 9 + ["1.5"],
        ["45%", "50%", "55%"],
        ["$5", "$6"],
        ["1.5 m", "2 m"],
        ["1.5f", "2.5f"],
    ],
)
def test_quantities_never_become_one_input_for_each_value(cells):
    with pytest.raises(SparringError, match=r"line 2: range is .* in a column of numbers"):
        read("range,action\n" + "".join(f"{cell},go\n" for cell in cells))


def test_words_stay_words_and_episodes_are_gathered():
    found = read("episode,tool,gold,action\nb,none,1 250,go\na,Bow,2,stop\nb,bow.,3,go\na,2nd,4,go")
    assert found.inputs == ["tool=2nd", "tool=bow", "tool=none", "gold"]
    assert found.examples.features.tolist() == [[0, 1, 0, 2], [1, 0, 0, 4], [0, 0, 1, 1250], [0, 1, 0, 3]]
    assert (found.examples.actions.discrete.T.tolist(), found.examples.lengths.tolist()) == (
        [[1, 0, 0, 0]],
        [2, 2],
    )


def test_joined_files_and_invisible_characters_make_no_new_words():
    header = "\N{BYTE ORDER MARK}tool,action\n"  # as Excel saves it
    found = read(f"{header}bow,go\n{header}axe,stop\nbow\N{ZERO WIDTH SPACE},go\n")
    assert (found.inputs, found.choices) == (["tool=axe", "tool=bow"], {"action": ["go", "stop"]})


def test_reading_and_splitting_take_little_more_than_the_numbers_themselves():
    numbers = np.random.default_rng(0).integers(1000, size=(10_000, 6))
    np.savetxt(
        "t.csv",
        numbers % [1000, 1000, 1000, 1000, 1000, 3],
        "%d",
        ",",
        header="a,b,c,d,e,action",
        comments="",
    )
    is_held = np.arange(10_000) % 5 == 0
    tracemalloc.start()
    try:
        known, unseen = read_dataset(OfflineSettings(data="t.csv", choices="action")).split(is_held)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * Path("t.csv").stat().st_size
    for part, rows in (known, ~is_held), (unseen, is_held):
        assert np.array_equal(part.examples.features, numbers[rows, :5])
        assert np.array_equal(part.examples.actions.discrete, numbers[rows, 5:] % 3)
        assert part.examples.lengths.tolist() == [rows.sum()]
