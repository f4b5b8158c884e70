"""Self-play: which team learns, who plays for the others, and the ratings that their matches earn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sparring.metrics.history import Sample
from sparring.metrics.matches import Ended, Matches
from sparring.networks.state import part_of
from sparring.run.callback import Callback
from sparring.run.summary import ELO, Summary
from sparring.run.trainer import BehaviorTrainer
from sparring.self_play.opponent_pool import OpponentPool, rate
from sparring_bridge import BehaviorKey, Tick

_RESULTS = {1.0: "Wins", 0.5: "Draws", 0.0: "Losses"}


class SelfPlay(Callback):
    """Teams go by their id, so a team can have several behaviors, and a behavior several teams."""

    def __init__(self) -> None:
        self._pools: dict[BehaviorTrainer, OpponentPool] = {}
        self._members: dict[BehaviorKey, BehaviorTrainer] = {}
        self._matches = Matches()
        self._learning_team: int | None = None
        self._has_steps = False

    def on_behaviors(self, trainers: Sequence[BehaviorTrainer]) -> None:
        """Give each behavior that has `self_play` its pool of opponents."""
        for trainer in trainers:
            if not (settings := trainer.settings.self_play):
                continue
            pool = OpponentPool(settings, trainer.new_policy, trainer.new_rng())
            self._pools[trainer] = trainer.saved_parts["opponents"] = pool
            if (start := trainer.resumed_from) and (saved := part_of(start.arrays, "opponents")):
                pool.load_state(saved)
            elif start:
                pool.team_step = trainer.step
                pool.rating = pool.rating if start.header.elo is None else start.header.elo
            trainer.score.set("ELO", Sample.of_rating(pool.rating))

    def on_message(self, tick: Tick) -> None:
        """Choose who plays for each team that is not learning."""
        self._has_steps = bool(tick.steps)
        for trainer, own in self._pools.items():
            for agents in tick.abandoned_by(trainer.name):
                for ghost in own.ghosts.values():
                    ghost.abandon(agents)
        for key, steps in tick.steps.items():
            trainer = self.run.behaviors[key.name]
            if (pool := self._pools.get(trainer)) is None:
                continue
            if key not in self._members:
                self._add_member(key, trainer, pool)
            if key.team != self._learning_team:
                trainer.ghosts[key.team] = pool.ghost(key.team, steps.decision_count, trainer.acting_policy)

    def _add_member(self, key: BehaviorKey, trainer: BehaviorTrainer, pool: OpponentPool) -> None:
        trainer.score.ranks_models = trainer in self._members.values()
        self._members[key] = trainer
        if self._learning_team is None:
            self._learning_team = key.team if pool.learning_team is None else pool.learning_team
        pool.learning_team = self._learning_team
        self._note_turns()

    def on_step(self, ended: Ended) -> None:
        """Rate the matches that have ended, keep snapshots, and pass the turn on."""
        if not (self._pools and self._has_steps):
            return
        for key, score, _, is_timeout in self._matches.add(ended):
            if trainer := self._members.get(key):
                for result, name in _RESULTS.items():
                    trainer.summary.add(f"Self-play/Team {key.team} {name}", score == result)
                if key.team == self._learning_team and trainer.is_learning and not is_timeout:
                    rate(self._pools[trainer], self._pools.values(), score)
                    trainer.summary.set(ELO, self._pools[trainer].rating)
        for trainer, pool in self._pools.items():
            if ended:
                trainer.score.set("ELO", Sample.of_rating(pool.rating))
            pool.save_snapshot(trainer.acting_policy, trainer.step)
        self._change_team_if_due()

    def _change_team_if_due(self) -> None:
        """After `team_change` steps the next team learns, in new episodes."""
        learners = {key: trainer for key, trainer in self._members.items() if trainer.is_learning}
        current = [(t, self._pools[t]) for key, t in learners.items() if key.team == self._learning_team]
        waiting = sorted({key.team for key in learners} - {self._learning_team})
        is_due = not current or any(t.step - p.team_step >= p.settings.team_change for t, p in current)
        if is_due and waiting and self._learning_team is not None:
            team = self._learning_team = next((t for t in waiting if t > self._learning_team), waiting[0])
            for trainer, pool in self._pools.items():
                pool.change_team(team, trainer.step)
                trainer.ghosts.pop(team, None)
            self._matches = Matches()
            self._note_turns()
            self.run.environment.reset()

    def on_summary(self, trainer: BehaviorTrainer, summary: Summary) -> None:
        """Bring the verdict up to date."""
        self._note_turns()

    def _note_turns(self) -> None:
        """Until each team has had a whole turn, the ELO is against an opponent that has hardly learned."""
        teams, reason = Counter(self._members.values()), ""
        if len({key.team for key in self._members}) > 1:
            turns = {trainer: self._pools[trainer].settings.team_change for trainer in teams}
            if lacking := [each for each in teams if each.step < teams[each] * turns[each]]:
                reason = (
                    "Not every team has had its turn to learn yet. The teams take turns of "
                    f"{turns[lacking[0]]:,} steps, which is team_change."
                )
        for trainer in teams:
            trainer.score.reasons_to_wait["self-play"] = reason
