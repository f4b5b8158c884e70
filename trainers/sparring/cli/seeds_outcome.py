"""The last lines of `learn --seeds`."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from sparring.sweep.seeds_progress import describe_result


def describe_seeds(result: dict[str, Any]) -> str:
    """Say what each seed learned, what they did on average, and where their models are."""
    if not result["runs"] and not result["failures"]:
        return "Stopped before any seed had begun."
    rows = dict.fromkeys(result["seeds"], "not trained")
    for run in result["runs"]:
        rows[run["seed"]] = describe_result(run) + ("" if run["finished"] else " (stopped)")
    for failure in result["failures"]:
        rows[failure["seed"]] = f"failed. {failure['error'].splitlines()[-1]}"
    lines = [f"Seed {seed}: {row}" for seed, row in rows.items()]
    for group in result["groups"]:
        lines += [f"{name}: {figures['summary']}" for name, figures in group["behaviors"].items()]
    for name in dict.fromkeys(name for run in result["runs"] for name in run["behaviors"]):
        played = [run["behaviors"][name] for run in result["runs"] if name in run["behaviors"]]
        if scored := [own for own in played if own["recent_return"] is not None and own["elo"] is None]:
            lines.append(f"  model with the highest return: {max(scored, key=_merit)['model']}")
    problems = defaultdict(list)
    for finding in (each for each in result["findings"] if each["level"] != "note"):
        problems[finding["behavior"], finding["code"]].append(finding)
    for (name, code), (first, *others) in problems.items():
        share = f"{len(others) + 1} of {len(result['runs'])} seeds"
        lines.append(f"{name}, {code}, in {share}: {first['problem']} {first['fix']}")
    if result["report"]:
        lines.append(f"Report: {result['report']}")
    if not result["finished"]:
        lines.append("To carry on, give the same command with --resume.")
    return "\n".join(lines)


def _merit(behavior: dict[str, Any]) -> float:
    return behavior["recent_return"]
