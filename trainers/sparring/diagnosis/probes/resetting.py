"""Resetting the scene in mid-episode, which shows what `OnEpisodeBegin` forgets where few episodes end."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring.diagnosis.checks.missed_resets import LEAST_RESETS
from sparring.diagnosis.evidence.episodes import PLAIN, TIME_LIMIT
from sparring.diagnosis.evidence.resets import FORCED, ResetLog, Resets
from sparring.diagnosis.probes.rounds import Track

TURNS = 50


def lacks_resets(log: ResetLog) -> bool:
    """Whether more are needed. A game may rightly reset only after failures, so a few of those will do."""
    most = max(log.count(TIME_LIMIT), log.count(FORCED))
    return most < LEAST_RESETS and log.count(PLAIN) < LEAST_RESETS / 4


def add_resets(log: ResetLog, earlier: Sequence[Track], later: Sequence[Track]) -> None:
    """Take one behavior's tracks from two rounds that followed one another."""
    restarts = {track.agent: track.features[0] for track in later}
    rows = [
        (track.agent, track.features[0], *track.features[-2:], restarts[track.agent])
        for track in earlier
        if track.agent in restarts and len(track.done) > TURNS // 4 and not any(track.done)
    ]
    if rows:
        log.keep(FORCED, Resets(*map(np.array, zip(*rows, strict=True))))
