"""Whether a run with one bad frame of each sort ends as well as one with none. Exits with 1 if not."""

from __future__ import annotations

import argparse
import logging
import statistics
import tempfile
from collections.abc import Mapping

import numpy as np
from runs import UNSEEN_SEED, in_process

from sparring.environments.factory import find_config
from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring_bridge import Actions, BehaviorKey
from sparring_mock import GameEnvironment, make_game
from sparring_mock.game import Entries, Game, GameOptions

SEEDS, EPISODES, TOLERANCE = (101, 102, 103), 1000, 0.05
RUNS = {  # the game, the config, and max_steps
    "ppo": ("reach", find_config("reach", "default"), 100_000),
    "sac": ("match", find_config("obey", "sac"), 20_000),
    "poca": ("relay", find_config("relay", "poca"), 40_000),
    "dqn": ("xor", find_config("xor", "dqn"), 30_000),
}
FRAMES = (  # the share of the run at which it comes, the column, the value, and whether all agents send it
    (0.0, "observations", 1e9, True),
    (0.1, "observations", np.nan, False),
    (0.2, "rewards", 1e6, False),
    (0.3, "observations", -1e4, True),
    (0.4, "group_rewards", -1e9, False),
    (0.5, "observations", 3.4e38, False),
    (0.6, "observations", 1e6, False),
    (0.7, "rewards", np.inf, False),
)


class Glitchy(Game):
    """Another mock, which sends each of `FRAMES` once."""

    class Options(GameOptions):
        """The mock, and the length of the run."""

        game: str
        max_steps: int

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed)
        self._game = make_game(options.game, {}, seed)
        self.contracts, self._frames, self._decisions = self._game.contracts, list(FRAMES), 0

    def _spoil(self, entries: Entries) -> Entries:
        (steps,) = entries.values()
        if self._frames and self._decisions >= self._frames[0][0] * self.options.max_steps:
            _, column, value, is_everyone = self._frames.pop(0)
            values = steps.observations[0] if column == "observations" else getattr(steps, column)
            values[slice(None) if is_everyone else 0] = value
        self._decisions += steps.decision_count
        return entries

    def start(self) -> Entries:
        """Start the mock."""
        return self._spoil(self._game.start())

    def restart_episodes(self) -> None:
        """Restart the mock's."""
        self._game.restart_episodes()

    def step(self, actions: Mapping[BehaviorKey, Actions]) -> Entries:
        """Step the mock."""
        return self._spoil(self._game.step(actions))


def played(model: str, game: str) -> float:
    """Return a model's own plus group return, in the sound game."""
    evaluation = Evaluation(open_evaluation_policy(model, game, UNSEEN_SEED), EPISODES, UNSEEN_SEED)
    result = evaluation.run(GameEnvironment(make_game(game, {}, UNSEEN_SEED)))
    return result["mean_return"] + (result["mean_group_return"] or 0)


def trained(trainer_type: str, seed: int, *, is_glitchy: bool) -> tuple[float, float]:
    """Return what the latest model and the best one earn."""
    game, config, max_steps = RUNS[trainer_type]
    mock, options = (
        ("wild_frames:Glitchy", {"game": game, "max_steps": max_steps}) if is_glitchy else (game, {})
    )
    with tempfile.TemporaryDirectory() as folder:
        result = in_process(
            mock, str(config), folder, seed, options, {"max_steps": max_steps, "normalize": True}
        )
        (behavior,) = result["behaviors"].values()
        return played(behavior["model"], game), played(behavior["best_model"], game)


def main() -> None:
    """Print a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RUNS, nargs="+", default=list(RUNS))
    logging.disable(logging.WARNING)
    print("| Trainer | Game | Control | With bad frames | Latest model | Best model |\n" + "|---" * 6 + "|")
    worst = 0.0
    for name in parser.parse_args().only:
        control, glitchy = (
            [trained(name, seed, is_glitchy=each) for seed in SEEDS] for each in (False, True)
        )
        figures = [", ".join(f"{latest:.3f}" for latest, _ in runs) for runs in (control, glitchy)]
        changes = [
            statistics.fmean(each[model] for each in glitchy)
            / statistics.fmean(each[model] for each in control)
            - 1
            for model in range(2)
        ]
        print(
            "|",
            " | ".join([name, RUNS[name][0], *figures, *(f"{each:+.1%}" for each in changes)]),
            "|",
            flush=True,
        )
        worst = max(worst, *map(abs, changes))
    raise SystemExit(int(worst > TOLERANCE))


if __name__ == "__main__":
    main()
