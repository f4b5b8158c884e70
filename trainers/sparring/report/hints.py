"""The line below each chart, which says what a healthy one looks like."""

from __future__ import annotations

from fnmatch import fnmatchcase

_SCHEDULE = "A setting, not a result: it is level, or falls as its schedule says."
_GAME_STAT = "One of the game's own stats. It should move the way that better play would move it."
# By title. The first pattern that fits counts.
_HINTS = {
    "Return": "All the reward of one episode. Healthy: it climbs, with bumps, and then levels off.",
    "Return by time": "The same, by the clock. The curve that gets high soonest costs you the least waiting.",
    "Steps per second": "Healthy: about level. If it keeps sinking, the game may be piling up objects.",
    "Lesson of *": (
        "Healthy: stairs that reach the last lesson. One very long stair is a threshold out of reach."
    ),
    "How episodes end": (
        "Healthy: the ending that you want takes over, be it a reward or lasting to the limit."
    ),
    "Environment/Recent Return": "The return of the latest 100 episodes. Healthy: it climbs, and levels off.",
    "Environment/Reward per Step": "The score until an episode has ended. Healthy: it climbs.",
    "Environment/Group Cumulative Reward": "The team's return. Healthy: it climbs, and then levels off.",
    "Environment/Episode Length": "Healthy: it falls if the aim is to finish, and rises if it is to survive.",
    "Environment/Ended by Time Limit": (
        "Healthy: it falls if there is a goal to reach, and rises if the aim is to last."
    ),
    "Environment/Ended on a Reward": "Healthy: it rises toward 1, if success ends an episode.",
    "Environment/Ended on a Penalty": "Healthy: it falls. If it rises with the return, failing early pays.",
    "Environment/Bad Frames": "Healthy: none. These frames held NaN or wild values, and were left out.",
    "Self-play/ELO": (
        "Its rating against its earlier selves. Healthy: a steady climb, even if the return is flat."
    ),
    "Self-play/*": "Healthy: wins and losses stay about even, as each side meets a recent copy of the other.",
    "Genetic/Generation": "Healthy: it rises steadily. It slows as episodes get longer.",
    "Genetic/Mean Fitness": "Healthy: it climbs, and stays below the best, since most mutations do harm.",
    "Genetic/*": "Healthy: it climbs in jumps, with level stretches between them.",
    "Policy/Entropy": (
        "How random its actions are. Healthy: a slow fall. A sudden drop means it stopped exploring."
    ),
    "Policy/Approx KL": (
        "How far one update moves the policy. Healthy: small and steady, with no tall spikes."
    ),
    "Policy/Clip Fraction": (
        "Healthy: below about 0.3. Near 0 from the start, updates are too small to learn."
    ),
    "Policy/Explained Variance": "How well it foresees its rewards. Healthy: it rises above 0, toward 1.",
    "Policy/*Gradient Norm": "Healthy: it stays within one order of size, and does not keep growing.",
    "Policy/*Entropy Coeff": "How much it is paid for exploring. Healthy: it falls, and then settles.",
    "Policy/Learning Rate": _SCHEDULE,
    "Policy/Epsilon": _SCHEDULE,
    "Policy/Beta": _SCHEDULE,
    "Policy/Exploration": (
        "The chance of a random choice. Healthy: it falls to its floor well before the end."
    ),
    "Policy/States": (
        "The rows of its table. Healthy: it levels off. If not, there are too many states to learn."
    ),
    "Policy/Steps per Update": "Game steps for each step of learning. Any value is healthy: auto chooses it.",
    "Policy/Reward Rarity": "Healthy: it falls from 1 toward 0, as good rewards become common.",
    "Policy/Extrinsic Reward": "The return as the learner counts it. Healthy: it follows the return.",
    "Policy/Extrinsic * Estimate": "The reward that it expects from here on. Healthy: it follows the return.",
    "Policy/GAIL Expert Estimate": (
        "How real the recordings look. Healthy: it nears 0.5 as the agent gets like them."
    ),
    "Policy/GAIL Policy Estimate": (
        "How much the agent passes for the recordings. Healthy: it rises toward 0.5."
    ),
    "Policy/Gail Reward per Step": (
        "Healthy: it dips at first, and recovers as the agent gets like the recordings."
    ),
    "Policy/GAIL *": "It keeps the judge of imitation in check. Healthy: it settles.",
    "Policy/* Reward*": (
        "A bonus beside the game's reward. Healthy: one for novelty fades as the game gets familiar."
    ),
    "Policy/* Estimate": (
        "The bonus that it expects from here on. Healthy: it follows that bonus, and settles."
    ),
    "Losses/Policy Loss": (
        "It says little about progress. Healthy: it wobbles or drifts, and does not explode."
    ),
    "Losses/Value Loss": "Healthy: it grows while the return climbs, and then falls or settles.",
    "Losses/Q? Loss": "Healthy: it grows while the return climbs, and then falls or settles.",
    "Losses/Baseline Loss": "Healthy: it grows while the team's return climbs, and then falls or settles.",
    "Losses/GAIL Loss": "Healthy: it stays well above 0. At 0 the agent is never taken for the recordings.",
    "Losses/*": "Healthy: it falls, and then settles. It should not keep growing.",
    "Policy/*": "One of the trainer's own figures. Healthy: it changes smoothly, and settles.",
}


def hint_for(title: str) -> str:
    """Return the line for a chart."""
    return next((hint for pattern, hint in _HINTS.items() if fnmatchcase(title, pattern)), _GAME_STAT)
