"""Memory. As in ML-Agents, an agent's M floats are an LSTM's output and then its cell."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.export.graph import Graph
from sparring.networks.layers import to_array

_ONNX_GATE_ORDER = [0, 3, 1, 2]  # torch has input, forget, cell, output


class RecurrentState(NamedTuple):
    """How N rows form S sequences, which lie end to end, and the LSTM state that each starts from."""

    present: Tensor  # [S, longest] of bool, True N times
    memory: Tensor  # [S, M]


class Lstm(nn.Module):
    """Initialised as in ML-Agents: Glorot's weights for each gate, and a forget-gate bias of 1."""

    def __init__(self, inputs: int, memory_size: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._inputs, self.width = inputs, memory_size // 2

        def weights(size: int) -> nn.Parameter:
            values = np.sqrt(6 / (size + self.width)) * rng.uniform(-1, 1, (4 * self.width, size))
            return nn.Parameter(torch.tensor(values, dtype=torch.float32))

        self.input_weight, self.state_weight = weights(inputs), weights(self.width)
        self.input_bias, self.state_bias = (
            nn.Parameter(torch.tensor([0.0, 1, 0, 0]).repeat_interleave(self.width)) for _ in range(2)
        )

    def step(self, values: Tensor, memory: Tensor) -> Tensor:
        """[B, inputs] and [B, M] to the next memory, whose first half is the output."""
        output, cell = memory.chunk(2, dim=1)
        gates = functional.linear(values, self.input_weight, self.input_bias)
        gates = gates + functional.linear(output, self.state_weight, self.state_bias)
        to_input, to_forget, _, to_output = gates.sigmoid().chunk(4, dim=1)
        cell = torch.addcmul(to_forget * cell, to_input, gates[:, 2 * self.width : 3 * self.width].tanh())
        return torch.cat([to_output * cell.tanh(), cell], dim=1)

    def forward(self, values: Tensor, state: RecurrentState) -> Tensor:
        """[N, inputs] to [N, width]. Only this layer sees any padding."""
        padded = values.new_zeros(*state.present.shape, self._inputs).index_put((state.present,), values)
        if hasattr(torch, "lstm"):  # what nn.LSTM calls; that class would move our weights on a GPU
            start = [half[None].contiguous() for half in state.memory.chunk(2, dim=1)]
            weights, is_training = tuple(self.parameters()), torch.is_grad_enabled()
            outputs = torch.lstm(padded, start, weights, True, 1, 0.0, is_training, False, True)[0]
        else:
            memories = itertools.accumulate(
                padded.unbind(1), lambda m, v: self.step(v, m), initial=state.memory
            )
            outputs = torch.stack(list(memories)[1:], dim=1)[..., : self.width]
        return outputs[state.present]

    def export(self, graph: Graph, values: str) -> tuple[str, str]:
        """Add `step` to a graph, in the form that ML-Agents writes. Return the output and the next memory."""
        inputs, states, *biases = (
            to_array(each).reshape(4, self.width, -1)[_ONNX_GATE_ORDER].reshape(1, 4 * self.width, -1)
            for each in self.parameters()
        )
        memory = graph.node("Transpose", graph.input("recurrent_in", [1, 2 * self.width]), perm=[1, 0, 2])
        _, output, cell = graph.nodes(
            "LSTM",
            3,
            graph.node("Transpose", graph.reshape(values, 1, self._inputs), perm=[1, 0, 2]),
            *map(graph.constant, (inputs, states, np.concatenate(biases, axis=1)[..., 0])),
            "",
            *(
                graph.node("Slice", memory, axes=[2], starts=[n], ends=[n + self.width])
                for n in (0, self.width)
            ),
            hidden_size=self.width,
        )
        memory = graph.node("Transpose", graph.node("Concat", output, cell, axis=2), perm=[1, 0, 2])
        return graph.reshape(graph.node("Transpose", output, perm=[1, 0, 2]), self.width), memory
