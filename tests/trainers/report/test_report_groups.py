"""Runs that differ only in seed, and whether groups differ by more than chance."""

import itertools
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from sparring.report.comparisons import compare
from sparring.report.groups import Figures, mean_curve
from sparring.report.statistics import difference, holm
from sparring.run.summary import LESSON
from tests.support.commands import sparring
from tests.support.reports import Page, write_run


def write_group(name, ends, summaries=4, **settings):
    for seed, end in enumerate(ends, 1):
        write_run(f"{name}-{seed}", np.linspace(0, end, summaries), seed=seed, **settings)


def report():
    return sparring("report", "results", "-o", "r.html", "--json").json


def test_a_groups_figures_by_hand_and_its_band():
    write_group("fast", [9, 9, 10, 11, 11])
    write_group("slow", [1, 2, 2, 4, 6], beta=1)
    result = report()
    fast, slow = result["groups"]
    assert (fast["name"], fast["runs"][:2], fast["seeds"]) == (
        "fast-*",
        ["fast-1", "fast-2"],
        [1, 2, 3, 4, 5],
    )
    margin = 2.776 / 5**0.5  # Student's t for four degrees of freedom, and a deviation of 1
    assert fast["behaviors"]["Bird"]["interval"] == pytest.approx([10 - margin, 10 + margin], abs=1e-3)
    assert slow["behaviors"]["Bird"]["mean_return"] == 3
    (comparison,) = result["comparisons"]
    assert comparison["differ"] and comparison["groups"] == ["fast-*", "slow-*"]
    assert comparison["difference"] == 7 and comparison["p_value"] == pytest.approx(2 / 252)
    page = Page("r.html")
    assert page.headings[0] == "fast-* is better than slow-*, by more than chance."
    assert page.charts["Return"] == [tag for tag, _ in page.parts["Return"]].count("polygon") == 2
    assert ["Setting", "fast-*", "slow-*"] in page.rows and [
        "env_settings.seed",
        "1, 2, 3, 4, 5",
    ] in page.rows


def test_a_gap_within_the_seeds_own_spread_is_not_a_difference():
    write_group("a", [4, 10, 7, 6])
    write_group("b", [3, 9, 5, 8], beta=1)
    assert report()["comparisons"][0]["differ"] is False
    assert "do not differ by more than chance" in sparring("report", "results", "-o", "r.html").out


def test_the_test_is_welchs_and_is_not_certain_where_runs_have_no_spread():
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 3, 5), rng.normal(0, 1, 7)
    found, reference = difference(first, second), stats.ttest_ind(first, second, equal_var=False)
    assert found.p_value == pytest.approx(reference.pvalue)
    at_the_edge = stats.ttest_ind(first - found.interval[1], second, equal_var=False)
    assert at_the_edge.pvalue == pytest.approx(0.05)
    assert [difference(np.ones(n), np.zeros(n)).p_value for n in (2, 5)] == pytest.approx([1 / 3, 1 / 126])
    assert difference(np.ones(3), np.ones(3)).p_value == 1


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (2, 5), (4, 4), (5, 5), (3, 10), (9, 9)], ids=str)
@pytest.mark.parametrize("chance", [0.5, 0.8])
def test_a_config_whose_seeds_win_or_fail_beats_itself_under_once_in_twenty(sizes, chance):
    """Every count of winners in each group is tried, and weighed by how likely it is."""

    def group(name, size, wins):
        returns = np.where(np.arange(size) < wins, 500.0, 20.0)
        figures = Figures([name] * size, returns, np.ones(size), np.zeros(size))
        return SimpleNamespace(name=name, figures=lambda _: figures, having=lambda _: [])

    false_finds = sum(
        stats.binom.pmf(wins, sizes, chance).prod()
        for wins in itertools.product(*(range(size + 1) for size in sizes))
        if compare(list(map(group, "ab", sizes, wins)), "Bird")[0].differ
    )
    assert false_finds < 0.05 and (false_finds > 0) == (sum(sizes) > 6)


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ([500, 500], "500 over 2 runs (all alike"),
        ([500] * 6, "500 over 6 runs (all alike"),
        ([500, 490, 500], "(from 490 to 500; an interval takes 5 runs)"),
    ],
)
def test_few_runs_or_equal_ones_have_no_interval(ends, words):
    write_group("a", ends)
    figures = report()["groups"][0]["behaviors"]["Bird"]
    assert figures["interval"] is None and words in figures["summary"]
    assert len(ends) > 4 or "polygon" not in Page("r.html").tags


def test_holms_correction_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_with_many_groups_every_pair_is_allowed_for_and_the_leaders_are_shown():
    for index, mean in enumerate([2.1, 0, 0.1, 0.2]):
        write_group("abcd"[index] * 2, np.array([-1, -1, 1, 1]) + mean, beta=index)
    comparisons = report()["comparisons"]
    assert stats.ttest_ind([1.1, 1.1, 3.1, 3.1], [-1, -1, 1, 1]).pvalue < 0.05
    assert not any(c["differ"] for c in comparisons)
    assert len(comparisons) == 6 and [c["groups"][0] for c in comparisons if c["is_shown"]] == ["aa-*"] * 3


def test_a_group_that_only_trained_longer_is_also_compared_at_the_same_step():
    write_group("long", [19, 20, 20, 21], summaries=9)
    write_group("short", [4.5, 5, 5, 5.5], summaries=3)
    assert [(c["step"], c["differ"]) for c in report()["comparisons"]] == [(None, True), (3000, False)]


def test_unfinished_runs_cut_their_group_and_one_that_has_hardly_begun_is_left_out():
    for seed, summaries in enumerate([10, 10, 7, 2]):
        write_run(f"a{seed}", np.arange(summaries) + seed, seed=seed, max_steps=10_000)
    figures = report()["groups"][0]["behaviors"]["Bird"]
    assert figures["returns"] == {"a0": 6, "a1": 7, "a2": 8} and list(figures["left_out"]) == ["a3"]
    assert "a3 is left out" in Page("r.html").source


def test_runs_with_no_max_steps_count_at_their_own_ends():
    for seed, summaries in enumerate([10, 3]):
        write_run(f"a{seed}", np.arange(summaries), seed=seed, max_steps=None)
    assert report()["groups"][0]["behaviors"]["Bird"]["returns"] == {"a0": 9, "a1": 2}


def test_a_mean_curve_covers_only_what_all_runs_do():
    xs, mean, _ = mean_curve(
        [(np.array([1.0, 2, 3, 4]), np.zeros(4)), (np.array([1.0, 3]), np.array([2.0, 6]))]
    )
    assert xs.tolist() == [1, 2, 3] and mean.tolist() == [1, 2, 3]


def test_a_copy_of_a_run_is_no_second_sample_and_another_task_is_another_group():
    write_group("a", [1, 2])
    shutil.copytree("results/a-1", "results/a-copy")
    shutil.copytree("results/a-2", "results/task")
    Path("results/task/run_logs/run.json").write_text('{"gym": "Pendulum-v1"}', "utf-8")
    first, second = report()["groups"]
    assert first["behaviors"]["Bird"]["returns"] == {"a-1": 1, "a-2": 2} and second["runs"] == ["task"]


@pytest.mark.parametrize(
    ("ends", "more", "reason"),
    [
        ([9], {}, "--seeds 5"),
        ([9, 9.1], {}, "With 2 and 2 runs, luck alone would set them wholly apart at least 33%"),
        ([9, 9.1], {f"{LESSON}x": [1] * 4}, "lessons"),
        ([9, 9.1], {"Self-play/ELO": [1] * 4}, "self-play"),
    ],
)
def test_what_cannot_be_compared_is_not(ends, more, reason):
    write_group("a", [1, 1.1])
    write_group("b", ends, more=more, beta=1)
    (comparison,) = report()["comparisons"]
    assert comparison["differ"] is comparison["p_value"] is None and reason in comparison["details"]


def test_more_settings_than_a_page_can_tell_apart_are_refused():
    for index in range(31):
        write_run(str(index), [1], beta=index)
    assert "at most 30" in sparring("report", "results", "-o", "r.html").refusal
