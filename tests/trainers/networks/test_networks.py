import re

import numpy as np
import onnx
import pytest
import torch

from sparring.algorithms.on_policy.critic_memory import CriticMemory
from sparring.export.model import export_model
from sparring.networks import fast_paths
from sparring.networks.lstm import Lstm, RecurrentState
from sparring.networks.state import load_module
from sparring.rollout.features import join_sensors
from sparring.rollout.sequences import sequence_rows, sequence_sizes
from sparring.rollout.trajectories import TrajectoryBuffer
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, Steps
from sparring_bridge.errors import ModelError
from sparring_bridge.formats.onnx_model import OnnxPolicy
from tests.support.learners import learner_for
from tests.support.wire import make_steps

VECTOR, GOAL = SensorSpec("v", (3,)), SensorSpec("g", (2,), is_goal=True)
IMAGE = SensorSpec("i", (2, 36, 40), SensorKind.IMAGE)
THINGS, OTHERS = SensorSpec("t", (4, 3), SensorKind.ENTITIES), SensorSpec("o", (2, 5), SensorKind.ENTITIES)
MEMORY = {"memory": {"memory_size": 6, "sequence_length": 4}}
ENCODERS = "simple", "nature_cnn", "resnet", "match3", "fully_connected"
NETWORKS = {
    "plain": ([VECTOR], {}),
    **{kind: ([IMAGE, VECTOR], {"vis_encode_type": kind}) for kind in ENCODERS},
    "attention": ([THINGS, VECTOR, OTHERS], {}),
    "attention alone": ([THINGS], {}),
    "goal": ([VECTOR, GOAL], {}),
    "goal picture": ([SensorSpec("i", IMAGE.shape, SensorKind.IMAGE, True), VECTOR], {"num_layers": 1}),
    "memory": ([VECTOR], MEMORY),
    "all": ([GOAL, IMAGE, SensorSpec("empty", (0,)), THINGS, VECTOR], MEMORY),
}
ACTIONS = {"continuous": ActionSpec(2), "discrete": ActionSpec(0, (3, 2)), "hybrid": ActionSpec(2, (3,))}


def make_policy(network, actions, trainer_type="ppo"):
    sensors, settings = NETWORKS[network]
    settings = {"hidden_units": 8, "normalize": True, "deterministic": True, **settings}
    spec = BehaviorSpec(tuple(sensors), ACTIONS[actions])
    policy, rng = (
        learner_for(spec, trainer_type=trainer_type, network_settings=settings).policy,
        np.random.default_rng(0),
    )
    for weights in policy.actor.parameters():
        weights.data += torch.tensor(rng.normal(0, 0.02, weights.shape))
    if policy.normalizer:
        policy.normalizer.update(2 + join_sensors(policy.typical_observations(9, rng)[: len(sensors)]))
    return policy


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(
    ("actions", "trainer_type"), [*((each, "ppo") for each in ACTIONS), ("hybrid", "sac")]
)
def test_the_model_acts_as_torch_does_over_a_sequence(network, actions, trainer_type):
    policy, rng = make_policy(network, actions, trainer_type), np.random.default_rng(1)
    policy.samples = True
    model = onnx.load_from_string(export_model(policy, "standard"))
    policy.samples = False
    onnx.checker.check_model(model, full_check=True)
    played = OnnxPolicy(model, policy.spec, deterministic=True)
    for time in range(6):
        observations = policy.typical_observations(5, rng)[: len(policy.spec.sensors)]
        steps = Steps.asking(rng.permutation(5), observations, policy.spec.actions.choices)
        steps.done[0], steps.allowed[1, :1] = time == 3, False
        ours, theirs = policy.respond(steps).actions, played.act(steps)
        np.testing.assert_allclose(theirs.continuous, ours.continuous, atol=1e-5, rtol=0)
        np.testing.assert_array_equal(theirs.discrete, ours.discrete)


def test_package_1_takes_pictures_and_refuses_memory_and_entities():
    model = onnx.load_from_string(export_model(make_policy("simple", "discrete"), "legacy"))
    assert [each.name for each in model.graph.input] == [
        "vector_observation",
        "visual_observation_0",
        "action_masks",
    ]
    for network, named in ("memory", "memory"), ("attention", "variable-length"):
        with pytest.raises(ModelError, match=re.escape(named)):
            export_model(make_policy(network, "discrete"), "legacy")


def test_attention_ignores_the_order_of_entities_and_where_the_padding_is():
    policy = make_policy("attention alone", "continuous")
    things = np.random.default_rng(0).normal(size=(1, 4, 3)) * [[1], [1], [1], [0]]
    cases = np.concatenate([things, things[:, ::-1], things * [[1], [1], [0], [0]], 0 * things])
    same, shuffled, fewer, none = policy.act(Steps.asking(np.arange(4), [cases], 0)).actions.continuous
    assert shuffled == pytest.approx(same, abs=1e-6) and fewer != pytest.approx(same, abs=1e-3)
    assert np.isfinite(none).all()


def test_memory_is_an_agents_own_and_ends_with_its_episode_or_its_game():
    policy = make_policy("memory", "continuous")

    def remembers(ids, done=False):
        steps = make_steps(ids, np.ones((len(ids), 3)), done=done)
        return policy.respond(steps).outputs.get("memory", np.zeros((0, 1))).any(axis=1).tolist()

    assert remembers([1, 2]) == [False, False] and remembers([3, 2]) == [False, True]
    assert remembers([1, 1, 2, 2], [True, False, False, True]) == [False, True]
    assert remembers([3], True) == [] and remembers([1, 2, 3]) == [True, False, False]
    policy.abandon(0)
    assert remembers([1]) == [False]


def test_sequences_worked_by_hand():
    sizes = sequence_sizes(np.array([5, 1]), 2)
    assert sizes.tolist() == [2, 0, 2, 0, 1, 1]
    rows, present = sequence_rows(np.array([4, 0]), sizes[[4, 0]])
    assert rows.tolist() == [4, 0, 1] and present.tolist() == [[True, False], [True, True]]


@torch.no_grad()
def test_a_critics_memory_runs_on_across_horizons_and_buffers():
    lstm, inputs = Lstm(1, 4, np.random.default_rng(0)), torch.arange(8.0)[:, None] / 4
    whole = lstm(inputs, RecurrentState(torch.ones(1, 8, dtype=torch.bool), torch.zeros(1, 4)))
    buffer, parts = TrajectoryBuffer(BehaviorSpec((SensorSpec("x", (1,)),), ActionSpec(1)), horizon=2), []
    for time, value in enumerate(inputs.numpy()):
        parts += buffer.add(make_steps([7], value), None, {"memory": np.full((1, 4), time)})[0]
    memory, found = CriticMemory(2), []
    for buffer in parts[0].concatenate(parts[:2]), parts[2]:
        rows = buffer.all_observations.features()
        found.append(memory.run(lstm, torch.from_numpy(rows), buffer)[0])
    torch.testing.assert_close(torch.cat(found), whole[[0, 1, 2, 3, 2, 4, 4, 5, 6]])


@pytest.mark.parametrize("actions", ACTIONS)
@pytest.mark.parametrize("trainer_type", ["ppo", "sac", "auto"])
def test_agents_get_the_same_from_numpy_as_from_torch_also_after_the_weights_change(
    actions, trainer_type, monkeypatch
):
    def decide(in_numpy):
        monkeypatch.setattr(fast_paths, "NUMPY_ACTING", in_numpy)
        policy, rng = make_policy("plain", actions, trainer_type), np.random.default_rng(0)
        policy.samples, policy.normalizer = True, None
        assert policy._numpy_actor.applies == in_numpy
        weights = policy.weights()["actor"]
        load_module(
            policy.actor, {k: np.float32(v + rng.normal(0, 0.3, v.shape)) for k, v in weights.items()}
        )
        spread = [[1]] * 5 + [[300 if trainer_type == "ppo" else 3]]
        steps = make_steps(range(6), rng.normal(0, spread, (6, 3)), choices=policy.spec.actions.choices)
        steps.allowed[::2, 1::3] = False
        decision = policy.act(steps)
        return decision.outputs | decision.stats

    fast, defined = decide(True), decide(False)
    assert fast.keys() == defined.keys()
    for name, values in defined.items():
        assert fast[name] == pytest.approx(values, rel=1e-3, abs=1e-4), name


def test_an_lstm_gives_the_same_without_the_function_that_torch_does_not_document(monkeypatch):
    lstm, inputs = Lstm(3, 4, np.random.default_rng(0)), torch.randn(5, 3)
    state = RecurrentState(torch.tensor([[1, 1, 1], [1, 1, 0]]).bool(), torch.randn(2, 4))
    expected = lstm(inputs, state)
    monkeypatch.delattr(torch, "lstm")
    torch.testing.assert_close(lstm(inputs, state), expected)
