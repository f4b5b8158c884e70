"""State as plain arrays by name, which can be saved or sent without torch or pickle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import torch
from torch import nn

from sparring.networks.layers import to_array
from sparring_bridge.arrays import Array

State: TypeAlias = dict[str, Array]


def nest(**parts: Mapping[str, Array]) -> State:
    """Put several states into one, each under its prefix."""
    return {f"{prefix}.{name}": values for prefix, part in parts.items() for name, values in part.items()}


def part_of(state: Mapping[str, Array], prefix: str) -> State:
    """Take one state back out."""
    return {name.removeprefix(f"{prefix}."): v for name, v in state.items() if name.startswith(f"{prefix}.")}


def module_state(module: nn.Module) -> State:
    """Return a copy of a network's weights."""
    return {name: to_array(values).copy() for name, values in module.state_dict().items()}


def load_module(module: nn.Module, state: Mapping[str, Array]) -> None:
    """Overwrite a network's weights in place."""
    module.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
