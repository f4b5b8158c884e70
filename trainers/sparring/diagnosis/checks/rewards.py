"""`reward-scale`, `reward-after-end` and `rare-reward`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN, PENALTY, PLAIN, REWARD, TIME_LIMIT, EpisodeLog, Results
from sparring.diagnosis.evidence.resets import Openings
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.evidence.tables import take
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of
from sparring.metrics.verdict import number
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.findings import Finding

_HUGE_REWARD, _HUGE_USUAL_REWARD = 500, 50
_LEAST_LATE_REWARDS = 5
_WHOLE_REWARD = 0.75
_RARE_PATIENCE, _BRIEFLY_SURE = 80_000, 100  # decisions; episodes
_OUT_OF_REACH, _RARE = 0.002, 0.02  # shares of episodes


def reward_scale(evidence: Evidence) -> Iterator[Finding]:
    """Go by the third largest reward, since one or two may be glitches."""
    log, setup = evidence.episodes, evidence.setup
    largest = abs(float(log.largest_rewards[0]))
    sizes = np.abs(np.append(log.step_rewards, log.recent.last_rewards[-100:]))
    if not len(sizes):
        return
    excess = max(largest / _HUGE_REWARD, min(float(sizes.mean()), largest) / _HUGE_USUAL_REWARD)
    if excess < 1 or sizes.max() < largest / 100:  # or the game has been mended
        return
    problem = (
        f"Single rewards reach {number(float(log.largest_rewards[0]))}, and their mean size is "
        f"{number(sizes.mean())}. A network learns best from rewards between -1 and 1."
    )
    is_handled = setup.traits.scales_rewards or excess * setup.reward_strength < 1
    fix = (
        "Nothing to do: with these settings their size makes no difference."
        if is_handled
        else f"Divide every AddReward and SetReward by about {10 ** round(np.log10(largest)):,.0f}. "
        + setup.unless_auto
    )
    counts = np.histogram(sizes, [0, 1, 10, 100, 1000, np.inf])[0]
    labels = ["below 1", "1 to 10", "10 to 100", "100 to 1,000", "more"]
    picture = bars("The sizes of recent rewards", ("size", "rewards"), labels, {"rewards": counts}, [3, 4])
    yield Finding("reward-scale", level_of(not is_handled), problem, fix, picture)


def _late_rewards(
    steps: Floats, ended: Results, episodes: Openings, opening: Floats, controls: Bools
) -> Finding | None:
    """`opening` is a reward from the start of each episode. `controls` marks those that no event preceded."""
    steps = steps if len(steps) else np.zeros(1)
    is_after_event = episodes.previous_endings > TIME_LIMIT
    # The steps between a reset and the next decision rightly earn their usual rewards.
    is_large = np.abs(opening) > 2 * np.quantile(np.abs(steps[:: len(steps) // 500 + 1]), 0.9) + 1e-9
    for sign in 1, -1:
        is_late = is_large & (sign * opening > 0)
        if np.count_nonzero(is_late & is_after_event) < _LEAST_LATE_REWARDS:
            continue
        size, share = np.median(sign * opening[is_late]), is_late[is_after_event].mean()
        lasts = sign * ended.last_rewards[ended.endings != TIME_LIMIT]
        within, at_end = ((each > 0.7 * size).sum() / max(len(each), 1) for each in (sign * steps, lasts))
        if 10 * within > share or 2 * at_end > share or 3 * is_late[controls].sum() > share * controls.sum():
            continue
        problem = (
            f"A reward of about {number(sign * size)} arrives at the start of an episode, after {share:.0%} "
            f"of the calls of EndEpisode, and on {at_end:.0%} of last steps. So the action that earned it "
            "gets no credit."
        )
        fix = "Call AddReward or SetReward before EndEpisode, not after it. The same goes for a group's."
        labels, series = ["first step", "steps between", "last step"], {"share": [share, within, at_end]}
        title = f"Where a reward of about {number(sign * size)} arrives"
        return Finding(
            "reward-after-end", "warning", problem, fix, bars(title, ("", "share"), labels, series, [0])
        )
    return None


def _late_by_a_step(log: EpisodeLog, early: Openings, recent: Openings) -> Finding | None:
    """A first action may rightly earn a bonus, but then also where no episode ended before it.

    Once no recent episode is such a control, the first ones must have shown the same.
    """
    later_steps = log.step_rewards[~log.is_first_step]
    steps = later_steps if len(later_steps) else log.step_rewards

    def late_in(episodes: Openings) -> Finding | None:
        controls = episodes.previous_endings <= TIME_LIMIT
        return _late_rewards(steps, log.recent, episodes, episodes.first_rewards, controls)

    def has_controls(episodes: Openings) -> bool:
        controls = episodes.previous_endings <= TIME_LIMIT
        share = (episodes.first_rewards[~controls] != log.usual_reward).sum() / max((~controls).sum(), 1)
        return bool(controls.sum() >= 8 and share * controls.sum() >= _LEAST_LATE_REWARDS)

    is_testable = has_controls(recent) or (has_controls(early) and late_in(early))
    return late_in(recent) if is_testable else None


def reward_after_end(evidence: Evidence) -> Iterator[Finding]:
    """Unity sends such a reward with the next episode's first observation; if delayed, with its second."""
    log, episodes = evidence.episodes, evidence.resets.recent
    if min(int(np.sum(episodes.previous_endings > TIME_LIMIT)), log.ended) < _LEAST_LATE_REWARDS:
        return
    controls = episodes.previous_endings == TIME_LIMIT
    at_once = _late_rewards(log.step_rewards, log.recent, episodes, episodes.unearned, controls)
    yield from filter(None, [at_once or _late_by_a_step(log, evidence.resets.early, episodes)])


def has_graded_rewards(log: EpisodeLog) -> bool:
    """Whether ordinary steps earn different amounts, as with a cost for distance, which can lead an agent."""
    differs = np.abs(log.step_rewards - log.usual_reward) > 0.01 * abs(log.usual_reward) + 1e-9
    return bool(differs.sum() > 0.25 * len(differs) and len(np.unique(log.step_rewards[differs][:200])) > 5)


def _successes(episodes: Results, log: EpisodeLog) -> Bools:
    """A success is a positive reward; or, where each step costs, an end that costs nothing more."""
    return episodes.has_gained | ((episodes.endings == PLAIN) & (log.usual_reward < 0))


def rare_reward(evidence: Evidence) -> Iterator[Finding]:
    """Warn if neither chance nor learning has found a success. A few are a note: they may be enough."""
    log, setup = evidence.episodes, evidence.setup
    if log.decisions < (1 if setup.is_brief else _RARE_PATIENCE) or has_graded_rewards(log):
        return
    if setup.imitates and not log.largest_rewards.any():
        return  # a game that is only to be copied needs no rewards
    episodes = take(log.recent, slice(-1000, None))
    count, successes = len(episodes.ids), int(_successes(episodes, log).sum())
    if successes > _RARE * count or len(log.gaining) > _RARE * count or (count < 20 and log.gains):
        return
    # With nothing but penalties, the game may be to avoid them. It is if a step costs nothing.
    is_avoiding = log.largest_rewards.min() < 0 <= log.usual_reward and not log.gains
    if len(log.step_rewards) == 0 and len(np.unique(episodes.returns)) > 1:
        return  # each episode is one choice, and some choices cost less
    success = "earned a positive reward" if log.gains or not successes else "reached an end with no penalty"
    problem = f"{f'Only {successes}' if successes else 'None'} of the last {count:,} episodes {success}"
    if not count:
        problem = f"No positive reward was earned in {log.decisions:,} decisions"
    timeouts = (episodes.endings == TIME_LIMIT).sum() / max(count, 1)
    problem += f", and {timeouts:.0%} ran into Max Step." if timeouts >= 0.5 else "."
    problem += " An agent can only learn to repeat what has paid."
    fix = (
        "Play it yourself, to check that AddReward is reached. Then make success easier to stumble on: start "
        "nearer the goal and move away by lessons, or reward each bit of progress."
    )
    if setup.traits.is_extensible and not setup.imitates:
        fix += " A demonstration can show it the way, too."
    if is_avoiding:
        fix += " It is sound if the game is only about avoiding penalties."
    elif log.usual_reward <= -_WHOLE_REWARD and not log.gains:
        fix += " If the goal is only to end soon, it is the end that the agent has yet to find."
    elif setup.traits.searches and successes:
        fix = "Nothing to do yet: this trainer can search for it. Rewarding progress would speed it up."
    elif not setup.traits.searches:
        fix += " The trainer type auto searches for rare rewards by itself."
    is_sure = (
        not is_avoiding and successes <= _OUT_OF_REACH * count and not (setup.traits.searches and log.gains)
    )
    is_sure &= not _successes(log.early, log).sum() > _OUT_OF_REACH * len(log.early.ids)
    # Where a step costs as much as a win would pay, that cost is the score, and no positive reward is meant.
    is_sure &= log.usual_reward > -_WHOLE_REWARD
    is_sure &= not setup.is_brief or count >= _BRIEFLY_SURE
    series = {"episodes": np.bincount(episodes.endings, minlength=PLAIN + 1)[OPEN + 1 :]}
    labels = ["by time limit", "on a reward", "on a penalty", "on neither"]
    marked = [(PENALTY if is_avoiding else REWARD) - 1]
    picture = bars("How recent episodes ended", ("", "episodes"), labels, series, marked)
    yield Finding("rare-reward", level_of(is_sure), problem, fix, picture)
