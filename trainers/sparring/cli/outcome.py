"""The last lines of a run."""

from __future__ import annotations

from typing import Any

from sparring_bridge.core.survey import Finding


def _describe_finding(finding: Finding) -> str:
    """A note gets one line. A warning is repeated in full, since it may have scrolled away hours ago."""
    if finding.level != "note":
        return str(finding)
    return f"Note: '{finding.behavior}' [{finding.code}]: {finding.problem} {finding.fix}"


def describe_run(result: dict[str, Any]) -> str:
    """Say what was learned, and where it is."""
    if "fits" in result:
        from sparring.offline.fit import describe_fits

        return describe_fits(result)
    if not result["behaviors"]:
        return "Stopped before any agent had asked for a decision. Nothing was written."
    lines = []
    for name, behavior in result["behaviors"].items():
        score = "" if behavior["mean_return"] is None else f", mean return {behavior['mean_return']:.3f}"
        if score and behavior["random_return"] is not None and not behavior["mean_group_return"]:
            score += f" (random play {behavior['random_return']:.3f})"
        if group := behavior["mean_group_return"]:
            score += f", group return {group:.3f}, together {behavior['recent_return']:.3f}"
        score += "" if behavior["elo"] is None else f", ELO {behavior['elo']:,.0f}"
        lines.append(f"{name}: {behavior['steps']:,} steps{score}")
        if bad_frames := behavior["bad_frames"]:
            lines.append(f"  {bad_frames:,} bad frames (NaN, infinite or wild values) were left out.")
        if behavior["model"]:
            lines.append(f"  model: {behavior['model']} (for Unity package {behavior['for_package']})")
        if behavior["best_model"]:
            elo = behavior["best_elo"]
            merit = f"return {behavior['best_return']:.3f}" if elo is None else f"ELO {elo:,.0f}"
            lines.append(f"  best:  {behavior['best_model']} ({merit})")
    lines += [_describe_finding(Finding(**each)) for each in result["findings"]]
    if result["report"]:
        lines.append(f"Report: {result['report']}")
    ending = "Finished" if result["finished"] else "Stopped"
    lines.append(f"{ending} after {result['seconds']:,.0f} s, at {result['steps_per_second']:,.0f} steps/s.")
    if not result["finished"] and any(behavior["model"] for behavior in result["behaviors"].values()):
        lines.append("To carry on, give the same command with --resume.")
    return "\n".join(lines)
