"""What `auto` scores without each of its parts, on the task that the part is for.

python benchmarks/auto_ablation.py [--only PART ...] [--seeds N ...] [--jobs N]

`auto_scores.py` gives the scores with all parts.
"""

from __future__ import annotations

import argparse
import multiprocessing
from typing import Any

from auto_scores import score

from sparring.algorithms.auto.tuning import TUNING
from sparring.networks import soap

PARTS: dict[str, tuple[str, Any, dict[str, Any]]] = {
    "SOAP": ("cheetah-run", soap, {"_MOST_INPUTS": 0}),
    "large learning rate": ("reacher-hard", TUNING, {"learning_rate": 0.002, "output_boost": 1}),
    "caution": ("3dball", TUNING, {"caution_with_endings": 1}),
    "averaging": ("LunarLander", TUNING, {"averaging_steps": 0}),
    "variance": ("LunarLander", TUNING, {"variance_power": 0}),
    "early emphasis": ("HalfCheetah", TUNING, {"early_emphasis": 0}),
    "held noise": ("kart", TUNING, {"noise_correlation": (0, 0)}),
    "search": ("lock", TUNING, {"rare_share": 0}),
    "floor": ("lock", TUNING, {"min_alpha_in_search": 0}),
    "group floor": ("crew", TUNING, {"min_alpha_in_group": 0}),
    "extra steps": ("crew", TUNING, {"extra_steps_in_group": 0}),
}


def score_without(job: tuple[str, int]) -> float:
    """Turn a part off for the rest of this process, and train with a seed."""
    task, owner, changes = PARTS[job[0]]
    vars(owner).update(changes)
    return score((task, job[1], "auto", None)).mean_return


def main() -> None:
    """Print a row for each part."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=(4, 5, 6))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    print("| Without | Task | Seeds |\n|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(args.jobs, maxtasksperchild=1) as pool:
        results = pool.imap(score_without, [(part, seed) for part in args.only for seed in args.seeds])
        for part in args.only:
            returns = ", ".join(f"{next(results):,.2f}" for _ in args.seeds)
            print(f"| {part} | {PARTS[part][0]} | {returns} |", flush=True)


if __name__ == "__main__":
    main()
