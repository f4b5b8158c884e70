"""Which team learns, among all behaviors that have `self_play`. The other teams are played by ghosts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Protocol

from sparring.policies.base import Policy
from sparring.rollout.episodes import EpisodeTracker
from sparring.self_play.opponents import ELO, RESULTS, OpponentPool, match_results, rate
from sparring_bridge import BehaviorKey, Environment, Steps
from sparring_bridge.core.steps import Agents


class Trainer(Protocol):
    """What self-play reads of a behavior's trainer."""

    step: int
    opponents: OpponentPool | None

    @property
    def is_learning(self) -> bool: ...  # noqa: D102
    @property
    def acting_policy(self) -> Policy: ...  # noqa: D102


class GhostController:
    """Teams go by their id, so a team can have several behaviors, and a behavior several teams."""

    def __init__(self) -> None:
        self._members: dict[BehaviorKey, tuple[Trainer, OpponentPool]] = {}
        self._pools: dict[Trainer, OpponentPool] = {}
        self._trackers: dict[BehaviorKey, EpisodeTracker] = defaultdict(EpisodeTracker)
        self._learning_team: int | None = None

    def ghost(self, key: BehaviorKey, trainer: Trainer, steps: Steps) -> Policy | None:
        """Return the fixed policy that answers these entries, unless their team is learning."""
        if (pool := trainer.opponents) is None:
            return None
        if key not in self._members:
            pool.plays_itself = trainer in self._pools
            self._members[key], self._pools[trainer] = (trainer, pool), pool
            if self._learning_team is None:
                self._learning_team = key.team if pool.learning_team is None else pool.learning_team
            pool.learning_team = self._learning_team
        return (
            pool.ghost(key.team, steps.decision_count, trainer.acting_policy) if self.is_ghost(key) else None
        )

    def is_ghost(self, key: BehaviorKey) -> bool:
        """Whether a key's steps are an opponent's, which nothing learns from."""
        return key in self._members and key.team != self._learning_team

    def record(self, key: BehaviorKey, steps: Steps) -> Iterator[tuple[str, float]]:
        """Rate the matches that these entries end. Yield their stats, by TensorBoard tag."""
        if key not in self._members:
            return
        trainer, pool = self._members[key]
        for score, is_timeout in match_results(self._trackers[key], steps):
            for result, name in RESULTS.items():
                yield f"Self-play/Team {key.team} {name}", score == result
            if key.team == self._learning_team and trainer.is_learning and not is_timeout:
                rate(pool, self._pools.values(), score)
                yield ELO, pool.rating

    def advance(self, environment: Environment) -> None:
        """Save snapshots, and after `team_change` steps let the next team learn, in new episodes."""
        if self._learning_team is None:
            return
        for trainer, pool in self._pools.items():
            pool.save_snapshot(trainer.acting_policy, trainer.step)
        learners = {key: pair for key, pair in self._members.items() if pair[0].is_learning}
        current = [pair for key, pair in learners.items() if key.team == self._learning_team]
        waiting = sorted({key.team for key in learners} - {self._learning_team})
        is_due = not current or any(t.step - p.team_step >= p.settings.team_change for t, p in current)
        if is_due and waiting:
            team = self._learning_team = next((t for t in waiting if t > self._learning_team), waiting[0])
            for trainer, pool in self._pools.items():
                pool.change_team(team, trainer.step)
            environment.reset()

    def abandon(self, behavior: str, agents: Agents) -> None:
        """Forget the open matches of some of a behavior's agents."""
        for key, (_, pool) in self._members.items():
            if key.name == behavior:
                self._trackers[key].abandon(agents)
                if ghost := pool.ghosts.get(key.team):
                    ghost.abandon(agents)
