"""Loading a checkpoint into a policy or a learner, and exporting it as a model."""

from __future__ import annotations

import numpy as np
import torch

from sparring.algorithms.base import Learner, make_policy
from sparring.checkpoints.format import Checkpoint, CheckpointError
from sparring.export import ModelFormat
from sparring.export.model import export_model
from sparring.networks.state import State, nest, part_of
from sparring.policies.base import Policy, Resources
from sparring.settings import BehaviorSettings
from sparring.settings.support import require_supported
from sparring_bridge.arousal.features import is_estimate


def learner_arrays(learner: Learner) -> State:
    """Return a checkpoint's arrays."""
    return nest(policy=learner.policy.state(), learner=learner.state())


def load_part(target: Policy | Learner, checkpoint: Checkpoint) -> None:
    """Give a policy or a learner its own part of a checkpoint."""
    saved = part_of(checkpoint.arrays, "policy" if isinstance(target, Policy) else "learner")
    if _layout(saved, target.growing) != _layout(target.state(), target.growing):
        raise CheckpointError(
            f"{checkpoint.source} is damaged: its arrays are not those that its header describes."
        )
    target.load_state(saved)


def load_learner(learner: Learner, checkpoint: Checkpoint, settings: BehaviorSettings) -> None:
    """Give a learner and its policy a checkpoint. Reward signals and cloning may have changed since."""
    load_part(learner.policy, checkpoint)
    before = checkpoint.header.settings
    if _extensions(before) == _extensions(settings):
        load_part(learner, checkpoint)
        return
    state, saved = learner.state(), part_of(checkpoint.arrays, "learner")
    names_before, names = sorted(before.reward_signals), sorted(settings.reward_signals)
    changed = [
        name for name, shape in _extensions(settings).items() if _extensions(before).get(name) != shape
    ]
    # The critics' moments lie in one vector, whose layout depends on the number of signals.
    anew = "critic_optimizer.", *(f"reward_signals.{name}." for name in changed)
    for key in (key for key in state if key in saved and not key.startswith(anew)):
        if ".value_heads." in key:  # it has rows for each signal, in the order of their names
            rows_before = dict(zip(names_before, np.split(saved[key], len(names_before)), strict=True))
            for name, rows in zip(names, np.split(state[key], len(names)), strict=True):
                rows[:] = rows_before.get(name, rows)
        elif saved[key].shape == state[key].shape:
            state[key] = saved[key]
    learner.load_state(state)


def _extensions(settings: BehaviorSettings) -> dict[str, object]:
    """Return what the arrays of each reward signal, and of cloning, depend on."""
    keys = {"network_settings", "use_actions", "use_vail"}
    signals = {name: signal.model_dump(include=keys) for name, signal in settings.reward_signals.items()}
    return {**signals, "cloning": bool(settings.behavioral_cloning)}


def _layout(state: State, growing: tuple[str, ...]) -> dict[str, object]:
    return {name: (v.ndim, v.shape[name in growing :], v.dtype) for name, v in state.items()}


def restore_policy(checkpoint: Checkpoint) -> Policy:
    """Rebuild a checkpoint's policy, on the CPU."""
    header = checkpoint.header
    require_supported(header.behavior, header.settings, header.spec)
    resources = Resources(np.random.default_rng(0), torch.device("cpu"))
    policy = make_policy(header.spec, header.settings, resources)
    load_part(policy, checkpoint)
    return policy


def export_checkpoint(checkpoint: Checkpoint, model_format: ModelFormat) -> bytes:
    """Return the model file of a checkpoint's policy."""
    policy = restore_policy(checkpoint)
    policy.samples &= not is_estimate(policy.spec)
    return export_model(policy, model_format)


def is_sound(policy: Policy) -> bool:
    """Whether the policy's answers are numbers. Finite weights can still be large enough to overflow."""
    actions = policy.spec.actions
    observations = policy.typical_observations(8, np.random.default_rng(0))
    allowed, no_noise = np.ones((8, actions.choices), np.bool_), np.zeros((8, actions.continuous), np.float32)
    with np.errstate(all="ignore"):
        return all(np.isfinite(values).all() for values in policy.explain(observations, allowed, no_noise))
