"""Playing a policy and measuring its return. Needs no torch."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sparring.evaluation.policies import BoundPolicy, EvaluationPolicy, RandomPolicy
from sparring.rollout.episodes import EpisodeTracker, split_repeated_agents, zero_padded
from sparring.rollout.guard import GuardedEnvironment
from sparring.settings import SettingsError
from sparring.settings.parameters import ParameterSettings, sampler_seeds
from sparring_bridge import Actions, BehaviorKey, BehaviorSpec, Environment, Steps, Tick
from sparring_bridge.arrays import Bools, Ints
from sparring_bridge.errors import ModelError
from sparring_bridge.side_channel.built_in import Aggregation, Stat

log = logging.getLogger(__name__)

MAX_EPISODE_LENGTH = 20_000
POLL_SECONDS = 0.1
# Behaviors can appear late, but a mistake must not wait for ever.
_TICKS_TO_FIND_A_FIT = 200
_TICKS_TO_FIND_A_NAME = 5000


def send_parameters(environment: Environment, parameters: Mapping[str, ParameterSettings], seed: int) -> None:
    """Give the game each parameter's value in its last lesson."""
    seeds = sampler_seeds(parameters, seed)
    for name, parameter in parameters.items():
        *earlier, last = parameter.curriculum
        sampler = last.value.sampler_parameters.sampler(seeds[name, len(earlier)])
        environment.set_parameter(name, sampler)
        if earlier:
            log.info("Playing the last lesson of %s (%s), with the value %s.", name, last.name, sampler)


class Evaluation:
    """Scores one behavior, while any others act at random.

    It counts the first episodes to *begin*. The first to end would be the short ones. One that is still
    open after `max_episode_length` decisions is cut, and counts with its return so far, as at a time limit.
    """

    def __init__(
        self,
        evaluation_policy: EvaluationPolicy,
        episodes: int,
        seed: int,
        *,
        behavior: str | None = None,
        parameters: Mapping[str, ParameterSettings] | None = None,
        on_start: Callable[[str], None] | None = None,
        max_episode_length: int = MAX_EPISODE_LENGTH,
    ) -> None:
        """Of `parameters` with lessons, the last is played. `on_start` is told the behavior, once known."""
        for name, count in {"episodes": episodes, "max_episode_length": max_episode_length}.items():
            if count < 1:
                raise SettingsError(f"{name} is {count}. Ask for at least 1.")
        self._on_start = on_start or (lambda name: log.info("Playing %d episodes of '%s'.", episodes, name))
        self._evaluation_policy, self._random_policy = evaluation_policy, RandomPolicy(seed)
        self._wanted_name, self._seed = behavior, seed
        self._behavior: str | None = None
        self._policy: BoundPolicy | None = None
        self._misfits: dict[str, ModelError] = {}
        self._tracker, self._keys = EpisodeTracker(), set[BehaviorKey]()
        self._episodes = episodes
        self._replacements: list[int] = []  # serials that count in place of dropped episodes
        self.returns: list[float] = []
        self._group_returns: list[float] = []
        self._lengths: list[int] = []
        self._parameters = parameters or {}
        self._stats: dict[str, tuple[float, int]] = {}  # a total, and what to divide it by
        self._bad_frames = 0
        self._max_length, self._cut_count = max_episode_length, 0
        self._cut: set[int] = set()  # the serials of open episodes that were cut
        self._ages = np.zeros(0, np.int64)  # each slot's decisions, or 0 if it has no open episode
        self._steps, self._rewards = 0, 0.0
        self._idle_ticks = 0  # since an episode that counts has moved

    def run(self, environment: Environment, stopping: Callable[[], bool] = lambda: False) -> dict[str, Any]:
        """Play, and return the result. If stopped early it covers the episodes that had ended."""
        environment, ticks = GuardedEnvironment(environment), 0
        send_parameters(environment, self._parameters, self._seed)
        while len(self.returns) < self._episodes and not (self._is_stuck() or stopping()):
            tick = environment.receive(POLL_SECONDS)
            if self._behavior is None and tick.steps:
                ticks += 1
                self._find_behavior(environment.specs, ticks)
            self._idle_ticks += bool(tick.steps and self._behavior)
            self._forget(tick)
            self._bad_frames += sum(tick.bad_frames.values()) + tick.bad_stats
            for stat in tick.stats:
                self._add_stat(stat)
            self._keys.update(tick.steps)
            actions = {}
            for key, steps in tick.steps.items():
                spec, is_scored = environment.specs[key.name], key.name == self._behavior
                policy = self._policy if is_scored else None
                actions[key] = (policy or self._random_policy.bind(key.name, spec)).act(steps)
                if is_scored:
                    self._enter(steps, actions[key])
            environment.send(actions)
        count = len(self.returns)
        self._explain()
        return {
            "behavior": self._behavior,
            "episodes": count,
            "mean_return": float(np.mean(self.returns)) if count else None,
            "std_return": float(np.std(self.returns)) if count else None,
            "mean_group_return": float(np.mean(self._group_returns)) if self._group_returns else None,
            "mean_length": float(np.mean(self._lengths)) if count else None,
            "cut_episodes": self._cut_count,
            "steps": self._steps,
            "reward_per_step": self._rewards / self._steps if self._steps else None,
            "stats": {name: total / count for name, (total, count) in sorted(self._stats.items())},
            "bad_frames": self._bad_frames,
            "teams": self._players_by_team(),
            "seed": self._seed,
        }

    def _players_by_team(self) -> dict[int, list[str]]:
        labels = {self._behavior: self._evaluation_policy.label}
        pairs = sorted({(key.team, labels.get(key.name, RandomPolicy.label)) for key in self._keys})
        return {team: [label for each, label in pairs if each == team] for team, _ in pairs}

    def _is_stuck(self) -> bool:
        """Whether nothing that is still to be counted may ever come."""
        return 0 < len(self._cut) == self._tracker.open_count or self._idle_ticks > self._max_length

    def _explain(self) -> None:
        advice = "If episodes are meant to be that long, raise --max-episode-length."
        if self._cut_count:
            log.warning(
                "%d of the episodes of '%s' had not ended after %s decisions, and were cut there. To end "
                "them in the game, give the agent a Max Step or call EndEpisode. %s",
                *(self._cut_count, self._behavior, f"{self._max_length:,}", advice),
            )
        if self._idle_ticks > self._max_length:
            log.warning(
                "The game took %s steps in which no episode of '%s' that counts went on or began. An agent "
                "may have stopped asking for decisions. %s",
                *(f"{self._max_length:,}", self._behavior, advice),
            )

    def _add_stat(self, stat: Stat) -> None:
        total, count = self._stats.get(stat.name, (0.0, 0))
        kept = {Aggregation.MOST_RECENT: (stat.value, 1), Aggregation.SUM: (total + stat.value, 1)}
        self._stats[stat.name] = kept.get(stat.aggregation, (total + stat.value, count + 1))

    def _find_behavior(self, specs: dict[str, BehaviorSpec], ticks: int) -> None:
        fits: dict[str, BoundPolicy] = {}
        for name in sorted(specs.keys() - self._misfits.keys()):
            if self._wanted_name in (None, name):
                try:
                    fits[name] = self._evaluation_policy.bind(name, specs[name])
                except ModelError as error:
                    if self._wanted_name:
                        raise
                    self._misfits[name] = error
        namesakes = [name for name in fits if self._evaluation_policy.is_named_after(name)]
        if len(candidates := namesakes or list(fits)) > 1:
            raise ModelError(
                f"The game has the behaviors {', '.join(candidates)}. Choose one with --behavior."
            )
        if candidates:
            self._behavior, self._policy = candidates[0], fits[candidates[0]]
            self.spec = specs[self._behavior]
            self._on_start(self._behavior)
        elif self._wanted_name and ticks > _TICKS_TO_FIND_A_NAME:
            raise ModelError(
                f"The game has shown no behavior '{self._wanted_name}', only: {', '.join(specs)}."
            )
        elif not self._wanted_name and ticks > _TICKS_TO_FIND_A_FIT:
            raise ModelError("\n".join(f"'{name}': {error}" for name, error in self._misfits.items()))

    def _forget(self, tick: Tick) -> None:
        for agents in tick.abandoned_by(str(self._behavior)):
            if self._policy:
                self._policy.forget(agents)
            slots, serials = self._tracker.abandon(agents)
            self._ages[slots] = 0
            for serial in sorted(serials.tolist()):  # the next to begin takes the place of each that counted
                if (serial < self._episodes or serial in self._replacements) and serial not in self._cut:
                    last = self._replacements[-1] if self._replacements else self._episodes - 1
                    self._replacements.append(max(last + 1, self._tracker.begun))
                self._cut.discard(serial)

    def _enter(self, steps: Steps, actions: Actions) -> None:
        for part, _ in split_repeated_agents(steps):
            self._follow(part)

    def _follow(self, part: Steps) -> tuple[Ints, Bools, Bools]:
        """Take entries of different agents. Return the episode of each, and which count and are cut."""
        slots, ended = self._tracker.enter(part)
        if len(self._ages) < self._tracker.capacity:
            self._ages = zero_padded(self._ages, self._tracker.capacity)
        ages, serials = self._ages[slots], self._tracker.serials_of(slots)
        self._ages[slots] = np.where(part.done, 0, ages + 1)
        is_wanted = serials < self._episodes
        if self._replacements:
            is_wanted |= np.isin(serials, self._replacements)
        counts = is_wanted & (ages <= self._max_length) & (~part.done | (ages > 0))
        if counts.any():
            self._idle_ticks = 0
        follows_action = counts & (ages > 0)
        self._steps += int(follows_action.sum())
        self._rewards += float((part.rewards + part.group_rewards)[follows_action].sum(dtype=np.float64))
        if ended:
            counted = counts[ended.rows]
            self.returns += ended.returns[counted].tolist()
            self._group_returns += ended.group_returns[counted & ~ended.outlived].tolist()
            self._lengths += ended.lengths[counted].tolist()
            self._cut.difference_update(ended.serials.tolist())
        is_cut = counts & ~part.done & (ages == self._max_length)
        for serial in serials[is_cut].tolist():
            own, group = self._tracker.returns_so_far(serial)
            self.returns.append(own)
            self._group_returns.append(group)
            self._lengths.append(self._max_length)
            self._cut.add(serial)
            self._cut_count += 1
        return serials, counts, is_cut
