"""Resetting the scene in mid-episode, which shows what `OnEpisodeBegin` forgets where few episodes end."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sparring.diagnosis.checks.missed_resets import LEAST_RESETS
from sparring.diagnosis.evidence.episodes import PLAIN, TIME_LIMIT
from sparring.diagnosis.evidence.resets import FORCED, ResetLog, Resets
from sparring.diagnosis.probes.rounds import Track

TURNS = 50


def count_resets(log: ResetLog, ending: int) -> int:
    """Return how many resets are known that followed one kind of ending."""
    return len(log.by_ending[ending].agents) if ending in log.by_ending else 0


def lacks_resets(log: ResetLog) -> bool:
    """Whether more are needed. A game may rightly reset only after failures, so a few of those will do."""
    most = max(count_resets(log, TIME_LIMIT), count_resets(log, FORCED))
    return most < LEAST_RESETS and count_resets(log, PLAIN) < LEAST_RESETS / 4


def add_resets(log: ResetLog, rounds: Sequence[Sequence[Track]]) -> None:
    """Take one behavior's tracks from rounds that followed one another."""
    for earlier, later in pairwise(rounds):
        restarts = {track.agent: track.features[0] for track in later}
        rows = [
            (track.agent, track.features[0], *track.features[-2:], restarts[track.agent])
            for track in earlier
            if track.agent in restarts and len(track.done) > TURNS // 4 and not any(track.done)
        ]
        if rows:
            log.keep(FORCED, Resets(*map(np.array, zip(*rows, strict=True))))
