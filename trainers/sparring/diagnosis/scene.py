"""The diagnosis of a whole scene: that of each behavior, and of the teams among them."""

from __future__ import annotations

from collections.abc import Mapping

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.checks.teams import TeamResults
from sparring.diagnosis.symptom import Symptom
from sparring_bridge import Tick

_TEAM_PATIENCE = 16_000  # decisions, since a team may appear late


class SceneDiagnosis:
    """The caller adds each behavior, and gives it its steps after `observe` has seen their tick."""

    def __init__(self) -> None:
        self.behaviors: dict[str, BehaviorDiagnosis] = {}
        self._teams = TeamResults()

    def observe(self, tick: Tick) -> None:
        """Take what a tick says beyond one behavior's steps."""
        if tick.abandoned or tick.dropped or tick.disconnected:
            for name, behavior in self.behaviors.items():
                for agents in tick.abandoned_by(name):
                    behavior.evidence.abandon(agents)
                if tick.disconnected:
                    behavior.evidence.expect_changes()
        for key in tick.steps:
            if key not in self._teams.keys:
                self._teams.meet(key)
        if self._teams.has_several:
            usual = {name: each.evidence.episodes.usual_reward for name, each in self.behaviors.items()}
            self._teams.add(tick.steps, usual)

    def symptoms(
        self, name: str, self_play: Mapping[str, bool] | None = None, *, is_over: bool = False
    ) -> list[Symptom]:
        """Return one behavior's symptoms. `self_play` says which behaviors have it, if that is known."""
        behavior = self.behaviors[name]
        has_waited = is_over or behavior.evidence.decisions >= _TEAM_PATIENCE
        return [*behavior.symptoms(), *self._teams.symptoms(name, self_play, has_waited=has_waited)]
