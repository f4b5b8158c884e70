"""Carrying a run over: `kart` gains the boost, and an observation of how much of it is left.

    python benchmarks/changed_kart.py [--seeds 11 12 13]

`auto` trains without them, and is resumed with them. Each model that it saves then is played as `eval` does.
"""

from __future__ import annotations

import argparse
import dataclasses
import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import sparring
from sparring_bridge import ActionSpec
from sparring_bridge.arrays import Floats, Ints
from sparring_mock import BatchedGame, Sensor
from sparring_mock.games.kart.game import CONTRACT, RAYS, Kart

BEFORE, AFTER, INTERVAL = 80_000, 60_000, 10_000


class KartWithoutBoost(Kart):
    """The game of the week before."""

    def __init__(self, options: Kart.Options, seed: int) -> None:
        sensors = RAYS.sensor, Sensor("VectorSensor_size3", (3,))
        contract = dataclasses.replace(CONTRACT, sensors=sensors, actions=ActionSpec(2, (2,)))
        super().__init__(options, seed)
        BatchedGame.__init__(self, options, seed, contract, self.agents)

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Leave out the last value."""
        rays, vector = super().observe(agents)
        return [rays, vector[:, :3]]


def mean_return(model: str | Path, game: str) -> float:
    """Play 96 episodes, since one crash moves the mean of a few by a tenth."""
    return sparring.evaluate(model, mock=game, episodes=96, seed=1, options={"agents": 96})["mean_return"]


def main() -> None:
    """Print a row for each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    logging.disable(logging.WARNING)
    old_game = f"{__file__}:KartWithoutBoost"
    print("| Seed | Before | Lowest after | Last |\n|---|---|---|---|")
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as folder:
            run = {"results_dir": folder, "run_id": "kart", "seed": seed, "checkpoint_interval": INTERVAL}
            first = sparring.train("auto", mock=old_game, max_steps=BEFORE, **run)
            before = mean_return(first["behaviors"]["Kart"]["model"], old_game)
            sparring.train(
                "auto", mock="kart", max_steps=BEFORE + AFTER, resume=True, keep_checkpoints=99, **run
            )
            saved = {
                int(path.stem.partition("-")[2]): path for path in Path(folder).glob("kart/Kart/Kart-*.onnx")
            }
            after = [
                mean_return(saved[step], "kart") for step in sorted(saved) if step > BEFORE + INTERVAL / 2
            ]
            print(f"| {seed} | {before:.1f} | {min(after):.1f} | {after[-1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
