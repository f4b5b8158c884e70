"""Each batched mock at 1,024 agents, beside the plain one-agent version that the tests hold it to."""

from __future__ import annotations

import itertools
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sparring_bridge import Actions
from sparring_mock import make_game

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.plain_games import PlainCartPole, PlainGravityRun, PlainSnake, plain_pattern

AGENTS, BATCHED_STEPS, PLAIN_STEPS, ROUNDS = 1024, 500, 20_000, 9


def free_cell(covered: set[tuple[int, int]]) -> tuple[int, int]:
    """Draw the plain snake's food."""
    while (cell := (random.randrange(64), random.randrange(48))) in covered:
        pass
    return cell


class RandomGravityRun(PlainGravityRun):
    """On generated patterns, converted beforehand."""

    def __init__(self) -> None:
        game: Any = make_game("gravity-run", {"agents": 1})
        self._stock = [plain_pattern(game.patterns, index) for index in range(1000)]
        super().__init__()

    def draw_pattern(self) -> Any:
        """Draw evenly."""
        return random.choice(self._stock)

    def draw_wait(self) -> int:
        """Draw 5 to 10 seconds."""
        return random.randint(250, 500)


PLAIN_GAMES: dict[str, Callable[[], Any]] = {
    "gravity-run": RandomGravityRun,
    "snake": lambda: PlainSnake(free_cell),
    "cartpole": lambda: PlainCartPole(lambda: [random.uniform(-0.05, 0.05) for _ in range(4)]),
}


def compare(name: str) -> str:
    """Both take random actions, drawn beforehand, and start a new episode after each end."""
    game: Any = make_game(name, {"agents": AGENTS}, seed=1)
    plain, (key,) = PLAIN_GAMES[name](), game.start()
    plain.reset()
    drawn = np.random.default_rng(0).integers(game.contract.actions.choices, size=(BATCHED_STEPS, AGENTS, 1))
    answers = [{key: Actions(np.zeros((AGENTS, 0), np.float32), each)} for each in drawn]
    plain_answers = list(itertools.islice(drawn.ravel().tolist(), PLAIN_STEPS))
    rates = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for answer in answers:
            game.step(answer)
        middle = time.perf_counter()
        for action in plain_answers:
            if plain.step(action)[2]:
                plain.reset()
        rates.append(
            (AGENTS * BATCHED_STEPS / (middle - start), PLAIN_STEPS / (time.perf_counter() - middle))
        )
    batched, alone = map(statistics.median, zip(*rates, strict=True))
    ratios = sorted(fast / slow for fast, slow in rates)
    spread = f"{statistics.median(ratios):.1f}x ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    return f"| `{name}` | {batched:,.0f} | {alone:,.0f} | {spread} |"


if __name__ == "__main__":
    print("| Game | Batched, steps/s | Plain | Ratio |\n|---|---|---|---|")
    for game_name in PLAIN_GAMES:
        print(compare(game_name), flush=True)
