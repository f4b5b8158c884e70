import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sparring.report import chart
from sparring.report.history import HistoryReader, pace, read_history
from sparring.run.events import EventWriter
from sparring.run.summary import RETURN, Summary
from tests.support.commands import quick, sparring
from tests.support.data import real
from tests.support.reports import Page

LESSONS = """
default_settings: {}
environment_parameters:
  bonus:
    curriculum:
      - {name: a, value: 0, completion_criteria: {behavior: Match, measure: progress, threshold: 0.5}}
      - {name: b, value: 1}
"""


def test_runs_are_compared_on_one_page_that_needs_nothing_else():
    Path("c.yaml").write_text(LESSONS, "utf-8")
    first = sparring("learn", "c.yaml", "--mock=match", "--run-id=a", "--seed=1", "--json", *quick()).json
    sparring(
        "learn", "c.yaml", "--mock=match", "--run-id=b", "--seed=1", "--option=masks=true", *quick(beta=0.01)
    )
    assert Page(first["report"]).charts["Return"] == 1

    assert sparring("report", "a", "results/b", "-o", "both.html", "--json").json["runs"] == ["a", "b"]
    page = Page("both.html")
    wanted = "Return", "Return by time", "Steps per second", "Lesson of bonus", "Losses/Value Loss"
    assert [page.charts[title] for title in wanted] == [2] * 5
    differing = page.rows[page.rows.index(["Setting", "a", "b"]) + 1 :]
    assert differing[:2] == [["hyperparameters.beta", "0.005", "0.01"], ["mock.masks", "-", "true"]]
    assert len(differing[2]) == 2  # those in common begin
    assert not page.tags & {"script", "link", "img"} and not page.attributes & {"src", "href"}
    assert sparring("report", "results", "-o", "all.html").code == 0
    assert Path("all.html").read_bytes() == Path("both.html").read_bytes()


def log(folder, first_step, values, tag=RETURN):
    Path(folder).mkdir(parents=True, exist_ok=True)
    writer = EventWriter(Path(folder), first_step)
    for step, value in values.items():
        summary = Summary()
        summary.set(tag, value)
        writer.add(step, summary)
    writer.flush()


def test_a_resumed_run_counts_neither_its_lost_steps_nor_the_time_between(monkeypatch):
    times = iter([0, 2, 4, 6, 6, 6, 1000, 1000, 1005, 1005, 1005])
    with monkeypatch.context() as patch:
        patch.setattr(
            "sparring.run.events.time", type("Clock", (), {"time": staticmethod(lambda: 1e9 + next(times))})
        )
        log("run", 0, {10: 1, 20: 2, 30: 3})
        log("run", 15, {40: 4})
    history = read_history(Path("run"))
    assert np.array(history[RETURN]).tolist() == [[10, 40], [2, 7], [1, 4]] and pace(
        history
    ).values.tolist() == [5, 6]


def test_an_event_file_cut_anywhere_gives_what_came_before():
    log("run", 0, {10: 1, 20: np.nan, 30: 3})
    (path,) = Path("run").iterdir()
    whole, found = path.read_bytes(), set()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        found.add(tuple(curve.values) if (curve := read_history(Path("run")).get(RETURN)) else ())
    assert found == {(), (1,), (1, 3)}


def test_reading_only_what_was_added_gives_what_reading_anew_does():
    def agrees():
        read, anew = reader.read(), read_history(Path("run"))
        return {tag: np.array(c).tolist() for tag, c in read.items()} == {
            tag: np.array(c).tolist() for tag, c in anew.items()
        }

    log("run", 0, {10: 1, 20: 2, 30: 3})
    (path,), reader = Path("run").iterdir(), HistoryReader(Path("run"))
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 7), len(whole), 60, len(whole)]:
        path.write_bytes(whole[:size])
        assert agrees()
    log("run", 15, {20: 5, 40: 4})  # resumed
    assert agrees() and reader.read()[RETURN].values.tolist() == [1, 5, 4]
    path.unlink()  # replaced
    assert agrees() and reader.read()[RETURN].values.tolist() == [5, 4]


def test_a_run_of_the_official_trainer_reads_as_in_tensorboard():
    run = real("official-run/dice-ppo-001")
    events, history = EventAccumulator(str(run / "DiceBehavior")).Reload(), read_history(run / "DiceBehavior")
    assert history.keys() == set(events.Tags()["scalars"])
    assert history[RETURN].values.tolist() == [each.value for each in events.Scalars(RETURN)]
    assert sparring("report", run, "-o", "r.html").code == 0 and Page("r.html").rows[1][:2] == [
        "dice-ppo-001",
        "ppo",
    ]


def test_names_and_settings_stay_text():
    words = '<script>alert("x")</script>'
    log("a&lt;b/Bird", 0, {10: 1}, tag=words)
    Path("a&lt;b/configuration.yaml").write_text(f"env_settings: {{env_args: ['{words}']}}", "utf-8")
    assert sparring("report", "a&lt;b", "-o", "r.html").code == 0
    page = Page("r.html")
    assert (
        "script" not in page.tags and words in page.charts and ["env_settings.env_args", words] in page.rows
    )
    assert page.rows[1][0] == "a&lt;b"


def test_runs_that_share_an_id_are_told_apart_and_what_is_no_run_is_refused():
    log("x/ppo/Bird", 0, {10: 1})
    shutil.copytree("x", "y")
    assert sparring("report", "x/ppo", "y/ppo", "-o", "r.html", "--json").json["runs"] == ["x/ppo", "y/ppo"]
    assert "no run at z" in sparring("report", "z", "-o", "r.html").refusal
    assert "no run with a summary" in sparring("report", "x/ppo/Bird", "-o", "r.html").refusal
    assert "ends in .html" in sparring("report", "x", "-o", "r.yaml").refusal


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False, width=32), min_size=1, max_size=20),
    st.booleans(),
)
def test_any_curve_fits_its_chart_under_distinct_labels(values, stairs):
    drawn = chart.draw("", "", [chart.Series(0, np.arange(len(values)), np.array(values))], stairs=stairs)
    labels = [label for _, label in drawn.y_ticks]
    assert 2 <= len(set(labels)) == len(labels) <= 8
    ticks = chart.round_ticks(min(values), max(values))
    slack = 1e-5 * (ticks[1] - ticks[0])
    assert ticks[0] - slack <= min(values) and max(values) <= ticks[-1] + slack


@pytest.mark.parametrize(("value", "text"), [(348.2, "350"), (1204, "1200"), (999_900, "1M"), (-0.0, "0")])
def test_a_rounded_number_reads_as_people_write_it(value, text):
    assert chart.brief(value, 2) == text


def test_a_chart_by_hand():
    drawn = chart.draw("", "", [chart.Series(0, np.array([5e5, 1e6]), np.array([0.0, 9]))])
    assert [label for _, label in drawn.x_ticks] == ["0", "200k", "400k", "600k", "800k", "1M"]
    assert drawn.lines[0].end == pytest.approx((chart.RIGHT, chart.BOTTOM + 0.9 * (chart.TOP - chart.BOTTOM)))
