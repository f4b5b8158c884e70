"""One cause gives one warning: what follows from a mistake is not reported as another."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from sparring_bridge.core.findings import Finding

_UPDATES = "updates-too-small", "updates-too-large"
_CONSEQUENCES = {  # a cause is listed before any that it can explain
    "blind-sensor": ("dead-action", "rare-reward", "lesson-stuck"),
    "time-scale": ("dead-action",),
    "reward-after-end": ("rare-reward", "ending-pays", "teams", "dead-action", "lesson-stuck"),
    "state-not-reset": (
        *("world-coordinates", "dead-action", "ending-pays", "rare-reward", "constant-observation"),
        *("blind-sensor", "lesson-stuck", "observation-scale", *_UPDATES),
    ),
    "world-coordinates": _UPDATES,
    "reward-scale": (*_UPDATES, "wild-values"),
    "observation-scale": _UPDATES,
    "updates-too-large": ("updates-too-small", "rare-reward", "lesson-stuck"),
    "dead-action": ("constant-observation", "rare-reward", "lesson-stuck"),
    "constant-observation": ("hidden-state",),
    "ending-pays": ("rare-reward", "lesson-stuck"),
    "endless-episodes": ("rare-reward", "lesson-stuck"),
    "rare-reward": ("updates-too-small", "lesson-stuck"),
    "updates-too-small": ("lesson-stuck",),
}
_SAME_VALUES = {  # where both name the same values, the second says nothing new
    "state-not-reset": ("world-coordinates", "observation-scale", "wild-values"),
    "world-coordinates": ("observation-scale", "wild-values"),
    "constant-observation": ("observation-scale",),
    "observation-scale": ("wild-values",),
}


def _explains(cause: Finding, other: Finding) -> bool:
    """One value that is not reset explains little, and nothing explains one dead action among live ones."""
    is_enough = cause.is_total or cause.code != "state-not-reset"
    return is_enough and other.level == "warning" and (other.is_total or other.code != "dead-action")


def by_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first finding of each code. A warning that another may explain becomes a note that says so."""
    found: dict[str, Finding] = {}
    for each in findings:
        found.setdefault(each.code, each)
    for code, consequences in _CONSEQUENCES.items():
        if code not in found or found[code].level == "note":
            continue
        for other in found.keys() & set(_SAME_VALUES.get(code, ())):
            if found[other].columns and found[other].columns <= found[code].columns:
                del found[other]
        for other in found.keys() & set(consequences):
            if _explains(found[code], found[other]):
                fix = f"Mend {code} first, since this may follow from it. If not: {found[other].fix}"
                found[other] = dataclasses.replace(found[other], level="note", fix=fix)
    return list(found.values())
