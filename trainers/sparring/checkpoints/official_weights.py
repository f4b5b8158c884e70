"""From the weights of `mlagents-learn` to ours.

Our bodies have the same layers in the same order, so they are matched by position and checked by shape.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import nn

from sparring.algorithms.base import make_learner
from sparring.algorithms.off_policy.sac import SAC
from sparring.algorithms.on_policy.ppo import PPO
from sparring.checkpoints.format import Checkpoint, CheckpointError, Header
from sparring.checkpoints.restoring import learner_arrays
from sparring.networks.layers import to_array
from sparring.networks.normalizer import Normalizer
from sparring.policies.actor_policy import ActorPolicy
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring.settings.support import require_supported
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array

log = logging.getLogger(__name__)

Weights = Mapping[str, Array]
_BODY, _GAUSSIAN = "network_body.", "action_model._continuous_distribution."


class _MisfitError(Exception):
    pass


def convert(
    modules: Mapping[str, Weights], name: str, spec: BehaviorSpec, settings: BehaviorSettings, source: str
) -> Checkpoint:
    """The policy must fit. Any other network that does not starts afresh, as it would in ML-Agents."""
    require_supported(name, settings, spec)
    resources = Resources(np.random.default_rng(0), torch.device("cpu"))
    learner = make_learner(spec, settings, resources)
    if not isinstance(learner, (PPO, SAC)):
        raise CheckpointError(f"{source} is for ppo, sac or poca, and '{name}' has {settings.trainer_type}.")
    try:
        _load_policy(learner.policy, modules["Policy"])
    except _MisfitError as error:
        raise CheckpointError(
            f"'{name}' cannot start from {source}: {error}. Use the trainer_type and network_settings "
            "that it was trained with, and the same actions and sensors "
            f"(now {', '.join(map(str, spec.sensors))})."
        ) from None
    for title, network, weights in _other_networks(learner, modules):
        try:
            _load(network, weights)
        except _MisfitError:
            log.warning("%s has no %s that fits '%s', so that starts untrained.", source, title, name)
    return Checkpoint(Header(behavior=name, spec=spec, settings=settings), learner_arrays(learner), source)


def _under(weights: Weights, prefix: str) -> dict[str, Array]:
    return {key.removeprefix(prefix): values for key, values in weights.items() if key.startswith(prefix)}


def _layers(weights: Weights) -> list[Array]:
    """Leave out the normalizers, and the second name that a body's processors have."""
    is_alias = lambda key: "processors." in key and "observation_encoder." not in key  # noqa: E731
    return [values for key, values in weights.items() if ".normalizer." not in key and not is_alias(key)]


def _load(network: nn.Module, arrays: Sequence[Array]) -> None:
    ours = [each for each in network.parameters() if each.numel()]
    for parameter, values in zip(ours, arrays, strict=False):
        if parameter.squeeze().shape != values.squeeze().shape:
            raise _MisfitError(
                f"it has a layer of {list(values.shape)} where {list(parameter.shape)} is needed"
            )
    if len(ours) != len(arrays):
        raise _MisfitError(f"it has {len(arrays)} arrays of weights, and these settings have {len(ours)}")
    for parameter, values in zip(ours, arrays, strict=True):
        parameter.data.copy_(torch.tensor(values).reshape(parameter.shape))


def _side_by_side(layers: Sequence[Sequence[Array]]) -> list[Array]:
    """Make one layer of several that have the same inputs."""
    if len({each[0].shape[1:] for each in layers}) > 1:
        return []
    return [np.concatenate(parts) for parts in zip(*layers, strict=True)]


def _load_normalizer(normalizer: Normalizer | None, weights: Weights) -> bool:
    """Return whether both have one that fits, or neither has any."""
    counts, means, squares = (
        [
            v.astype(np.float64)
            for key, v in weights.items()
            if key.endswith(end) and "observation_encoder." in key
        ]
        for end in ("normalization_steps", "running_mean", "running_variance")
    )
    if sum(map(len, means)) != (len(normalizer.mean) if normalizer else 0):
        return False
    if normalizer:
        normalizer.load_state(
            {"count": counts[0].reshape(1), "mean": np.concatenate(means), "squares": np.concatenate(squares)}
        )
    return True


def _load_policy(policy: ActorPolicy, weights: Weights) -> None:
    spread = list(_under(weights, f"{_GAUSSIAN}log_sigma").values())
    choices = list(_under(weights, "action_model._discrete_distribution.").values())
    if (branches := tuple(map(len, choices[1::2]))) != policy.spec.actions.branches:
        raise _MisfitError(f"its discrete branches are {list(branches)}")
    own, layer = (spread, []) if len(spread) == 1 else ([], spread)
    mean = _under(weights, f"{_GAUSSIAN}mu.").values()
    logits = _side_by_side(list(zip(choices[::2], choices[1::2], strict=True)))
    _load(policy.actor, [*own, *_layers(_under(weights, _BODY)), *mean, *layer, *logits])
    if not _load_normalizer(policy.normalizer, weights):
        raise _MisfitError("normalize differs")


def _other_networks(
    learner: PPO | SAC, modules: Mapping[str, Weights]
) -> Iterator[tuple[str, nn.Module, list[Array]]]:
    names = learner.reward_signals.names

    def critic(network: nn.Module, weights: Weights) -> tuple[str, nn.Module, list[Array]]:
        fresh = zip(
            *(np.split(to_array(p), len(names)) for p in list(network.parameters())[-2:]), strict=True
        )
        saved = (list(_under(weights, f"value_heads.value_heads.{name}.").values()) for name in names)
        heads = _side_by_side([theirs or ours for theirs, ours in zip(saved, fresh, strict=True)])
        return "critic", network, [*_layers(_under(weights, _BODY)), *heads]

    if isinstance(learner, SAC):
        actions = modules.get("Optimizer:q_network", {})
        yield critic(learner.critics.value, modules.get("Optimizer:value_network", {}))
        yield critic(learner.target, modules.get("Optimizer:target_network", {}))
        yield critic(learner.critics.q1, _under(actions, "q1_network."))
        yield critic(learner.critics.q2, _under(actions, "q2_network."))
    elif getattr(learner.critic, "body", None) is learner.policy.actor.body:
        yield critic(learner.critic, modules["Policy"])
    else:
        yield critic(learner.critic, modules.get("Optimizer:critic", {}))
    for name, signal in learner.reward_signals.providers.items():
        keys = {"curiosity": ["Curiosity"], "gail": ["GAIL"], "rnd": ["RND-target", "RND-pred"]}[name]
        parts = [modules.get(f"Module:{key}", {}) for key in keys]
        _load_normalizer(signal.normalizer, parts[0])
        yield f"{name} network", signal, [values for part in parts for values in _layers(part)]
