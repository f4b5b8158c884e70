from pathlib import Path

import numpy as np
import onnx
import pytest
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from sparring.export.model import export_model
from sparring.offline.bayes import NaiveBayes
from sparring.offline.data import held_out_rows, read_dataset
from sparring.offline.fit import answers_of
from sparring.offline.neighbours import Neighbours
from sparring.offline.tree import Trees
from sparring.settings.offline import OfflineSettings
from tests.support.commands import contents, sets, sparring

MODELS = "network", "neighbours", "categorical_bayes", "gaussian_bayes", "tree"
OPERATORS = "Abs Add ArgMax Clip Concat Div Gemm Identity Mul ReduceMax Relu Sigmoid Slice Softmax Sub"


def write_table(count=400, jitter=0.0):
    """A guard attacks if healthy, and otherwise hides where there is cover or else flees."""
    rng, lines = np.random.default_rng(0), ["Episode,Health,Cover,Action,Speed"]
    for row in range(count):
        health, cover = 10 * rng.integers(1, 11) + jitter * rng.random(), rng.choice(["yes", "no"])
        action = "attack" if health > 55 else "hide" if cover == "yes" else "flee"
        lines.append(f"{row // 20},{health},{cover},{action},{health / 2 + 100}")
    Path("t.csv").write_text("\n".join(lines), "utf-8")


def fit(*flags, **settings):
    settings = {
        "trainer_type": "offline",
        "data": "t.csv",
        "choices": "Action",
        "values": "speed",
        **settings,
    }
    return sparring("learn", "--seed=1", *flags, *sets(**settings))


@pytest.mark.parametrize("model", MODELS)
def test_each_model_learns_choices_and_values_with_plain_operators(model):
    write_table()
    result = fit("--json", model=model).json["fits"]["t"]
    assert (result["examples"], result["held_out_episodes"]) == (320, 4)
    assert result["inputs"] == ["health", "cover=no", "cover=yes"]
    action, speed = result["quality"]["action"], result["quality"]["speed"]
    assert action["accuracy"] > 0.95 > 0.7 > action["accuracy_of_usual"]
    assert speed["error"] < speed["error_of_usual"] / 3
    assert {node.op_type for node in onnx.load(result["model"]).graph.node} <= set(OPERATORS.split())


@pytest.mark.parametrize("model", MODELS[1:])
def test_a_model_file_answers_as_scikit_learn_does(model):
    write_table(jitter=0 if model == "categorical_bayes" else 9)
    settings = OfflineSettings(data="t.csv", choices="action", values="speed", model=model)
    whole = read_dataset(settings)
    known, unseen = whole.take(np.arange(400) < 300), whole.take(np.arange(400) >= 300)
    fitted = {"neighbours": Neighbours, "tree": Trees}.get(model, NaiveBayes)(
        known, settings, np.random.default_rng(0)
    )
    found, (_, seen, (values, choices), *_) = (
        answers_of(export_model(fitted, "standard"), unseen),
        known.examples,
    )
    inputs, scaled = unseen.examples.features, lambda rows: (rows - seen.mean(axis=0)) / seen.std(axis=0)
    if "bayes" in model:
        health = CategoricalNB() if model == "categorical_bayes" else GaussianNB(var_smoothing=1e-3)
        column = lambda rows: rows[:, :1] // 10 - 1 if model == "categorical_bayes" else rows[:, :1]  # noqa: E731
        scores = health.fit(column(seen), choices[:, 0]).predict_log_proba(column(inputs))
        scores += (
            CategoricalNB(fit_prior=False).fit(seen[:, 2:], choices[:, 0]).predict_log_proba(inputs[:, 2:])
        )
        assert found.discrete[:, 0].tolist() == scores.argmax(axis=1).tolist()
        return
    if model == "neighbours":
        inputs, kinds = scaled(inputs), (KNeighborsRegressor(), KNeighborsClassifier())
        fitted.fitted = [
            kind.fit(scaled(seen), each[:, 0]) for kind, each in zip(kinds, (values, choices), strict=True)
        ]
    assert found.discrete[:, 0].tolist() == fitted.fitted[1].predict(inputs).tolist()
    np.testing.assert_allclose(found.continuous[:, 0], fitted.fitted[0].predict(inputs), rtol=1e-3)


def test_a_tree_is_printed_as_rules():
    write_table()
    printed = fit(model="tree", max_depth=2).out
    rules = [
        line.split("  (")[0]
        for line in printed[printed.index("if health > 55:\n  action") :].splitlines()[:7]
    ]
    word, first, second = ("yes", "hide", "flee") if "cover is yes" in printed else ("no", "flee", "hide")
    expected = "if health > 55:|  action = attack|else:|"
    expected += f"  if cover is {word}:|    action = {first}|  else:|    action = {second}"
    assert rules == expected.split("|") and Path("results/unnamed/t/tree.txt").read_text("utf-8") in printed


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_model():
    write_table(jitter=1)
    fit(model="tree")
    clean = Path("results/unnamed/t.onnx").read_bytes()
    text = Path("t.csv").read_text("utf-8").replace(",", ";").replace(".", ",").replace("hide", "Hide", 9)
    Path("t.csv").write_bytes(("\ufeffGuards\n\n" + text + "\n;;;;\n").replace("\n", "\r\n").encode())
    assert fit("--force", model="tree").code == 0 and Path("results/unnamed/t.onnx").read_bytes() == clean


def test_whole_episodes_are_held_out():
    held = held_out_rows(np.full(10, 3), 0.2, np.random.default_rng(0)).reshape(10, 3)
    assert sorted(held.sum(axis=1)) == [0] * 8 + [3] * 2
    assert held_out_rows(np.array([5]), 0.4, None).tolist() == [False] * 3 + [True] * 2


@pytest.mark.parametrize(
    ("line", "flags", "settings", "complaint"),
    [
        ("1,1O,no,flee,3", [], {}, "t.csv, line 402: health is '1O'"),
        ("1,10,,flee,3", [], {}, "line 402: cover is empty"),
        ("", [], {"choices": "move"}, "the header lacks move"),
        (
            "",
            [],
            {"choices": "speed", "values": "health", "max_depth": 2, "model": "neighbours"},
            "max_depth is for model: tree",
        ),
        ("1,10,no,flee,0.5", [], {"choices": "speed", "values": "health"}, "List a quantity under values"),
        ("", ["--mock=reach"], {}, "no use for a game"),
    ],
)
def test_a_mistake_is_named_and_the_old_run_is_kept(line, flags, settings, complaint):
    write_table()
    fit(model="tree")
    before = contents(Path("results"))
    Path("t.csv").write_text(f"{Path('t.csv').read_text('utf-8')}\n{line}", "utf-8")
    assert complaint in fit("--force", *flags, **{"model": "tree", **settings}).refusal
    assert contents(Path("results")) == before


def test_a_network_with_memory_learns_from_whole_episodes():
    sparring("learn", "memory", "--mock=recall", "--seed=1", "--set=max_steps=14000")
    sparring("record", "results/ppo/Recall.onnx", "--mock=recall", "--deterministic", "-o", "r.demo")
    settings = sets(
        trainer_type="offline", data="r.demo", num_epoch=30, memory="{sequence_length: 8, memory_size: 16}"
    )
    assert sparring("learn", "--run-id=fit", "--seed=1", *settings).code == 0
    assert sparring("eval", "results/fit/r.onnx", "--mock=recall", "--json").json["mean_return"] > 0.9


@pytest.mark.slow
def test_a_tree_fitted_to_snakes_heuristic_scores_nine_tenths_as_much():
    flags = "--mock=snake", "--option=agents=200", "--episodes=200", "--seed=2", "--json"
    sparring(
        "record",
        "heuristic",
        "--mock=snake",
        "--option=agents=20",
        "--episodes=20",
        "--seed=1",
        "-o",
        "s.demo",
    )
    assert sparring("learn", "--seed=1", *sets(trainer_type="offline", data="s.demo", model="tree")).code == 0
    teacher, tree = (
        sparring("eval", each, *flags).json["mean_return"] for each in ("heuristic", "results/unnamed/s.onnx")
    )
    assert tree >= 0.9 * teacher > 0
