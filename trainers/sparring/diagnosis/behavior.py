"""The diagnosis of one behavior, from nothing but its spec, its steps and the actions that answered them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from sparring.diagnosis.checks.action_effects import ActionEffects
from sparring.diagnosis.checks.blind_sensors import blind_sensors
from sparring.diagnosis.checks.constant_values import constant_values
from sparring.diagnosis.checks.dead_actions import dead_actions
from sparring.diagnosis.checks.endings import ending_pays, endless_episodes
from sparring.diagnosis.checks.hidden_state import LEAST_ROWS, hidden_state
from sparring.diagnosis.checks.missed_resets import missed_resets
from sparring.diagnosis.checks.rewards import rare_reward, reward_after_end, reward_scale
from sparring.diagnosis.checks.shared_resets import SharedResets
from sparring.diagnosis.checks.value_sizes import observation_scale, spikes
from sparring.diagnosis.checks.world_coordinates import world_coordinates
from sparring.diagnosis.evidence.episodes import EpisodeLog
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.setup import Setup
from sparring.rollout.episodes import EpisodeTracker
from sparring_bridge import Actions, BehaviorSpec, Steps
from sparring_bridge.core.findings import Finding

_SAMPLES_BETWEEN_FITS = 4


class BehaviorDiagnosis:
    """Call `add` for each message, after the tracker has had it, and `findings` now and then."""

    def __init__(
        self,
        spec: BehaviorSpec,
        setup: Setup,
        tracker: EpisodeTracker,
        longest: int = 0,
        earlier: Iterable[Finding] = (),
    ) -> None:
        """`longest` and `earlier` are an episode's length and the findings, before a resume or an edit."""
        self.evidence = Evidence(spec, setup, tracker, longest)
        self.effects = ActionEffects(spec.actions, self.evidence.features.width)
        self._shared_resets = SharedResets()
        self._scale: list[Finding] = []
        self._hidden_state: list[Finding] = []
        self._warned = {each.code: each for each in earlier if each.level == "warning"}
        self._samples = 0
        self.has_fitted_motion = False
        """Whether any sample has been long enough to show hidden state."""

    def add(self, steps: Steps, actions: Actions) -> None:
        """Take a message's entries, all finite, and their answer."""
        if self.evidence.add(steps, actions):
            self.digest()

    def digest(self, *, is_over: bool = False) -> None:
        """Study the messages that are waiting."""
        evidence = self.evidence
        evidence.is_over = is_over
        with np.errstate(all="ignore"):  # a game's values may be of any size
            if (sample := evidence.digest()) is None:
                return
            self._scale = list(observation_scale(evidence, sample))
            self.effects.add(sample, evidence.features.columns())
            self._shared_resets.add(evidence, sample)
            # A policy that has settled makes its own motion predictable, so the first samples show it best.
            if self._samples < 2 or (self._hidden_state and self._samples % _SAMPLES_BETWEEN_FITS == 0):
                self._hidden_state = list(hidden_state(evidence, sample, was_found=bool(self._hidden_state)))
                self.has_fitted_motion |= int(sample.follows.sum()) >= LEAST_ROWS
        self._samples += 1

    def begin_lesson(self) -> None:
        """Forget the rewards and the episodes. The scripts are as they were, so what they observe is kept."""
        self.digest()
        self.evidence.episodes = EpisodeLog(self.evidence.episodes.tracker, self.evidence.episodes.longest)

    def findings(self, *, is_zero_sum: bool = False) -> list[Finding]:
        """Return what the messages that have been digested show, causes and consequences alike."""
        evidence, warned = self.evidence, self._warned
        if evidence.sample is None:
            return []
        with np.errstate(all="ignore"):
            found = [
                *blind_sensors(evidence),
                *dead_actions(evidence, self.effects),
                *constant_values(evidence),
                *world_coordinates(evidence),
                *self._scale,
                *spikes(evidence),
                *self._hidden_state,
                *missed_resets(evidence, self.effects.controlled, warned.get("state-not-reset")),
                *self._shared_resets.findings(),
                *endless_episodes(evidence),
            ]
            if evidence.setup.traits.uses_rewards:
                found += [*reward_after_end(evidence), *reward_scale(evidence)]
            # Against an equal, an agent that plays well still earns nothing.
            if evidence.setup.traits.uses_rewards and not is_zero_sum:
                found += [*ending_pays(evidence, was_found="ending-pays" in warned), *rare_reward(evidence)]
        # What has been warned of once needs less evidence to stand.
        self._warned |= {each.code: each for each in found if each.level == "warning"}
        return found
