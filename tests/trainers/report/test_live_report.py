"""The report is rewritten while the run goes on, and never harms it."""

import base64
import hashlib
import re
import threading
from pathlib import Path

import pytest

import sparring as api
from sparring.report import live
from tests.support.reports import Page, write_run
from tests.support.wire import wait_until

REPORT = Path("results/unnamed/report.html")
SMALL = {"mock": "xor", "trainer_type": "q_table", "max_steps": 1500, "summary_freq": 500}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(live, "_LEAST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(live, "CPU_SHARE", 1)


def read():
    try:
        return REPORT.read_text("utf-8")
    except PermissionError:  # Windows, while it is being replaced
        return ""


def test_the_page_follows_the_run_and_reloads_only_until_it_ends():
    pages = []

    def look(behavior, step, stats):
        wait_until(lambda: f"<td>{step:,}</td>" in read())
        pages.append(read())

    api.train(**SMALL, on_summary=look)
    script = re.search(r"<script>(.*)</script>", pages[0], re.DOTALL)[1]
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert "location.reload" in script and f"script-src 'sha256-{allowed}'" in pages[0]
    last = Page(REPORT)
    assert "Finished" in last.source and not last.tags & {"script", "noscript"}
    assert "report" not in [thread.name for thread in threading.enumerate()]


def test_a_run_that_stops_or_fails_says_so_and_reloads_no_more():
    heard = []
    api.train(**SMALL, on_summary=lambda *_: heard.append(0), stopping=lambda: bool(heard))
    assert ">Stopped<" in read() and "<script" not in read()
    with pytest.raises(ZeroDivisionError):
        api.train(resume=True, on_summary=lambda *_: 1 / 0)
    assert "Ended with an error" in read() and "<script" not in read()


def test_a_page_that_cannot_be_made_costs_the_run_nothing(monkeypatch, caplog):
    monkeypatch.setattr(live, "report_page", lambda *_: 1 / 0)
    result = api.train(**SMALL)
    assert result["finished"] and result["report"] is None
    assert caplog.text.count("cannot be kept up to date") == caplog.text.count("but not its report") == 1


def test_the_game_does_not_wait_for_a_slow_disk(monkeypatch):
    is_stuck, may_go, write = threading.Event(), threading.Event(), live.write_whole

    def slow(*arguments):
        if threading.current_thread().name == "report":
            is_stuck.set()
            assert may_go.wait(60)
        write(*arguments)

    monkeypatch.setattr(live, "write_whole", slow)
    result = api.train(
        **SMALL, on_summary=lambda _, step, __: is_stuck.wait(60) and step >= 1500 and may_go.set()
    )
    assert result["finished"] and is_stuck.is_set() and "Finished" in read()


def test_a_silent_run_still_shows_that_it_lives_and_a_dear_page_is_written_less_often(monkeypatch):
    write_run("unnamed", [1])
    clock, asked = iter(range(100)), []
    monkeypatch.setattr(live, "_HEARTBEAT_SECONDS", 0)
    monkeypatch.setattr(live, "CPU_SHARE", 0.01)
    monkeypatch.setattr(live, "time", type("Clock", (), {"thread_time": lambda: next(clock)}))
    with live.LiveReport(REPORT, lambda: asked.append(0) or []) as report:
        report.begin()
        wait_until(lambda: report._pause == 100)  # a second for each page
    assert len(asked) == 4
