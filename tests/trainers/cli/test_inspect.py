"""`inspect` says what a file tells, and no more."""

import numpy as np
import onnx

import sparring as api
from tests.support.commands import sets, sparring
from tests.support.data import real


def test_the_branches_of_an_old_official_model_are_read_from_its_graph():
    model = real("unity-examples/SoccerTwos.onnx")
    printed = sparring("inspect", model).out
    assert "branches: [3, 3, 3]" in printed and "joins all vector sensors" in printed
    assert api.load_policy(model).answer([np.zeros((5, 336), np.float32)]).discrete.shape == (5, 3)


def test_a_legacy_model_that_does_not_record_its_branches_gives_only_their_total():
    flags = "--mock=match", "--option=branches=2", "--model-format=legacy", "--json", *sets(max_steps=1)
    model = onnx.load(sparring("learn", *flags).json["behaviors"]["Match"]["model"])
    del model.metadata_props[:]
    onnx.save(model, "bare.onnx")
    outcome = sparring("inspect", "bare.onnx")
    assert "choices in all branches: 7" in outcome.out and "\nbranches" not in outcome.out
    assert "does not say in how many branches" in outcome.err
    onnx.helper.set_model_props(model, {"branches": "[3, 4]"})
    onnx.save(model, "told.onnx")
    assert sparring("inspect", "told.onnx", "--json").json["branches"] == [3, 4]
