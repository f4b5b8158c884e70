"""All that `sparring check` does with a scene: random play, then the probes, then what it could not test."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.causes import by_cause
from sparring.diagnosis.checks.dead_actions import has_hidden_cause, untested_actions
from sparring.diagnosis.checks.endings import LONGEST_USUAL_EPISODE
from sparring.diagnosis.checks.missed_resets import LEAST_RESETS
from sparring.diagnosis.checks.teams import TeamResults
from sparring.diagnosis.evidence.stream import BRIEF_PATIENCE
from sparring.diagnosis.probes import holding, resetting, time_scales
from sparring.diagnosis.probes.rounds import Rounds, StoppedError, Track, random_plan
from sparring.diagnosis.setup import Setup
from sparring.diagnosis.wording import listed
from sparring.metrics.matches import ZeroSumTest
from sparring.rollout.episodes import EpisodeTracker
from sparring.settings.support import why_empty
from sparring_bridge import Actions, BehaviorKey, Environment, SensorKind, Steps, Tick
from sparring_bridge.core.findings import Finding
from sparring_bridge.core.survey import SceneStats, survey

_USUAL_FAST_SCALE = 20.0
_LEAST_EPISODES = 10
_MOST_DOUBTFUL_DECISIONS = 30_000


class Clock(NamedTuple):
    """The game's time scale in training, and a way to set it."""

    scale: float
    set_scale: Callable[[float], None]


def _finite(steps: Steps) -> Steps:
    """The survey reports NaN and infinity. The statistics take them as 0."""
    columns = *steps.observations, steps.rewards, steps.group_rewards
    if all(np.isfinite(each).all() for each in columns):
        return steps
    *observations, rewards, group_rewards = (np.nan_to_num(each, posinf=0, neginf=0) for each in columns)
    return steps._replace(observations=tuple(observations), rewards=rewards, group_rewards=group_rewards)


def _has_shown_too_little(seen: SceneStats) -> bool:
    is_paid = any((each.span() or (0, 0))[1] > 0 for each in (seen.rewards, seen.group_rewards))
    return not (is_paid and seen.episodes >= seen.agents / 2)


def _doubts_an_action(behavior: BehaviorDiagnosis) -> bool:
    return not all(each.has_effect for each in behavior.effects.trials.values())


def _empty_sensors(seen: SceneStats) -> Iterator[Finding]:
    """No trainer type takes these. An empty vector does no harm."""
    for sensor in seen.spec.sensors:
        if not sensor.size and sensor.kind is not SensorKind.VECTOR:
            yield Finding("blind-sensor", "error", "It cannot be trained.", why_empty(sensor))


class Checkup:
    """Call `play`, then `probe`, and then read the results."""

    def __init__(self, environment: Environment, seed: int, stopping: Callable[[], bool]) -> None:
        self._environment, self._stopping = environment, stopping
        self._seed = seed + 2**32  # with a mock's own seed, the actions would repeat its random numbers
        self._behaviors: dict[str, BehaviorDiagnosis] = {}
        self._teams, self._zero_sum_test, self._zero_sum = TeamResults(), ZeroSumTest(), set[str]()
        self._rng = np.random.default_rng([seed, 1])
        self.stats: dict[str, SceneStats] = {}
        self.idle_rewards: dict[str, float | None] = {}
        self._probed: dict[str, list[Finding]] = {}
        self._time_scale_gap = "the probes were stopped before they came to it"

    def play(self, turns: int, expected: Collection[str] = (), *, may_go_on: bool = False) -> None:
        """Play at random. If it `may_go_on`, it does so for a while if anything is in doubt."""

        def wants_more(stats: Collection[SceneStats]) -> bool:
            has_time = max(each.turns for each in stats) <= LONGEST_USUAL_EPISODE + 1
            behaviors = (
                b for b in self._behaviors.values() if b.evidence.decisions < _MOST_DOUBTFUL_DECISIONS
            )
            has_doubts = any(map(_has_shown_too_little, stats)) or any(map(_doubts_an_action, behaviors))
            return may_go_on and has_time and has_doubts

        self.stats = survey(
            self._environment, turns, self._seed, self._stopping, expected, self._add, wants_more
        )
        for name, behavior in self._behaviors.items():
            behavior.digest(is_over=True)
            self._probed[name] = []

    def _add(self, tick: Tick, answers: Mapping[BehaviorKey, Actions]) -> None:
        for behavior, source in itertools.product(self._behaviors.values(), tick.abandoned):
            behavior.evidence.episodes.tracker.abandon(source)
        ended = {}
        for key, sent in tick.steps.items():
            if key.name not in self._behaviors:
                spec = self._environment.specs[key.name]
                self._behaviors[key.name] = BehaviorDiagnosis(spec, Setup(is_brief=True), EpisodeTracker())
            behavior, steps = self._behaviors[key.name], _finite(sent)
            if episodes := behavior.evidence.episodes.tracker.add(steps):
                ended[key] = episodes
            behavior.add(steps, answers[key])
        self._teams.meet(tick.steps)
        self._teams.add(ended)
        if ended and not self._zero_sum_test.is_over:
            self._zero_sum |= self._zero_sum_test.add(ended)

    def probe(self, turns: int, clock: Clock | None) -> None:
        """Run each probe for at most about so many steps."""
        features = {name: each.evidence.features for name, each in self._behaviors.items()}
        if not features or self._stopping():
            return
        rounds = Rounds(self._environment, features, self._stopping)
        with contextlib.suppress(StoppedError), np.errstate(all="ignore"):
            self._hold_actions(rounds, turns)
            self._reset(rounds, turns)
            self._compare_time_scales(rounds, turns, clock)

    def _random_plan(self, turns: int) -> Mapping[str, Actions]:
        specs = {name: each.evidence.spec.actions for name, each in self._behaviors.items()}
        return random_plan(specs, turns, self._rng)

    def _hold_actions(self, rounds: Rounds, turns: int) -> None:
        probes = {name: holding.HoldingProbe(each) for name, each in self._behaviors.items()}
        for _ in range(turns // holding.TURNS):
            if all(probe.is_done for probe in probes.values()):
                break
            played = rounds.play({name: probe.plan() for name, probe in probes.items()}, holding.TURNS)
            for name, tracks in played.items():
                probes[name].add(tracks)
        for name, probe in probes.items():
            probe.conclude()
            self.idle_rewards[name] = probe.idle_reward
            self._probed[name] += probe.findings()

    def _reset(self, rounds: Rounds, turns: int) -> None:
        logs = {name: each.evidence.resets for name, each in self._behaviors.items()}
        before: dict[str, list[Track]] = {}
        for _ in range(turns // resetting.TURNS):
            if not (lacking := [name for name, log in logs.items() if resetting.lacks_resets(log)]):
                break
            played = rounds.play(self._random_plan(resetting.TURNS), resetting.TURNS)
            for name in lacking if before else ():
                resetting.add_resets(logs[name], before[name], played[name])
            before = played

    def _compare_time_scales(self, rounds: Rounds, turns: int, clock: Clock | None) -> None:
        length = min(turns // (2 * time_scales.PAIRS), time_scales.MOST_TURNS)
        if clock is None or length < time_scales.LEAST_TURNS:
            # A game that has no time scale cannot depend on it.
            self._time_scale_gap = "too few steps" if clock else ""
            return
        fast, pairs = clock.scale if clock.scale > 1 else _USUAL_FAST_SCALE, []
        for index in range(time_scales.PAIRS):
            plan, played = self._random_plan(length), {}
            for scale in (1, fast) if index % 2 else (fast, 1):  # so that a slow drift favours neither
                clock.set_scale(scale)
                rounds.play(plan, 1)  # the setting travels with the next answer
                played[scale] = rounds.play(plan, length)
            pairs.append((played[1], played[fast]))
        for name, behavior in self._behaviors.items():
            own = [(slow[name], quick[name]) for slow, quick in pairs]
            self._probed[name] += time_scales.time_scale(own, behavior.evidence.features, fast)
        self._time_scale_gap = ""

    def findings(self, muted: Collection[str] = ()) -> list[Finding]:
        """Return the faults that rule out training, and then what the diagnosis has found."""
        found = []
        for name, seen in self.stats.items():
            behavior, is_zero_sum = self._behaviors[name], name in self._zero_sum
            faults = [*_empty_sensors(seen), *seen.faults()]
            ignored = {*muted, *(each.code for each in faults)}
            teams = self._teams.findings(name, behavior.evidence, is_zero_sum=is_zero_sum)
            signs = *behavior.findings(is_zero_sum=is_zero_sum), *teams, *self._probed[name]
            kept = by_cause(each for each in signs if each.code not in ignored)
            found += [dataclasses.replace(each, behavior=name) for each in faults + kept]
        return found

    def untested(self) -> Iterator[dict[str, str]]:
        """Yield the codes that this play could say nothing of, each with its behavior and the reason."""
        for name, behavior in self._behaviors.items():
            for code, reason in self._gaps(behavior, self.stats[name]):
                yield {"code": code, "behavior": name, "reason": reason}

    def _gaps(self, behavior: BehaviorDiagnosis, seen: SceneStats) -> Iterator[tuple[str, str]]:
        evidence = behavior.evidence
        if evidence.decisions < BRIEF_PATIENCE:
            yield from ((code, "too few steps") for code in ("constant-observation", "blind-sensor"))
        if actions := untested_actions(behavior.effects):
            yield "dead-action", f"too few tries of {listed(actions)}"
        elif has_hidden_cause(evidence, behavior.effects) and _doubts_an_action(behavior):
            yield "dead-action", "its rewards hang on something that the agent does not observe"
        if not behavior.has_fitted_motion and evidence.episodes.longest > 2:
            yield "hidden-state", "too few steps"
        if seen.episodes < max(_LEAST_EPISODES, 2 * seen.agents):
            codes = [
                "ending-pays",
                "reward-after-end",
                *["shared-reset", "world-coordinates"] * (seen.agents > 1),
            ]
            codes += ["endless-episodes"] * (not seen.episodes)
            yield from ((code, f"only {seen.episodes:,} episodes ended") for code in codes)
        if max(map(evidence.resets.count, evidence.resets.by_ending), default=0) < LEAST_RESETS:
            yield "state-not-reset", "too few resets of one agent were seen"
        if self._time_scale_gap:
            yield "time-scale", self._time_scale_gap
