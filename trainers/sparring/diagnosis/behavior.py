"""The diagnosis of one behavior, from nothing but its spec, its steps and the actions that answered them."""

from __future__ import annotations

import numpy as np

from sparring.diagnosis.checks.action_effects import ActionEffects
from sparring.diagnosis.checks.blind_sensors import blind_sensors
from sparring.diagnosis.checks.constant_values import constant_values
from sparring.diagnosis.checks.dead_actions import dead_actions
from sparring.diagnosis.checks.endings import ending_pays, endless_episodes
from sparring.diagnosis.checks.hidden_state import LEAST_ROWS, hidden_state
from sparring.diagnosis.checks.missed_resets import MissedResets
from sparring.diagnosis.checks.rewards import rare_reward, reward_after_end, reward_scale
from sparring.diagnosis.checks.shared_resets import SharedResets
from sparring.diagnosis.checks.value_sizes import observation_scale, spikes
from sparring.diagnosis.checks.world_coordinates import world_coordinates
from sparring.diagnosis.evidence.sample import Sample
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.setup import Setup
from sparring.diagnosis.symptom import Symptom
from sparring_bridge import Actions, BehaviorSpec, Steps

_SAMPLES_BETWEEN_FITS = 4


class BehaviorDiagnosis:
    """Call `add` for each message, and `symptoms` now and then."""

    def __init__(self, spec: BehaviorSpec, setup: Setup) -> None:
        self.evidence = Evidence(spec, setup, self._study)
        self.effects = ActionEffects(spec.actions, self.evidence.features.width)
        self._missed_resets, self._shared_resets = MissedResets(), SharedResets()
        self._scale: list[Symptom] = []
        self._spikes: list[Symptom] = []
        self._hidden_state: list[Symptom] = []
        self._samples = 0
        self.has_fitted_motion = False
        """Whether any sample has been long enough to show hidden state."""

    def add(self, steps: Steps, actions: Actions) -> None:
        """Take a message's entries, all finite, and their answer."""
        if self.evidence.add(steps, actions):
            self.evidence.digest()

    def _study(self, sample: Sample) -> None:
        evidence = self.evidence
        with np.errstate(all="ignore"):  # a game's values may be of any size
            self._scale = list(observation_scale(evidence, sample))
            self._spikes = self._spikes or list(spikes(evidence, sample))
            self.effects.add(sample, evidence.features.columns())
            self._shared_resets.add(evidence, sample)
            # A policy that has settled makes its own motion predictable, so the first samples show it best.
            if self._samples < 2 or (self._hidden_state and self._samples % _SAMPLES_BETWEEN_FITS == 0):
                self._hidden_state = list(hidden_state(evidence, sample, was_found=bool(self._hidden_state)))
                self.has_fitted_motion |= int(sample.follows.sum()) >= LEAST_ROWS
        self._samples += 1

    def symptoms(self) -> list[Symptom]:
        """Return what the messages that have been digested show, causes and consequences alike."""
        evidence = self.evidence
        if evidence.sample is None:
            return []
        with np.errstate(all="ignore"):
            return [
                *blind_sensors(evidence),
                *dead_actions(evidence, self.effects),
                *constant_values(evidence),
                *world_coordinates(evidence),
                *self._scale,
                *self._spikes,
                *self._hidden_state,
                *self._missed_resets.symptoms(evidence, self.effects.controlled),
                *self._shared_resets.symptoms(),
                *reward_after_end(evidence),
                *reward_scale(evidence),
                *ending_pays(evidence),
                *endless_episodes(evidence),
                *rare_reward(evidence),
            ]
