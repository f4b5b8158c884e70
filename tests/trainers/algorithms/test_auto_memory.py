"""The memory that `auto` adds unasked: its arithmetic, when it is added, and what must then still work."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.algorithms.auto.chosen_settings import CANNOT_REMEMBER, REMEMBERS
from sparring.algorithms.auto.memory import MemoryTable
from sparring.checkpoints.format import read_checkpoint
from sparring.export.model import export_model
from sparring.networks.history import History
from sparring.networks.normalizer import ScaleFreeNormalizer
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from sparring_bridge.formats.onnx_model import input_shapes
from tests.support.commands import sets, sparring
from tests.support.learners import learner_after, learner_for, message, played_return

SMALL = {"hidden_units": 32, "batch_size": 64}


def history_of(frames, seen):
    normalizer = ScaleFreeNormalizer(len(seen[0]))
    normalizer.update(np.float32(seen))
    return History(frames, normalizer)


def learn(*flags, **own):
    outcome = sparring("learn", "auto", "--seed=1", "--json", *flags, *sets(**SMALL | own))
    (behavior,) = outcome.json["behaviors"].values()
    return behavior


def has_memory(model):
    return "recurrent_in" in input_shapes(onnx.load(model))


def test_a_history_is_as_worked_by_hand():
    history, memory = history_of(3, [[100], [300]]), np.zeros((1, 6), np.float32)
    assert history.differences(memory, np.float32([[100]])).tolist() == [[0, 0, 0]]
    memory = history.advance(memory, np.float32([[100]]))
    assert history.differences(memory, np.float32([[150]]))[0] == pytest.approx(
        [-50, 0, 0.02 * -100], rel=1e-4
    )
    memory = history.advance(memory, np.float32([[150]]))
    average = 0.98 * 0.02 * (100 - 200) + 0.02 * (150 - 200)
    assert history.differences(memory, np.float32([[160]]))[0] == pytest.approx([-10, -60, average], rel=1e-4)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 0, 0, 1])), max_size=60))
def test_the_buffer_replays_the_memories_that_the_agents_had(turns):
    history, held, expected, messages = history_of(3, [[0], [1]]), {}, {}, []
    for seen, (agent, is_done) in enumerate(turns):
        messages.append(message([agent], [seen], done=is_done))
        expected[seen] = held.pop(agent, np.zeros((1, 6), np.float32))
        if not is_done:
            held[agent] = history.advance(expected[seen], np.float32([[seen]]))
    if (buffer := learner_after(messages, horizon=3).replay_buffer).size:
        table = MemoryTable(history, buffer, 100)
        ids = table.catch_up()
        seen = buffer.observations(ids).features()[:, 0].tolist()
        assert np.array_equal(table.before(ids), np.concatenate([expected[each] for each in seen]))


@pytest.mark.parametrize("frames", [2, 9])
@pytest.mark.parametrize(
    "other",
    [
        [],
        [SensorSpec("eye", (3, 20, 20), SensorKind.IMAGE)],
        [SensorSpec("list", (3, 2), SensorKind.ENTITIES)],
    ],
    ids=["vector", "image", "entities"],
)
def test_a_new_history_changes_no_action_and_the_model_carries_it_as_the_policy_does(other, frames):
    spec, rng = BehaviorSpec((*other, SensorSpec("x", (2,))), ActionSpec(1, (3,))), np.random.default_rng(0)
    policy = learner_for(spec, trainer_type="auto").policy
    policy.normalizer.update(rng.normal(50, 2, (99, 2)).astype(np.float32))
    policy.samples, steps = False, Steps.asking(np.arange(4), policy.typical_observations(4, rng), 3)
    before = policy.respond(steps).actions.continuous
    policy.set_history(History(frames, policy.normalizer))
    np.testing.assert_allclose(
        [policy.respond(steps).actions.continuous for _ in range(2)], [before] * 2, atol=1e-5
    )

    weights = policy.actor.body.mlp.layers[0].weight.data.numpy()
    weights += rng.normal(0, 0.3, weights.shape)
    assert not np.allclose(*(policy.respond(steps).actions.continuous for _ in range(2)))
    model = onnx.load_from_string(export_model(policy, "standard"))  # which compares the two, and the rules
    assert input_shapes(model)["recurrent_in"] == (1, 3 * frames)


def test_it_remembers_unasked_and_the_run_then_resumes_and_exports():
    first = learn("--mock=recall", max_steps=16_000)
    assert REMEMBERS in first["choices"] and played_return(first["model"], "recall") > 0.9
    second = learn("--mock=recall", "--resume", max_steps=18_000)
    assert played_return(second["model"], "recall") > 0.9
    assert read_checkpoint(Path("results/unnamed/Recall/checkpoint.safetensors")).step >= 18_000
    refused = sparring("export", "results/unnamed", "-o", "old.onnx", "--model-format=legacy")
    assert refused.code and "train with --model-format legacy" in refused.err


@pytest.mark.slow
def test_a_thread_that_learns_hands_its_new_memory_to_the_policy_that_plays():
    assert played_return(learn("--mock=recall", max_steps=24_000, threaded="true")["model"], "recall") > 0.9


def test_package_1_gets_a_model_without_memory_and_is_told():
    behavior = learn("--mock=recall", "--model-format=legacy", max_steps=14_000)
    assert CANNOT_REMEMBER in behavior["choices"] and not has_memory(behavior["model"])


@pytest.mark.parametrize(
    "flags",
    [["--mock=recall", "--option=clue=false"], ["--mock=reach"], ["--mock=recall", "--set=add_memory=false"]],
)
def test_it_adds_no_memory_where_the_past_tells_nothing_or_the_config_forbids_it(flags):
    behavior = learn(*flags, max_steps=14_000)
    assert REMEMBERS not in behavior["choices"] and not has_memory(behavior["model"])
