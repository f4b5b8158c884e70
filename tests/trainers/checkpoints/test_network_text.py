"""Gravity Run's NeuralNetwork.txt."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.checkpoints.format import read_checkpoint
from sparring.checkpoints.text_network import read_network
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import OnnxPolicy
from tests.support.commands import contents, sets, sparring
from tests.support.data import real
from tests.support.learners import played_return
from tests.support.mangling import bounded, mangled

# Two inputs, two ReLU neurons and a sigmoid, which together say whether the inputs differ.
XOR = ["2", "1", "2", "1", "2", "0", "0,9", "1,1", "0;1;1", "-1;1;1", "-0,5;1;-2,0E0"]


def saved(lines, name="net.txt"):
    Path(name).write_bytes("\n".join([*lines, ""]).encode())
    return Path(name)


def changed(line, text):
    return [*XOR[: line - 1], *([] if text is None else [text, *XOR[line:]])]


def test_the_authors_network_gives_the_three_known_outputs():
    inputs = [[1, 0, 1, 0, 1, 0, 1, 0, 0], [0.1, 1, 1, 0, 1, 0, 1, 0, 0], [0.5, 1, 0.25, 0, 0.75, 0, 1, 0, 0]]
    outputs = read_network(real("gravity-run/NeuralNetwork.txt")).outputs(np.float32(inputs))
    assert outputs.ravel() == pytest.approx([0.43591, 0.56510, 0.50887], abs=1e-5)


def test_the_authors_network_lasts_on_the_original_patterns_as_text_and_as_a_model():
    text, patterns = real("gravity-run/NeuralNetwork.txt"), f"patterns={real('gravity-run/patterns.csv')}"
    assert sparring("export", text, "-o", "author.onnx").code == 0
    returns = [played_return(each, "gravity-run", patterns, episodes=256) for each in (text, "author.onnx")]
    assert returns[0] == returns[1] > 140


@pytest.mark.parametrize(
    "change",
    [
        lambda line: line.replace(",", "."),
        lambda line: line.replace(",", ".").replace(";", ", "),
        lambda line: line.replace(";", "\t") + "\r",
        lambda line: f" {line};;\n",
    ],
)
def test_a_file_reads_alike_however_it_was_saved(change):
    lines = list(map(change, XOR))
    network = read_network(saved(["\ufeff" + lines[0], *lines[1:]]))
    assert network.genome.tolist() == [0, 1, 1, -1, 1, 1, -0.5, 1, -2]
    assert (network.topology.activation, network.output_activation) == ("relu", "sigmoid")


@pytest.mark.parametrize(
    ("line", "text", "words"),
    [
        (1, "two", "'two', in the number of inputs"),
        (3, "2,5", "whole number"),
        (5, "3", "from 0 to 2"),
        (7, "1;2;3", "needs 1 number"),
        (9, "0;1", "needs 3 numbers"),
        (10, "-1;NaN;1", "'NaN', in neuron 2 of layer 1"),
        (10, "-1;;1", "not a number"),
        (11, None, "cut off"),
        (12, "1;2;3", "Remove the rest"),
    ],
)
def test_a_malformed_file_names_its_line(line, text, words):
    refusal = sparring("eval", saved(changed(line, text)), "--mock=xor").refusal
    assert f"net.txt, line {line}: " in refusal and words in refusal


@given(st.integers(1, 12), st.text("0123456789,.;-eE \t\0x", max_size=12))
def test_any_mangled_line_gives_a_network_or_our_error(line, text):
    try:
        assert np.isfinite(read_network(saved(changed(line, text))).genome).all()
    except ModelError as error:
        assert "net.txt, line" in str(error)


@given(st.data())
def test_mangled_bytes_cost_little(data):
    path = saved(XOR)
    path.write_bytes(data.draw(mangled(path.read_bytes())))
    with bounded():
        assert np.isfinite(read_network(path).genome).all()


@pytest.mark.parametrize("outputs", [1, 2, 3])
@pytest.mark.parametrize("code", "012")
def test_a_converted_model_chooses_as_the_file_does(outputs, code):
    rng = np.random.default_rng(outputs)
    rows = [rng.normal(0, 1, size) * (np.arange(size) > 0) for size in [3] * 4 + [5] * (4 + outputs)]
    path = saved(
        ["2", "2", "4", str(outputs), "1", code, "1", "1", *(";".join(map(str, row)) for row in rows)]
    )
    assert sparring("export", path, "-o", "m.onnx").code == 0
    network, inputs = read_network(path), rng.normal(0, 2, (500, 2)).astype(np.float32)
    values = network.outputs(inputs)
    expected = values[:, 0] > 0.5 if outputs == 1 else values.argmax(axis=1)
    clear = values.max(axis=1) > 0 if outputs > 1 else slice(None)  # ReLU ties all at 0
    found = OnnxPolicy(onnx.load("m.onnx"), network.spec).answer([inputs]).discrete[:, 0]
    assert np.array_equal(found[clear], expected[clear]) and len(set(expected)) > 1


@pytest.mark.parametrize(("mark", "kept", "absent"), [("comma", ",", "."), ("point", ".", ",")])
def test_a_champion_is_written_back_exactly(mark, kept, absent):
    sparring(
        "learn", "genetic", "--mock=xor", "--seed=1", *sets(max_steps=3000, num_layers=2, activation="relu")
    )
    assert sparring("export", "results/unnamed", "-o", "out.txt", f"--decimal-mark={mark}").code == 0
    text, arrays = (
        Path("out.txt").read_text("utf-8"),
        read_checkpoint(Path("results/unnamed/Xor/checkpoint.safetensors")).arrays,
    )
    assert (
        text.split()[:8] == ["2", "2", "14", "1", "2", "0", "1", "1"] and kept in text and absent not in text
    )
    assert np.array_equal(read_network(Path("out.txt")).genome, arrays["policy.champion.genome"])


@pytest.mark.parametrize("how", ["--initialize-from=net.txt", "--set=init_path=net.txt"])
def test_a_run_starts_from_the_file(how):
    saved(XOR)
    start = "learn", "genetic", "--mock=xor", "--seed=1", "--json", how, "--set=max_steps=2000"
    refusal = sparring(*start).refusal
    assert "hidden_units was 2 and is now 14" in refusal and "activation was relu" in refusal
    assert not contents(Path("results"))
    assert (
        sparring(*start, *sets(hidden_units=2, activation="relu")).json["behaviors"]["Xor"]["best_return"]
        == 1
    )


def test_the_authors_file_starts_the_default_config():
    start = f"--initialize-from={real('gravity-run/NeuralNetwork.txt')}"
    assert sparring("learn", "--mock=gravity-run", start, "--set=max_steps=1").code == 0
    assert sparring("export", "results/unnamed", "-o", "out.txt").code == 0
    author = read_network(real("gravity-run/NeuralNetwork.txt"))
    assert np.array_equal(read_network(Path("out.txt")).genome, author.genome)


def test_what_the_file_cannot_hold_or_does_not_fit_is_refused():
    assert (
        "takes 2 plain inputs"
        in sparring("eval", saved(XOR), "--mock=cartpole", "--behavior=CartPole").refusal
    )
    assert (
        "no effect on m.onnx" in sparring("export", "net.txt", "-o", "m.onnx", "--decimal-mark=comma").refusal
    )
    for config, game, words in ("dqn", "xor", "trained by dqn"), ("genetic", "reach", "not one branch"):
        sparring("learn", config, f"--mock={game}", "--force", "--set=max_steps=1")
        assert words in sparring("export", "results/unnamed", "-o", "out.txt").refusal
    assert not Path("out.txt").exists()
