"""Which weights become the best model."""

from types import SimpleNamespace

import numpy as np
import pytest

from sparring.checkpoints.format import Header
from sparring.metrics.recent_return import Estimate
from sparring.run.callbacks.best_model import BestModel


@pytest.fixture(autouse=True)
def no_arrays(monkeypatch):
    monkeypatch.setattr("sparring.run.callbacks.best_model.learner_arrays", lambda learner: {})


class Weights:
    """Stands in for a trainer. Its weights are their number of updates."""

    is_untrained = holds_best = is_broken = False
    is_learning, best, step, version = True, None, 0, 0
    updater = SimpleNamespace(is_due=True, wait=lambda: None)
    settings = SimpleNamespace(summary_freq=1, max_steps=10**9)
    learner = SimpleNamespace(traits=SimpleNamespace(max_steps_ahead=0))

    def __init__(self):
        self.callback = BestModel()
        self.callback.run = SimpleNamespace(behaviors={"B": self}, curriculum=SimpleNamespace(lessons={}))

    def header(self, lessons):
        return Header.model_construct(updates=self.version)

    def update(self, estimate, shows_skill=True):
        self.version += 1
        recent = SimpleNamespace(estimate=estimate)
        figures = {"value": estimate.total, "estimate": estimate, "recent": recent}
        self.score = SimpleNamespace(measure="return", shows_skill=shows_skill, ranks_models=True, **figures)

    def offer(self, mean, step=0, episodes=100, variance=0.25, lesson=0, shows_skill=True):
        self.update(Estimate(mean, 0, step, episodes, variance), shows_skill)
        self.callback.run.curriculum.lessons = {"x": lesson}
        self.callback.on_summary(self, None)
        return self.best.updates


def test_the_best_model_follows_a_plateau_and_stays_behind_in_a_slow_decline():
    rng, figures = np.random.default_rng(0), []
    for _ in range(20):
        weights = Weights()
        for mean in rng.binomial(100, 0.5, 100) / 100:
            weights.offer(mean)
        figures.append(weights.best.mean_return)
    assert np.mean(figures) < 0.57  # the highest of each hundred is 0.62
    weights = Weights()
    assert [weights.offer(mean) for mean in (0.9, 0.86, 0.82, 0.78, 0.74)] == [1, 2, 3, 3, 3]
    assert weights.offer(0.1, lesson=1) == 6


def test_a_lucky_handful_neither_becomes_the_best_nor_stays_it():
    weights = Weights()
    weights.offer(1, episodes=10, variance=0)
    assert weights.offer(0.9, variance=0.09) == 2 == weights.offer(1, episodes=10, variance=0)


def test_one_huge_return_neither_stays_the_best_nor_lets_a_collapse_in():
    weights = Weights()
    offers = (9, 1), (59, 250_000), (9, 1), (2, 1)
    assert [weights.offer(mean, variance=variance) for mean, variance in offers][2:] == [3, 3]


def test_the_best_weights_are_those_that_played_the_episodes():
    weights = Weights()
    for weights.steps_played in 1000, 2000, 3000:
        weights.update(Estimate(0, step=500))
        weights.callback.on_step({})
    assert weights.offer(1, step=1500) == 2


def test_a_return_that_shows_no_skill_gives_way_to_the_latest_weights():
    weights = Weights()
    assert [weights.offer(mean, shows_skill=False) for mean in (0.9, -0.9)] == [1, 2]
