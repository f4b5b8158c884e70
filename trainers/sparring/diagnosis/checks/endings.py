"""`ending-pays` and `endless-episodes`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.checks.rewards import has_graded_rewards
from sparring.diagnosis.evidence.episodes import PENALTY, PLAIN, REWARD, TIME_LIMIT, Results
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.evidence.tables import join, take
from sparring.diagnosis.pictures import bars, lines
from sparring.diagnosis.wording import level_of
from sparring.metrics.verdict import number
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.findings import Finding, Picture

_LEAST_EPISODES, _LEAST_FAILURES = 20, 8
_STATIC_PATIENCE = 40_000  # decisions
_FEW_WINS, _STILL_COMMON = 0.25, 0.33  # shares of episodes
_CUT_SHORT = 0.9  # of the longest episode
LONGEST_USUAL_EPISODE = 5000
"""Unity's examples set a Max Step of at most this, and a Decision Period is at least 1."""
_LONG_EPISODE, _LONGISH_EPISODE, _ENDLESS_PATIENCE = 2500, 1000, 88_000


def _rise(before: Floats | Bools, after: Floats | Bools) -> float:
    """Return the rise of the mean, in standard errors."""
    error = np.sqrt(before.var() / len(before) + after.var() / len(after))
    return float((after.mean() - before.mean()) / (error + 1e-9))


def _return_by_length(episodes: Results) -> Picture:
    order = np.argsort(episodes.lengths, kind="stable")
    parts = np.array_split(order, min(len(order), 20))
    lengths, returns = (
        [each[part].mean() for part in parts] for each in (episodes.lengths, episodes.returns)
    )
    return lines(
        "Shorter episodes earn more", ("decisions in the episode", "return"), lengths, {"return": returns}
    )


def _quitting_pays(evidence: Evidence, early: Results, late: Results, *, was_found: bool) -> Finding | None:
    log, both = evidence.episodes, join([early, late])
    # An end with no reward and no penalty is the goal itself, unless the game has wins besides.
    kinds = [PENALTY, PLAIN] if log.ending_counts[REWARD] else [PENALTY]
    quits, quits_early, quits_late = (
        np.isin(each.endings, kinds) & (each.lengths < _CUT_SHORT * log.longest)
        for each in (both, early, late)
    )
    if np.count_nonzero(quits) < _LEAST_FAILURES:
        return None
    priced = late if late.lengths.mean() > 2 else both  # the latest, since the game may have been mended
    step = (priced.returns - priced.last_rewards).sum() / max((priced.lengths - 1).sum(), 1)
    staying, ending = -step * log.longest, max(0.0, step - float(both.last_rewards[quits].mean()))
    is_win = both.endings == REWARD
    if staying <= 1.5 * ending or step >= 0:
        return None
    wins, is_common, is_stark = (
        (late.endings == REWARD).mean(),
        quits_late.mean() >= 0.5,
        staying > 10 * ending,
    )
    shrinking, is_graded = -_rise(early.lengths * 1.0, late.lengths * 1.0), has_graded_rewards(log)
    has_learned_it = shrinking > 4 and late.lengths.mean() < 0.75 * early.lengths.mean()
    has_learned_it &= is_common and _rise(early.returns, late.returns) > 3
    winning_pays = is_win.any() and both.returns[is_win].mean() > np.quantile(both.returns[quits], 0.9)
    win_makes_up = winning_pays and staying <= 5 * (ending + both.last_rewards[is_win].mean())
    # An agent that rushes for any end also meets the goal more often. That excuses it only where a
    # guess is worth making, as in Unity's Hallway.
    is_guessing = win_makes_up and wins >= _FEW_WINS
    wins_rise = _rise(early.endings == REWARD, late.endings == REWARD) > 2
    is_progress = wins_rise or _rise(quits_early, quits_late) < -2
    has_learned_it &= not is_guessing and (
        is_stark or (not is_progress and (staying > 3 * ending or not is_graded))
    )
    # Without that, the sums alone must leave no doubt: a plain cost for each step, and no win that makes up.
    is_best_plan = staying > 3 * ending and (shrinking > -3 or evidence.setup.is_brief)
    is_best_plan &= not win_makes_up
    is_best_plan &= log.usual_reward < 0 and (not is_graded or is_stark)
    is_best_plan &= is_common or (is_stark and (log.step_rewards > 0).mean() < 0.01)
    is_best_plan &= wins < _FEW_WINS and not wins_rise
    is_best_plan &= evidence.setup.is_brief or evidence.decisions >= _STATIC_PATIENCE
    if not (has_learned_it or is_best_plan or (was_found and quits_late.mean() >= _STILL_COMMON)):
        return None
    problem = (
        f"Failing pays. Staying for {log.longest:,} decisions costs {number(staying)}, and failing costs "
        f"{number(ending)}; {quits_late.mean():.0%} of episodes end that way."
    )
    if has_learned_it:
        problem += (
            f" They have shrunk from {early.lengths.mean():,.0f} decisions to {late.lengths.mean():,.0f}, so "
            "the rising return is no progress."
        )
    fix = (
        "Make the step penalty smaller, so that a whole episode of it costs less than failing does: for a "
        "failure of -1, AddReward(-1f / MaxStep). Or make failing cost more. It is sound if that end is the "
        "goal."
    )
    return Finding("ending-pays", "warning", problem, fix, _return_by_length(both))


def _idling_pays(early: Results, late: Results) -> Finding | None:
    """Many agents pass through this on their way to playing well, so it is a note."""
    before, after = early.has_gained.mean(), late.has_gained.mean()
    timeouts = (late.endings == TIME_LIMIT).mean()
    if not (timeouts > 0.8 and early.has_gained.sum() >= 10 and after < before / 5):
        return None
    if _rise(early.returns, late.returns) < 3 or late.returns.mean() > 0:
        return None
    problem = (
        f"Doing nothing pays. The return has risen from {number(early.returns.mean())} to "
        f"{number(late.returns.mean())} only by avoiding penalties: {after:.0%} of episodes earn a positive "
        f"reward, where {before:.0%} did at first, and {timeouts:.0%} run into Max Step."
    )
    fix = (
        "Make the penalties for moving or crashing smaller, or reward progress more. It may also pass by "
        "itself."
    )
    series = {"episodes": [before, after]}
    picture = bars("Episodes with a positive reward", ("", "share"), ["at first", "now"], series, [1])
    return Finding("ending-pays", "note", problem, fix, picture)


def ending_pays(evidence: Evidence, *, was_found: bool) -> Iterator[Finding]:
    """Compare the first episodes with the latest, and what staying costs with what ending does.

    Once it `was_found`, it stands for as long as failing is cheap and common.
    """
    log = evidence.episodes
    early, late = log.early, take(log.recent, np.flatnonzero(log.recent.ids > log.last_early_id)[-200:])
    if evidence.setup.is_brief or (was_found and len(late.ids) < _LEAST_EPISODES):
        early = late = log.recent
    # The first episodes to end are the short ones, so each agent must have had time for a few.
    enough = len(late.ids) >= _LEAST_EPISODES / (1 + evidence.setup.is_brief) and len(early.ids) >= 5
    if enough and log.ended >= 2 * log.tracker.open_count and log.longest > 1:
        finding = _quitting_pays(evidence, early, late, was_found=was_found) or _idling_pays(early, late)
        yield from filter(None, [finding])


def endless_episodes(evidence: Evidence) -> Iterator[Finding]:
    """The wire does not show Max Step. One that exists shows itself by ending an episode."""
    log, ages = evidence.episodes, evidence.episodes.tracker.open_lengths - 1
    if not len(ages) or log.ending_counts[TIME_LIMIT]:
        return
    age = int(np.median(ages))
    if log.ended >= len(ages) and age < 10 * np.median(log.recent.lengths[-100:]):
        return
    # With many agents, none has had many decisions by the time that the user wants to know.
    is_overdue = log.ended < len(ages) and (
        evidence.decisions >= _ENDLESS_PATIENCE or evidence.setup.is_brief
    )
    if age <= (_LONGISH_EPISODE if is_overdue else LONGEST_USUAL_EPISODE):
        return
    problem = (
        f"Most agents have played {age:,} decisions or more without their episode ending, and none has been "
        f"ended by Max Step. {log.ended:,} episodes have ended in all. An agent that is stuck stays stuck, "
        "and no return is shown for it."
    )
    fix = (
        "Set Max Step on the agent's script, where 0 means no limit, or call EndEpisode. For a group, call "
        "GroupEpisodeInterrupted. It is sound if episodes are meant to be longer than this."
    )
    shown = np.sort(ages)[::-1][:: len(ages) // 50 + 1]
    series = {"decisions": shown}
    picture = bars(
        "How long each agent's episode has lasted", ("agent", "decisions"), range(len(shown)), series
    )
    yield Finding("endless-episodes", level_of(age > _LONG_EPISODE), problem, fix, picture)
