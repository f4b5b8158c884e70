"""Which weights are saved as a behavior's best."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from sparring.checkpoints.format import Checkpoint, Header


class BestModel:
    """The best weights of the current lesson: by return, or under self-play by ELO."""

    def __init__(self, snapshot: Callable[[Mapping[str, int]], Checkpoint | None]) -> None:
        self.header: Header | None = None
        self.unsaved: Checkpoint | None = None
        self._snapshot = snapshot

    def offer(self, score: float, elo: float | None, lessons: Mapping[str, int]) -> None:
        """Keep the current weights if they are no worse. Of two that tie, the later has learned longer."""
        best = self.header if self.header and self.header.lessons == lessons else None
        record = best and (best.mean_return if elo is None else best.elo)
        if (record is None or (score if elo is None else elo) >= record) and (now := self._snapshot(lessons)):
            self.unsaved = now.with_header(mean_return=score)
            self.header = self.unsaved.header
