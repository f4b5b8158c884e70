"""Whose doing was a group's reward: `auto` beside `poca`, on a game that asks nothing else.

python benchmarks/group_credit.py [--seeds 1 2 3]
"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections.abc import Mapping

import numpy as np

import sparring
from sparring_bridge import Actions, ActionSpec, BehaviorKey, Steps
from sparring_mock import Contract, GameOptions, Sensor
from sparring_mock.game import Entries, Game

CONTRACT = Contract("Crew", (Sensor("VectorSensor_size5", (5,)),), ActionSpec(branches=(4,)))
KEY, LENGTH, MAX_STEPS = BehaviorKey("Crew"), 12, 40_000
POCA = {"batch_size": 256, "buffer_size": 2048, "learning_rate": 1e-3}


class Crew(Game):
    """Each member must repeat its own cue, of four. At the end, the group is paid the share that was right.

    Chance earns 0.25 and perfect play 1. No member sees another, or how many answers were right.
    """

    class Options(GameOptions):
        """How many share a reward."""

        groups: int = 8
        members: int = 4

    area_option = "groups"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self.contracts = {CONTRACT.behavior: CONTRACT}
        self._members, self._ids = options.members, np.arange(options.groups * options.members)

    def start(self) -> Entries:
        """Begin an episode."""
        self._time, self._right = 0, np.zeros(len(self._ids))
        return {KEY: self._ask()}

    def restart_episodes(self) -> None:
        """Episodes are short, so they may run out."""

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Count the right answers."""
        self._right += actions[KEY].discrete[:, 0] == self._cues
        self._time += 1
        steps = self._ask()
        if self._time < LENGTH:
            return {KEY: steps}
        shares = self._right.reshape(-1, self._members).mean(axis=1) / LENGTH
        steps.group_rewards[:] = shares.repeat(self._members)
        steps.done[:] = True
        return {KEY: Steps.join([steps, self.start()[KEY]])}

    def _ask(self) -> Steps:
        self._cues = self.rng.integers(4, size=len(self._ids))
        seen = np.column_stack([np.eye(4)[self._cues], np.full(len(self._ids), self._time / LENGTH)])
        steps = Steps.asking(self._ids, [seen], CONTRACT.actions.choices)
        steps.group_ids[:] = 1 + self._ids // self._members
        return steps


def score(trainer: str, members: int, seed: int) -> float:
    """Return what the last model earns by its best moves."""
    game = {"mock": f"{__file__}:Crew", "options": {"members": members, "groups": 32 // members}}
    own = {"trainer_type": trainer, "max_steps": MAX_STEPS, **(POCA if trainer == "poca" else {})}
    with tempfile.TemporaryDirectory() as folder:
        model = sparring.train(seed=seed, results_dir=folder, **game, **own)["behaviors"]["Crew"]["model"]
        return sparring.evaluate(model, episodes=320, seed=0, deterministic=True, **game)["mean_group_return"]


def main() -> None:
    """Print a row for each size of group."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    seeds = parser.parse_args().seeds
    logging.disable(logging.WARNING)
    print("| Members | auto | poca |\n|---|---|---|")
    for members in 4, 16:
        cells = (
            ", ".join(f"{score(trainer, members, seed):.2f}" for seed in seeds)
            for trainer in ("auto", "poca")
        )
        print(f"| {members} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
