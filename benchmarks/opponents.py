"""How good an opponent `auto` makes by self-play, with no settings but `max_steps`.

python benchmarks/opponents.py [--only GAME ...] [--seeds N ...] [--unitys-model SoccerTwos.onnx]
"""

from __future__ import annotations

import argparse
import functools
import json
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from runs import UNSEEN_SEED, sparring_output

import sparring
from sparring_bridge import Actions, ActionSpec, BehaviorKey, Steps
from sparring_mock import Contract, GameOptions, Sensor
from sparring_mock.game import Entries, Game

LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)
MOCKS = {
    "noughts": (str(Path(__file__).parents[1] / "examples/noughts.py"), 100_000),
    "rock-paper-scissors": (f"{__file__}:RockPaperScissors", 50_000),
    "duel": ("duel", 40_000),
    "connect-four": ("connect-four", 1_000_000),
    "soccer-twos": ("soccer-twos", 2_000_000),
}


class RockPaperScissors(Game):
    """Only an even mix of the three moves cannot be beaten."""

    class Options(GameOptions):
        """How many are played at once."""

        matches: int = 16

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self.contracts = {
            "Hand": Contract("Hand", (Sensor("VectorSensor_size1", (1,)),), ActionSpec(0, (3,)))
        }
        self._keys = BehaviorKey("Hand", 0), BehaviorKey("Hand", 1)

    def start(self) -> Entries:
        """Let both teams ask."""
        ids = 2 * np.arange(self.options.matches)
        return {key: Steps.asking(ids + key.team, [np.ones((len(ids), 1))], 3) for key in self._keys}

    def restart_episodes(self) -> None:
        """A match has no state."""

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """End every match, and begin the next."""
        ends, (first, second) = self.start(), (actions[key].discrete[:, 0] for key in self._keys)
        for key, sign in zip(self._keys, (1, -1), strict=True):
            ends[key].done[:], ends[key].rewards[:] = True, sign * ((first - second + 1) % 3 - 1)
        return {key: Steps.join([ends[key], asking]) for key, asking in self.start().items()}


def lost_lines(model: str) -> int:
    """Count the games of noughts and crosses that its best moves lose, from both seats, against all moves."""
    policy = sparring.load_policy(model, deterministic=True)

    @functools.cache
    def walk(cells: tuple[int, ...], mover: int) -> int:
        """The model's marks are 1."""
        sums, board = [sum(cells[n] for n in line) for line in LINES], np.array([cells], np.float32)
        if 3 in sums or -3 in sums or all(cells):
            return int(-3 in sums)
        moves = policy.answer([board], board == 0).discrete[0] if mover == 1 else np.flatnonzero(board == 0)
        return sum(walk((*cells[:n], mover, *cells[n + 1 :]), -mover) for n in moves)

    return walk((0,) * 9, 1) + walk((0,) * 9, -1)


def results(game: str, run: Path, behavior: Mapping[str, Any], unitys_model: str | None) -> Iterator[str]:
    """Yield what the run's models achieve."""
    last, best = behavior["model"], behavior["best_model"]
    play = functools.partial(sparring.evaluate, mock=MOCKS[game][0], seed=UNSEEN_SEED)
    if game == "noughts":
        yield f"the last model loses {lost_lines(last)} lines of play, and the best {lost_lines(best)}"
    if game == "rock-paper-scissors":
        moves = sparring.load_policy(last).answer([np.ones((30_000, 1), np.float32)]).discrete[:, 0]
        yield f"shares of {np.round(np.bincount(moves) / len(moves), 3).tolist()}"
    if game == "duel":
        played = play(last, episodes=4000, options={"opponent": "champion"})
        yield f"{played['mean_return']:.2f} against the champion"
    for other in ("random", "heuristic") if game == "connect-four" else ():
        played = play(best, against=other, episodes=800)
        yield f"{played['wins']} wins and {played['draws']} draws in 800 against {other}"
    if game == "soccer-twos":
        goals = play(best, episodes=640, options={"opponent": "random", "fields": 16})["stats"]
        yield f"{goals['Goals/For']:.0f} goals to {goals.get('Goals/Against', 0):.0f} against random play"
    if game == "soccer-twos" and unitys_model:
        played = play(best, against=unitys_model, episodes=128)
        yield f"{played['wins']} wins and {played['draws']} draws in 128 against Unity's model"
    if game in ("noughts", "connect-four"):
        levels = json.loads(sparring_output("levels", run, "--json", f"--seed={UNSEEN_SEED}"))["levels"]
        shares = [each["share_of_points"] for each in levels[1:]]
        yield f"each level takes {', '.join(f'{each:.0%}' for each in shares)} from the one below"


def main() -> None:
    """Print a line for each game and seed."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=MOCKS, nargs="+", default=list(MOCKS))
    parser.add_argument("--seeds", type=int, nargs="+", default=(5, 6, 7))
    parser.add_argument("--unitys-model", help="from the SoccerTwos example of ML-Agents")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for game in args.only:
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as folder:
                mock, steps = MOCKS[game]
                run = sparring.train(
                    "auto", mock=mock, seed=seed, max_steps=steps, results_dir=folder, run_id="run"
                )
                (behavior,) = run["behaviors"].values()
                found = results(game, Path(folder, "run"), behavior, args.unitys_model)
                print(f"{game}, seed {seed}: {'; '.join(found)}", flush=True)


if __name__ == "__main__":
    main()
