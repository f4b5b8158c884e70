"""Turning a checkpoint into one for the game as it is now."""

from __future__ import annotations

import dataclasses
import logging
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from sparring.algorithms.base import make_learner
from sparring.carry_over.matching import match
from sparring.carry_over.moves import Move
from sparring.carry_over.pairing import CarryOverError
from sparring.carry_over.weights import WeightMap
from sparring.checkpoints.format import Checkpoint
from sparring.networks.state import State, nest, part_of
from sparring.policies.base import Resources
from sparring.settings.support import require_supported
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Floats

log = logging.getLogger(__name__)

_POLICY = re.compile(r"(policy|earlier\.\d+|opponents\.pool\.\d+)\.(.*)")
_KEPT_AS_IT_IS = "opponents.", "league."


def carry_over(
    start: Checkpoint, spec: BehaviorSpec, seen: Sequence[Floats], moves: Sequence[Move]
) -> Checkpoint:
    """Return `start` itself if nothing has changed. `seen` are the game's first observations."""
    header = start.header
    if not (moves or spec.changes_since(header.spec)):
        return start
    try:
        arrays, lines = _carried(start, spec, seen, moves)
    except CarryOverError as error:
        changes = "; ".join(spec.changes_since(header.spec))
        raise CarryOverError(
            f"'{header.behavior}' cannot start from {start.source}{f': {changes}' * bool(changes)}. {error}"
        ) from None
    log.warning(
        "The sensors or actions of '%s' have changed. What it has learned is kept, and what is new starts "
        "with no effect:\n%s\nIf values have moved in another way, say how with --moved.",
        *(header.behavior, "\n".join(f"    {line[0].upper()}{line[1:]}" for line in lines)),
    )
    return dataclasses.replace(start.with_header(spec=spec), arrays=arrays)


def _carried(
    start: Checkpoint, spec: BehaviorSpec, seen: Sequence[Floats], moves: Sequence[Move]
) -> tuple[State, list[str]]:
    header, settings = start.header, start.header.settings
    require_supported(header.behavior, settings, spec)
    learner = make_learner(spec, settings, Resources(np.random.default_rng(header.step), torch.device("cpu")))
    if not learner.traits.uses_torch:
        raise CarryOverError(
            f"What {settings.trainer_type} has learned cannot be carried over. Undo the change, or start "
            "afresh under another --run-id."
        )
    matching = match(start, spec, seen, moves)
    if not any((matching.origins[part] >= 0).any() for part in matching.new if part.is_sensor):
        raise CarryOverError("No observation is left. Start afresh under another --run-id.")
    goals = [each.is_goal for each in header.spec.sensors], [each.is_goal for each in spec.sensors]
    weights, policies = WeightMap(matching, settings.network_settings, goals), defaultdict[str, State](dict)
    arrays = {}
    for name, values in start.arrays.items():
        if found := _POLICY.fullmatch(name):
            policies[found[1]][found[2]] = values
        elif name.startswith(_KEPT_AS_IT_IS):
            arrays[name] = values
    for prefix in sorted(policies, key="policy".__eq__):  # the learner follows the last
        learner.policy.take_shape(policies[prefix])
        weights.frames = int(policies[prefix].get("history.frames", [0])[0])
        arrays |= nest(**{prefix: weights.carry(policies[prefix], learner.policy.state())})
    learner.fit_to_policy()
    saved = learner.completed(part_of(start.arrays, "learner"), header.step)
    return arrays | nest(learner=weights.carry(saved, learner.state())), matching.lines
