"""SOAP (Vyas et al., 2024): Adam, along the axes in which a weight matrix's gradients are uncorrelated.

This is its one-sided form, which turns only the axes of a layer's inputs, at half the cost.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sparring.networks.adam import Adam, square_root

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.99, 1e-8
_COVARIANCE_INTERVAL, _COVARIANCE_DECAY = 4, 0.9
_ROTATION_INTERVAL, _INPUTS_PER_INTERVAL = 32, 200  # wider layers are turned less often
_MOST_INPUTS = 512  # more keep their own axes, since finding others costs the cube of their number
_WARM_UP_STEPS = 50


class _Matrix:
    """Views [E, inputs, outputs] of one parameter's gradient and moments, and the axes of its inputs."""

    def __init__(self, gradient: Tensor, mean: Tensor, mean_square: Tensor) -> None:
        self.gradient, self.mean, self.mean_square = gradient, mean, mean_square
        count, inputs, _ = gradient.shape
        self.axes = torch.eye(inputs, device=gradient.device).repeat(count, 1, 1)
        self.covariance = torch.zeros_like(self.axes)
        self.interval = _ROTATION_INTERVAL * math.ceil(inputs / _INPUTS_PER_INTERVAL) ** 2

    def update_axes(self) -> None:
        """Take one step of power iteration toward the covariance's eigenvectors. The moments follow."""
        old, self.axes = self.axes, torch.linalg.qr(self.covariance @ self.axes).Q.contiguous()
        turn = self.axes.mT @ old
        _rotate(self.mean, turn)
        _rotate(self.mean_square, turn.square())


def _rotate(matrix: Tensor, turn: Tensor) -> None:
    if matrix.is_contiguous():
        matrix.copy_(torch.bmm(turn, matrix))
    else:  # copying across the two orders would be slow
        matrix.mT.copy_(torch.bmm(matrix.mT, turn.mT))


class Soap(Adam):
    """Needs far fewer steps than Adam does, each of which costs a little more.

    Its moments are worth only a few dozen steps, so checkpoints leave them out, and it warms up again.
    """

    weight_decay = 0.01
    """As in AdamW."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        max_grad_norm: float | None = None,
        boosts: Iterable[tuple[nn.Parameter, float]] = (),
    ) -> None:
        """`boosts` multiply the learning rates of some parameters."""
        super().__init__(parameters, max_grad_norm)
        sizes = [each.numel() for each in self.parameters]
        vectors = (each.split(sizes) for each in (self.gradient, self._mean, self._mean_square))
        self._matrices, self._boosts = [], [(each.grad, factor) for each, factor in boosts]
        for parameter, *parts in zip(self.parameters, *vectors, strict=True):
            # Three axes are an ensemble's [E, inputs, outputs]. Any other layer has its outputs first.
            views = [
                each.view_as(parameter) if parameter.ndim == 3 else each.view(1, len(parameter), -1).mT
                for each in parts
            ]
            if 1 < views[0].shape[1] <= _MOST_INPUTS:
                self._matrices.append(_Matrix(*views))

    def step(self, learning_rate: float) -> Tensor:
        """Move against the parameters' gradients, and zero them. Return their norm, before any clipping."""
        self.steps += 1
        norm = self._clip_gradient()
        for matrix in self._matrices:
            if self.steps < _ROTATION_INTERVAL or self.steps % _COVARIANCE_INTERVAL == 0:
                matrix.covariance.baddbmm_(matrix.gradient, matrix.gradient.mT, beta=_COVARIANCE_DECAY)
            if self.steps % matrix.interval == 0 or self.steps.bit_count() == 1:
                matrix.update_axes()
            _rotate(matrix.gradient, matrix.axes.mT)
        self._mean.lerp_(self.gradient, 1 - _BETA_1)
        self._mean_square.lerp_(self.gradient.square_(), 1 - _BETA_2)
        spread = square_root(self._mean_square, out=self.gradient).div_(math.sqrt(1 - _BETA_2**self.steps))
        direction = torch.div(self._mean, spread.add_(_EPSILON), out=self.gradient)
        for matrix in self._matrices:
            _rotate(matrix.gradient, matrix.axes)
        for part, factor in self._boosts:
            assert part is not None
            part.mul_(factor)
        rate = learning_rate * min(1, self.steps / _WARM_UP_STEPS)
        self._values.mul_(1 - rate * self.weight_decay).add_(
            direction, alpha=-rate / (1 - _BETA_1**self.steps)
        )
        self.gradient.zero_()
        return norm
