"""Faster ways to act and to get PPO's gradients, for plain networks. Nothing here defines anything.

Each is taken only where it gives what the torch definition gives: a network with any other layer, or a loss
that has been changed, runs through torch and autograd. So nobody who adds a layer or a loss needs to read
this module. `benchmarks/fast_paths.py` measures what each gains.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.export.graph import FORBIDDEN
from sparring.networks.actor import MAX_LOG_STD, MIN_LOG_STD, Actor
from sparring.networks.adam import Adam
from sparring.networks.body import NetworkBody
from sparring.networks.critic import Critic
from sparring.networks.distribution import LOG_SQRT_2PI
from sparring.networks.encoder import SensorEncoder
from sparring.networks.layers import VARIANCE_FLOOR, LayerNorm, Linear, Mlp, Swish, to_array
from sparring_bridge.arrays import Bools, Floats, Ints

NUMPY_ACTING = WRITTEN_OUT_GRADIENTS = True
"""Switches, for the benchmark and the tests."""
_KNOWN_MODULES = {Actor, Critic, NetworkBody, SensorEncoder, Mlp, Linear, LayerNorm, Swish}


def _plain_layers(network: nn.Module, *, layer_norm: bool = False) -> list[Linear]:
    """Return the hidden layers of a network that is only those, each followed by swish, and its heads."""
    if not isinstance(network, (Actor, Critic)) or not network.body.mlp:
        return []
    containers = nn.ModuleList, nn.ModuleDict
    layers, encoder = list(network.body.mlp.layers), network.body.encoder
    kinds = [Linear, LayerNorm, Swish] if layer_norm else [Linear, Swish]
    is_plain = (
        all(type(each) in _KNOWN_MODULES or isinstance(each, containers) for each in network.modules())
        and list(map(type, layers)) == kinds * (len(layers) // len(kinds))
        and not list(encoder.parameters())
    )
    return layers[:: len(kinds)] if is_plain else []


class _Affine:
    """A `Linear` for arrays, which shares its memory."""

    def __init__(self, layer: Linear) -> None:
        self.weights, self._bias = to_array(layer.weight).T, to_array(layer.bias)

    def __call__(self, values: Floats) -> Floats:
        values = values @ self.weights
        values += self._bias
        return values


class NumpyActor:
    """Samples actions in NumPy, whose calls cost less than torch's.

    It shares the actor's memory, so follows its updates. Make it after the optimizer, which moves that.
    """

    def __init__(self, actor: Actor) -> None:
        self._layer_norm = any(type(each) is LayerNorm for each in actor.modules())
        layers = _plain_layers(actor, layer_norm=self._layer_norm)
        self._layers = list(map(_Affine, layers if NUMPY_ACTING and actor.log_std.is_cpu else []))
        self._actor = actor
        self._mean, self._log_std_head, self._logits = (
            head and _Affine(head) for head in (actor.mean, actor.log_std_head, actor.logits)
        )
        self._log_std, self._branches = to_array(actor.log_std), actor.action_spec.branch_slices
        self.applies = bool(self._layers) and self._agrees_with(actor)

    @torch.no_grad()
    def _agrees_with(self, actor: Actor) -> bool:
        sizes = len(self._layers[0].weights), actor.action_spec.continuous, actor.action_spec.choices
        features, normal, gumbel = (
            np.random.default_rng(0).standard_normal((4, n), np.float32) for n in sizes
        )
        distribution = actor.forward(torch.from_numpy(features), torch.ones(gumbel.shape, dtype=torch.bool))
        expected = distribution.log_probs(*distribution.sample(*map(torch.from_numpy, (normal, gumbel))))
        continuous, discrete, *_ = self.sample(features, np.ones(gumbel.shape, np.bool_), normal, gumbel)
        found = distribution.log_probs(torch.from_numpy(continuous), torch.from_numpy(discrete))
        return torch.allclose(found, expected, atol=1e-3)

    def sample(
        self, values: Floats, action_masks: Bools, normal: Floats, gumbel: Floats
    ) -> tuple[Floats, Ints, Floats, float]:
        """Return what `ActionDistribution`'s `sample`, `log_probs` and `entropy` would."""
        for layer in self._layers:
            values = layer(values)
            if self._layer_norm:
                values -= values.mean(axis=1, keepdims=True)
                values /= np.sqrt(np.square(values).mean(axis=1, keepdims=True) + VARIANCE_FLOOR)
            values *= 0.5
            values += values * np.tanh(values)  # swish, in a form that cannot overflow
        continuous, log_probs, entropy, temperature = normal, [], 0.0, self._actor.temperature
        discrete = np.empty((len(values), len(self._branches)), np.int64)
        if self._mean:
            log_std = self._log_std
            if self._log_std_head:
                log_std = self._log_std_head(values).clip(MIN_LOG_STD, MAX_LOG_STD)
            if temperature != 1:
                log_std = log_std + math.log(temperature)
            continuous = self._mean(values) + np.exp(log_std) * normal
            log_probs.append(-0.5 * normal * normal - (log_std + LOG_SQRT_2PI))
            entropy += float(log_std.sum()) / log_std.size + 0.5 + LOG_SQRT_2PI
        if self._logits:
            logits = np.where(action_masks, self._logits(values) / temperature, np.float32(FORBIDDEN))
            for index, columns in enumerate(self._branches):
                branch = logits[:, columns] - logits[:, columns].max(axis=1, keepdims=True)
                branch -= np.log(np.exp(branch).sum(axis=1, keepdims=True))
                discrete[:, index] = (branch + gumbel[:, columns]).argmax(axis=1)
                log_probs.append(branch[np.arange(len(branch)), discrete[:, index], None])
                entropy -= float((np.exp(branch) * branch).sum()) / len(branch)
        return continuous, discrete, log_probs[0] if len(log_probs) == 1 else np.hstack(log_probs), entropy


class _Dense(NamedTuple):
    """A `Linear`'s tensors, which are slow to look up through the module."""

    weight: Tensor
    bias: Tensor
    weight_gradient: Any
    bias_gradient: Any

    @classmethod
    def of(cls, layer: Linear) -> _Dense:
        return cls(layer.weight.detach(), layer.bias.detach(), layer.weight.grad, layer.bias.grad)

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)

    def backward(self, inputs: Tensor, gradient: Tensor) -> None:
        torch.mm(gradient.t(), inputs, out=self.weight_gradient)
        torch.sum(gradient, dim=0, out=self.bias_gradient)


class WrittenOutGradients:
    """Does what a loss and `backward` do for PPO's actor or critic, without autograd's bookkeeping.

    The first minibatch goes both ways, and unless the two agree this is not used.
    """

    def __init__(self, network: nn.Module, optimizer: Adam, loss: Callable[..., Any]) -> None:
        self._optimizer, self._loss, self._is_checked = optimizer, loss, False
        self._silu_backward: Any = getattr(torch.ops.aten, "silu_backward", None)  # it is not public
        is_possible = WRITTEN_OUT_GRADIENTS and self._silu_backward
        self._layers = list(map(_Dense.of, _plain_layers(network) if is_possible else []))
        self._heads = {
            name: _Dense.of(each) for name, each in network.named_children() if type(each) is Linear
        }
        self._actor = network if isinstance(network, Actor) else None

    def applies(self, batch: Any, *arguments: Any) -> bool:
        """Whether to call this for a minibatch."""
        if self._layers and not self._is_checked:
            self._is_checked, gradient, old = True, self._optimizer.gradient, batch.old_log_probs
            # As if the policy had moved far enough for some ratios to be clipped.
            shifts = torch.linspace(-0.5, 0.5, old.numel(), device=old.device).view_as(old)
            batch = batch._replace(old_log_probs=old + shifts)
            loss, stats = self._loss(batch, *arguments)
            loss.backward()
            expected = gradient.clone()
            has_stats = self(batch, *arguments).keys() == stats.keys()
            if gradient.is_meta or not (has_stats and (gradient - expected).norm() <= 1e-3 * expected.norm()):
                self._layers = []
            gradient.zero_()
        return bool(self._layers)

    @torch.inference_mode()
    def __call__(self, batch: Any, hyperparameters: Any) -> dict[str, Tensor]:
        """Overwrite the gradients, and return the stats that `loss` would."""
        values, saved = batch.features, []
        for layer in self._layers:
            saved.append((values, sums := layer.forward(values)))
            values = functional.silu(sums)
        if self._actor:
            results, by_head = self._policy_loss(self._actor, values, batch, hyperparameters)
        else:
            errors = self._heads["value_heads"].forward(values).sub_(batch.returns)
            by_head = {"value_heads": errors.mul(1 / errors.numel())}
            results = {"Losses/Value Loss": errors.mul_(by_head["value_heads"]).sum()}
        parts = []
        for name, gradient in by_head.items():
            self._heads[name].backward(values, gradient)
            parts.append(torch.mm(gradient, self._heads[name].weight))
        gradient = sum(parts[1:], parts[0])
        for layer, (inputs, sums) in zip(reversed(self._layers), reversed(saved), strict=True):
            gradient = self._silu_backward(gradient, sums)
            layer.backward(inputs, gradient)
            if layer is not self._layers[0]:
                gradient = torch.mm(gradient, layer.weight)
        return results

    def _policy_loss(
        self, actor: Actor, hidden: Tensor, batch: Any, hyperparameters: Any
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Return the stats, and the gradient of each head's output."""
        epsilon, beta, width = hyperparameters.epsilon, hyperparameters.beta, batch.continuous.shape[1]
        log_probs, branches, by_head = [], [], {}
        if width:
            log_std = actor.log_std
            noise = batch.continuous.sub(self._heads["mean"].forward(hidden)).div_(std := log_std.exp())
            log_probs.append(torch.addcmul(log_std.neg().sub_(LOG_SQRT_2PI), noise, noise, value=-0.5))
        if "logits" in self._heads:
            logits = torch.where(batch.action_masks, self._heads["logits"].forward(hidden), FORBIDDEN)
            branches = [each.log_softmax(1) for each in logits.split(list(actor.action_spec.branches), dim=1)]
            log_probs += [each.gather(1, batch.discrete[:, n, None]) for n, each in enumerate(branches)]
        log_ratios = (log_probs[0] if len(log_probs) == 1 else torch.cat(log_probs, 1)).sub_(
            batch.old_log_probs
        )
        ratios, costs = log_ratios.exp(), batch.advantages.mul(-1 / log_ratios.numel())
        clipped, plain = ratios.clamp(1 - epsilon, 1 + epsilon).mul_(costs), ratios.mul_(costs)
        loss = torch.maximum(plain, clipped).sum()
        by_log_prob = plain.masked_fill_(plain.lt(clipped), 0)
        if width:
            weights = by_log_prob[:, :width] if branches else by_log_prob
            weighted = weights * noise
            torch.sum(noise.mul_(weighted).sub_(weights), dim=0, out=log_std.grad).sub_(beta / width)
            by_head["mean"] = weighted.div_(std)
        if branches:
            parts = []
            for index, branch in enumerate(branches):
                chances, weights = branch.exp(), by_log_prob[:, width + index, None]
                above_average = branch - (chances * branch).sum(dim=1, keepdim=True)
                by_logit = chances.mul_(above_average.mul_(beta / len(branch)).sub_(weights))
                parts.append(by_logit.scatter_add_(1, batch.discrete[:, index, None], weights))
            by_head["logits"] = torch.cat(parts, dim=1).mul_(batch.action_masks)
        return {"Losses/Policy Loss": loss, "log_ratios": log_ratios}, by_head
