import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sparring.run.events import EventWriter
from sparring.run.summary import LESSON, RECENT_RETURN, RETURN, Summary
from sparring.settings import load_settings
from sparring.sweep.ranges import read_ranges
from sparring.sweep.search import Search, scores_of
from tests.support.commands import is_running, sparring
from tests.support.wire import wait_until

SIZES = "{buffer_size: 512, batch_size: 128}"
BASE = f"default_settings: {{max_steps: 12000, summary_freq: 2000, hyperparameters: {SIZES}}}\n"


def sweep(ranges, *flags):
    Path("c.yaml").write_text(f"{BASE}sweep: {ranges}\n", "utf-8")
    return sparring("sweep", "c.yaml", "--mock=xor", *flags)


@pytest.mark.slow
def test_a_sweep_runs_in_parallel_resumes_and_ends_with_the_best_config():
    ranges = "{learning_rate: [1e-9, 3e-3]}"
    assert sweep(ranges, "--trials=2", "--parallel=2").code == 0 and "in use" in sweep(ranges).refusal
    assert "ranges differ" in sweep("{beta: [0]}", "--resume").refusal
    Path("c.yaml").unlink()
    result = sparring("sweep", "--resume", "--trials=4", "--json").json
    assert [trial["number"] for trial in result["trials"]] == [0, 1, 2, 3] and result["best"]["score"] > 0.9
    assert load_settings(Path(result["config"]))[0].default_settings.hyperparameters.learning_rate == 3e-3
    assert f"trial-{result['best']['number']}" in Path(result["report"]).read_text("utf-8")


@pytest.mark.slow
def test_a_trial_that_lags_is_stopped_early():
    Path("c.yaml").write_text(f"{BASE}sweep: {{learning_rate: [1e-9]}}", "utf-8")
    search = Search(
        Path("s"), read_ranges(Path("c.yaml")), ["c.yaml", "--mock=xor", "--set=max_steps=1e9"], 0
    )
    for _ in range(3):
        trial = search.study.ask()
        for step in range(300):
            trial.report(1, step)
        search.study.tell(trial, 1)
    search.run(4, 1, lambda: False)
    assert search.study.trials[-1].state.name == "PRUNED"


@pytest.mark.slow
def test_a_killed_sweeps_trial_ends_and_the_sweep_resumes():
    Path("c.yaml").write_text(f"{BASE}sweep: {{beta: [0]}}", "utf-8")
    flags = "c.yaml", "--mock=xor", "--trials=1", "--set=max_steps=1e9"
    with subprocess.Popen([sys.executable, "-m", "sparring", "sweep", *flags]) as process:
        try:
            wait_until(Path("results/sweep/trial-0/Xor.onnx").exists)
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            assert "Another trainer is running" in sparring("sweep", "--resume").refusal
        finally:
            process.kill()
    try:
        wait_until(lambda: not any(map(is_running, family)))
    finally:
        for each in filter(is_running, family):
            each.kill()
    result = sparring("sweep", "--resume", "--set=max_steps=4000", "--json").json
    assert [trial["state"] for trial in result["trials"]] == ["fail", "complete"]


def test_a_trial_is_scored_by_the_recent_return_of_all_its_behaviors():
    for name, returns in {"A": [None, 1, None, 3], "B": [5, 5, 7, 9]}.items():
        Path("run", name).mkdir(parents=True)
        events = EventWriter(Path("run", name), 0)
        for step, value in enumerate(returns, 1):
            summary = Summary()
            for tag, figure in {"Is Training": 1, RETURN: 99, RECENT_RETURN: value}.items():
                if figure is not None:
                    summary.set(tag, figure)
            events.add(step, summary)
        events.flush()
    assert scores_of(Path("run")) == {1: (0, 3), 2: (0, 4), 3: (0, 6)}


def test_a_trial_that_reached_a_harder_lesson_beats_one_that_earns_more_in_an_easier(monkeypatch):
    summaries = [[(0, 5), (0, 9)], [(0, 9.5), (1, -2.25)], [(0, 9.5), (1, -3)], [(0, 9.5), (1, None)]]
    start = subprocess.Popen

    def train(command, **options):
        """Log what such a trial would, in place of training."""
        number = int(next(each for each in command if each.startswith("--run-id")).rpartition("-")[2])
        (folder := Path(f"results/sweep/trial-{number}/Xor")).mkdir(parents=True)
        events = EventWriter(folder, 0)
        for step, (lesson, value) in enumerate(summaries[number], 1):
            summary = Summary()
            for tag, figure in {"Is Training": 1, f"{LESSON}size": lesson, RECENT_RETURN: value}.items():
                if figure is not None:
                    summary.set(tag, figure)
            events.add(step, summary)
        events.flush()
        return start([sys.executable, "-c", ""], **options)

    monkeypatch.setattr(subprocess, "Popen", train)
    result = sweep("{beta: [0]}", "--trials=4", "--json").json
    scores = [(trial["lessons_passed"], trial["score"]) for trial in result["trials"]]
    assert scores == [(0, 9), (1, -2.25), (1, -3), (0, 9.5)] and result["best"]["number"] == 1


@pytest.mark.parametrize(
    ("ranges", "complaint"),
    [
        ("{}", "has no ranges"),
        ("{beta: {low: 2, high: 1}}", "c.yaml, line 2: a range is"),
        ("{beta: {low: 0, high: 1, log: true}}", "a low above 0"),
        ("{num_epoch: {low: 1.5, high: 4}}", "num_epoch"),
        ("{seed: [1, 2]}", "seed cannot have a range"),
        ("{learnig_rate: [1]}", "learning_rate"),
    ],
)
def test_a_bad_range_is_refused_before_any_trial(ranges, complaint):
    assert complaint in sweep(ranges).refusal and not Path("results").exists()
