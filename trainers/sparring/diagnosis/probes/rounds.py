"""Playing short rounds by a plan, each from a reset of the scene."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from sparring.diagnosis.evidence.features import Features
from sparring_bridge import Actions, ActionSpec, BehaviorKey, Environment, Steps
from sparring_bridge.arrays import Floats
from sparring_bridge.core.steps import SOURCE_SHIFT, choose
from sparring_bridge.core.survey import POLL_SECONDS

SEATS = 16
"""So many agents of a behavior are recorded. The others act as one of those does."""
Plan = Mapping[str, Actions]
"""By behavior: [SEATS, turns, ...]."""
_MOST_WAITING = 500  # messages, for a reset to take effect


class StoppedError(Exception):
    """The user has asked to stop, or the game has gone away."""


@dataclass
class Track:
    """What one agent saw in one round."""

    agent: int
    seat: int
    features: list[Floats] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    done: list[bool] = field(default_factory=list)

    @property
    def first_episode(self) -> tuple[Floats, Floats]:
        """The features [T + 1, width] up to its first episode's end, and the rewards [T] between them."""
        stop = self.done.index(True) + 1 if True in self.done else len(self.done)
        return np.array(self.features[:stop]), np.array(self.rewards[1:stop])


class Rounds:
    """Each round ends by resetting the scene, so that the next begins with the very next step."""

    def __init__(
        self, environment: Environment, features: Mapping[str, Features], stopping: Callable[[], bool]
    ) -> None:
        self._environment, self._features, self._stopping = environment, features, stopping
        environment.reset()

    def play(self, plan: Plan, turns: int) -> dict[str, list[Track]]:
        """Play for so many messages. Return each behavior's tracks, by seat."""
        tracks: dict[str, dict[int, Track]] = {name: {} for name in plan}
        played: Counter[int] = Counter()  # by environment, once it has been reset
        for _ in range(_MOST_WAITING + 100 * turns):
            while not (tick := self._environment.receive(POLL_SECONDS)).steps:
                played.update(dict.fromkeys(tick.abandoned, 0))
                if self._stopping() or tick.disconnected:
                    raise StoppedError
            played.update(dict.fromkeys(tick.abandoned, 0))
            answers = {
                key: self._answer(key, steps, plan, tracks, played) for key, steps in tick.steps.items()
            }
            asking = np.concatenate([steps.ids[~steps.done] for steps in tick.steps.values()]) >> SOURCE_SHIFT
            played.update(played.keys() & set(asking.tolist()))
            if is_last := max(played.values(), default=0) >= turns:
                self._environment.reset()
            self._environment.send(answers)
            if self._stopping():
                break
            if is_last:
                return {name: [t for t in own.values() if t.features] for name, own in tracks.items()}
        raise StoppedError

    def _answer(
        self,
        key: BehaviorKey,
        steps: Steps,
        plan: Plan,
        tracks: dict[str, dict[int, Track]],
        played: Counter[int],
    ) -> Actions:
        spec = self._environment.specs[key.name].actions
        answers = Actions.zeros(steps.size, spec)
        if key.name in plan:
            own, (continuous, discrete) = tracks[key.name], plan[key.name]
            seats, turns, recorded = np.zeros(steps.size, np.int64), np.zeros(steps.size, np.int64), []
            for row, (agent, done) in enumerate(zip(steps.ids.tolist(), steps.done.tolist(), strict=True)):
                if agent >> SOURCE_SHIFT in played and (agent in own or not done):
                    track = own.setdefault(agent, Track(agent, len(own)))
                    seats[row], turns[row] = track.seat % SEATS, played[agent >> SOURCE_SHIFT]
                    recorded += [(row, track)] * (track.seat < SEATS)
            turns = np.minimum(turns, continuous.shape[1] - 1)
            answers = Actions(continuous[seats, turns], discrete[seats, turns])
            rows = np.array([row for row, _ in recorded], np.int64)
            features = np.nan_to_num(
                self._features[key.name].of(steps.observations, rows), posinf=0, neginf=0
            )
            for (row, track), seen in zip(recorded, features, strict=True):
                track.features.append(seen)
                track.rewards.append(float(steps.rewards[row] + steps.group_rewards[row]))
                track.done.append(bool(steps.done[row]))
        # A planned choice that is masked gives way to the first that is allowed.
        merits = 2.0 * steps.allowed
        for index, branch in enumerate(spec.branch_slices):
            merits[np.arange(steps.size), branch.start + answers.discrete[:, index]] += 1
        return Actions(answers.continuous, choose(merits, spec, None)).take(~steps.done)


def random_plan(specs: Mapping[str, ActionSpec], turns: int, rng: np.random.Generator) -> Plan:
    """Return random actions for each of these behaviors."""
    plan = {}
    for name, spec in specs.items():
        drawn = Actions.random(np.ones((SEATS * turns, spec.choices), np.bool_), spec, rng)
        continuous, discrete = (np.array(np.split(each, SEATS)) for each in drawn)
        plan[name] = Actions(continuous, discrete)
    return plan
