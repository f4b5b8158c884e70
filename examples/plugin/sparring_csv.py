"""A stats writer as a plugin. Once it is installed, every run also writes `run_logs/stats.csv`."""

import csv
from collections.abc import Mapping

from sparring.run.stats_writers import RunInfo, StatsWriter


class CsvWriter(StatsWriter):
    """Writes a row for each number of each summary."""

    def __init__(self, run: RunInfo) -> None:
        path = run.folder / "run_logs" / "stats.csv"
        self._file = path.open("a" if run.is_resumed else "w", encoding="utf-8", newline="")
        self._rows = csv.writer(self._file)
        if self._file.tell() == 0:
            self._rows.writerow(["behavior", "step", "tag", "value"])

    def write(self, behavior: str, step: int, stats: Mapping[str, float]) -> None:
        """Add one summary."""
        self._rows.writerows([_as_text(behavior), step, _as_text(tag), value] for tag, value in stats.items())
        self._file.flush()

    def close(self) -> None:
        """Close the file."""
        self._file.close()


def _as_text(name: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
