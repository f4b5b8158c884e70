"""The memory of an offline fit, as a multiple of its CSV's size: at a usual size, and at ten times it.

The figure is the peak of the whole `sparring learn`, less that of the same command on a table of 200 rows.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

MODELS = "network", "tree", "neighbours", "gaussian_bayes", "categorical_bayes"
# The child reports its own peak, since sampling from outside would miss a short one.
LEARN = """
import sys, psutil
from sparring.cli import main
if main(sys.argv[1:]):
    sys.exit(1)
if sys.platform == "win32":
    print(psutil.Process().memory_info().peak_wset)
else:
    import resource
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def write_table(path: Path, rows: int) -> None:
    """Write a guard's log: episodes of 200 steps, 8 numbers, a word, a choice and a value."""
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        file.write("episode,a,b,c,d,e,f,g,h,cover,action,speed\n")
        for row in range(rows):
            seen, cover = rng.uniform(-1, 1, 8).tolist(), ("no", "yes")[rng.integers(2)]
            action = "attack" if seen[0] > 0 else "hide" if cover == "yes" else "flee"
            numbers = ",".join(f"{number:.2f}" for number in seen)
            file.write(f"{row // 200},{numbers},{cover},{action},{seen[1] + seen[2]:.2f}\n")


def peak_bytes(table: Path, model: str) -> int:
    """Fit one model in a process of its own."""
    settings = {
        "trainer_type": "offline",
        "data": table,
        "choices": "action",
        "values": "speed",
        "model": model,
    }
    settings |= {"num_epoch": 1} if model == "network" else {}
    flags = [f"--results-dir={table.parent / 'results'}", "--force", "--seed=1"]
    command = [sys.executable, "-c", LEARN, "learn", *flags, *(f"--set={k}={v}" for k, v in settings.items())]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return int(done.stdout.split()[-1])


def main() -> None:
    """Print a row for each model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        idle_table, *tables = (Path(folder, f"{rows}.csv") for rows in (200, *args.rows))
        for table in idle_table, *tables:
            write_table(table, int(table.stem))
        for model in args.models:
            idle = peak_bytes(idle_table, model)
            figures = [
                f"{(peak_bytes(table, model) - idle) / size:.1f}x of {size / 2**20:.1f} MiB"
                for table in tables
                if (size := table.stat().st_size)
            ]
            print(f"{model}: {', '.join(figures)}, above {idle / 2**20:.0f} MiB (bar: 5x)", flush=True)


if __name__ == "__main__":
    main()
