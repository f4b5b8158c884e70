"""How the time spent saving grows with the number of behaviors, whose checkpoints do not coincide."""

from __future__ import annotations

import argparse
import tempfile

import numpy as np

import sparring
from sparring_bridge import ActionSpec, BehaviorKey, Steps
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import Game, GameOptions

_STEPS, _CHECKPOINTS, _OBSERVATIONS = 4000, 4, 32


class Many(Game):
    """Any number of behaviors, with one agent each."""

    class Options(GameOptions):
        """How many."""

        behaviors: int

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self._keys = [BehaviorKey(f"B{index}") for index in range(options.behaviors)]
        sensors = (Sensor("Vector", (_OBSERVATIONS,)),)
        self.contracts = {key.name: Contract(key.name, sensors, ActionSpec(2, ())) for key in self._keys}

    def start(self) -> dict[BehaviorKey, Steps]:
        """Ask for a decision of each."""
        return {
            key: Steps.asking(np.array([index]), [self.rng.random((1, _OBSERVATIONS))], 0)
            for index, key in enumerate(self._keys)
        }

    def restart_episodes(self) -> None:
        """Episodes have no state."""

    def step(self, actions: object) -> dict[BehaviorKey, Steps]:
        """Ask again."""
        return self.start()


def seconds_saving(behaviors: int) -> float:
    """Return the run's own figure, which leaves out the first and the last save."""
    intervals = {
        f"behaviors.B{index}.checkpoint_interval": _STEPS // (_CHECKPOINTS + 1) + 8 * (index + 1)
        for index in range(behaviors)
    }
    with tempfile.TemporaryDirectory() as results:
        result = sparring.train(
            mock="saving:Many",
            options={"behaviors": behaviors},
            results_dir=results,
            autosave=1e9,
            max_steps=_STEPS,
            trainer_type="ppo",
            buffer_size=2048,
            time_horizon=8,
            **intervals,
        )
    return result["seconds_by_phase"]["save"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("behaviors", type=int, nargs="*", default=[5, 20])
    for count in parser.parse_args().behaviors:
        seconds = seconds_saving(count)
        print(f"{count} behaviors: {seconds:.2f} s, {seconds / count / _CHECKPOINTS:.3f} s a checkpoint")
