"""What differs between the records from before and after a break, in plain words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sparring.game_changes.outcomes import Evidence, find_difference
from sparring.game_changes.record import (
    GOES_ON,
    INTERRUPTED,
    PAYMENTS_KEPT,
    TERMINATED,
    Record,
    feature_slots,
)
from sparring_bridge import BehaviorSpec
from sparring_bridge.arrays import Array

_FEWEST_AT_LIMIT = 3
_MOST_CHOICES = 32
_RETURN_Z = 4.5


def changed_time_limit(old: Record, new: Record) -> str | None:
    """Look for a time limit on one side that episodes on the other go past."""
    for own, other in (new.transitions, old.transitions), (old.transitions, new.transitions):
        ages = own["age"][own["ending"] == INTERRUPTED]
        if len(ages) < _FEWEST_AT_LIMIT:
            continue
        limit = int(np.median(ages))
        slack = 1 + limit // 20  # the Decision Period can add one decision, or leave one out
        is_shared = (np.abs(other["age"][other["ending"] == INTERRUPTED] - limit) <= slack).any()
        is_fixed = np.mean(np.abs(ages - limit) <= 1) > 0.9 and own["age"].max() <= limit + slack
        longer = np.unique(other["episode"][other["age"] > limit + slack])
        if is_fixed and not is_shared and len(longer) >= _FEWEST_AT_LIMIT:
            when = "now" if own is new.transitions else "no longer"
            return f"its episodes {when} reach their time limit after {limit + 1:,} decisions"
    return None


def _exclusive_amounts(own: Array, other: Array) -> list[Array]:
    """Return the payments of each fixed amount that one side paid often, and the other never."""
    amounts, counts = np.unique(own["amount"], return_counts=True)
    alone = (counts >= PAYMENTS_KEPT) & ~np.isin(amounts, other["amount"])
    groups = [own[own["amount"] == amount] for amount in amounts[alone]]
    return [each for each in groups if np.ptp(each["reward"]) <= 0.03 * np.abs(each["reward"]).max()]


def changed_amount(old: Record, new: Record, *, is_steady: bool) -> str | None:
    """Look for a reward that is overdue, and one that was never paid before.

    Either alone can come of learning. But a steady policy does not just stop earning the highest reward.
    """
    oldest, waited = new.transitions["age"].max(initial=-1), new.clock - old.clock
    gone = [
        (waited / (old.clock - each["clock"].min()), each[0])
        for each in _exclusive_amounts(old.payments, new.payments)
        if each["age"].max() <= oldest
    ]
    pairs = [
        (abs(was["ending"] - now["ending"]), abs(was["reward"] - now["reward"]), was["reward"], now["reward"])
        for now, *_ in _exclusive_amounts(new.payments, old.payments)
        for lateness, was in gone
        if lateness > 1.5
    ]
    if pairs:
        return "it now pays {3:.3g} where it paid {2:.3g}".format(*min(pairs))
    for lateness, was in gone if is_steady else ():
        is_highest = 0 < was["reward"] >= 0.97 * max(each.payments["reward"].max() for each in (old, new))
        if is_highest and lateness > 8 and waited > 1000:
            return f"it no longer pays its reward of {was['reward']:.3g}"
    return None


def changed_outcome(old: Record, new: Record, spec: BehaviorSpec, evidence: Evidence) -> str | None:
    """Look for another reward, or another next observation, after the same action in the same situation."""
    steps = np.concatenate([old.transitions, new.transitions])
    is_new, endings = np.arange(len(steps)) >= len(old.transitions), steps["ending"]
    codes = steps["discrete"] << 8 | np.arange(steps["discrete"].shape[1])
    choices, counts = np.unique(codes, return_counts=True)
    chosen = (codes[:, :, None] == choices[np.argsort(-counts)[:_MOST_CHOICES]]).any(axis=1)
    situations = np.column_stack([steps["features"], steps["continuous"], chosen, np.log1p(steps["age"])])
    moves, rows = steps["next_features"] - steps["features"], endings == GOES_ON
    # What an agent cannot see, such as its speed, shifts its moves as it learns.
    of_moves = "clear" if evidence == "noisy" else evidence
    if found := find_difference(
        situations[rows], moves[rows], is_new[rows], steps["episode"][rows], of_moves
    ):
        places = [(index, slot) for index, slots in enumerate(feature_slots(spec)) for slot in slots]
        index, slot = places[found.column]
        sensor = f"'{name}'" if (name := spec.sensors[index].name) else index
        return f"the same action now has another effect on value {slot} of sensor {sensor}"
    inputs, rewards = np.column_stack([situations, moves, endings == INTERRUPTED]), steps["reward"][:, None]
    for rows in endings != TERMINATED, endings == TERMINATED:
        if found := find_difference(
            inputs[rows], rewards[rows], is_new[rows], steps["episode"][rows], evidence
        ):
            way = "more or less" if abs(found.mean) < found.size / 2 else "more" if found.mean > 0 else "less"
            when = " at the end of an episode" * bool(
                (endings[rows] == TERMINATED).all() and steps["age"].any()
            )
            return f"it now pays about {found.size:.2g} {way} for the same action{when}"
    return None


def changed_return(old: Sequence[float], new: Sequence[float]) -> str | None:
    """Look for a collapse of the same policy's return, which shows a change that the record cannot."""
    if not (len(old) and len(new)):
        return None
    lead = np.sign(np.subtract.outer(old, new)).mean() / 2  # the Mann-Whitney test
    z_score = lead * np.sqrt(12 * len(old) * len(new) / (len(old) + len(new) + 1))
    before, after = np.median(old), np.median(new)
    if z_score > _RETURN_Z and before - after > max(abs(before), abs(after)) / 2:
        return f"the same model now scores about {after:.3g} where it scored {before:.3g}"
    return None
