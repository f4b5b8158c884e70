"""Loading a checkpoint into a policy or a learner, and exporting it as a model."""

from __future__ import annotations

import numpy as np
import torch

from sparring.algorithms.base import Learner, make_policy
from sparring.algorithms.loading import LayoutError, layout
from sparring.checkpoints.format import Checkpoint, CheckpointError
from sparring.export import ModelFormat
from sparring.export.model import export_model
from sparring.networks.state import State, nest, part_of
from sparring.policies.base import Policy, Resources
from sparring.settings.support import require_supported
from sparring_bridge.arousal.features import is_estimate


def learner_arrays(learner: Learner) -> State:
    """Return a checkpoint's arrays."""
    return nest(policy=learner.policy.state(), learner=learner.state())


def _damaged(checkpoint: Checkpoint) -> CheckpointError:
    return CheckpointError(
        f"{checkpoint.source} is damaged: its arrays are not those that its header describes."
    )


def _load_policy(policy: Policy, checkpoint: Checkpoint) -> None:
    saved = part_of(checkpoint.arrays, "policy")
    growing = (*policy.growing, "normalizer.count", "history.count")
    policy.take_shape(saved)
    if layout(saved, growing) != layout(policy.state(), growing):
        raise _damaged(checkpoint)
    policy.load_state(saved)


def load_learner(learner: Learner, checkpoint: Checkpoint) -> None:
    """Give a learner and its policy a checkpoint."""
    _load_policy(learner.policy, checkpoint)
    header = checkpoint.header
    try:
        learner.load_checkpoint(part_of(checkpoint.arrays, "learner"), header.settings, header.step)
    except LayoutError:
        raise _damaged(checkpoint) from None


def restore_policy(checkpoint: Checkpoint) -> Policy:
    """Rebuild a checkpoint's policy, on the CPU."""
    header = checkpoint.header
    require_supported(header.behavior, header.settings, header.spec)
    resources = Resources(np.random.default_rng(0), torch.device("cpu"))
    policy = make_policy(header.spec, header.settings, resources)
    _load_policy(policy, checkpoint)
    return policy


def export_checkpoint(
    checkpoint: Checkpoint, model_format: ModelFormat, *, deterministic: bool | None = None
) -> bytes:
    """Return the model file of a checkpoint's policy. Unless told, it samples as the run's models do."""
    policy = restore_policy(checkpoint)
    if deterministic is not None:
        if not (deterministic or checkpoint.header.settings.hyperparameters.is_stochastic):
            kind = checkpoint.header.settings.trainer_type
            raise CheckpointError(f"A model of {kind} cannot sample. Leave out --no-deterministic.")
        policy.set_deterministic(deterministic)
    policy.samples &= not is_estimate(policy.spec)
    return export_model(policy, model_format)


def is_sound(policy: Policy) -> bool:
    """Whether the policy's answers are numbers. Finite weights can still be large enough to overflow."""
    actions = policy.spec.actions
    observations = policy.typical_observations(8, np.random.default_rng(0))
    allowed, no_noise = np.ones((8, actions.choices), np.bool_), np.zeros((8, actions.continuous), np.float32)
    with np.errstate(all="ignore"):
        return all(np.isfinite(values).all() for values in policy.explain(observations, allowed, no_noise))
