"""The findings that stand. Each is said once, and withdrawn if it stops being true."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Collection, Iterable

from sparring.diagnosis.causes import by_cause
from sparring_bridge.core.findings import Finding

log = logging.getLogger(__name__)

_GRACE_STEPS = 16_000  # so that a sign near its threshold does not come and go


class FindingLog:
    """Of one behavior."""

    def __init__(self, behavior: str, muted: Collection[str] = ()) -> None:
        self._behavior, self._muted = behavior, muted
        self.standing: dict[str, Finding] = {}
        self.said: dict[str, str] = {}
        """By code: the last that the user was told, which is a level, or that a warning was withdrawn."""
        self._seen_at: dict[str, int] = {}

    def update(self, step: int, findings: Iterable[Finding], *, is_last: bool = False) -> None:
        """Take all that the behavior shows now."""
        shown = {each.code: each for each in by_cause(f for f in findings if f.code not in self._muted)}
        for code in sorted(self.standing.keys() - shown.keys()):
            if is_last or step - self._seen_at[code] >= _GRACE_STEPS:
                self._withdraw(code, f"no longer holds, at step {step:,}")
        for code, new in shown.items():
            found_at = self.standing[code].step if code in self.standing else step
            self.standing[code] = finding = dataclasses.replace(new, behavior=self._behavior, step=found_at)
            self._seen_at[code] = step
            if finding.level == "note" and code not in self.said:
                self.said[code] = "note"
                log.info("%s", finding)
            elif finding.level != "note" and self.said.get(code, "note") == "note":
                self.said[code] = "warning"
                log.warning("%s", finding.text)

    def restart(self) -> None:
        """Withdraw all, so that what the changed game still shows is said again."""
        for code in list(self.standing):
            self._withdraw(code, "was found before the game changed, and is looked for anew")
        self.said.clear()

    def _withdraw(self, code: str, reason: str) -> None:
        del self.standing[code]
        if self.said.get(code) == "warning":
            self.said[code] = "withdrawn"
            log.info("Withdrawn: '%s' [%s] %s.", self._behavior, code, reason)
