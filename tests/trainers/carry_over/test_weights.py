"""A model that is carried over to other sensors and actions acts as the old one did."""

import numpy as np
import onnx
import pytest
import torch

from sparring.carry_over.checkpoint import carry_over
from sparring.carry_over.moves import read_moves
from sparring.checkpoints.format import Checkpoint, Header
from sparring.checkpoints.restoring import export_checkpoint, learner_arrays, load_learner
from sparring.networks.history import History
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec, SparringError, Steps
from sparring_bridge.formats.onnx_model import OnnxPolicy
from tests.support.learners import learner_for

AGENTS, ACTIONS = 40, ActionSpec(2, (3, 2))


def noise(*shape):
    return np.random.default_rng(shape).random((AGENTS, *shape), np.float32)


def vector(values, stacks=1, name=None, **more):
    name = f"VectorSensor_size{values.shape[1] // stacks}" if name is None else name
    name = f"StackingSensor_size{stacks}_{name}" if stacks > 1 else name
    return SensorSpec(name, values.shape[1:], **more), values


def other(name, values):
    kind = SensorKind.IMAGE if values.ndim == 4 else SensorKind.ENTITIES
    return SensorSpec(name, values.shape[1:], kind), values


def rays(values):
    return vector(values.reshape(AGENTS, -1), name="Eyes")


def cast(count, tags):
    """Return [agents, rays, tags + 2], in which each ray hits a tag or nothing."""
    flags = np.eye(tags + 1, dtype=np.float32)[(noise(count) * (tags + 1)).astype(int)]
    return np.dstack([flags, np.where(flags[..., -1], 1, 0.9 * noise(count, 1)[..., 0])]).astype(np.float32)


A, B, C, GRID, CAMERA, THINGS = noise(4), noise(3), noise(2), noise(2, 5, 5), noise(3, 20, 20), noise(3, 2)
FAN, WIDE = cast(13, 2), cast(7, 4)
HALF_FAN = FAN[:, [0, 3, 4, 7, 8, 11, 12]]  # 3 rays in each direction point as every other one of 6 does
AB, ZERO = np.hstack([A, B]), np.zeros((AGENTS, 1), np.float32)
STACK = [np.hstack([A + 1, A]), np.hstack([A + 2, A + 1, A]), np.hstack([A + 1, C, A, C + 1])]
# Each has the old sensors, the new ones with the same values among theirs, and what the user says.
SENSORS = {
    "values added": ([vector(A)], [vector(AB)]),
    "values removed": ([vector(np.hstack([A, ZERO]))], [vector(A)]),
    "more stacks": ([vector(STACK[0], 2)], [vector(STACK[1], 3)]),
    "first stacks, which reorder": (
        [vector(B, name="T"), vector(A)],
        [vector(STACK[0], 2), vector(B, name="T")],
    ),
    "values added to a stack": ([vector(STACK[0], 2)], [vector(STACK[2], 2)]),
    "more rays": ([rays(HALF_FAN)], [rays(FAN)]),
    "a wider fan": ([rays(FAN[:, :7])], [rays(FAN)], "Eyes=end"),
    "more tags": ([rays(WIDE[..., [0, 1, 4, 5]])], [rays(WIDE)]),
    "a sensor added": ([vector(A)], [vector(B, name="Ears"), vector(A)]),
    "a sensor removed": ([vector(ZERO, name="Ears"), vector(A)], [vector(A)]),
    "no names": ([vector(A, name="")], [vector(B, name=""), vector(A, name="")]),
    "a camera added": ([other("Z", GRID), vector(A)], [other("C", CAMERA), other("Z", GRID), vector(A)]),
    "a grid's tag added": ([other("G", GRID)], [other("G", np.hstack([GRID, noise(1, 5, 5)]))]),
    "a camera's channels added": ([other("C", CAMERA[:, :1])], [other("C", CAMERA)]),
    "a buffer added": ([vector(A)], [other("B", THINGS), vector(A)]),
    "values added beside a buffer": (
        [other("B", THINGS + 1), vector(A)],
        [other("B", np.dstack([THINGS + 1, noise(3, 1)])), vector(AB)],
    ),
    "a goal grown": (
        [vector(C, name="Goal", is_goal=True), vector(A)],
        [vector(np.hstack([C, B]), name="Goal", is_goal=True), vector(AB)],
    ),
    "renamed": ([vector(A, name="Old")], [vector(AB, name="New")], "old=New"),
    "values put in front": ([vector(A)], [vector(np.hstack([B, A]))], "VectorSensor:0-3=VectorSensor:3-6"),
    "values swapped": ([vector(C)], [vector(C[:, ::-1].copy())], "0:0=0:1", "0:1=0:0"),
    "values split off": ([vector(AB)], [vector(B, name="Ears"), vector(A)], "VectorSensor:4-6=Ears:0-2"),
}
NEW_ACTIONS = {
    "continuous": (ACTIONS, ActionSpec(3, (3, 2))),
    "choices": (ACTIONS, ActionSpec(2, (5, 3))),
    "a branch": (ACTIONS, ActionSpec(2, (3, 2, 4))),
    "a first branch": (ActionSpec(2), ActionSpec(2, (3,))),
    "a first continuous one": (ActionSpec(0, (3,)), ActionSpec(1, (3,))),
    "a branch removed": (ACTIONS, ActionSpec(1, (3,))),
}
TYPES = "auto", "ppo", "sac", "poca"


def spec_of(sensors, actions=ACTIONS):
    return BehaviorSpec(tuple(spec for spec, _ in sensors), actions)


def learner_of(spec, trainer_type, **network):
    encoder = {} if trainer_type == "auto" else {"vis_encode_type": "fully_connected"}
    network = {"hidden_units": 8, "normalize": True, **encoder, **network}
    return learner_for(spec, trainer_type=trainer_type, network_settings=network)


def trained(sensors, actions, trainer_type, frames=0, **network):
    """Return a checkpoint with weights far from where they began."""
    learner, rng = learner_of(spec_of(sensors, actions), trainer_type, **network), np.random.default_rng(1)
    if learner.policy.normalizer:
        learner.policy.normalizer.update(np.hstack([values for _, values in sensors if values.ndim == 2]))
    if frames:
        learner.policy.set_history(history := History(frames, learner.policy.normalizer))
        history.normalizer.update(rng.standard_normal((9, history.size), np.float32))
        learner.fit_to_policy()
    arrays = {
        name: v + (0.3 * rng.standard_normal(v.shape)).astype(v.dtype) * ("weight" in name or "bias" in name)
        for name, v in learner_arrays(learner).items()
    }
    return Checkpoint(Header(behavior="B", spec=learner.spec, settings=learner.settings), arrays)


def carried(start, sensors, actions=ACTIONS, *moves):
    return carry_over(start, spec_of(sensors, actions), [values for _, values in sensors], read_moves(moves))


def decisions(checkpoint, sensors):
    """Return the exported model's best actions at its second decision, so that any memory has its say."""
    spec, model = checkpoint.header.spec, onnx.load_from_string(export_checkpoint(checkpoint, "standard"))
    policy = OnnxPolicy(model, spec, deterministic=True)
    steps = Steps.asking(np.arange(AGENTS), [values for _, values in sensors], spec.actions.choices)
    return [policy.act(steps) for _ in range(2)][-1]


def loaded(checkpoint):
    header = checkpoint.header
    learner = learner_for(header.spec, **header.settings.model_dump(exclude_unset=True))
    load_learner(learner, checkpoint)
    return learner


@pytest.mark.parametrize("trainer_type", TYPES)
@pytest.mark.parametrize("change", SENSORS)
def test_after_a_change_of_sensors(change, trainer_type):
    before, after, *moves = SENSORS[change]
    new = carried(old := trained(before, ACTIONS, trainer_type), after, ACTIONS, *moves)
    had, has = decisions(old, before), decisions(new, after)
    assert had.continuous.std(axis=0).min() > 1e-3
    np.testing.assert_allclose(has.continuous, had.continuous, atol=1e-4)
    np.testing.assert_array_equal(has.discrete, had.discrete)
    loaded(new)


@pytest.mark.parametrize("trainer_type", TYPES)
@pytest.mark.parametrize("change", NEW_ACTIONS)
def test_after_a_change_of_actions_with_memory(change, trainer_type):
    (before, after), memory = NEW_ACTIONS[change], {"memory": {"memory_size": 8, "sequence_length": 2}}
    new = carried(old := trained([vector(A)], before, trainer_type, **memory), [vector(AB)], after)
    for had, has in zip(decisions(old, [vector(A)]), decisions(new, [vector(AB)]), strict=True):
        kept = min(had.shape[1], has.shape[1])
        np.testing.assert_allclose(has[:, :kept], had[:, :kept], atol=1e-4)
        assert not has[:, kept:].any()
    loaded(new)


@pytest.mark.parametrize("trainer_type", ["dqn", "taught"])
def test_learners_with_only_choices(trainer_type):
    new = carried(
        old := trained([vector(A)], ActionSpec(0, (3,)), trainer_type), [vector(AB)], ActionSpec(0, (5,))
    )
    np.testing.assert_array_equal(decisions(new, [vector(AB)]).discrete, decisions(old, [vector(A)]).discrete)


def test_a_history_that_auto_added_follows_the_observations():
    old = trained([vector(A)], ActionSpec(1, (2,)), "auto", frames=3)
    new = carried(old, [vector(AB)], ActionSpec(2, (2,)))
    before, after = decisions(old, [vector(A)]), decisions(new, [vector(AB)])
    np.testing.assert_allclose(after.continuous[:, :1], before.continuous, atol=1e-5)
    assert loaded(new).policy.history.size == 3 * AB.shape[1]


@torch.no_grad()
@pytest.mark.parametrize("trainer_type", ["auto", "ppo", "sac"])
def test_the_critics_keep_their_values(trainer_type):
    new = carried(
        old := trained([vector(A)], ActionSpec(1, (2,)), trainer_type), [vector(AB)], ActionSpec(2, (3,))
    )
    values = []
    for learner, seen, count in (loaded(old), A, 1), (loaded(new), AB, 2):
        features, pushes = torch.tensor(learner.policy.normalize(seen)), torch.tensor(C[:, :count])
        if trainer_type == "auto":
            values.append(learner.critics(features, pushes, torch.eye(count + 1)[[1] * AGENTS]))
        else:
            critic = (
                learner.critic(features)
                if trainer_type == "ppo"
                else learner.critics.q1(features, None, pushes)
            )
            values.append(critic[:, :2])
    torch.testing.assert_close(*values, atol=1e-4, rtol=0)


@pytest.mark.parametrize("trainer_type", ["auto", "ppo"])
def test_a_new_value_is_soon_scaled_by_itself_while_the_old_keep_their_scale(trainer_type):
    old = trained([vector(A)], ACTIONS, trainer_type)
    for name in "count", "squares":
        old.arrays[f"policy.normalizer.{name}"] *= 1e5
    normalizer = loaded(carried(old, [vector(AB)])).policy.normalizer
    for _ in range(50):
        normalizer.update(np.hstack([A + 0.1, 500 + 100 * B]))
    scaled = normalizer(np.hstack([A, 500 + 100 * B]))
    assert abs(scaled.mean(axis=0)).max() < 0.1 and abs(scaled[:, 4:].std(axis=0) - 1).max() < 0.15


@pytest.mark.parametrize(
    ("before", "after", "moves", "words"),
    [
        (
            [vector(A, name="Old")],
            [vector(B, name="New")],
            [],
            "--moved Old=New. If it is gone, add --moved Old=none",
        ),
        ([vector(A, name="")], [vector(A, name="")] * 2, [], "--moved 0=0 or --moved 0=1"),
        ([rays(cast(7, 3))], [rays(cast(7, 5))], [], "7 rays of 3 tags, add --moved Eyes=7rays"),
        (
            [vector(A + np.array([0, 0, 50, 90]))],
            [vector(np.hstack([A[:, :2], ZERO, A[:, 2:] + [50, 90]]))],
            [],
            ":2-3=VectorSensor:3-4",
        ),
        ([other("G", GRID), vector(A)], [other("G", noise(2, 6, 6)), vector(A)], [], "--moved G=none"),
        ([vector(A)], [vector(AB)], ["Vector=end"], "Did you mean 'VectorSensor'"),
        ([vector(A)], [vector(AB)], ["0:2-5=0:3-6"], "has only the values 0 to 3"),
        ([vector(A)], [vector(AB)], ["0:1-2=0:3"], "as many values on each side"),
        ([vector(A)], [vector(AB)], ["0"], "write it as OLD=NEW"),
    ],
)
def test_it_asks_where_it_cannot_tell(before, after, moves, words):
    with pytest.raises(SparringError) as raised:
        carried(trained(before, ACTIONS, "auto"), after, ACTIONS, *moves)
    assert words in str(raised.value)
