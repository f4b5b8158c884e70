"""`state-not-reset`: episodes that begin where the last one ended, or that end at once."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN, PLAIN, REWARD, TIME_LIMIT
from sparring.diagnosis.evidence.resets import FORCED, Resets
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars, lines
from sparring.diagnosis.regression import correlations
from sparring.diagnosis.wording import level_of, sentence
from sparring_bridge.arrays import Bools
from sparring_bridge.core.findings import Finding

_CODE = "state-not-reset"
LEAST_RESETS = 16
_MOST_GAP = 0.35  # of the way that a value moves in an episode
_NEARLY_ALL = 0.98
_MOST_LAST_STEP = 2  # ordinary steps
_LEAST_SINGLE_STEPS = 20
_WHICH = {REWARD: " that ended on a reward", FORCED: " that check cut short"}


def _single_steps(evidence: Evidence) -> Finding | None:
    """Episodes of one step are sound where chance makes them. Here, the episode before decides."""
    recent = evidence.episodes.recent.lengths[-500:]
    (_, first), (long_again, after_long), (recovered, short_again) = evidence.resets.successions.tolist()
    if np.count_nonzero(recent <= 1) < max(_LEAST_SINGLE_STEPS, 0.05 * len(recent)):
        return None
    is_stuck = after_long > max(5 * recovered, first) and short_again > 10 * after_long
    chance = after_long / max(after_long + long_again, 1)
    expected = chance * (recovered + short_again)
    alternates = expected >= _LEAST_SINGLE_STEPS and short_again < expected / 5
    if not (is_stuck or alternates):
        return None
    share = f"{(recent <= 1).mean():.0%} of episodes end after a single decision"
    if is_stuck:
        problem = f"{share}: once an agent's episode has ended, so does each of its next, at once."
        fix = (
            "In OnEpisodeBegin, reset whatever ends an episode: the position, the health, a timer or a flag."
        )
    else:
        problem = f"{share}, nearly always right after a longer one."
        fix = (
            "EndEpisode is probably called twice for one event: from two colliders, from OnTriggerStay, or "
            "because OnEpisodeBegin leaves the agent touching what ended the episode. Call it once."
        )
    counts = np.bincount(np.clip(recent, 1, 10), minlength=11)[1:]
    labels = [*range(1, 10), "10 or more"]
    picture = bars(
        "How long recent episodes were", ("decisions", "episodes"), labels, {"episodes": counts}, [0]
    )
    return Finding(_CODE, "warning", problem, fix, picture, is_total=(recent <= 1).mean() > 0.9)


def _is_unchanged(resets: Resets) -> Bools:
    return (resets.restart == resets.end).mean(axis=0) > _NEARLY_ALL


def _is_kept_exactly(evidence: Evidence, resets: Resets) -> Bools:
    """Mark the columns that a reset leaves as they were, after a last step like any other.

    This finds what changes as much in a step as in an episode: a jump's speed, or anything in short episodes.
    """
    is_same = _is_unchanged(resets)
    if evidence.sample is None or not is_same.any():
        return np.zeros_like(is_same)
    rows = np.flatnonzero(evidence.sample.follows & (evidence.sample.endings == OPEN))
    rows, seen = rows[:: len(rows) // 500 + 1], evidence.sample.features
    in_a_step = np.abs(seen[rows] - seen[rows - 1]).sum(axis=0) / max(len(rows), 1)
    return is_same & (np.abs(resets.end - resets.before).mean(axis=0) < _MOST_LAST_STEP * in_a_step)


def _carried_over(evidence: Evidence, controlled: Bools, found: frozenset[int]) -> Finding | None:
    # Many games, Unity's own tutorial among them, play on after a win and reset only after a failure.
    kinds = [k for k in (PLAIN, TIME_LIMIT, FORCED, REWARD) if evidence.resets.count(k) >= LEAST_RESETS]
    if not kinds:
        return None
    features, resets = evidence.features, evidence.resets.by_ending[kinds[0]]
    columns = features.columns([*features.plain_sensors, *features.ray_sizes])
    start, before, end, restart = (each[:, columns] for each in resets[1:])
    # If a script resets the scene before it calls EndEpisode, the last observation is of the new episode.
    is_smooth = np.abs(end - before).mean(axis=0) < 0.6 * np.abs(end - start).mean(axis=0)
    is_kept = _is_kept_exactly(evidence, resets)[columns]
    end = np.where(is_smooth | is_kept, end, before)
    way, gap = np.abs(end - start).mean(axis=0), np.abs(restart - end).mean(axis=0)
    is_carried = (gap < _MOST_GAP * way) & ((end != start).sum(axis=0) >= LEAST_RESETS // 2)
    beyond_chance = min(0.9, 3.5 / len(start) ** 0.5)
    is_carried &= correlations(before, restart) > np.maximum(beyond_chance, 0.5 * ~is_kept)
    # What is never reset may run up against a limit and stay there, so that an episode no longer moves it.
    is_frozen = _is_unchanged(resets)[columns] & (np.ptp(restart, axis=0) > 0)
    is_carried |= is_frozen & np.isin(columns, list(found))
    is_plain = np.isin(columns, features.columns(features.plain_sensors))
    # One ray may see something that rightly stays, such as another agent.
    if (is_carried & ~is_plain).sum() <= 0.5 * ((way > 0) & ~is_plain).sum():
        is_carried &= is_plain
    if not is_carried.any():
        return None
    # The weather may rightly go on. What the agent itself moves, or what only grows, should not.
    only_grows = np.abs((end - start).mean(axis=0)) > 0.99 * way
    is_own = is_carried & (controlled[columns] | only_grows)
    chosen = is_own if is_own.any() else is_carried
    problem = (
        f"{sentence(features.name(columns[chosen]))} began each episode where the last one had ended, in the "
        f"last {len(start)} episodes{_WHICH.get(kinds[0], '')}."
    )
    fix = (
        "Reset it in OnEpisodeBegin. A Rigidbody keeps its velocity and angularVelocity when it is moved, "
        "and a CharacterController undoes a move unless it is disabled first. It is sound if the game is "
        "meant to go on from one episode to the next."
    )
    slot = int(np.argmin(np.where(chosen, gap / (way + 1e-30), np.inf)))
    series = {"at an episode's end": end[-40:, slot], "at the next one's start": restart[-40:, slot]}
    title = sentence(features.name(columns[[slot]]))
    picture = lines(title, ("episode", "value"), np.arange(len(end[-40:])), series)
    named = frozenset(columns[is_carried].tolist())
    is_stuck = (evidence.episodes.recent.lengths[-500:] <= 1).sum() > 450
    is_sure = is_own.any() and kinds[0] != REWARD
    # A scene that a manager script resets takes no notice of a reset from outside, and then nothing changes.
    is_sure &= kinds[0] != FORCED or (is_plain & (way > 0) & (gap > 0.7 * way)).any()
    return Finding(_CODE, level_of(is_sure), problem, fix, picture, named, is_total=is_stuck)


def missed_resets(evidence: Evidence, controlled: Bools, earlier: Finding | None) -> Iterator[Finding]:
    """`controlled` marks the observations that the agent's actions move. `earlier` is the last warning."""
    found = earlier.columns if earlier else frozenset()
    yield from filter(None, [_single_steps(evidence) or _carried_over(evidence, controlled, found)])
