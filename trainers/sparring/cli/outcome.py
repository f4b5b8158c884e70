"""The last lines of a run."""

from __future__ import annotations

from typing import Any

from sparring.diagnosis.checks.progress import VERDICTS
from sparring_bridge.core.findings import Finding


def _describe_finding(finding: Finding) -> str:
    """A note gets one line. A warning is repeated in full, since it may have scrolled away hours ago."""
    if finding.level != "note":
        return str(finding)
    return f"Note: '{finding.behavior}' [{finding.code}]: {finding.problem} {finding.fix}"


def _merit(behavior: dict[str, Any]) -> str:
    """Say why a model is the best."""
    if behavior["measure"] is None:
        return "the latest, since the return says nothing of skill"
    if behavior["best_elo"] is not None:
        return f"ELO {behavior['best_elo']:,.0f}"
    if behavior["best_return"] is None:
        return f"reward per step {behavior['best_reward_per_step']:.3g}"
    return f"return {behavior['best_return']:.3f}"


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
        if interval := behavior["elo_interval"]:  # the return is then that of both sides together
            score = ", ELO {:,.0f} (95% interval {:,.0f} to {:,.0f})".format(behavior["elo"], *interval)
        if behavior["measure"] == "reward per step" and behavior["score"] is not None:
            score += f", reward per step {behavior['score']:.3g}, until enough episodes have ended"
        lines.append(f"{name}: {behavior['steps']:,} steps{score}")
        if bad_frames := behavior["bad_frames"]:
            lines.append(f"  {bad_frames:,} bad frames (NaN, infinite or wild values) were left out.")
        if behavior["model"]:
            state = "untrained; " * behavior["is_untrained"]
            lines.append(f"  model: {behavior['model']} ({state}for Unity package {behavior['for_package']})")
        if behavior["best_model"]:
            lines.append(f"  best:  {behavior['best_model']} ({_merit(behavior)})")
        if behavior["verdict"]:
            lines.append(f"  {behavior['verdict']['summary']}")
    findings = (Finding(**each) for each in result["findings"] if each["code"] not in VERDICTS)
    lines += map(_describe_finding, findings)
    if result["report"]:
        lines.append(f"Report: {result['report']}")
    ending = "Finished" if result["finished"] else "Stopped"
    lines.append(f"{ending} after {result['seconds']:,.0f} s, at {result['steps_per_second']:,.0f} steps/s.")
    if not result["finished"] and any(behavior["model"] for behavior in result["behaviors"].values()):
        lines.append("To carry on, give the same command with --resume.")
    return "\n".join(lines)
