"""Plugins that are given each summary. Those that need mlagents are in tests/conformance."""

import csv
import os
import re
import sys
import threading
import types
from pathlib import Path
from unittest import mock

import pytest

from sparring import api
from sparring.report.history import read_history
from sparring.run import stats_writers
from sparring.run.stats_writers import StatsWriter
from sparring.run.summary import RETURN
from tests.support.commands import sets, sparring
from tests.support.data import ROOT
from tests.support.plugins import install
from tests.support.walking import PROBE

HERE, OWN, OFFICIAL = __name__, "[sparring.stats_writers]\n", "[mlagents.stats_writer]\n"
HEARD, RELEASE = [], threading.Event()


class Recorder(StatsWriter):
    def write(self, behavior, step, stats):
        HEARD.append(step)

    def close(self):
        HEARD.append((self.run.run_id, self.run.is_resumed, (self.run.folder / "Probe.onnx").exists()))


class Flaky(Recorder):
    def write(self, behavior, step, stats):
        if step < 300:
            raise ConnectionError("no network")
        super().write(behavior, step, stats)


class Exits(StatsWriter):
    def __init__(self, run):
        sys.exit("no API key")


class FailsToClose(StatsWriter):
    def close(self):
        raise OSError("no room")


class Hangs(StatsWriter):
    def write(self, behavior, step, stats):
        RELEASE.wait(60)


class Official:
    def __init__(self, options):
        HEARD.append((options.checkpoint_settings.write_path, options.behaviors["Probe"].max_steps))

    def write_stats(self, category, values, step):
        HEARD.append((category, step, values["Misses"].aggregated_value, values[RETURN].num > 1))


def official(options):
    return [Official(options)]


@pytest.fixture(autouse=True)
def nothing_heard(monkeypatch):
    monkeypatch.delenv(stats_writers.CHOICE, raising=False)
    HEARD.clear()


def learn(*flags, max_steps=300):
    small = sets(trainer_type="q_table", max_steps=max_steps, summary_freq=100, time_horizon=2)
    return sparring("learn", f"--mock={PROBE}", "--json", *small, *flags)


def test_the_example_writes_what_tensorboard_gets_also_across_a_resume(monkeypatch):
    lines = (ROOT / "examples/plugin/pyproject.toml").read_text("utf-8").splitlines()
    entry = lines[lines.index('[project.entry-points."sparring.stats_writers"]') + 1]
    install(monkeypatch, OWN + entry.replace('"', ""))
    monkeypatch.syspath_prepend(ROOT / "examples/plugin")
    assert "Stats also go to: csv." in learn().err and learn("--resume", max_steps=500).code == 0
    with Path("results/unnamed/run_logs/stats.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["tag"] == RETURN]
    logged = read_history(Path("results/unnamed/Probe"))[RETURN]
    assert [int(row["step"]) for row in rows] == logged.steps.tolist() and logged.steps[-1] >= 500
    assert [float(row["value"]) for row in rows] == pytest.approx(logged.values, abs=1e-5)


def test_a_writer_is_closed_after_the_save_and_never_made_for_a_refused_or_played_run(monkeypatch):
    install(monkeypatch, f"{OWN}mine = {HERE}:Recorder")
    assert learn().code == 0 and HEARD[:3] == [100, 200, 300] and HEARD[-1] == ("unnamed", False, True)
    HEARD.clear()
    assert learn().refusal and learn("--resume", "--inference").code == 0 and not HEARD


@pytest.fixture
def mlflow(monkeypatch):
    """Install the manual's writer, with a stand-in that only notes what MLflow is told."""
    page = (ROOT / "docs/stats-writers.md").read_text("utf-8")
    source = next(block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "mlflow" in block)
    install(monkeypatch, f"{OWN}mlflow = my_writer:Writer")
    monkeypatch.setitem(sys.modules, "mlflow", mock.Mock())
    monkeypatch.setitem(sys.modules, "my_writer", types.ModuleType("my_writer"))
    exec(source, vars(sys.modules["my_writer"]))
    return sys.modules["mlflow"]


def test_a_run_shows_as_failed_only_if_an_error_ended_it(mlflow, monkeypatch):
    monkeypatch.delenv("MLFLOW_DISABLE_TELEMETRY", raising=False)
    assert learn().code == 0 and mlflow.end_run.mock_calls == [mock.call()]
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    mlflow.reset_mock()
    with pytest.raises(ZeroDivisionError):
        api.train(resume=True, max_steps=600, on_summary=lambda *_: 1 / 0)
    assert mlflow.end_run.mock_calls == [mock.call("FAILED"), mock.call()]


def test_the_manual_gives_mlflow_only_names_that_it_takes(mlflow):
    safe = sys.modules["my_writer"].safe
    names = "Bird//Score", "/Bird/Score/", "Bird/../Hits (%)", "B" * 249 + "/Score"
    assert [safe(name) for name in names] == ["Bird/Score", "Bird/Score", "Bird/__/Hits ___", "B" * 249]


def test_no_failure_of_a_writer_reaches_the_run_or_another_writer(monkeypatch):
    names = "Flaky", "Exits", "FailsToClose", "Missing"
    install(monkeypatch, OWN + "".join(f"{name} = {HERE}:{name}\n" for name in names))
    outcome = learn()
    assert outcome.json["finished"] and HEARD[0] == 300 and "Traceback" not in outcome.err
    for words in "no network", "'Flaky' missed 2", "no API key", "no room", "'Missing' cannot be loaded":
        assert outcome.err.count(words) == 1


def test_a_writer_that_hangs_holds_up_neither_the_run_nor_its_end(monkeypatch):
    install(monkeypatch, f"{OWN}stuck = {HERE}:Hangs")
    monkeypatch.setattr(stats_writers, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(stats_writers, "_CLOSING_SECONDS", 0)
    outcome = learn()
    RELEASE.set()
    assert outcome.json["finished"] and "'stuck' did not finish" in outcome.err


def test_a_variable_chooses_among_the_writers(monkeypatch):
    install(monkeypatch, f"{OWN}mine = {HERE}:Recorder\nbroken = gone:Gone")
    monkeypatch.setenv(stats_writers.CHOICE, "mien")
    assert "Did you mean 'mine'" in learn().refusal
    monkeypatch.setenv(stats_writers.CHOICE, "none")
    assert "writer" not in learn().err and not HEARD
    monkeypatch.setenv(stats_writers.CHOICE, "mine")
    assert "broken" not in learn("--force").err and HEARD


def test_an_official_plugin_loads_if_it_can_be_imported_and_the_official_defaults_never(monkeypatch):
    default = "default = mlagents.plugins.stats_writer:get_default_stats_writers"
    install(monkeypatch, f"{OFFICIAL}{default}\ntheirs = {HERE}:official\nlacking = gone:writers")
    said = learn().err
    assert HEARD[:2] == [(str(Path("results/unnamed")), 300), ("Probe", 100, -1, True)]
    assert "Stats also go to: theirs." in said and "'lacking' cannot be" in said and "'default'" not in said


def test_a_package_that_serves_both_trainers_is_used_once(monkeypatch):
    install(monkeypatch, f"{OWN}both = {HERE}:Recorder\n{OFFICIAL}both = {HERE}:official")
    assert "Stats also go to: both." in learn().err and HEARD[:3] == [100, 200, 300]
