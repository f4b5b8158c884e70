"""SOAP (Vyas et al., 2024): Adam, along the axes in which a weight matrix's gradients are uncorrelated."""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sparring.networks.adam import Adam, square_root

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.99, 1e-8
_WEIGHT_DECAY = 0.01
_COVARIANCE_INTERVAL, _COVARIANCE_DECAY = 4, 0.9
_ROTATION_INTERVAL = 32
_LONGEST_SIDE = 256  # a longer one keeps its own axes, since finding others costs the cube of its length
_WARM_UP_STEPS = 20


class _Matrix:
    """Views [E, rows, columns] of one parameter's gradient and moments, and the axes of both its sides."""

    def __init__(self, gradient: Tensor, mean: Tensor, mean_square: Tensor) -> None:
        self.gradient, self.mean, self.mean_square = gradient, mean, mean_square
        count, *sides = gradient.shape
        self.axes = [
            torch.eye(side, device=gradient.device).repeat(count, 1, 1) if side <= _LONGEST_SIDE else None
            for side in sides
        ]
        self.covariances = [None if each is None else torch.zeros_like(each) for each in self.axes]

    def add_to_covariances(self) -> None:
        for covariance, gradient in zip(self.covariances, (self.gradient, self.gradient.mT), strict=True):
            if covariance is not None:
                covariance.baddbmm_(gradient, gradient.mT, beta=_COVARIANCE_DECAY)

    def update_axes(self) -> None:
        """Take one step of power iteration toward the covariances' eigenvectors. The moments follow."""
        turns: list[Tensor | None] = []
        for side, (old, covariance) in enumerate(zip(self.axes, self.covariances, strict=True)):
            if old is None or covariance is None:
                turns.append(None)
                continue
            self.axes[side] = new = torch.linalg.qr(covariance @ old).Q.contiguous()
            turns.append(old.mT @ new)
        _rotate(self.mean, *turns)
        _rotate(self.mean_square, *(None if each is None else each.square() for each in turns))


def _rotate(matrix: Tensor, left: Tensor | None, right: Tensor | None) -> None:
    if left is not None:
        matrix.copy_(torch.bmm(left.mT, matrix))
    if right is not None:
        matrix.copy_(torch.bmm(matrix, right))


class Soap(Adam):
    """Needs far fewer steps than Adam does, each of which costs a little more.

    Its moments are worth only a few dozen steps, so checkpoints leave them out, and it warms up again.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], max_grad_norm: float | None = None) -> None:
        super().__init__(parameters, max_grad_norm)
        sizes = [each.numel() for each in self.parameters]
        vectors = (each.split(sizes) for each in (self.gradient, self._mean, self._mean_square))
        self._matrices = []
        for parameter, *parts in zip(self.parameters, *vectors, strict=True):
            # Three axes are an ensemble's matrices, and four a convolution's kernels.
            shape = parameter.shape if parameter.ndim == 3 else (1, len(parameter), parameter[0].numel())
            if min(shape[1:]) > 1:
                self._matrices.append(_Matrix(*(each.view(shape) for each in parts)))

    def step(self, learning_rate: float) -> Tensor:
        """Move against the parameters' gradients, and zero them. Return their norm, before any clipping."""
        self.steps += 1
        norm, is_early = self._clip_gradient(), self.steps < _ROTATION_INTERVAL
        for matrix in self._matrices:
            if is_early or self.steps % _COVARIANCE_INTERVAL == 0:
                matrix.add_to_covariances()
            if self.steps % _ROTATION_INTERVAL == 0 or (is_early and self.steps.bit_count() == 1):
                matrix.update_axes()
            _rotate(matrix.gradient, *matrix.axes)
        self._mean.lerp_(self.gradient, 1 - _BETA_1)
        self._mean_square.lerp_(self.gradient.square_(), 1 - _BETA_2)
        spread = square_root(self._mean_square, out=self.gradient).div_(math.sqrt(1 - _BETA_2**self.steps))
        direction = torch.div(self._mean, spread.add_(_EPSILON), out=self.gradient)
        for matrix in self._matrices:
            _rotate(matrix.gradient, *(None if each is None else each.mT for each in matrix.axes))
        rate = learning_rate * min(1, self.steps / _WARM_UP_STEPS)
        self._values.mul_(1 - rate * _WEIGHT_DECAY).add_(direction, alpha=-rate / (1 - _BETA_1**self.steps))
        self.gradient.zero_()
        return norm
