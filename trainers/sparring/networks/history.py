"""Memory with no weights: the last few observations, and a moving average of all the earlier ones."""

from __future__ import annotations

import numpy as np

from sparring.export.graph import Graph
from sparring.networks.normalizer import Normalizer, ScaleFreeNormalizer
from sparring_bridge.arrays import Floats

MOST_OBSERVATIONS = 400
"""A longer vector has no history, which would take too much of the buffer."""
_USUAL_SIZE, _FEWEST_FRAMES, _MOST_FRAMES = 128, 2, 9
_DECAY = np.float32(0.98)


def frames_for(observations: int) -> int:
    """Return how many frames to keep of a vector of this size. A short one can afford more."""
    return min(max(_USUAL_SIZE // observations, _FEWEST_FRAMES), _MOST_FRAMES)


class History:
    """An agent's memory is [frames, observations + 1], flattened: its latest vectors, and then the average.

    Each frame ends in the weight of what it holds, so that the zeros of a new episode mean "nothing yet".
    Since nothing here is learned, stored memories never go stale, and single steps can be replayed.
    """

    def __init__(self, frames: int, observations: Normalizer) -> None:
        self.frames, self._observations, self._width = frames, observations, len(observations.mean)
        self.size, self.memory_size = frames * self._width, frames * (self._width + 1)
        self.normalizer = ScaleFreeNormalizer(self.size)

    def advance(self, memory: Floats, features: Floats) -> Floats:
        """Return the memory [B, memory_size] after an observation [B, inputs], as the game sent it."""
        frames = memory.reshape(len(memory), self.frames, -1)
        following = np.empty_like(frames)
        following[:, 0, :-1], following[:, 0, -1] = features[:, : self._width], 1
        following[:, 1:-1] = frames[:, :-2]
        following[:, -1] = _DECAY * frames[:, -1] + (1 - _DECAY) * following[:, 0]
        return following.reshape(memory.shape)

    def differences(self, memory: Floats, features: Floats) -> Floats:
        """Return [B, size]: each frame less the observation, and the average less the usual observation.

        A velocity is a small difference between large values, which a network is slow to find for itself.
        """
        frames = memory.reshape(len(memory), self.frames, -1)
        references = np.repeat(features[:, None, : self._width], self.frames, axis=1)
        references[:, -1] = self._observations.mean
        return (frames[..., :-1] - frames[..., -1:] * references).reshape(len(memory), -1)

    def inputs(self, memory: Floats, features: Floats) -> Floats:
        """Return what a network gets besides the observation, [B, size]."""
        return self.normalizer(self.differences(memory, features))

    def export(self, graph: Graph, vectors: str) -> tuple[str, str]:
        """Add `inputs` and `advance` to a graph."""
        memory = graph.reshape(graph.input("recurrent_in", [1, self.memory_size]), self.memory_size)
        width, differences = self._width, []
        for start in range(0, self.memory_size, width + 1):
            weight = graph.columns(memory, slice(start + width, start + width + 1))
            if start + width + 1 < self.memory_size:
                reference = graph.node("Mul", vectors, weight)
            else:
                reference = graph.affine(weight, self._observations.mean[:, None])
            values = graph.columns(memory, slice(start, start + width))
            differences.append(graph.node("Sub", values, reference))
        newest = graph.join([vectors, graph.affine(vectors, np.zeros((1, width), np.float32), [1])])
        average_start = self.memory_size - width - 1
        average = graph.node(
            "Add",
            graph.node(
                "Mul", graph.columns(memory, slice(average_start, self.memory_size)), graph.constant(_DECAY)
            ),
            graph.node("Mul", newest, graph.constant(1 - _DECAY)),
        )
        kept = [graph.columns(memory, slice(0, average_start - width - 1))] if self.frames > 2 else []
        following = graph.reshape(graph.join([newest, *kept, average]), 1, self.memory_size)
        return self.normalizer.export(graph, graph.join(differences)), following
