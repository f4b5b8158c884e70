"""Demonstrations, as learners take them. Needs no torch."""

from __future__ import annotations

import itertools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparring.rollout.features import join_sensors
from sparring.settings import BehaviorSettings, SettingsError
from sparring.settings.behavior import GailSignal
from sparring_bridge import Actions, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.formats.demos import read_demo

log = logging.getLogger(__name__)


class Demonstrations(NamedTuple):
    """N observations, each with the action that answered it, in episodes that lie end to end."""

    spec: BehaviorSpec
    features: Floats  # [N, inputs], as `join_sensors` lays them out
    actions: Actions  # in the game's units
    ended: Bools  # [N]; the action ended its episode, and not by a time limit
    lengths: Ints  # [episodes]


def demo_paths(settings: BehaviorSettings) -> dict[str, str]:
    """Return the demonstrations that a behavior learns from, by the block that names each."""
    gail, cloning = settings.reward_signals.get("gail"), settings.behavioral_cloning
    paths = {"gail": gail.demo_path} if isinstance(gail, GailSignal) else {}
    return {**paths, "behavioral_cloning": cloning.demo_path} if cloning else paths


def read_demonstrations(text: str, *, game_sends_hwc: bool = False, warns: bool = True) -> Demonstrations:
    """Read a `.demo`, or all of those in a folder. Without `warns`, only check that they can be read.

    `game_sends_hwc` is for a game on package 4.0.0 or earlier, whose recordings are no newer than it is.
    """
    path = Path(text).expanduser()
    files = (
        sorted(each for each in path.iterdir() if each.suffix.lower() == ".demo") if path.is_dir() else [path]
    )
    if not files or not path.exists():
        raise SettingsError(
            f"There is no .demo at {path.absolute()}. Record one in Unity, or with 'sparring record'."
        )
    parts = [_read_file(file, game_sends_hwc, warns) for file in files]
    for file, part in zip(files, parts, strict=True):
        if faults := misfits(part.spec, parts[0].spec, files[0].name):
            raise SettingsError(f"{file} does not fit its folder: {'; '.join(faults)}. Move it elsewhere.")
    specs, features, actions, ended, lengths = zip(*parts, strict=True)
    answers = Actions(*map(np.concatenate, zip(*actions, strict=True)))
    return Demonstrations(
        specs[0], np.concatenate(features), answers, np.concatenate(ended), np.concatenate(lengths)
    )


def _read_file(path: Path, game_sends_hwc: bool, warns: bool) -> Demonstrations:
    demo = read_demo(path)
    if warns and demo.guesses_image_order and not game_sends_hwc:
        raise SettingsError(
            f"{path} has uncompressed images, and does not show in which order Unity wrote their pixels. "
            f"Rename it {path.stem}.hwc.demo if ML-Agents package 4.0.0 or earlier recorded it, "
            f"or {path.stem}.chw.demo if 4.0.1 or later did."
        )
    records, rows, (steps, actions) = demo.records, demo.answered_rows(), demo.pairs()
    # A game's Heuristic can write any number, and real recordings have some that no model can choose.
    is_inside = (actions.discrete >= 0) & (actions.discrete < demo.spec.actions.branches)
    is_valid = np.asarray(is_inside.all(axis=1) & np.isfinite(actions.continuous).all(axis=1))
    if not is_valid.any():
        raise SettingsError(f"{path} holds no observation with a valid answer. Record it again, for longer.")
    if warns and not is_valid.all():
        log.warning(
            "%s: %d of %d decisions are left out, because they are not within the actions, %s. "
            "Check the Heuristic.",
            *(path, np.count_nonzero(~is_valid), len(rows), demo.spec.actions),
        )
    rows, steps, actions = rows[is_valid], steps.take(is_valid), actions.take(is_valid)
    steps.require_finite(str(path), demo.spec)
    ends_next = np.append((records.done & ~records.interrupted)[1:], False)
    lengths = np.unique(np.cumsum(records.done)[rows], return_counts=True)[1]
    return Demonstrations(demo.spec, join_sensors(steps.observations), actions, ends_next[rows], lengths)


def misfits(recorded: BehaviorSpec, wanted: BehaviorSpec, other: str) -> list[str]:
    """List, sensor by sensor, how a recording differs from `other`. Some packages send empty sensors."""
    faults, names = [], {sensor.name for sensor in wanted.sensors} - {""}
    pairs = itertools.zip_longest(*([s for s in spec.sensors if s.size] for spec in (recorded, wanted)))
    for index, (had, has) in enumerate(pairs):
        if not (had and has) or had.shape != has.shape or (had.name != has.name and had.name in names):
            faults.append(f"sensor {index} is {had or 'missing'} in it, and {has or 'missing'} in {other}")
    if recorded.actions != wanted.actions:
        faults.append(f"the actions are {recorded.actions} in it, and {wanted.actions} in {other}")
    return faults
