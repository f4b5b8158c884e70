"""Whose turn it is to learn, among all behaviors that have `self_play`."""

from __future__ import annotations

from collections import defaultdict

from sparring.policies.base import Decider
from sparring.rollout.episodes import EpisodeTracker
from sparring.run.trainer import BehaviorTrainer
from sparring.self_play.opponents import ELO, RESULTS, OpponentPool, match_results, rate
from sparring_bridge import BehaviorKey, Environment, Steps


class GhostController:
    """Teams go by their id, so that one can have several behaviors, and one behavior several teams."""

    def __init__(self) -> None:
        self._members: dict[BehaviorKey, tuple[BehaviorTrainer, OpponentPool]] = {}
        self._trackers: dict[BehaviorKey, EpisodeTracker] = defaultdict(EpisodeTracker)
        self._learning_team: int | None = None

    def _everyone(self) -> dict[BehaviorTrainer, OpponentPool]:
        return dict(self._members.values())

    def ghost(self, key: BehaviorKey, behavior: BehaviorTrainer, steps: Steps) -> Decider | None:
        """Return who answers these entries, if their team is resting."""
        if (opponents := behavior.opponents) is None:
            return None
        if key not in self._members:
            self._members[key] = behavior, opponents
            if self._learning_team is None:
                self._learning_team = key.team if opponents.learning_team is None else opponents.learning_team
            opponents.learning_team = self._learning_team
        if key.team == self._learning_team:
            return None
        return opponents.ghost(key.team, steps.decision_count, behavior.acting)

    def is_resting(self, key: BehaviorKey) -> bool:
        """Whether a key's steps are an opponent's, which nothing learns from."""
        return key in self._members and key.team != self._learning_team

    def score(self, key: BehaviorKey, steps: Steps) -> None:
        """Count the matches that these entries end."""
        if key not in self._members:
            return
        behavior, opponents = self._members[key]
        for score, is_cut in match_results(self._trackers[key], steps):
            for result, name in RESULTS.items():
                behavior.summary.add(f"Self-play/Team {key.team} {name}", score == result)
            if key.team == self._learning_team and behavior.is_learning and not is_cut:
                rate(opponents, self._everyone().values(), score)
                behavior.summary.set(ELO, opponents.rating)

    def advance(self, environment: Environment) -> None:
        """Save opponents, and after `team_change` steps let the next team learn, in new episodes."""
        if not self._members:
            return
        for behavior, opponents in self._everyone().items():
            opponents.remember(behavior.acting, behavior.step)
        learners = {key: pair for key, pair in self._members.items() if pair[0].is_learning}
        current = [pair for key, pair in learners.items() if key.team == self._learning_team]
        waiting = sorted({key.team for key in learners} - {self._learning_team})
        is_due = not current or any(b.step - r.team_step >= r.settings.team_change for b, r in current)
        if is_due and waiting and self._learning_team is not None:
            team = self._learning_team = next((t for t in waiting if t > self._learning_team), waiting[0])
            for behavior, opponents in self._everyone().items():
                opponents.begin_turn(team, behavior.step)
            environment.reset()

    def abandon(self, source: int) -> None:
        """Forget the open matches of one environment."""
        for tracker in self._trackers.values():
            tracker.abandon(source)
        for opponents in self._everyone().values():
            for ghost in opponents.ghosts.values():
                ghost.abandon(source)
