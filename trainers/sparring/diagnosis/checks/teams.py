"""`teams`: results that name no winner, and self-play that does not fit the scene."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from sparring.diagnosis.evidence.episodes import PENALTY, REWARD
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of, listed
from sparring.metrics.matches import Ended, Matches
from sparring_bridge import BehaviorKey
from sparring_bridge.core.findings import Finding

_LEAST_RESULTS, _ENOUGH_RESULTS, _RARE = 50, 200, 0.02
_PATIENCE = 16_000  # decisions, since a team may appear late


class TeamResults:
    """Follows the whole scene, since a team can have several behaviors, and a behavior several teams."""

    def __init__(self) -> None:
        self._keys: set[BehaviorKey] = set()
        self._teams: list[int] = []
        self._matches = Matches()
        self._scores: Counter[float] = Counter()

    def meet(self, keys: Collection[BehaviorKey]) -> None:
        """Take the behaviors and teams of one message."""
        if not self._keys.issuperset(keys):
            self._keys.update(keys)
            self._teams = sorted({key.team for key in self._keys})

    def add(self, ended: Ended) -> None:
        """Take the episodes that one message ended, until it is clear that matches are won and lost."""
        if len(self._teams) > 1 and min(self._scores[0], self._scores[1]) < _ENOUGH_RESULTS:
            self._scores.update(each.score for each in self._matches.add(ended) if not each.is_timeout)

    def findings(
        self, name: str, evidence: Evidence, *, is_zero_sum: bool, is_finished: bool = False
    ) -> Iterator[Finding]:
        """Judge the teams of one behavior."""
        teams, has_self_play = self._teams, evidence.setup.has_self_play
        wins, draws, losses = counts = [self._scores[each] for each in (1, 0.5, 0)]
        picture = bars(
            "How matches ended for a side", ("", "results"), ["won", "drawn", "lost"], {"results": counts}
        )
        if len(teams) < 2:
            if has_self_play and teams and (is_finished or evidence.decisions >= _PATIENCE):
                problem = f"It has self_play, but every agent is in team {teams[0]}, so it has no opponent."
                fix = "Give the opposing agents another Team Id in Behavior Parameters, or remove self_play."
                yield Finding("teams", "warning", problem, fix)
            return
        rewarded, penalized = evidence.episodes.ending_counts[[REWARD, PENALTY]].tolist()
        # Without self-play, teams that end apart or that win together need not be opponents at all.
        results = rewarded + penalized if has_self_play else min(penalized, draws) * (draws > 4 * losses)
        results = min(results, sum(counts), _ENOUGH_RESULTS / _RARE)
        if results >= _LEAST_RESULTS and min(wins, losses) < _RARE * results and not is_zero_sum:
            problem = (
                f"No side ever {'wins' if wins <= losses else 'loses'}: {wins:,} of the teams' episodes were "
                f"won, {draws:,} drawn and {losses:,} lost. The higher last reward wins a match."
            )
            fix = (
                "Give the winner SetReward(1) and the loser SetReward(-1), both before either's EndEpisode; "
                "for groups, SetGroupReward. If the agents work together, give them one Team Id."
            )
            yield Finding("teams", "warning", problem, fix, picture)
        elif is_zero_sum and not (has_self_play or evidence.setup.traits.finds_opponents):
            problem = (
                f"Teams {listed(teams)} play against each other: when one wins, another loses. Without "
                "self-play the return says nothing of skill, and the agent may forget how to beat what it "
                "met earlier."
            )
            fix = "Train with trainer_type: auto, which turns self-play on by itself."
            if evidence.setup.is_brief:
                fix = "With no config there is nothing to do: auto turns self-play on by itself."
            elif evidence.setup.traits.is_extensible:
                fix += " Or add a self_play block to the config, as with --set self_play.window=10."
            is_sure = sum(key.name == name for key in self._keys) > 1 and not evidence.setup.is_brief
            yield Finding("teams", level_of(is_sure), problem, fix, picture)
