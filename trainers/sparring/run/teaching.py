"""Finding what a behavior learns from besides its rewards, and checking that it fits."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from sparring.algorithms.base import traits_of
from sparring.evaluation.policies import open_evaluation_policy
from sparring.policies.base import Teacher
from sparring.rollout.demonstrations import Demonstrations, demo_paths, misfits, read_demonstrations
from sparring.settings import BehaviorSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge import BehaviorSpec
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import ModelError


def find_teacher(
    name: str, spec: BehaviorSpec, settings: BehaviorSettings, mock: str | None, rng: np.random.Generator
) -> Teacher | None:
    """Return the teacher of a `taught` behavior."""
    if (teacher := traits_of(spec, settings).teacher) is None:
        return None
    try:
        # A model's noise is for exploring, and would only blur its lessons.
        is_model = Path(teacher).suffix.lower() == ".onnx"
        evaluation_policy = open_evaluation_policy(
            teacher, mock, int(rng.integers(2**31)), deterministic=is_model
        )
        bound = evaluation_policy.bind(name, spec)
        blank = [np.zeros((1, *sensor.shape), np.float32) for sensor in spec.sensors]
        bound.answer(blank, np.ones((1, spec.actions.choices), np.bool_))
    except ModelError as error:
        raise UnsuitedError(f"its teacher is '{teacher}'. {error}") from None
    return bound.answer


def find_demos(
    spec: BehaviorSpec, settings: BehaviorSettings, package: UnityPackage | None, channels_first: bool | None
) -> dict[str, Demonstrations]:
    """Return its demonstrations. `channels_first` overrides how the game is taken to send images."""
    paths = demo_paths(settings)
    if channels_first is None and package:
        channels_first = package.writes_channels_first
    read = {
        path: read_demonstrations(path, game_sends_hwc=channels_first is False)
        for path in set(paths.values())
    }
    for path, examples in read.items():
        if faults := misfits(examples.spec, spec, "the game"):
            raise UnsuitedError(f"{path} does not fit: {'; '.join(faults)}. Record it again in this scene.")
    return {block: read[path] for block, path in paths.items()}
