"""The genetic algorithm: evaluate a generation, breed the next, and now and then choose a champion."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import TypeAlias

import numpy as np

from sparring.algorithms.base import Learner
from sparring.algorithms.genetic.breeding import Breeder
from sparring.algorithms.genetic.policy import GenomePolicy
from sparring.algorithms.genetic.trials import Trials
from sparring.algorithms.traits import Traits
from sparring.networks.state import State
from sparring.policies.base import Resources
from sparring.rollout.trajectories import Trajectories
from sparring.settings import BehaviorSettings
from sparring.settings.hyperparameters import GeneticSettings
from sparring_bridge import BehaviorSpec, Environment
from sparring_bridge.arrays import Array, Floats
from sparring_bridge.side_channel.samplers import Constant

RESTART_GENERATIONS = 2
"""A population may be drawn anew only while it is no older than this."""
_PATIENCE = 20  # messages to wait for episodes to end by themselves, before asking for a reset
_COURSES = 2**24  # an environment parameter is a float32

_Evolution: TypeAlias = Generator[None, None, Floats]


class Genetic(Learner):
    """Its policy is the champion. The best members and the last champion compete for that in new episodes.

    The fitness that ranked them would not do, since the highest of many scores is partly luck.
    """

    settings_type, policy_type = GeneticSettings, GenomePolicy
    hyperparameters: GeneticSettings
    policy: GenomePolicy
    growing = ("genomes",)
    scores_itself = True

    def __init__(self, spec: BehaviorSpec, settings: BehaviorSettings, resources: Resources) -> None:
        super().__init__(spec, settings, resources)
        self._rng = resources.rng
        self._breeder = Breeder(self.policy.topology, self.hyperparameters, self._rng)
        self._start(self._breeder.draw(), age=0)
        self.policy.genome = self.genomes[0].copy()

    @classmethod
    def traits_for(cls, spec: BehaviorSpec, settings: BehaviorSettings) -> Traits:
        """Only the order of returns counts. The first update comes after a generation's episodes."""
        traits = super().traits_for(spec, settings)
        return traits._replace(uses_rewards=True, scales_rewards=True, first_update_setting="population_size")

    def _start(self, genomes: Floats, age: int) -> None:
        self.genomes, self._age = genomes, age  # generations since the population was drawn
        self._trials = Trials(self.policy, self.hyperparameters.max_episode_length)
        self._progress = 0.0
        self._stats: dict[str, float] = {}
        self._course: int | None = None  # waiting to be sent
        self._evolution = self._evolve()
        next(self._evolution)

    @property
    def exploration_policy(self) -> Trials:
        """Plays the members that are being evaluated."""
        return self._trials

    def _evolve(self) -> _Evolution:
        """Run the algorithm, as a generator that pauses wherever it needs episodes played."""
        config, has_champion = self.hyperparameters, False
        while True:
            fitness = yield from self._evaluate_generation()
            ranked = self.genomes[np.argsort(-fitness, kind="stable")]
            self._age += 1
            self.policy.version += 1
            self._stats |= {
                "Genetic/Generation": self.policy.version,
                "Genetic/Best Fitness": fitness.max(),
                "Genetic/Mean Fitness": fitness.mean(),
            }
            if self._is_hopeless(fitness):
                self.genomes, self._age = self._breeder.draw(), 0
                continue
            self.genomes, self.is_settled = self._breeder.next_generation(ranked), False
            is_due = self.policy.version % config.champion_interval == 0 or self._progress >= 1
            if is_due or not has_champion:
                has_champion = True
                contenders = np.vstack([self.policy.genome, ranked[: config.contenders]])
                returns = yield from self._evaluate(contenders, config.champion_episodes, course=0)
                self.policy.genome, self.score = contenders[returns.argmax()], float(returns.max())
                self._stats["Genetic/Champion Return"], self.is_settled = self.score, True

    def _evaluate_generation(self) -> _Evolution:
        episodes = self.hyperparameters.episodes_per_member
        if not self.hyperparameters.shared_course:
            return (yield from self._evaluate(self.genomes, episodes, course=0))
        total = np.zeros(len(self.genomes))
        for course in self._rng.integers(1, _COURSES, episodes).tolist():
            total += yield from self._evaluate(self.genomes, 1, course)
        return total / episodes

    def _evaluate(self, genomes: Floats, episodes: int, course: int) -> _Evolution:
        self._trials.begin(genomes, episodes)
        self._course = course
        yield
        return self._trials.mean_returns

    def _is_hopeless(self, fitness: Floats) -> bool:
        below, spread = self.hyperparameters.restart_below, self.hyperparameters.restart_spread
        if below is None or spread is None or self._age > RESTART_GENERATIONS:
            return False
        return bool(fitness.max() < below and np.ptp(fitness) < spread)

    def control_environment(self, environment: Environment, *, is_alone: bool) -> None:
        """Start a round on its shared course, or cut short idle episodes that keep it waiting."""
        if self.hyperparameters.shared_course and self._course is not None:
            environment.set_parameter(self.hyperparameters.shared_course, Constant(self._course))
            environment.reset()
            self._course = None
        elif is_alone and self._trials.stalled_for == _PATIENCE:
            environment.reset()

    def add_trajectories(self, trajectories: Trajectories) -> None:
        """Only the first generation feeds the normalizer: a later change would undo what had evolved."""
        if self._age == 0:
            self.policy.update_normalization(trajectories.observations)

    @property
    def is_ready(self) -> bool:
        """Whether the round is done."""
        return self._trials.is_done

    def update(self, progress: float, stopping: Callable[[], bool]) -> dict[str, float]:
        """Act on the round's results, and begin the next."""
        self._progress, self._stats = progress, {}
        next(self._evolution)
        return {tag: float(value) for tag, value in self._stats.items()}

    def forget_experience(self) -> None:
        """Drop the round's results. The population plays again, and the champion must win a new trial."""
        self._trials.cancel()
        self._evolution, self.score, self.is_settled = self._evolve(), None, False

    def state(self) -> State:
        """Return the `genomes` [members, genes], elites first, and their `age` [1] in generations."""
        return {"genomes": self.genomes.copy(), "age": np.array([self._age], np.int64)}

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take a population of any size, and try it from the start."""
        genomes = state["genomes"] if len(state["genomes"]) else self.policy.genome[None]
        self._start(self._breeder.fill(genomes), int(state["age"][0]))
