"""`learn --seeds`. The quick tests train each seed in this process, in place of one of its own."""

import json
import signal
from pathlib import Path

import pytest

import sparring as api
from sparring.checkpoints.format import read_checkpoint
from sparring.sweep import seeds
from sparring_bridge import SparringError
from sparring_mock.compat import MockEnvironment
from tests.support import walking
from tests.support.commands import Trainer, contents, is_running, sets, sparring, start_runs_in_process
from tests.support.data import ROOT
from tests.support.reports import Page
from tests.support.walking import PROBE, notes
from tests.support.wire import wait_until

SMALL = sets(trainer_type="q_table", max_steps=200, summary_freq=100, time_horizon=2)
RUN = Path("results/unnamed")


@pytest.fixture
def started(monkeypatch):
    return start_runs_in_process(monkeypatch)


def learn(*flags):
    return sparring("learn", f"--mock={PROBE}", "--json", *SMALL, *flags)


def weights(run):
    return {k: v.tobytes() for k, v in read_checkpoint(run / "Probe/checkpoint.safetensors").arrays.items()}


def test_each_seed_is_the_run_that_its_seed_gives_and_the_report_groups_them(started):
    result = learn("--seeds=3", "--option=agents=2").json
    assert result["finished"] and result["seeds"] == [run["seed"] for run in result["runs"]] == [1, 2, 3]
    assert learn("--seed=2", "--option=agents=2", "--results-dir=alone").code == 0
    assert weights(RUN / "seed-2") == weights(Path("alone/unnamed")) != weights(RUN / "seed-1")
    (group,) = result["groups"]
    assert group["name"] == "unnamed" and group["runs"] == [
        "unnamed/seed-1",
        "unnamed/seed-2",
        "unnamed/seed-3",
    ]
    page = Page(result["report"])
    assert "script" not in page.tags and "Finished" in page.source
    for name in "unnamed", "results":
        assert sparring("report", name, "-o", "r.html", "--json").json["groups"] == [group]


def test_seeds_need_no_config(started):
    flags = "--mock=kart", "--seeds=2", "--json", *sets(max_steps=50, hidden_units=8)
    assert [run["finished"] for run in sparring("learn", *flags).json["runs"]] == [True, True]
    resumed = sparring("learn", "--resume", "--json", "--set=max_steps=150").json["runs"]
    assert [run["behaviors"]["Kart"]["steps"] >= 150 for run in resumed] == [True, True]
    assert read_checkpoint(RUN / "seed-2/Kart/checkpoint.safetensors").header.settings.trainer_type == "auto"


def test_resuming_needs_no_flags_skips_what_is_finished_and_can_add_seeds_or_steps(started):
    assert learn("--seeds=2", "--seed=5", "--num-envs=2").json["seeds"] == [5, 7]  # each copy takes a seed
    assert "Every seed has finished" in sparring("learn", "--resume").err and len(started) == 2
    outcome = sparring("learn", "--resume", "--seeds=3")
    assert len(started) == 3 and "Seed 9: " in outcome.out and "over 3 runs (" in outcome.out
    result = api.train(resume=True, max_steps=400)
    assert all(run["behaviors"]["Probe"]["steps"] >= 400 for run in result["runs"])
    assert all("--resume" in words for words in started[3:]) and len(result["groups"]) == 1
    assert "--initialize-from unnamed/seed-5" in learn("--run-id=b", "--initialize-from=unnamed").refusal
    for flag in "--seeds=2", "--seed=1":
        assert "has the seeds 5, 7, 9" in sparring("learn", "--resume", flag).refusal


def test_a_mistake_is_told_once_and_touches_nothing_and_force_replaces_every_seed(started):
    assert learn("--seeds=3", "--option=nonsense=1").refusal.count("Error: ") == 1 == len(started)
    assert not Path("results").exists() and learn("--seeds=3").code == 0
    (RUN / "seed-3/notes.txt").touch()
    before = contents(RUN)
    for flags in ["--seeds=3"], [], ["--force"], ["--seeds=2", "--force", "--option=nonsense=1"]:
        assert learn(*flags).refusal and contents(RUN) == before
    assert learn("--seeds=2", "--force", "--option=agents=2").json["seeds"] == [1, 2]
    assert [path.name for path in contents(RUN / "seed-3")] == ["notes.txt"]
    assert sparring("report", "unnamed", "-o", "r.html", "--json").json["runs"] == [
        "unnamed/seed-1",
        "unnamed/seed-2",
    ]


def test_a_seed_that_fails_costs_no_other_and_is_tried_again_from_the_same_start(started):
    assert learn("--run-id=first").code == 0
    started.faults = {2: ["--option=nonsense=1"]}
    outcome = learn("--seeds=3", "--initialize-from=first", "--width=5")
    result = json.loads(outcome.out)
    assert outcome.code == 1 and not result["finished"] and [run["seed"] for run in result["runs"]] == [1, 3]
    assert "nonsense" in result["failures"][0]["error"] and outcome.err.count("do not apply to a mock") == 1
    started.faults = {}
    assert sparring("learn", "--resume", "--json").json["finished"] and len(started) == 4
    assert "--initialize-from=first" in started[-1]


def test_a_stop_that_is_asked_for_once_starts_no_further_seed(started):
    answers = iter([False, True])
    small = {"trainer_type": "q_table", "max_steps": 50}
    result = api.train(mock=PROBE, seeds=3, stopping=lambda: next(answers, False), **small)
    assert not result["finished"] and len(started) == 1


def test_a_damaged_record_is_named_and_can_be_done_without(started):
    assert learn("--seeds=2").code == 0
    (record := RUN / "run_logs/seeds.json").write_text("{", "utf-8")
    assert "seeds.json is damaged" in sparring("learn", "--resume").refusal
    record.unlink()
    assert sparring("learn", "--resume", "--json").json["seeds"] == [1, 2] and "--resume" in started[-1]


def test_what_cannot_be_trained_with_seeds_is_refused_by_name():
    for flags, words in {
        ("--seeds=2",): "the Unity editor",
        ("--seeds=0", "--mock=xor"): "1 to 100",
        ("--seeds=2", "--mock=xor", "--parallel=0"): "--parallel is 0",
        ("--parallel=2", "--mock=xor"): "--parallel needs --seeds",
        ("--seeds=2", "--mock=xor", "--inference"): "is for training",
        ("--seeds=2", "--mock=xor", "--seed=2147483647"): "lower --seed",
        ("--seeds=2", "--mock=xor", "--resume"): "nothing to resume",
    }.items():
        assert words in sparring("learn", *flags).refusal
    for keywords, words in [
        ({"env": MockEnvironment("xor"), "seeds": 2}, "a BaseEnv"),
        ({"mock": "xor", "seeds": [1, 2]}, "whole number"),
        ({"mock": "xor", "seeds": 2, "on_summary": print}, "on_summary"),
    ]:
        with pytest.raises(SparringError, match=words):
            api.train(**keywords)
    assert not Path("results").exists() and learn().code == 0
    assert "something other than seeds" in learn("--seeds=2", "--force").refusal


def test_cores_and_memory_limit_how_many_train_at_a_time():
    cases = (8, 1, 100, 1), (8, 4, 100, 1), (8, 1, 100, 25), (2, 4, 100, 1), (8, 1, 100, 200)
    assert [seeds.runs_at_a_time(*each) for each in cases] == [8, 2, 3, 1, 1]


@pytest.mark.slow
def test_builds_train_side_by_side_on_ports_of_their_own(monkeypatch):
    monkeypatch.setenv("SPARRING_TEST_NOTES", str(Path("notes").absolute()))
    monkeypatch.syspath_prepend(ROOT)
    flags = f"--env={walking.__file__}", "--seeds=2", "--parallel=2", *SMALL, "--set=max_steps=1e9"
    with Trainer(*flags) as trainer:
        wait_until(lambda: len(list(RUN.glob("seed-*/Probe/events.*"))) == 2)
        family = trainer.descendants()
        result = trainer.finish(signal.SIGINT).json
    assert len({each["base_port"] for each in notes("notes")}) == 2 and not any(map(is_running, family))
    for run in result["runs"]:  # Ctrl-C saved each at its last step
        own = run["behaviors"]["Probe"]
        assert not run["finished"] and read_checkpoint(Path(own["checkpoint"])).step == own["steps"] > 0
    assert len(result["runs"]) == 2 and ">Stopped<" in Page(result["report"]).source


@pytest.mark.slow
def test_the_seeds_of_a_killed_trainer_save_and_end_and_all_resume():
    with Trainer(f"--mock={PROBE}", "--seeds=2", "--parallel=1", *SMALL, "--set=max_steps=1e9") as trainer:
        trainer.wait_for("To follow the run")
        family = trainer.descendants()
        assert "Another trainer is running" in sparring("learn", "--resume").refusal
    try:
        wait_until(lambda: not any(map(is_running, family)))
    finally:
        for each in filter(is_running, family):
            each.kill()
    step = read_checkpoint(RUN / "seed-1/Probe/checkpoint.safetensors").step
    result = api.train(resume=True, max_steps=step + 100)
    assert result["finished"] and len(result["runs"]) == 2
