"""How fast PPO would be if nothing but its networks' products and activations took any time."""

from __future__ import annotations

import itertools
import statistics
import timeit

import torch

from sparring.networks.devices import cpu_for
from sparring.settings import BehaviorSettings
from sparring_bridge import BehaviorSpec


def _seconds_for_each_row(sizes: list[int], rows: int, *, backward: bool) -> float:
    layers = [
        (torch.randn(rows, a), torch.randn(a, b), torch.randn(rows, b)) for a, b in itertools.pairwise(sizes)
    ]

    def run() -> None:
        for index, (inputs, weights, gradient) in enumerate(layers):
            outputs = inputs @ weights
            if is_hidden := index < len(layers) - 1:
                torch.nn.functional.silu(outputs)
            if backward:
                inputs.T @ gradient
            if backward and index:
                gradient @ weights.T
            if backward and is_hidden:
                torch.ops.aten.silu_backward.default(gradient, outputs)

    times, number = [], max(3, 10_000 // rows)
    work = 2 * rows * sum(a * b for a, b in itertools.pairwise(sizes))  # of an actor and a critic
    for cores in {1, torch.get_num_threads()}:
        with cpu_for(work, cores):
            times.append(statistics.median(timeit.repeat(run, number=number, repeat=9)))
    return min(times) / (number * rows)


def arithmetic_rate(spec: BehaviorSpec, settings: BehaviorSettings, agents: int) -> float:
    """Return steps per second, for acting, one look by the critic, and each epoch of both networks."""
    own, network = settings.hyperparameters, settings.network_settings
    body = [sum(sensor.size for sensor in spec.sensors), *[network.hidden_units] * network.num_layers]
    actor, critic = [*body, spec.actions.continuous + spec.actions.choices], [*body, 1]
    seconds = _seconds_for_each_row(actor, agents, backward=False) + _seconds_for_each_row(
        critic, 1024, backward=False
    )
    learning = sum(_seconds_for_each_row(each, own.batch_size, backward=True) for each in (actor, critic))
    return 1 / (seconds + own.num_epoch * learning)
