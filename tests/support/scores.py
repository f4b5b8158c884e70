"""A score that is fed made-up play, so that millions of steps take a moment."""

import numpy as np

from sparring.metrics.history import ScoreHistory
from sparring.metrics.score import Score
from sparring.rollout.episodes import EpisodeTracker
from sparring_bridge import ActionSpec
from sparring_mock import BatchedGame, Contract, Sensor
from tests.support.wire import make_steps


class Endless(BatchedGame):
    """No episode ever ends, and each step pays its action."""

    def __init__(self, options, seed):
        super().__init__(
            options, seed, Contract("Endless", (Sensor("VectorSensor_size1", (1,)),), ActionSpec(1)), 8
        )

    def begin(self, agents):
        pass

    def advance(self, actions):
        return actions.continuous[:, 0], np.zeros(8, bool)

    def observe(self, agents):
        return [self.rng.random((len(agents), 1))]


class Played:
    """All agents end their episodes together, once in `episode_steps` steps of them all."""

    def __init__(self, agents=20, episode_steps=5000, noise=0.0, seed=0):
        self.tracker, self.step = EpisodeTracker(), 0
        self.score = Score(self.tracker, 10_000, ScoreHistory(is_untrained=True))
        self.agents, self.episode_steps, self.noise = list(range(agents)), episode_steps, noise
        self.rng = np.random.default_rng(seed)
        self.send(make_steps(self.agents))

    def send(self, steps):
        self.score.add(steps, self.tracker.add(steps), self.step)

    def play(self, steps, mean):
        """`mean` gives the mean return at a step."""
        stride, count = min(self.episode_steps, 5000), len(self.agents)
        for self.step in range(self.step + stride, self.step + steps + 1, stride):  # noqa: B020
            self.score.add_update()
            self.tracker._entries += stride // count
            if self.step % self.episode_steps:
                self.send(make_steps(self.agents))
                continue
            rewards = mean(self.step) + self.noise * self.rng.standard_normal(count)
            self.send(
                make_steps(2 * self.agents, done=[1] * count + [0] * count, rewards=[*rewards, *[0] * count])
            )
        return self.score.history
