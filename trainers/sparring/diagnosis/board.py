"""The findings that stand. Each is said once, and withdrawn if it stops being true."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sparring.diagnosis.causes import by_cause
from sparring.diagnosis.checks.progress import VERDICTS
from sparring.diagnosis.symptom import Symptom
from sparring_bridge.core.survey import Finding

log = logging.getLogger(__name__)

_LEVELS = "error", "warning", "note"
_GRACE_STEPS = 16_000  # so that a sign near its threshold does not come and go


class _Entry(NamedTuple):
    symptom: Symptom
    found_at: int
    seen_at: int


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Put the gravest first, and the verdict last."""
    return sorted(findings, key=lambda each: (_LEVELS.index(each.level), each.code in VERDICTS))


class Board:
    """Findings go by behavior and code."""

    def __init__(self, muted: Collection[str] = ()) -> None:
        self._muted = muted
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._said: set[tuple[str, str, str]] = set()

    def update(self, behavior: str, step: int, symptoms: Iterable[Symptom], *, is_last: bool = False) -> None:
        """Take all that a behavior shows now."""
        shown = {each.code: each for each in by_cause(s for s in symptoms if s.code not in self._muted)}
        for (name, code), entry in list(self._entries.items()):
            is_stale = is_last or code in VERDICTS or step - entry.seen_at >= _GRACE_STEPS
            if name == behavior and code not in shown and is_stale:
                del self._entries[name, code]
                if (name, code, "warning") in self._said and self._is_news(name, code, "withdrawn"):
                    log.info("Withdrawn: '%s' [%s] no longer holds, at step %s.", name, code, f"{step:,}")
        for code, symptom in shown.items():
            before = self._entries.get((behavior, code))
            self._entries[behavior, code] = _Entry(symptom, before.found_at if before else step, step)
            self._say(symptom.of(behavior))

    def take_as_said(self, behavior: str, code: str) -> None:
        """Note that the user has had this warning from elsewhere."""
        self._said.add((behavior, code, "warning"))

    def _is_news(self, behavior: str, code: str, event: str) -> bool:
        is_news = (behavior, code, event) not in self._said
        self._said.add((behavior, code, event))
        return is_news

    def _say(self, finding: Finding) -> None:
        # A verdict changes as a run goes on, so only the last one is told.
        if finding.code in VERDICTS or (finding.behavior, finding.code, "warning") in self._said:
            return
        if self._is_news(finding.behavior, finding.code, finding.level):
            if finding.level == "note":
                log.info("%s", finding)
            else:
                log.warning("%s", finding.text)

    def findings(self) -> list[Finding]:
        """Return those that stand, gravest first."""
        return in_order(entry.symptom.of(name) for (name, _), entry in self._entries.items())

    def as_data(self) -> list[dict[str, Any]]:
        """Return them with the step at which each was found, and its picture."""
        rows = []
        for finding in self.findings():
            entry = self._entries[finding.behavior, finding.code]
            picture = entry.symptom.picture and vars(entry.symptom.picture)
            rows.append({**dataclasses.asdict(finding), "step": entry.found_at, "picture": picture})
        return rows
