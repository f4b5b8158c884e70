"""Least squares, for asking what is left of one quantity once others are accounted for."""

from __future__ import annotations

import functools

import numpy as np

from sparring_bridge.arrays import Array, Floats

_OUTLIER = 5.0  # standard deviations
_RIDGE = 1e-5


def standardized(values: Array) -> Floats:
    """Return [N, K] with mean 0 and deviation 1, and outliers cut back. A constant column becomes 0."""
    values = np.asarray(values, np.float32) - values[:1].astype(np.float32)
    weights = np.full(len(values), 1 / len(values), np.float32)  # far quicker than `mean` on narrow arrays
    values -= weights @ values
    values /= np.sqrt(weights @ values**2) + np.float32(1e-20)
    return np.clip(values, -_OUTLIER, _OUTLIER, out=values)


@functools.lru_cache(maxsize=32)
def _directions(inputs: int, outputs: int, seed: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((inputs, outputs), np.float32) / np.float32(
        inputs**0.5
    )


def narrowed(values: Floats, most: int) -> Floats:
    """Return standardized [N, K] as it is, or `most` random mixtures of its columns, the same each time."""
    return values if values.shape[1] <= most else values @ _directions(values.shape[1], most, 0)


def curved(values: Floats, count: int, seed: int = 1) -> Floats:
    """Return random Fourier features [N, count], with which a linear fit can follow a curved function."""
    if not values.shape[1]:
        return np.zeros((len(values), count), np.float32)
    return np.cos(values @ _directions(values.shape[1], count, seed) + np.arange(count, dtype=np.float32))


def residuals(controls: Floats, targets: Floats) -> Floats:
    """Return what a linear fit on `controls` [N, C] and a constant leaves of `targets` [N, K]."""
    inputs = np.hstack([controls, np.ones((len(controls), 1), np.float32)])
    products = (inputs.T @ inputs).astype(np.float64) + _RIDGE * len(inputs) * np.eye(inputs.shape[1])
    return targets - inputs @ np.linalg.solve(products, inputs.T @ targets).astype(np.float32)


def correlations(first: Floats, second: Floats) -> Floats:
    """Return [K], for the matching columns of two [N, K]. It is 0 where either is constant."""
    first, second = standardized(first), standardized(second)
    return (first * second).sum(axis=0) / np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0) + 1e-20)
