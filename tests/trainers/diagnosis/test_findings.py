"""Findings as a user meets them: during a run, at its end, in its folder, and from `check`."""

import json
import logging
import re
from pathlib import Path

import numpy as np
import pytest

from sparring import train
from sparring.algorithms.base import traits_of
from sparring.diagnosis.checks.progress import LessonMeasure, lesson_stuck
from sparring.diagnosis.checks.updates import UpdateWatch
from sparring.diagnosis.finding_log import FindingLog
from sparring.metrics.history import ScoreHistory
from sparring.settings import load_settings
from sparring.settings.run import FINDING_CODES
from sparring_bridge import ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.core.findings import Finding
from sparring_mock.player.launcher import write_build
from tests.support.commands import Trainer, quick, sets, sparring
from tests.support.data import ROOT

FILE = Path("results/ppo/run_logs/diagnosis.json")
LATE = "--mock=kart", "--option=mistake=reward-after-end", "--seed=1"


def stored():
    return json.loads(FILE.read_bytes())


def warned(findings):
    return [each["code"] for each in findings if each["level"] != "note"]


def test_a_finding_is_said_once_repeated_at_the_end_stored_and_cleared_by_force():
    outcome = sparring("learn", *LATE, *quick(max_steps=5000))
    assert outcome.err.count("Warning: 'Kart' [reward-after-end]: A reward of about -5") == 1
    assert "before EndEpisode" in outcome.out and "doesnt-learn.md#reward-after-end" in outcome.out
    first = stored()["findings"][0]
    assert list(first) == ["code", "level", "behavior", "problem", "fix", "step", "picture"]
    assert first["step"] < 5000 and first["picture"]["marked"] == [0]
    result = sparring("learn", "--mock=kart", "--force", "--json", *quick(max_steps=2000)).json
    assert not warned(result["findings"]) and not warned(stored()["findings"])


def test_a_code_can_be_muted_and_a_wrong_one_is_refused():
    result = sparring("learn", *LATE, "--json", *quick(mute="[reward-after-end]")).json
    assert not warned(result["findings"])
    assert load_settings(Path("results/ppo/configuration.yaml"))[0].mute == ("reward-after-end",)
    assert "mute" not in load_settings(None)[0].as_dict()
    assert "Did you mean 'dead-action'" in sparring("learn", *LATE, "--set=mute=dead-acton").refusal


def test_progress_shows_endings_stats_and_random_play_which_survives_a_resume():
    outcome = sparring("learn", "--mock=reach", "--seed=1", "--json", *quick(max_steps=4000))
    random_return = outcome.json["behaviors"]["Reach"]["random_return"]
    assert -2 < random_return < 5
    assert re.search(
        rf"random play {random_return:.3f} \| length \d+, ending \d+% by time limit", outcome.err
    )
    resumed = sparring("learn", "--resume", "--set=max_steps=5500", "--json").json
    assert resumed["behaviors"]["Reach"]["random_return"] == random_return
    FILE.write_bytes(b'{"findings": [1')
    assert sparring("learn", "--resume", "--set=max_steps=6000").code == 0
    assert "Arousal/Error 0." in sparring("learn", "--mock=arousal", "--run-id=a", *quick(max_steps=1000)).err


def test_the_file_is_there_for_each_summary_with_the_shares_of_endings():
    seen = []

    def on_summary(name, step, scalars):
        seen.append((FILE.exists(), [value for tag, value in scalars.items() if "/Ended " in tag]))

    train(
        mock="kart",
        trainer_type="ppo",
        max_steps=2000,
        summary_freq=1000,
        buffer_size=512,
        batch_size=128,
        on_summary=on_summary,
    )
    assert seen[:2] == [(True, [0, 0, 1])] * 2


@pytest.mark.slow
def test_neither_a_failing_check_nor_a_failing_write_stops_a_run(monkeypatch):
    FILE.mkdir(parents=True)
    assert sparring("learn", "--mock=reach", "--json", *quick(max_steps=1500)).json["finished"]
    monkeypatch.setattr("sparring.diagnosis.behavior.observation_scale", lambda *_: 1 / 0)
    outcome = sparring("learn", "--mock=reach", "--run-id=b", "--json", *quick(max_steps=4000))
    assert outcome.json["finished"] and outcome.err.count("Training goes on without it") == 1


@pytest.mark.parametrize(
    "kind",
    [
        "auto",
        "genetic",
        *(pytest.param(k, marks=pytest.mark.slow) for k in ("sac", "dqn", "q_table", "poca")),
    ],
)
def test_every_trainer_type_is_diagnosed(kind):
    cheap = {"steps_per_update": 200} if kind in ("auto", "sac", "dqn") else {}
    flags = "--mock=xor", "--option=mistake=reward-scale:10000", "--json"
    outcome = sparring("learn", *flags, *sets(trainer_type=kind, max_steps=1500, **cheap))
    assert (
        "reward-scale" in [each["code"] for each in outcome.json["findings"]]
        and "has failed" not in outcome.err
    )


def test_a_bad_frame_is_a_finding_with_the_five_keys():
    flags = "--mock=reach", "--option=mistake=wild-values:30", "--json"
    outcome = sparring("learn", *flags, *quick(max_steps=1000))
    finding = outcome.json["findings"][0]
    assert (
        list(finding) == ["code", "level", "behavior", "problem", "fix"] and finding["code"] == "wild-values"
    )
    assert "sent 1e+06 at [0] of sensor 0" in finding["problem"] and outcome.err.count("1e+06") == 1


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--option=mistake=teams"], "No side ever wins"),
        (["--option=opponent=novice"], "every agent is in team 0"),
        (["default"], "Without self-play"),
        ([], None),
    ],
)
def test_teams(flags, words):
    findings = sparring("learn", *flags, "--mock=duel", "--json", *quick(max_steps=2500)).json["findings"]
    assert warned(findings) == ["teams"] * bool(words) and (not words or words in findings[0]["problem"])


def test_a_finding_that_stops_being_true_is_withdrawn_and_a_consequence_is_a_note(caplog):
    caplog.set_level(logging.INFO)
    log = FindingLog("B")
    dead, still = (Finding(code, "warning", "P.", "F.") for code in ("dead-action", "constant-observation"))
    for step in 1000, 2000:
        log.update(step, [still, dead])
    levels = {code: each.level for code, each in log.standing.items()}
    assert levels == {"dead-action": "warning", "constant-observation": "note"} and len(caplog.records) == 2
    log.update(3000, [])
    assert len(log.standing) == 2
    log.update(30_000, [])
    assert not log.standing and "Withdrawn: 'B' [dead-action]" in caplog.text


def noisy(shape, steps=200_000):
    rng = np.random.default_rng(0)
    return [(step, shape(step / steps) + 0.1 * rng.standard_normal()) for step in range(0, steps, 500)]


def levelled(x):
    return 5 * min(5 * x, 1)


@pytest.mark.parametrize(
    ("shape", "threshold", "levels"),
    [(levelled, 9, ["warning"]), (levelled, 5.1, []), (lambda x: 5 * x, 9, []), (lambda x: 0, 9, ["note"])],
)
def test_a_lesson_is_stuck_only_once_learning_has_levelled_off_far_below(shape, threshold, levels):
    history = ScoreHistory("return", step=200_000)
    for step, value in noisy(shape):
        history.curve.add(step, value)
    lesson = LessonMeasure("B", "size 1/2", True, "mean reward", threshold, shape(1), is_stat=False)
    assert [each.level for each in lesson_stuck(lesson, history, 5e6)] == levels


@pytest.mark.parametrize(
    ("settings", "kls", "codes"),
    [
        ([], [0.003] * 5, []),
        ([], [1e-8] * 5, ["updates-too-small"]),
        (["buffer_size=200000"], [], ["updates-too-small"]),
        (["learning_rate=0.3"], [40, 0, 0, 0, 0], ["updates-too-large"]),
        (["batch_size=2"], [0.3] * 5, ["updates-too-large"]),
    ],
)
def test_updates_are_judged_by_how_far_they_move_the_policy(settings, kls, codes):
    block = load_settings(None, ["trainer_type=ppo", *settings])[0].default_settings
    spec = BehaviorSpec((SensorSpec("x", (1,)),), ActionSpec(1))
    watch = UpdateWatch(block, traits_of(spec, block), spec.actions)
    for index, kl in enumerate(kls):
        watch.add(10_000 * index, {"Policy/Approx KL": kl})
    found = watch.findings(60_000, len(kls), may_have_learned=False, ends_untrained=False)
    assert [each.code for each in found] == codes


def check(game, mistake, *flags):
    return sparring(
        "check", f"--mock={game}", f"--option=mistake={mistake}", "--seed=1", "--json", *flags
    ).json


def test_check_has_the_same_findings_and_can_mute_them():
    assert warned(check("reach", "dead-action:1", "--steps=500")["findings"]) == ["dead-action"]
    assert not warned(check("kart", "reward-after-end", "--steps=150", "--mute=reward-after-end")["findings"])


@pytest.mark.slow
def test_check_resets_a_scene_whose_episodes_are_long():
    flags = "--option=islands=8", "--steps=200", "--mute=hidden-state"
    result = check("hummingbird", "state-not-reset", *flags)
    (finding,) = (each for each in result["findings"] if each["code"] == "state-not-reset")
    assert "that check cut short" in finding["problem"]
    assert {"endless-episodes", "ending-pays"} <= {each["code"] for each in result["untested"]}


@pytest.mark.slow
@pytest.mark.parametrize("mistake", ["time-scale", ""])
def test_check_compares_time_scales_over_the_wire(mistake):
    build = write_build(Path("build"), "reach", ["--option=agents=2", f"--option=mistake={mistake}"])
    result = sparring("check", "--env", build, "--base-port=0", "--seed=1", "--steps=400", "--json").json
    assert warned(result["findings"]) == ["time-scale"] * bool(mistake)
    assert "time-scale" not in {each["code"] for each in result["untested"]}


def test_the_manual_has_a_section_for_each_code():
    sections = re.findall(r"^## ([a-z-]+)$", (ROOT / "docs/doesnt-learn.md").read_text("utf-8"), re.M)
    assert sections == [*FINDING_CODES, "contract"]


@pytest.mark.slow
def test_findings_come_from_ray_workers_too():
    pytest.importorskip("ray")
    flags = "--mock=kart", "--option=mistake=reward-after-end+wild-values:30", "--ray=local", "--num-envs=2"
    with Trainer(*flags, "--ray-workers=1", *quick(max_steps=4000)) as trainer:
        outcome = trainer.finish()
    assert set(warned(outcome.json["findings"])) == {"reward-after-end", "wild-values"}
    assert outcome.err.count("1e+06") == 1
