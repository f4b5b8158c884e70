"""How Don't Panic answers arousal: the flashlight, the heartbeat, the companion and the zombies."""

from __future__ import annotations

import math
import random
from enum import Enum

from sparring_bridge.arousal.features import STEP
from sparring_bridge.arousal.model import ArousalRange
from sparring_bridge.errors import SparringError

PHASE_SECONDS, SUMMARY_SECONDS = 60, 10
NARROWEST_BEAM = 6.0
"""Degrees. The original's beam closed altogether at a level of 0.877."""
_PHASES = 3
_FIRST_WAIT = 30.0
_REMARK_CHANCE = 0.001
_TRACE_STRIDE = 10


class Stage(Enum):
    """Where the game is in its cycle."""

    WAITING = "waiting for the flashlight"
    PHASE = "phase"
    SUMMARY = "summary"


class Event(Enum):
    """What the game should do now."""

    SPAWN = "spawn a zombie"
    REMARK = "the companion remarks"
    PHASE_OVER = "all zombies die, and the summary shows"
    SUMMARY_OVER = "the summary closes"


class GameResponse:
    """Call `update` with each prediction, act on the events that it returns, and read the properties."""

    def __init__(self, arousal_range: ArousalRange, seed: int | None = None) -> None:
        """Take the range from `HandEmpathyAgent.range`, and set `range` again after a calibration."""
        self.range = ArousalRange(*arousal_range)
        if not self.range.calm < self.range.panic:
            raise SparringError(f"The range {tuple(arousal_range)} must rise from calm to panic.")
        self.level = 0.0
        """The latest arousal within the range, from 0 to 1."""
        self.stage = Stage.WAITING
        self.phases_played = 0
        self.verdict: str | None = None
        """The companion's word on the last phase: positive, neutral or negative."""
        self.trace: list[float] = []
        """Every tenth arousal of the latest phase, for its summary."""
        self._random = random.Random(seed)
        self._wait = _FIRST_WAIT
        self._steps = self._steps_since_spawn = 0
        self._total = 0.0

    @property
    def flashlight_angle(self) -> float:
        """In degrees. It narrows as the player panics, and never closes."""
        return max(40 - 52 * self.level**2, NARROWEST_BEAM)

    @property
    def flashlight_intensity(self) -> float:
        """From 1.45 when calm to 0.7."""
        return 1.45 - 0.75 * self.level

    @property
    def heartbeat_pitch(self) -> float:
        """From 0.85 when calm to 1.5."""
        return 0.85 + 0.65 * self.level

    @property
    def companion_is_scared(self) -> bool:
        """Whether her breathing should be heard."""
        return self.level > 0.3

    def switch_on_flashlight(self) -> None:
        """Begin the next phase, if the game is waiting for it."""
        if self.stage is Stage.WAITING:
            self.stage, self._steps, self._total, self.trace = Stage.PHASE, 0, 0.0, []

    def update(self, arousal: float) -> list[Event]:
        """Advance by one prediction, which is 0.02 s."""
        if not math.isfinite(arousal):
            raise SparringError(f"The arousal is {arousal}. Give what HandEmpathyAgent predicted.")
        self.level = self.range.level(arousal)
        events = [Event.REMARK] if self._random.random() < _REMARK_CHANCE else []
        self._steps += 1
        if self.stage is Stage.PHASE:
            events += self._play(arousal)
        elif self.stage is Stage.SUMMARY and self._steps >= round(SUMMARY_SECONDS / STEP):
            self.stage = Stage.WAITING
            events.append(Event.SUMMARY_OVER)
        return events

    def _play(self, arousal: float) -> list[Event]:
        events = []
        self._total += arousal
        if self._steps % _TRACE_STRIDE == 1:
            self.trace.append(arousal)
        self._steps_since_spawn += 1
        if self._steps_since_spawn >= round(self._wait / STEP):
            first_wait = _FIRST_WAIT - 10 * (self.phases_played % _PHASES)
            self._wait, self._steps_since_spawn = 1 + first_wait * math.exp(-0.05 * self._steps * STEP), 0
            events.append(Event.SPAWN)
        if self._steps >= round(PHASE_SECONDS / STEP):
            level = self.range.level(self._total / self._steps)
            self.verdict = "positive" if level <= 0.33 else "neutral" if level <= 0.66 else "negative"
            self.stage, self._steps = Stage.SUMMARY, 0
            self.phases_played += 1
            events.append(Event.PHASE_OVER)
        return events
