"""`run_logs/diagnosis.json`, which the report draws and a resumed run reads."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path

import pydantic

from sparring.diagnosis.checks.progress import VERDICTS
from sparring_bridge.core.findings import Finding

_LEVELS = "error", "warning", "note"


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Put the gravest first, and the verdict last."""
    return sorted(findings, key=lambda each: (_LEVELS.index(each.level), each.code in VERDICTS))


class DiagnosisRecord(pydantic.BaseModel):
    """The findings that stand. The rest is by behavior."""

    findings: list[Finding] = []
    longest_episodes: dict[str, pydantic.NonNegativeInt] = {}
    """In decisions. An agent that has learned to end its episodes early no longer shows this."""
    random_returns: dict[str, pydantic.FiniteFloat] = {}
    """Only in the runs of release 0.2."""

    @classmethod
    def read(cls, path: Path) -> DiagnosisRecord:
        """That of release 0.1.0, or of `mlagents-learn`, is empty."""
        return cls.model_validate_json(path.read_text("utf-8-sig")) if path.is_file() else cls()

    def as_json(self) -> bytes:
        """Each finding has the keys of `--json`, the step at which it was found, and its picture."""
        findings = [
            {**each.as_data(), "step": each.step, "picture": each.picture and vars(each.picture)}
            for each in in_order(self.findings)
        ]
        return json.dumps({"findings": findings, "longest_episodes": self.longest_episodes}).encode()
