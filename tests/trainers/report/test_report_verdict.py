"""The report's first words, its findings and its hints."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from sparring.report.hints import hint_for
from sparring.report.runs import read_run
from sparring.run.summary import GROUP_RETURN, LESSON
from tests.support.commands import quick, sparring
from tests.support.data import ROOT, real
from tests.support.reports import Page, write_run

RISING, LEVELLING, FLAT = np.linspace(0, 10, 30), np.minimum(np.linspace(0, 30, 30), 10), np.zeros(30)
BARS = {"kind": "bars", "title": "Spread", "x_label": "slot", "y_label": "deviation", "marked": [1]}
BARS |= {"x": ["0", "1", "2"], "series": {"seen": [0.5, 0, None]}}
LINES = BARS | {
    "kind": "lines",
    "title": "Lengths",
    "x": [1, 2, 3],
    "series": {"a": [3, None, 1], "b": [1] * 3},
}


def finding(code="dead-action", level="warning", **more):
    return {"code": code, "level": level, "behavior": "Bird", "problem": "P.", "fix": "F.", "step": 5, **more}


def verdict(means, name="a", **how):
    return read_run(write_run(name, means, **{"noise": 3, "every": 10_000, **how}), name).verdict("Bird")


def page(*runs):
    assert sparring("report", *runs or ["a"], "-o", "r.html").code == 0
    return Page("r.html")


@pytest.mark.parametrize(
    ("means", "learned", "more_steps", "tone"),
    [
        (RISING, True, True, "good"),
        (LEVELLING, True, False, "good"),
        (FLAT, False, False, "warning"),
        (-RISING, False, False, "warning"),
        (RISING[::10], True, None, "good"),
        ([5], None, None, "note"),
    ],
)
def test_curves_alone_give_a_verdict(means, learned, more_steps, tone):
    found = verdict(means)
    assert (found.learned.value, found.more_steps.value, found.tone) == (learned, more_steps, tone)


def test_noise_is_seldom_taken_for_learning_or_for_a_collapse():
    found = [verdict(FLAT[:15], str(seed), seed=seed, episodes=12) for seed in range(30)]
    assert sum(each.learned.value is not False or "worse" in each.learned.headline for each in found) <= 1
    assert sum(each.more_steps.value is not False for each in found) <= 3


def test_a_run_that_learned_within_its_first_summary_is_judged_against_random_play():
    assert "not improved since its first summary" in verdict(FLAT + 9).learned.headline
    found = verdict(FLAT + 9, "b", diagnosis={"random_returns": {"Bird": 1}})
    assert found.learned.value and "from 1 under random play" in found.learned.details
    assert verdict(FLAT + 9, "c", diagnosis={"random_returns": {"Bird": 9}}).tone == "error"
    assert ("line", "level") in page("b").parts["Return"]


def test_a_run_that_has_hardly_begun_is_not_given_up():
    assert "Too early" in verdict(FLAT, every=1000).more_steps.headline
    assert "Too early" in verdict(FLAT, "b", max_steps=5_000_000).more_steps.headline
    assert verdict(FLAT, "c", every=100_000, max_steps=10**9).more_steps.value is False


def test_a_few_unlucky_random_episodes_are_not_taken_for_learning():
    how = {"diagnosis": {"random_returns": {"Bird": -2}}}
    assert verdict(FLAT, more={"Environment/Episode Length": FLAT + 5}, **how).learned.value
    assert not verdict(FLAT, "b", more={"Environment/Episode Length": FLAT + 500}, **how).learned.value


def test_a_collapse_points_to_the_best_model():
    found = verdict(np.append(RISING, [2] * 5))
    assert "got worse" in found.learned.headline and ".best.onnx" in found.more_steps.details


def test_a_harder_lesson_is_no_collapse():
    lessons = {f"{LESSON}size": [0] * 30 + [1] * 10}
    found = verdict(np.append(RISING, [-2] * 10), more=lessons)
    assert found.learned.headline == "It learned." and "passed 1 lesson." in found.learned.details


def test_self_play_goes_by_elo_and_a_team_by_its_return_too():
    assert verdict(FLAT, more={"Self-play/ELO": 1200 + 20 * RISING}).learned.value
    assert not verdict(RISING, "b", more={"Self-play/ELO": 1200 + RISING}).learned.value
    assert verdict(FLAT, "c", noise=0, more={GROUP_RETURN: RISING}).more_steps.value
    assert not verdict(FLAT[:3], "d", noise=0, more={GROUP_RETURN: [0.28, 0.25, 0.31]}).learned.value


def test_a_rising_return_is_no_good_news_beside_a_finding():
    found = verdict(RISING, diagnosis={"findings": [finding("ending-pays", "note")]})
    assert found.tone == "warning" and "something looks wrong" in found.learned.headline


def test_the_last_lines_the_json_and_the_page_give_one_verdict_also_after_a_resume():
    flags = "learn", "--mock=match", "--run-id=a", *quick(max_steps=12_000, summary_freq=6000)
    for more in [], ["--resume"], ["--resume", "--set=max_steps=12500"]:
        outcome = sparring(*flags, *more)
        (found,) = sparring("report", "a", "-o", "r.html", "--json").json["verdicts"]
        assert found["summary"] in outcome.out and found["learned"] and "under random play" in outcome.out
    for damage in (
        b"{",
        b'{"Match": {"curve": {"width": 0}}}',
        b'{"Match": {"first": [0, 1, 0], "latest": [0, 1, 0]}}',
    ):
        Path("results/a/run_logs/scores.json").write_bytes(damage)
        assert sparring("report", "a", "-o", "r.html").code == 0
    assert sparring(*flags, "--resume", "--set=max_steps=13000").code == 0


def test_the_page_opens_with_the_verdict_and_then_has_each_finding_with_its_picture():
    findings = [
        finding("rare-reward", "note", picture=LINES),
        finding(level="error", picture=BARS),
        finding(),
    ]
    write_run("a", LEVELLING, noise=1, diagnosis={"findings": findings})
    shown = page()
    assert shown.headings[0] == "The return rose, but something looks wrong."
    assert list(shown.charts)[:3] == ["Spread", "Lengths", "Return"] and shown.charts["Lengths"] == 2
    assert [kind for tag, kind in shown.parts["Spread"] if tag == "rect"] == ["mark", "c0 d0", "c0 d0"]
    assert "docs/doesnt-learn.md#dead-action" in shown.source


@pytest.mark.parametrize(
    "change",
    [
        {"x": [], "series": {}},
        {"x": [1, None, 3]},
        {"series": {"a": [None] * 3}},
        {"series": {"a": [1e300, float("nan"), 0, 4, 5]}, "marked": [-1, 7]},
        {"x": ["</svg><script>", "b" * 500, "c"], "title": "<script>", "series": {"<script>": [1, 2, 3]}},
        {"x": list(range(2000)), "series": {"a": [0] * 2000}},
    ],
)
def test_any_picture_is_drawn_or_left_out_and_its_words_stay_text(change):
    pictures = [finding(problem="<script>", picture=each | change) for each in (BARS, LINES)]
    write_run("a", FLAT, diagnosis={"findings": pictures})
    shown = page()
    assert "script" not in shown.tags and shown.source.count("What to do") == 2
    assert not re.search(r"\b(nan|inf)\b", shown.source)


def test_runs_of_one_game_share_a_finding_and_another_game_has_its_own():
    for seed, name in enumerate("abc"):
        run = write_run(name, FLAT, seed=seed, diagnosis={"findings": [finding(problem=f"Slot {name}.")]})
    (run / "run_logs/mock.json").write_text('{"game": "kart"}', "utf-8")
    source = page("results").source
    assert re.findall(r"Slot (\w)", source) == ["a", "c"] and "of a, and also in b." in source


def test_a_damaged_diagnosis_costs_only_the_findings_and_a_bom_is_no_damage():
    path = write_run("a", RISING, diagnosis={}) / "run_logs/diagnosis.json"
    path.write_text(json.dumps({"findings": [finding()]}, indent=1), "utf-8-sig", newline="\r\n")
    assert "dead-action" in page().source
    path.write_bytes(b'{"findings": [')
    assert "diagnosis.json is damaged" in page().source and page().headings[0] == "It learned."


def test_each_chart_has_a_hint_and_each_of_the_trainers_tags_one_of_its_own():
    endings = {f"Environment/Ended {how}": FLAT for how in ("by Time Limit", "on a Reward", "on a Penalty")}
    write_run("a", RISING, more={"Coins": FLAT, "Policy/Entropy": FLAT, **endings})
    shown = page()
    assert shown.charts["How episodes end"] == 3 and all(("p", None) in own for own in shown.parts.values())
    sources = " ".join(path.read_text("utf-8") for path in Path(ROOT, "trainers/sparring").rglob("*.py"))
    tags = set(re.findall(r'"((?:Policy|Environment|Self-play|Genetic)/[\w ]+)"', sources))
    tags -= {"Environment/Cumulative Reward", "Environment/Ended "}
    assert {tag for tag in tags if hint_for(tag) in (hint_for("Coins"), hint_for("Policy/New"))} == set()


def test_runs_of_older_trainers_get_a_verdict():
    runs = real("stored-runs/8202b44"), real("official-run")
    found = sparring("report", *runs, "-o", "r.html", "--json").json["verdicts"]
    answers = {each["run"]: (each["learned"], each["more_steps_help"]) for each in found}
    assert answers["ppo-memory"] == (True, True) and answers["dice-ppo-001"] == (False, False)
    assert answers["self-play"][0] and answers["genetic"][0] and answers["dqn"] == (None, None)
