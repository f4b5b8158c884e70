"""Stats writers that subclass those of mlagents 1.1.0. Run these with a Python that has it."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from mlagents.plugins.stats_writer import get_default_stats_writers
from mlagents.trainers.stats import (
    StatsAggregationMethod,
    StatsPropertyType,
    StatsSummary,
    StatsWriter,
    TensorboardWriter,
)

from sparring.report.history import read_history
from sparring.run.official_writers import OfficialAdapter
from sparring.run.summary import RETURN, Summary
from sparring.settings import load_settings
from sparring_bridge.side_channel.built_in import Aggregation, Stat
from tests.support.commands import quick, sparring
from tests.support.plugins import install

GROUP = "[mlagents.stats_writer]\n"
WRITERS = []


class Recorder(StatsWriter):
    def __init__(self, options=None):
        self.options, self.properties, self.summaries, self.values = options, {}, {}, []
        WRITERS.append(self)

    def add_property(self, category, property_type, value):
        self.properties[category, property_type] = value

    def on_add_stat(self, category, key, value, aggregation=StatsAggregationMethod.AVERAGE):
        self.values.append((key, value, aggregation))

    def write_stats(self, category, values, step):
        self.summaries[step] = values


class Fails(StatsWriter):
    def write_stats(self, category, values, step):
        raise ConnectionError("no network")


def writers(options):
    return [*get_default_stats_writers(options), Fails(), Recorder(options), TensorboardWriter("elsewhere")]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_official_defaults_are_registered_and_stay_out():
    assert "default" in metadata.entry_points(group="mlagents.stats_writer").names
    outcome = sparring("learn", "--mock=xor", *quick())
    assert outcome.code == 0 and "Stats also go" not in outcome.err
    assert len(list(Path("results/ppo/Xor").glob("events.*"))) == 1


def test_a_plugin_gets_what_mlagents_learn_would_give_it(monkeypatch):
    install(monkeypatch, f"{GROUP}mine = {__name__}:writers")
    outcome = sparring("learn", "--mock=xor", "--run-id=x", "--json", *quick())
    assert outcome.json["finished"] and outcome.err.count("no network") == 1
    writer, logged = WRITERS[-1], read_history(Path("results/x/Xor"))
    assert writer.options.checkpoint_settings.write_path == str(Path("results/x"))
    assert writer.options.behaviors["Xor"].hyperparameters.batch_size == 128
    assert (
        json.dumps(writer.options.as_dict())
        and writer.options.behaviors["Xor"].as_dict()["max_steps"] == 3000
    )
    assert writer.properties["Xor", StatsPropertyType.HYPERPARAMETERS]["trainer_type"] == "ppo"
    assert list(writer.summaries) == logged[RETURN].steps.tolist()
    # The official TensorBoard writer, given our summaries, logs what we do. Ours is not doubled.
    theirs = read_history(Path("elsewhere/Xor"))
    assert theirs.keys() == logged.keys() and len(list(Path("results/x/Xor").glob("events.*"))) == 1
    for tag, curve in logged.items():
        np.testing.assert_allclose(theirs[tag].values, curve.values, rtol=1e-5, atol=1e-7)


def test_each_kind_of_stat_reads_as_the_official_summary_of_the_same_values():
    summary, values = Summary(), [1.0, 2.0, 6.0]
    for kind in Aggregation:
        for value in values:
            summary.add_stat(Stat(kind.name, value, kind))
    OfficialAdapter(lambda options: [Recorder()], load_settings(None)[0]).add_summary("B", 1, summary)
    for kind in StatsAggregationMethod:
        ours = WRITERS[-1].summaries[1][kind.name]
        theirs = StatsSummary(values[-1:] if kind.name == "MOST_RECENT" else values, kind)
        assert (ours.aggregated_value, ours.aggregation_method) == (theirs.aggregated_value, kind)
        assert all(hasattr(ours, name) for name in dir(theirs) if name not in ("empty",))
    assert (ours.mean, ours.std, ours.num, ours.sum) == (theirs.mean, theirs.std, 3, 9)
    assert WRITERS[-1].values[-3:] == [("HISTOGRAM", value, kind) for value in values]


def test_importing_mlagents_for_a_plugin_leaves_torchs_threads_alone(monkeypatch):
    site = install(monkeypatch, f"{GROUP}mine = mine:writers")
    (site / "mine.py").write_text("import mlagents.torch_utils\nwriters = lambda options: []", "utf-8")
    program = (
        "import sparring, torch; torch.set_num_threads(7); "
        "sparring.train(mock='xor', max_steps=100); print(torch.get_num_threads())"
    )
    environ = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", program], env=environ, text=True).strip() == "7"
