"""A test for a game's CI: the agent must still be learnable. Run it with `pytest`."""

from pathlib import Path

import sparring

GAME = "reach"  # or your own mock, as "my_game.py"


def test_the_agent_learns(tmp_path: Path) -> None:
    """Seeded, so that a failure means that something changed."""
    run = sparring.train(mock=GAME, max_steps=40_000, seed=1, results_dir=tmp_path)
    (behavior,) = run["behaviors"].values()
    trained, guessing = (sparring.evaluate(each, mock=GAME, seed=2) for each in (behavior["model"], "random"))
    assert trained["mean_return"] > 5 > guessing["mean_return"]
