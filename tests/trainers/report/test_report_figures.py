"""The report shows all that was logged or says what it does not, and its returns do not mislead."""

from pathlib import Path

import pytest

from sparring.run.events import EventWriter
from sparring.run.summary import GROUP_RETURN, LESSON, RETURN, Summary
from tests.support.commands import sparring
from tests.support.data import real
from tests.support.reports import Page

LENGTH, RECENT = "Environment/Episode Length", "Environment/Recent Return"


def log(summaries, run="run", *, has_histograms=True):
    """Write a summary every 1,000 steps. Its key `episodes` is how many ended."""
    Path(run, "Bird").mkdir(parents=True)
    writer = EventWriter(Path(run, "Bird"), 0)
    for index, values in enumerate(summaries, 1):
        summary = Summary()
        for tag in values.keys() - {"episodes"}:
            summary.set(tag, values[tag])
        if has_histograms and "episodes" in values:
            summary.histograms[RETURN] = [values[RETURN]] * values["episodes"]
        writer.add(1000 * index, summary)
    writer.flush()


def page(run="run"):
    assert sparring("report", run, "-o", "r.html").code == 0
    return Page("r.html")


def last_and_highest():
    return [float(cell) for cell in page().rows[1][-2:]]


@pytest.mark.parametrize("count", [70, 400])
def test_a_games_stats_never_crowd_out_a_chart_in_silence(count):
    stats = [f"Arena/Stat {number:03}" for number in range(count)]
    log([dict.fromkeys([*stats, "Policy/Entropy", "Self-play/ELO"], 1)])
    charts, text = page().charts, Path("r.html").read_text("utf-8")
    assert {"Policy/Entropy", "Self-play/ELO", *stats[:70]} <= charts.keys()
    assert all(stat in text for stat in stats) and ("not drawn" in text) == (count == 400)


def test_the_returns_are_the_runs_own_measure_if_it_has_one():
    log([{RETURN: 9}, {RETURN: 7, RECENT: 3}, {RETURN: 8, RECENT: 2}])
    assert last_and_highest() == [2, 3]


@pytest.mark.parametrize("has_histograms", [True, False])
def test_without_it_a_handful_of_lucky_episodes_is_not_the_highest(has_histograms):
    returns = [0] * 20 + [1] + [0] * 19  # 20 summaries of 5 episodes make 100
    log(
        [{RETURN: each, GROUP_RETURN: 2, LENGTH: 200, "episodes": 5} for each in returns],
        has_histograms=has_histograms,
    )
    assert last_and_highest() == [2.05, 2.05]


def test_nor_are_the_quick_successes_that_end_first():
    log([{RETURN: 1, LENGTH: 2, "episodes": 100}, *[{RETURN: 0.25, LENGTH: 10, "episodes": 100}] * 2])
    assert last_and_highest() == [0.25, 0.25]


def test_nor_are_a_single_agents_first_few_episodes():
    log([{RETURN: 0, RECENT: value, "episodes": 4} for value in (1, 0.75, 0.5, 0.25)])
    assert last_and_highest() == [0.25, 0.5]


@pytest.mark.parametrize("tag", [RECENT, RETURN])
def test_the_returns_are_those_of_the_last_lesson_which_the_table_names(tag):
    summaries = [(0, 9), (1, 2), (1, 3), (1, 1)]
    log([{RETURN: 0, tag: v, f"{LESSON}size": n, LENGTH: 10, "episodes": 100} for n, v in summaries])
    header, row = page().rows[:2]
    assert header[-3] == "Lessons passed" and [float(cell) for cell in row[-3:]] == [1, 1, 3]


def test_an_old_run_is_read_and_a_damaged_one_does_not_stop_the_others():
    for run in "old", "damaged", "shut":
        log([{RETURN: 1}], f"results/{run}")
    Path("results/old/Bird").rename("results/old/Xor")
    Path("results/old/configuration.yaml").write_bytes(real("field/old-run-configuration.yaml").read_bytes())
    Path("results/damaged/configuration.yaml").write_bytes(b"\0" * 50)
    Path("results/shut/Bird/events.out.tfevents.1").mkdir()
    outcome = sparring("report", "results", "-o", "r.html", "--json")
    assert outcome.json["runs"] == ["damaged", "old"] and ["old", "ppo"] in [
        r[:2] for r in Page("r.html").rows
    ]
    assert "damaged is shown without" in outcome.err and "shut is left out" in outcome.err
    assert "damaged is shown without" in Path("r.html").read_text("utf-8")
