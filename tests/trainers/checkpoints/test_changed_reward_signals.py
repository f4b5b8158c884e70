"""Resuming with other reward signals keeps all that still applies."""

import numpy as np
import pytest

from sparring.checkpoints.format import Checkpoint, Header
from sparring.checkpoints.restoring import learner_arrays, load_learner
from sparring_bridge import ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from tests.support.learners import learner_for

SPEC = BehaviorSpec(
    (SensorSpec("things", (3, 2), SensorKind.ENTITIES), SensorSpec("x", (2,))), ActionSpec(0, (3,))
)
SMALL = {"network_settings": {"hidden_units": 4}}
SIGNALS = {"extrinsic": {}, "curiosity": SMALL, "rnd": SMALL, "gail": {"demo_path": "a.demo", **SMALL}}


@pytest.mark.parametrize("trainer_type", ["ppo", "poca", "sac"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("extrinsic gail", "curiosity extrinsic"),
        ("extrinsic rnd", "curiosity extrinsic rnd"),
        ("curiosity extrinsic", "extrinsic"),
    ],
)
def test_each_signal_keeps_its_value_head_and_every_other_weight_stays(trainer_type, before, after):
    before, after = before.split(), after.split()
    old, new = (
        learner_for(
            SPEC, trainer_type=trainer_type, reward_signals={name: SIGNALS[name] for name in names}, **SMALL
        )
        for names in (before, after)
    )
    rng = np.random.default_rng(0)
    saved = {
        name: (1 + rng.random(each.shape)).astype(each.dtype) for name, each in learner_arrays(old).items()
    }
    load_learner(new, Checkpoint(Header(behavior="B", spec=SPEC, settings=old.settings), saved))

    loaded = learner_arrays(new)
    heads = [name for name in loaded if ".value_heads." in name]
    assert heads and any(".attention.value." in name for name in loaded)
    for name in heads:
        had = dict(zip(before, np.split(saved[name], len(before)), strict=True))
        for signal, rows in zip(after, np.split(loaded[name], len(after)), strict=True):
            assert np.array_equal(rows, had[signal]) if signal in had else np.abs(rows).mean() < 1
    for name in loaded.keys() & saved.keys() - set(heads):
        assert np.array_equal(loaded[name], saved[name]) or ".critic_optimizer." in name, name
