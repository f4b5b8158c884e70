"""`teams`: results that name no winner, and self-play that does not fit the scene."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np

from sparring.diagnosis.symptom import Picture, Symptom, bars, level_of, listed
from sparring_bridge import BehaviorKey, Steps

_CODE = "teams"
_LEAST_RESULTS, _LEAST_MESSAGES = 50, 20
_STANDS_OUT = 5  # times a step's usual reward
_Tally = dict[int, tuple[int, int, int]]
"""By team: how many episodes one message ended, and how many of them were wins and losses."""


def _is_opposed(tally: _Tally) -> bool:
    """Whether each team won just as often as the others lost."""
    all_ended, _, all_losses = map(sum, zip(*tally.values(), strict=True))
    return len(tally) > 1 and all(
        wins * (all_ended - ended) == (all_losses - losses) * ended for ended, wins, losses in tally.values()
    )


class TeamResults:
    """Follows the whole scene, since a team can have several behaviors, and a behavior several teams."""

    def __init__(self) -> None:
        self.keys: set[BehaviorKey] = set()
        self.has_several = False
        self._tallies: deque[_Tally] = deque(maxlen=300)

    def meet(self, key: BehaviorKey) -> None:
        """Note a team of a behavior."""
        self.keys.add(key)
        self.has_several = len({each.team for each in self.keys}) > 1

    def add(self, message: Mapping[BehaviorKey, Steps], usual_rewards: Mapping[str, float]) -> None:
        """Take one message. As for the ELO, the last reward's sign decides, and a time limit is a draw."""
        tally: _Tally = {}
        for key, steps in message.items():
            if np.count_nonzero(steps.done) and (ends := steps.done & ~steps.interrupted).any():
                lasts = (steps.rewards + steps.group_rewards)[ends]
                least = _STANDS_OUT * abs(usual_rewards.get(key.name, 0))
                ended, wins, losses = tally.get(key.team, (0, 0, 0))
                wins, losses = wins + int((lasts > 0).sum()), losses + int((lasts < -least).sum())
                tally[key.team] = ended + len(lasts), wins, losses
        if any(wins or losses for _, wins, losses in tally.values()):
            self._tallies.append(tally)

    def _picture(self) -> Picture:
        teams = sorted({key.team for key in self.keys})
        series = {
            name: [sum(tally[team][place] for tally in self._tallies if team in tally) for team in teams]
            for place, name in ((1, "wins"), (2, "losses"))
        }
        return bars("Recent results", ("", "episodes"), [f"team {team}" for team in teams], series)

    def symptoms(
        self, name: str, self_play: Mapping[str, bool] | None, *, has_waited: bool
    ) -> Iterator[Symptom]:
        """`self_play` says which behaviors have it, if that is known."""
        own = sorted(key.team for key in self.keys if key.name == name)
        has_self_play = bool(self_play and self_play.get(name))
        if has_self_play and not self.has_several and has_waited:
            problem = (
                f"It has self_play, but every agent is in team {own[0]}, so it has no opponent to be swapped."
            )
            fix = "Give the opposing agents another Team Id in Behavior Parameters, or remove self_play."
            picture = bars(
                "Behaviors in each team", ("", "behaviors"), own, {"behaviors": [len(self.keys)]}, [0]
            )
            yield Symptom(_CODE, "warning", problem, fix, picture)
        results = np.array([each for tally in self._tallies for team, each in tally.items()]).reshape(-1, 3)
        _, wins, losses = results.sum(axis=0).tolist()
        is_involved = any(team in tally for tally in self._tallies for team in own)
        if wins + losses < _LEAST_RESULTS or len(self._tallies) < _LEAST_MESSAGES or not is_involved:
            return
        is_joint = np.mean([len(tally) > 1 for tally in self._tallies]) > 0.8
        if (wins < 0.02 * losses and (is_joint or has_self_play)) or (losses < 0.02 * wins and has_self_play):
            problem = (
                f"No side ever {'wins' if wins < losses else 'loses'}: of the teams' recent episodes, "
                f"{wins:,} ended on a positive reward and {losses:,} on a negative one. The last reward is "
                "what decides a match."
            )
            fix = (
                "Give the winner SetReward(1) and the loser SetReward(-1), both before either's EndEpisode; "
                "for groups, SetGroupReward. If the agents work together, give them one Team Id."
            )
            yield Symptom(_CODE, "warning", problem, fix, self._picture())
        elif not has_self_play and np.mean(list(map(_is_opposed, self._tallies))) > 0.8:
            teams = listed(sorted({key.team for key in self.keys}))
            problem = (
                f"Teams {teams} play against each other: when one wins, another loses. Without self-play the "
                "return says nothing of skill, and the agent may forget how to beat what it met earlier."
            )
            fix = "Add a self_play block to this behavior's config, as with --set self_play.window=10."
            yield Symptom(
                _CODE, level_of(self_play is not None and len(own) > 1), problem, fix, self._picture()
            )
