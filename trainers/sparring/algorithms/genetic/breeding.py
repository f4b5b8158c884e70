"""From one generation to the next. Crossover and mutation take a neuron whole: its bias and its weights."""

from __future__ import annotations

import numpy as np

from sparring.algorithms.genetic.topology import Topology
from sparring.settings.hyperparameters import GeneticSettings
from sparring.settings.support import UnsuitedError
from sparring_bridge.arrays import Bools, Floats

# By rank: copies of the best two, and both of their crossovers.
_FIRST_COUPLES = [[0, 0], [1, 1], [0, 1], [1, 0]]
_DEFAULT_POINTS = 3


class Breeder:
    """Genomes are [members, genes]."""

    def __init__(self, topology: Topology, settings: GeneticSettings, rng: np.random.Generator) -> None:
        self._topology, self._settings, self._rng = topology, settings, rng
        for key in "crossover_cut", "crossover_points":
            if (value := getattr(settings, key) or 0) >= topology.neurons:
                raise UnsuitedError(
                    f"{key} is {value}. Keep it below the network's {topology.neurons} neurons."
                )

    def _noise(self, count: int, bound: float) -> Floats:
        return (2 * self._rng.random((count, self._topology.genes), np.float32) - 1) * np.float32(bound)

    def draw(self) -> Floats:
        """Return a first generation."""
        return self._noise(self._settings.population_size, self._settings.initial_range)

    def fill(self, genomes: Floats) -> Floats:
        """Return a population that begins with these, and goes on with mutated copies of them."""
        size = self._settings.population_size
        copies = genomes[np.arange(len(genomes), size) % len(genomes)]
        return np.concatenate([genomes[:size], self.mutate(copies)])

    def next_generation(self, ranked: Floats) -> Floats:
        """Keep the elites, the first of `ranked`. All others are mutated children of two of them."""
        elites = self._settings.elites
        count = len(ranked) - elites
        first = self._rng.integers(elites, size=count)
        drawn = np.column_stack([first, (first + self._rng.integers(1, elites, count)) % elites])
        couples = np.concatenate([_FIRST_COUPLES, drawn])[:count]
        children = self.cross(ranked[couples[:, 0]], ranked[couples[:, 1]])
        return np.concatenate([ranked[:elites], self.mutate(children)])

    def cross(self, first: Floats, second: Floats) -> Floats:
        """Return one child of each pair of rows."""
        return np.where(self._from_second(len(first))[:, self._topology.neuron_of_gene], second, first)

    def _from_second(self, count: int) -> Bools:
        """Return [count, neurons]."""
        config, neurons = self._settings, self._topology.neurons
        if config.crossover == "uniform":
            return self._rng.random((count, neurons)) < 0.5
        is_cut = np.zeros((count, neurons), np.bool_)  # just before this neuron
        if config.crossover_cut:
            is_cut[:, config.crossover_cut] = True
        elif config.crossover != "none":
            points = 1 if config.crossover == "single_point" else config.crossover_points or _DEFAULT_POINTS
            is_cut[:, 1:] = self._rng.permuted(np.tile(np.arange(neurons - 1) < points, (count, 1)), axis=1)
        return np.logical_xor.accumulate(is_cut, axis=1)

    def mutate(self, genomes: Floats) -> Floats:
        """Pick neurons at `mutation_rate`, and shift each of their genes by up to `mutation_offset`."""
        picked = self._rng.random((len(genomes), self._topology.neurons)) < self._settings.mutation_rate
        shifts = self._noise(len(genomes), self._settings.mutation_offset)
        return genomes + shifts * picked[:, self._topology.neuron_of_gene]
