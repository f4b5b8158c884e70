"""`shared-reset`: an agent's observations jump whenever one particular other agent's episode ends."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.evidence.episodes import OPEN
from sparring.diagnosis.evidence.sample import Sample
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.evidence.tables import join
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.core.findings import Finding
from sparring_bridge.core.steps import SOURCE_SHIFT, describe_agent

_RESET_RATIO = 2.5  # a slot shows resets if they move it so many times as far as a step does
_MOST_JUMPS = 0.3  # as a share of steps; beyond it, jumping is how the game moves
_MOST_ENDS, _MOST_AGENTS = 1000, 256
_LEAST_SHARE, _LEAST_ENDS, _SIGNIFICANCE = 0.5, 3, 1e-7
_LEAST_PERIOD = 5  # messages
_KEPT = 0.9  # of the counts at each sample, so that a mended game is cleared


def _surprise(hits: Floats, tries: Floats, chance: Floats) -> Floats:
    """Return minus the log of Chernoff's bound on the chance of so many hits."""
    share = np.clip(hits / np.maximum(tries, 1e-9), 1e-9, 1 - 1e-9)
    divergence = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    return tries * divergence * (share > chance)


def _is_scheduled(ages: Ints, owners: Ints, jumps: Bools) -> Bools:
    """Mark the steps at whose point of an episode the other agents often jump too.

    Episodes of one length keep their offset, so such a jump would always meet the same agent's end.
    """
    by_age = np.unique(ages, return_inverse=True)[1]
    own = np.unique(by_age * (owners.max() + 1) + owners, return_inverse=True)[1]
    steps, jumped = (
        np.bincount(by_age, each)[by_age] - np.bincount(own, each)[own] for each in (None, jumps)
    )
    return jumped > np.maximum(_MOST_JUMPS * steps, 1)


def _is_on_the_clock(messages: Ints, jumps: Bools) -> Bools:
    """Mark the steps at which most agents jump, if those come at even intervals, as from a spawner's timer.

    Agents also tend to fail just then, when the obstacle that they share arrives.
    """
    moments, at = np.unique(messages, return_inverse=True)
    is_common = np.bincount(at, jumps) > 0.5 * np.bincount(at)
    gaps = np.diff(moments[is_common])
    if len(gaps) < 2 or (period := np.median(gaps)) < _LEAST_PERIOD:
        return np.zeros_like(jumps)
    return is_common[at] & ((np.abs(gaps - period) <= 1).mean() > 0.75)


class SharedResets:
    """Counts by pair of agents, since in a scene of many areas some episode ends at almost every step."""

    def __init__(self) -> None:
        self._agents = np.zeros(0, np.int64)
        # [2, ender, other]: how often one ended as the other played on, and how often that one then jumped.
        self._pairs: Floats = np.zeros((2, 0, 0))
        self._steps: Floats = np.zeros((2, 0))  # each agent's steps, and its jumps
        self._totals: Counter[str] = Counter()

    def add(self, evidence: Evidence, sample: Sample) -> None:
        """Take a sample."""
        follows = sample.follows
        rows, ends = (
            np.flatnonzero(follows & (sample.endings == OPEN)),
            np.flatnonzero(sample.endings != OPEN),
        )
        agents, owners = np.unique(sample.agents, return_inverse=True)
        if not (
            evidence.resets.by_ending and len(rows) > len(ends) > 0 and 1 < len(agents) <= 4 * _MOST_AGENTS
        ):
            return
        resets, columns = join(list(evidence.resets.by_ending.values())), evidence.features.columns()
        changes = np.abs(np.diff(sample.features.take(columns, axis=1), axis=0)).take(rows - 1, axis=0)
        at_reset = np.abs(resets.restart - resets.before)[:, columns].mean(axis=0)
        # The largest tenth is left out, since the very jumps that are sought would hide among ordinary steps.
        usual = np.sort(changes[:: len(rows) // 500 + 1], axis=0)
        in_a_step = usual[: len(usual) * 9 // 10 + 1].mean(axis=0)
        if not (shows := at_reset > _RESET_RATIO * in_a_step + 1e-9).any():
            return
        changes = np.minimum(changes[:, shows] / at_reset[shows], 2)
        sizes = changes @ np.full(changes.shape[1], 1 / changes.shape[1], np.float32)
        jumps = sizes > max(0.3, 3 * float(np.median(sizes)))
        if jumps.mean() > _MOST_JUMPS:
            return

        # For each end and each agent: the step, if any, during which that end came.
        ends, span = ends[:: len(ends) // _MOST_ENDS + 1], int(sample.messages.max()) + 1
        keys = owners[rows] * span + sample.messages[rows]
        others, moments = np.arange(len(agents)), sample.messages[ends, None]
        found = np.minimum(np.searchsorted(keys, others * span + moments), len(rows) - 1)  # [ends, agents]
        plays_on = (owners[rows[found]] == others) & (sample.messages[rows[found]] >= moments)
        plays_on &= sample.messages[rows[found] - 1] < moments
        plays_on &= agents >> SOURCE_SHIFT == sample.agents[ends, None] >> SOURCE_SHIFT
        if (plays_on & jumps[found]).any():  # most games have no such jump, and these two are slow
            plays_on &= ~_is_scheduled(sample.ages[rows], owners[rows], jumps)[found]
            plays_on &= ~_is_on_the_clock(sample.messages[rows], jumps)[found]
        # The members of a group share one world by design.
        plays_on &= (sample.groups[ends, None] == 0) | (
            sample.groups[ends, None] != sample.groups[rows[found]]
        )
        enders = (owners[ends] == others[:, None]).astype(np.float32)
        pairs = np.array([enders @ plays_on, enders @ (plays_on & jumps[found])], np.float64)
        steps = np.array([np.bincount(owners[rows], each, len(agents)) for each in (None, jumps)], np.float64)
        kept = slice(_MOST_AGENTS)
        self._accumulate(agents[kept], pairs[:, kept, kept], steps[:, kept])
        if len(together := np.unique(found[plays_on & jumps[found]])):
            self._totals["jumps"] += len(together)
            # In each slot that shows resets, 1 is the change at a true reset.
            ordinary = changes[~jumps].mean(axis=0)
            has_jumped = changes[together].mean(axis=0) > ordinary + 0.15 * (1 - ordinary)
            self._totals["breadth"] += round(len(together) * has_jumped.mean())

    def _accumulate(self, agents: Ints, pairs: Floats, steps: Floats) -> None:
        _, new, old = np.intersect1d(agents, self._agents, return_indices=True)
        pairs[:, new[:, None], new] += _KEPT * self._pairs[:, old[:, None], old]
        steps[:, new] += _KEPT * self._steps[:, old]
        self._agents, self._pairs, self._steps = agents, pairs, steps

    def findings(self) -> Iterator[Finding]:
        """Warn if most of what a reset changes jumps. Less may be the other agent, seen as it respawns."""
        if not len(self._agents):
            return
        (ends, jumps), chance = self._pairs, (self._steps[1] + 1) / (self._steps[0] + 2)
        is_tied = (jumps >= np.maximum(_LEAST_SHARE * ends, _LEAST_ENDS)) & (jumps > 2 * chance * ends)
        surprise = _surprise(jumps, ends, chance) * is_tied
        # Each tied pair adds what it shows beyond the best that chance would give among so many pairs.
        beyond = np.maximum(surprise - math.log(surprise.size), 0)
        if beyond.sum() < -math.log(_SIGNIFICANCE):
            return
        ender, other = np.unravel_index(surprise.argmax(), surprise.shape)
        share = jumps[ender, other] / ends[ender, other]
        first, second = (describe_agent(int(self._agents[each])) for each in (ender, other))
        problem = (
            f"When the episode of {first} ends, the observations of {second} jump as if it had been reset "
            f"too, though its episode goes on: {share:.0%} of the time, against {chance[other]:.1%} of all "
            f"its steps. {np.count_nonzero(beyond.any(axis=0))} agents show this."
        )
        fix = (
            "Make OnEpisodeBegin reset only this agent's own area: look for a static field, GameObject.Find, "
            "or a reference to another area's object. If agents are meant to restart together, call "
            "EndEpisode on each, or EndGroupEpisode. It is sound if they only see one another respawn."
        )
        labels, series = [f"when {first} ends", "at any step"], {"jumps": [share, chance[other]]}
        picture = bars(f"How often the observations of {second} jump", ("", "share"), labels, series, [0])
        is_sure = self._totals["breadth"] > 0.6 * self._totals["jumps"]
        yield Finding("shared-reset", level_of(is_sure), problem, fix, picture)
