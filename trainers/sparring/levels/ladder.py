"""A run's policy at any point of its training, from random play to its best."""

from __future__ import annotations

import dataclasses

import numpy as np

from sparring.checkpoints.earlier_policies import PART, EarlierPolicies, at_random
from sparring.checkpoints.folder import RunError, RunFolder
from sparring.checkpoints.format import Checkpoint, read_checkpoint
from sparring.checkpoints.latest import latest_checkpoints, read_any_checkpoint, read_latest
from sparring.checkpoints.restoring import export_checkpoint
from sparring.networks.state import State, nest, part_of


class Ladder:
    """A weak level is the agent as it played earlier, so its mistakes are a beginner's and not dice rolls."""

    def __init__(self, run: RunFolder) -> None:
        if not (paths := latest_checkpoints(run)):
            raise RunError(f"{run.path} holds no checkpoint. Give a run's folder, such as results/first.")
        latest = {name: _converted(read_latest(run, name, path)) for name, path in paths.items()}
        self.tops = {
            name: read_checkpoint(best) if (best := run.files_of(name).best_checkpoint).is_file() else each
            for name, each in latest.items()
        }
        self._states: dict[str, list[State]] = {}
        top_step = sum(top.step for top in self.tops.values())
        for name, top in self.tops.items():
            (earlier := EarlierPolicies()).load_state(part_of(latest[name].arrays, PART))
            states = [state for step, state in earlier.states.items() if step < top_step]
            states = [*(states or _numbered(run, name, top)), part_of(top.arrays, "policy")]
            self._states[name] = [at_random(states[0]), *states]

    def models(self, height: float) -> dict[str, bytes]:
        """Return each behavior's model, at a height from 0 to 1. Weights are mixed between two rungs."""
        models = {}
        for name, top in self.tops.items():
            states = self._states[name]
            rung, share = divmod(height * (len(states) - 1), 1)
            state = _mixed(states[int(rung)], states[min(int(rung) + 1, len(states) - 1)], share)
            checkpoint = dataclasses.replace(top, arrays=nest(policy=state))
            models[name] = export_checkpoint(checkpoint, top.header.model_format)
        return models


def _converted(found: object) -> Checkpoint:
    return found if isinstance(found, Checkpoint) else found.on_its_own()  # type: ignore[attr-defined]


def _numbered(run: RunFolder, name: str, top: Checkpoint) -> list[State]:
    """A run of `mlagents-learn`, or of an earlier Sparring, has only these."""
    files = run.files_of(name)
    steps = {step: suffix for suffix in (".pt", ".safetensors") for step in files.numbered_steps(suffix)}
    paths = [files.numbered(step)[0].with_suffix(steps[step]) for step in sorted(steps) if step < top.step]
    return [part_of(_converted(read_any_checkpoint(path)).arrays, "policy") for path in paths]


def _mixed(lower: State, upper: State, share: float) -> State:
    """Only weights lie on a line. For a table, a genome or a network that grew, take the nearer."""
    nearer = upper if share > 0.5 else lower
    if lower.keys() != upper.keys() or not any(name.endswith("weight") for name in upper):
        return nearer
    return {
        name: ((1 - share) * lower[name] + share * values).astype(values.dtype)
        if np.issubdtype(values.dtype, np.floating)
        else upper[name]
        for name, values in upper.items()
    }
