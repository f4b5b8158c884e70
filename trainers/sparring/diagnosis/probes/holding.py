"""Holding each action in turn, and doing nothing. A weak or slow effect adds up while an action is held."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import special

from sparring.diagnosis.behavior import BehaviorDiagnosis
from sparring.diagnosis.checks.action_effects import CLEAR_SCORE, Contrast
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.probes.rounds import SEATS, Track
from sparring.metrics.verdict import number
from sparring_bridge import Actions
from sparring_bridge.arrays import Floats
from sparring_bridge.core.findings import Finding

TURNS, _REPEATS, _LEAST_REPEATS = 25, 8, 3
_SIGNIFICANCE = 1e-3
_Hold = tuple[str, int, int]
"""`continuous` or `branch`, its index, and the value."""
_NOTHING: _Hold = "nothing", 0, 0


def _comparisons(contrast: Contrast) -> list[tuple[_Hold, _Hold]]:
    if contrast.choice is None:
        low, high = (("continuous", contrast.action, value) for value in (-1, 1))
        return [(low, high), (low, _NOTHING), (high, _NOTHING)]
    first, second = (("branch", contrast.action, c) if c else _NOTHING for c in contrast[1:])
    return [(first, second)] if first != second else []


def _differ(first: Floats, second: Floats) -> bool:
    """Whether Welch's test finds any column of [N, K] and [M, K] to differ."""
    if min(len(first), len(second)) < _LEAST_REPEATS:
        return False
    errors = [each.var(axis=0, ddof=1) / len(each) + 1e-18 for each in (first, second)]
    freedom = (errors[0] + errors[1]) ** 2 / (
        errors[0] ** 2 / (len(first) - 1) + errors[1] ** 2 / (len(second) - 1)
    )
    gaps = np.abs(first.mean(axis=0) - second.mean(axis=0))
    chances = 2 * special.stdtr(freedom, -gaps / np.sqrt(errors[0] + errors[1]))
    return bool(((chances < _SIGNIFICANCE / len(gaps)) & (gaps > 1e-6)).any())


class HoldingProbe:
    """For one behavior. Actions that random play left in doubt come first."""

    def __init__(self, diagnosis: BehaviorDiagnosis) -> None:
        self._diagnosis, self._spec = diagnosis, diagnosis.evidence.spec.actions
        trials = diagnosis.effects.trials
        doubted = self._holds(each for each, trial in trials.items() if not trial.has_effect)
        others = [each for each in self._holds(trials) if each not in doubted]
        self._queue = [*dict.fromkeys([_NOTHING, *doubted])] * _REPEATS + others * _LEAST_REPEATS
        self._outcomes: dict[_Hold, list[Floats]] = defaultdict(list)
        self._idle_rewards: list[float] = []

    @staticmethod
    def _holds(contrasts: Iterable[Contrast]) -> list[_Hold]:
        return [*dict.fromkeys(hold for each in contrasts for pair in _comparisons(each) for hold in pair)]

    @property
    def is_done(self) -> bool:
        """Whether every hold has been played."""
        return not self._queue

    def _hold_of(self, seat: int) -> _Hold:
        return self._queue[seat] if seat < len(self._queue) else _NOTHING

    def plan(self) -> Actions:
        """Return the next round's actions, [SEATS, 1, ...]."""
        actions = Actions.zeros(SEATS, self._spec)
        for seat, (kind, index, value) in enumerate(map(self._hold_of, range(SEATS))):
            if kind != "nothing":
                (actions.continuous if kind == "continuous" else actions.discrete)[seat, index] = value
        return Actions(actions.continuous[:, None], actions.discrete[:, None])

    def add(self, tracks: list[Track]) -> None:
        """Take the round that was played by the last `plan`."""
        columns = self._diagnosis.evidence.features.columns()
        for track in tracks:
            (features, rewards), hold = track.first_episode, self._hold_of(track.seat)
            if len(rewards):
                changes = np.diff(features[:, columns].astype(np.float64), axis=0)
                totals = changes.sum(axis=0), np.abs(changes).sum(axis=0), [rewards.sum(), len(rewards)]
                self._outcomes[hold].append(np.concatenate(totals))
                self._idle_rewards += rewards.tolist() if hold == _NOTHING else []
        del self._queue[: max(len(tracks), 1)]

    def conclude(self) -> None:
        """Tell the diagnosis which actions were seen to matter."""
        for contrast, trial in self._diagnosis.effects.trials.items():
            pairs = ([np.array(self._outcomes[hold]) for hold in pair] for pair in _comparisons(contrast))
            if not trial.has_effect and any(_differ(*pair) for pair in pairs):
                trial.has_effect, trial.score = True, max(trial.score, CLEAR_SCORE)

    @property
    def idle_reward(self) -> float | None:
        """The mean reward for a decision of doing nothing."""
        return float(np.mean(self._idle_rewards)) if self._idle_rewards else None

    def findings(self) -> Iterator[Finding]:
        """Note if the usual step of moving costs, where that of keeping still does not."""
        log, idle = self._diagnosis.evidence.episodes, self.idle_reward
        if (
            idle is None
            or log.usual_reward >= 0
            or idle <= max(log.usual_reward / 5, log.step_rewards.mean())
        ):
            return
        problem = (
            f"Doing nothing pays better than trying: it earns {number(idle)} a decision, and random actions "
            f"usually earn {number(log.usual_reward)}."
        )
        fix = (
            "If the agent learns to keep still, make the penalty for moving smaller, or reward progress more."
        )
        labels, series = ["doing nothing", "random actions"], {"reward": [idle, log.usual_reward]}
        yield Finding(
            "ending-pays", "note", problem, fix, bars("A decision's reward", ("", "reward"), labels, series)
        )
