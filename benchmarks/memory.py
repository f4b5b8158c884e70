"""Peak memory with large observations, as a ratio to the observations that the buffer has to hold.

For Linux and macOS. At ten times the usual size it needs 16 GB.

python benchmarks/memory.py --scale 1 --scale 10
"""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from runs import SPARRING, peak_bytes

_CAMERA_BYTES, _VECTOR_BYTES, _HORIZON = 3 * 84 * 84, 2000 * 4, 64


class Case(NamedTuple):
    """One run, at the usual size."""

    game: str
    agents: int
    steps_held: int
    step_bytes: int
    settings: tuple[str, ...]


def cases(scale: int) -> dict[str, Case]:
    """Each fills its buffer and updates. SAC updates seldom and PPO for one epoch, which only saves time."""
    sac = "trainer_type=sac", f"buffer_size={50_000 * scale}", "steps_per_update=200"
    ppo = "num_epoch=1", f"buffer_size={10_240 * scale}"
    rollout = (10_240 * scale // (64 * _HORIZON) + 1) * 64 * _HORIZON  # whole trajectories, past buffer_size
    return {
        "SAC, cameras": Case("Cameras", 64, 50_000 * scale, _CAMERA_BYTES, sac),
        "PPO, cameras": Case("Cameras", 64, rollout, _CAMERA_BYTES, ppo),
        "PPO, vectors": Case(
            "Vectors", 2000 * scale, 2000 * scale * _HORIZON, _VECTOR_BYTES, ("num_epoch=1", "normalize=true")
        ),
    }


def train(case: Case, agents: int, steps: int, folder: Path) -> int:
    """Return a run's peak memory, in bytes."""
    flags = (
        f"--mock=memory_games:{case.game}",
        f"--option=agents={agents}",
        f"--results-dir={folder}",
        "--force",
    )
    settings = [f"--set={each}" for each in (*case.settings, f"max_steps={steps}")]
    return peak_bytes(
        [*SPARRING, "learn", *flags, "--seed=1", "--torch-device=cpu", *settings], folder / "log"
    )


def main() -> None:
    """Print each case's figures."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scale", type=int, action="append", help="times the usual size (default: 1)")
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    with tempfile.TemporaryDirectory() as folder:
        for scale in parser.parse_args().scale or [1]:
            for name, case in cases(scale).items():
                idle = train(case, 1, 1, Path(folder))
                # It goes on after the buffer is full, so that memory which is not given back would show.
                peak = train(
                    case, case.agents, int(case.steps_held * (2 if scale == 1 else 1.05)), Path(folder)
                )
                data = case.steps_held * case.step_bytes
                print(
                    f"{name}, {scale}x: {data / 1e9:.2f} GB of observations; the peak is "
                    f"{(peak - idle) / 1e9:.2f} GB above the idle {idle / 1e9:.2f} GB = "
                    f"{(peak - idle) / data:.2f}x",
                    flush=True,
                )


if __name__ == "__main__":
    main()
