"""Guess the arousal from a second of hand speeds."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring_bridge import Actions
from sparring_bridge.arousal.features import SAMPLES, SCALE, STEP, WINDOW, Feature
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.motion import ReadOptions
from sparring_bridge.motion.labelled import read_clips
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Bounds, Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions
from sparring_mock.games.arousal.people import generate_takes
from sparring_mock.loading import GameError

ACCURACY = "Arousal/Accuracy"
"""A stat: the share of each 100 episodes that had a hit."""
ERROR = "Arousal/Error"
_EPISODES_PER_ACCURACY = 100
_ORIGINAL_GUESSES, _ORIGINAL_PERIOD = 200, 5
_TAKES_AT_ONCE, _TAKE_FRAMES = 1024, 101
_EPISODES_PER_TAKE = 64  # then it is replaced, so that a learner cannot memorise people


class _Take(NamedTuple):
    samples: Floats  # [S, 2]
    label: float


def closeness(distance: Floats) -> Floats:
    """Don't Panic's r(d): 1 for a perfect guess, 0 at a distance of 0.5."""
    return 1 - 2.16395 * np.tanh(distance)


def contract_for(feature: Feature) -> Contract:
    """The agent keeps its own second of samples, so that they do not depend on how often it decides."""
    sensor = Sensor(
        feature.sensor_name,
        (WINDOW,),
        bounds=(Bounds(0, 2 / (STEP * SCALE)),),  # from one side of the head to the other
        setup="Use a Clip Training Agent, below a Clip Library whose clips move the hands.",
        rename=f"Clip Library: set Feature to {feature.value.capitalize()}.",
    )
    return Contract("HandEmpathy", (sensor,), feature.spec.actions, rewards=Bounds(-1.1, 1))


class Arousal(BatchedGame):
    """A guess is a hit if its closeness to the label reaches the environment parameter `threshold`.

    A hit earns 1. A miss earns nothing or, if the parameter `frequent_reward` is 1, its closeness.
    """

    class Options(GameOptions):
        """Options of `arousal`."""

        agents: int = Field(256, ge=1, le=MAX_AGENTS)
        rule: Literal["one-guess", "any-of-200"] = Field(
            "one-guess", description="the second is Don't Panic's"
        )
        threshold: float = Field(0.7, le=1, description="where the config sets none")
        reward: Literal["sparse", "frequent"] = Field("sparse", description="where the config sets none")
        feature: Feature = Feature.TRACKING
        data: Path | None = Field(
            None, description="a folder of labelled recordings, in place of generated motion"
        )
        labels: Path | None = Field(None, description="in place of that folder's labels.csv")
        fps: float | None = None
        joints: str | None = None

    default_config = "frequent"
    painter = "sparring_mock.games.arousal.picture:ArousalPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, contract_for(options.feature), options.agents)
        if options.data:
            reading = ReadOptions(options.fps, ReadOptions.split_joints(options.joints))
            labels = options.labels and options.labels.expanduser()
            clips = read_clips(options.data.expanduser(), options.feature, labels, reading)
            self._stock = [_Take(clip.speeds, clip.label) for clip in clips]
        elif unused := options.model_fields_set & {"labels", "fps", "joints"}:
            raise GameError(f"The option {min(unused)} is for recordings. Add --option data=DIR.")
        else:
            self._stock = self._new_people()
        self._draws = 0
        self.playing = [self._stock[0]] * self.agents
        self._positions, self._guesses = np.zeros((2, self.agents), np.int64)
        self._outcomes: list[bool] = []
        self.threshold = options.threshold

    def _new_people(self) -> list[_Take]:
        takes = generate_takes(self.rng, _TAKES_AT_ONCE, _TAKE_FRAMES)
        return list(map(_Take, takes.speeds(self.options.feature), takes.arousal.tolist()))

    def begin(self, agents: Ints) -> None:
        """Pick a take, each as likely as any other, and a moment in it."""
        if self._draws > _TAKES_AT_ONCE * _EPISODES_PER_TAKE and not self.options.data:
            self._stock, self._draws = self._new_people(), 0
        self._draws += len(agents)
        for agent, take in zip(
            agents.tolist(), self.rng.integers(len(self._stock), size=len(agents)), strict=True
        ):
            self.playing[agent] = self._stock[take]
        self._positions[agents] = self.rng.integers(2**31, size=len(agents))
        self._guesses[agents] = 0

    def _setting(self, option: str, own_value: float, parameter: str) -> float:
        value = self.parameters.get(parameter, own_value)
        if option in self.options.model_fields_set and abs(value - own_value) > 1e-6:
            raise GameError(
                f"The option {option} and the config's {parameter} disagree. Set only one of them."
            )
        return value

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Score the guesses. Under the original rule the take plays on after a miss."""
        threshold = self._setting("threshold", self.options.threshold, "threshold")
        frequent = self._setting("reward", self.options.reward == "frequent", "frequent_reward") > 0.5
        distance = np.abs(actions.continuous[:, 0].clip(-1, 1) - [take.label for take in self.playing])
        scores = closeness(distance)
        hits = scores >= threshold
        self._guesses += 1
        self._positions += _ORIGINAL_PERIOD
        if self.options.rule == "one-guess":
            ended, for_a_miss = np.ones(self.agents, np.bool_), scores
        else:  # as in the original's code: at full size, near misses would pay more than ending with a hit
            ended, for_a_miss = hits | (self._guesses >= _ORIGINAL_GUESSES), scores / 1000
        self.stats.add(ERROR, float(distance.mean()))
        self._report_accuracy(hits[ended].tolist(), threshold)
        return np.where(hits, 1.0, for_a_miss * frequent), ended

    def _report_accuracy(self, outcomes: list[bool], threshold: float) -> None:
        if threshold != self.threshold:
            self._outcomes, self.threshold = [], threshold
        self._outcomes += outcomes
        while len(self._outcomes) >= _EPISODES_PER_ACCURACY:
            self.stats.add(ACCURACY, sum(self._outcomes[:_EPISODES_PER_ACCURACY]) / _EPISODES_PER_ACCURACY)
            del self._outcomes[:_EPISODES_PER_ACCURACY]

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The second of samples at each agent's moment. A take that runs out starts again."""
        seconds = []
        for agent, position in zip(agents.tolist(), self._positions[agents].tolist(), strict=True):
            samples = self.playing[agent].samples
            start = position % (len(samples) - SAMPLES + 1)
            seconds.append(samples[start : start + SAMPLES])
        return [np.concatenate(seconds).reshape(len(agents), WINDOW)]
