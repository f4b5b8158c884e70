"""Noticing that agents play against each other, and self-play with no config."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from sparring.checkpoints.earlier_policies import at_random
from sparring.metrics.history import Sample
from sparring.metrics.matches import Ended, Matches, ZeroSumTest
from sparring.metrics.rating import ANCHOR_ELO
from sparring.metrics.recent_return import MOST_EPISODES
from sparring.networks.state import part_of
from sparring.policies.base import Policy
from sparring.rollout.episodes import EpisodeTracker
from sparring.run.callback import Callback, Change
from sparring.run.summary import ELO, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring.self_play.league import RANDOM, League, is_at_peak
from sparring_bridge import BehaviorKey, Tick

log = logging.getLogger(__name__)

_PART = "league"
_FEWEST_MATCHES = 16  # in a round
_FEW_MOVES = 2  # a match that is so short is most likely one of guessing


class LeaguePlay(Callback):
    """Plays rounds. In every other one, all teams but one are played by an earlier generation.

    Unity does not say who plays whom, so a whole team has one player. All teams' steps are learned from.
    """

    def __init__(self) -> None:
        self._test, self._league, self._matches = ZeroSumTest(), League(), Matches(by_points=True)
        self._longest = 0
        self._keys: set[BehaviorKey] = set()
        self._members: dict[BehaviorTrainer, Policy] = {}  # each with the policy that plays its earlier ones
        self._team, self._opponent = 0, RANDOM  # the team of the learning policy
        self._is_rated = False  # whether the opponent plays in this round
        self._first_serials: dict[EpisodeTracker, int] = {}  # of the episodes that began in this round
        self._scores: list[float] = []
        self._by_team: dict[int, list[float]] = {}  # those of the earlier rounds against this opponent

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Carry on with the league of a resumed behavior."""
        for trainer in trainers:
            saved = part_of(trainer.resumed_from.arrays, _PART) if trainer.resumed_from else {}
            if saved and _can_join(trainer):
                if not self._members:
                    self._league.load_state(saved)
                self._join(trainer)
                self._rate()

    def on_message(self, tick: Tick) -> None:
        """Note its teams."""
        self._keys.update(tick.steps)

    def on_step(self, ended: Ended) -> None:
        """Look for returns that cancel out, count matches, and go on to the next round."""
        if ended and (not self._test.is_over or self._may_yet_compete()):
            self._longest = max(self._longest, *(p.lengths.max() for each in ended.values() for p in each))
            self._test = ZeroSumTest() if self._test.is_over else self._test
            if names := self._test.add(ended):
                self._meet([self.run.behaviors[name] for name in sorted(names)])
        if not self._members:
            return
        for result in self._matches.add(ended):
            trainer = self.run.behaviors[result.key.name]
            is_fresh = result.serial >= self._first_serials.get(trainer.tracker, 0)
            if is_fresh and trainer in self._members and result.key.team == self._team:
                self._scores.append(result.score)
        # Each agent gets to play a whole match, or only the short ones would count.
        agents = sum(trainer.tracker.open_count for trainer in self._members)
        if len(self._scores) >= max(_FEWEST_MATCHES, agents // 2) or self._team not in self._teams():
            self._next_round()

    def _teams(self) -> set[int]:
        return {key.team for key in self._keys if self.run.behaviors.get(key.name) in self._members}

    def _may_yet_compete(self) -> bool:
        """One side may win every early match, which shows nothing."""
        has_teams = len({key.team for key in self._keys}) > 1
        return has_teams and not any(each.score.history.is_zero_sum for each in self.run.behaviors.values())

    def _meet(self, rivals: Sequence[BehaviorTrainer]) -> None:
        for trainer in rivals:
            trainer.score.history.is_zero_sum = True
        newcomers = [each for each in rivals if _can_join(each) and each not in self._members]
        names = {each.name for each in (*newcomers, *self._members)}
        teams = sorted({key.team for key in self._keys if key.name in names})
        if newcomers and len(teams) > 1:
            log.info(
                "Teams %s play against each other, so self-play is on: each side also meets earlier versions "
                "of the other. Follow the ELO, a rating in which random play has %.0f, and not the return.",
                *(" and ".join(map(str, teams)), ANCHOR_ELO),
            )
            if not self._members and self._longest <= _FEW_MOVES:
                self._league.cycling = "presumed"
            for trainer in newcomers:
                self._join(trainer)
            self._rate()

    def _join(self, trainer: BehaviorTrainer) -> None:
        if not self._members:
            self._rng = trainer.new_rng()
        self._members[trainer], trainer.saved_parts[_PART] = trainer.new_policy(), self._league
        self._tell_learner(trainer)

    def _next_round(self) -> None:
        """An opponent is met in each team in turn, with a round among equals after each."""
        if self._is_rated:
            self._by_team[self._team] = self._scores
        teams, kept = sorted(self._teams()), next(iter(self._members)).earlier.states
        self._is_rated, self._scores = not self._is_rated and len(teams) > 1, []
        if self._is_rated and self._by_team.keys() >= set(teams):
            self._count_matches()
        if self._is_rated and not self._by_team:
            self._league.add_generation(max(kept, default=RANDOM))
            self._opponent = self._league.draw_opponent(kept, self._rng)
        self._team = next((team for team in teams if team not in self._by_team), min(teams, default=0))
        for trainer, policy in self._members.items():
            self._first_serials[trainer.tracker], trainer.stand_ins = trainer.tracker.begun, {}
            if self._is_rated:
                is_kept = self._opponent != RANDOM and trainer.earlier.states
                latest = trainer.acting_policy.state()
                state = trainer.earlier.nearest(self._opponent) if is_kept else at_random(latest)
                policy.load_state(
                    state | {name: latest[name] for name in latest if name.startswith("noise.")}
                )
                policy.version += 1  # so that Ray's workers get it at once
                trainer.stand_ins = {team: policy.exploration_policy for team in teams if team != self._team}

    def _count_matches(self) -> None:
        before = self._league.cycling
        self._league.add_matches(self._opponent, self._by_team)
        self._by_team = {}
        for trainer in self._members if self._league.cycling != before else ():
            self._tell_learner(trainer)
            if self._league.cycling == "shown":
                log.info(
                    "The moves of '%s' beat each other in a circle, so it keeps mixing them.", trainer.name
                )
                trainer.learner.forget_experience()  # or it would go on answering how they played then

    def _tell_learner(self, trainer: BehaviorTrainer) -> None:
        trainer.updater.wait()
        trainer.learner.set_competing(is_cycling=self._league.cycling != "no")

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Fit the ratings anew."""
        if trainer in self._members:
            self._rate()
            summary.set(ELO, trainer.score.elo or ANCHOR_ELO)

    def on_end(self, error: BaseException | None) -> None:
        """Count the latest rounds too."""
        if self._members:
            self._rate()

    def _rate(self) -> None:
        ratings = self._league.ratings()
        latest = Sample(float(ratings.values[-1]), ratings.error(-1) ** 2, 1)
        earlier = list(zip(self._league.generations[1:], ratings.values[1:].tolist(), strict=False))
        steps = max(1, sum(each.step for each in self.run.behaviors.values()))
        for trainer in self._members:
            curve = [(step * trainer.step / steps, rating) for step, rating in earlier]
            trainer.score.set_fitted(
                Sample(ANCHOR_ELO, 0, MOST_EPISODES), curve, latest, is_at_peak=is_at_peak(ratings)
            )

    def on_game_change(self, trainer: BehaviorTrainer, change: Change) -> None:
        """Look again, and rate anew."""
        self._test = ZeroSumTest()
        if trainer in self._members:
            self._league.forget_results()
            self._scores, self._by_team = [], {}
            self._rate()


def _can_join(trainer: BehaviorTrainer) -> bool:
    return trainer.learner.traits.finds_opponents and trainer.settings.self_play is None
