"""`observation-scale` and `wild-values`: observations that are always large, or suddenly so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from sparring.diagnosis.evidence.sample import Sample
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.symptom import Symptom, bars, level_of, lines, number, sentence
from sparring_bridge import SensorKind
from sparring_bridge.arrays import Floats
from sparring_bridge.core.steps import describe_agent

_LARGE = 30.0  # the joints of simulated robots reach speeds of about 20, and are learned well enough
_WILD_RATIO = 200.0
WILD_FIX = (
    "Look in the game for a division by zero, or a physics body that flew off or fell through the floor. End "
    "the episode when the agent leaves its area."
)


def observation_scale(evidence: Evidence, sample: Sample) -> Iterator[Symptom]:
    """Report values that are far beyond ±1 in a tenth of the sample or more."""
    features, columns = evidence.features, evidence.features.columns()
    values = sample.features[:: len(sample.ages) // 1000 + 1, columns]
    if not (is_large := (np.abs(values) > _LARGE).mean(axis=0) >= 0.1).any():
        return
    vectors = features.columns(features.sensors_of(SensorKind.VECTOR))
    is_raw = is_large & ~(np.isin(columns, vectors) & evidence.setup.normalizes)
    chosen = is_raw if is_raw.any() else is_large
    low, high = float(values[:, chosen].min()), float(values[:, chosen].max())
    problem = (
        f"{sentence(features.name(columns[chosen]))} ran from {number(low)} to {number(high)}. A network "
        "learns best from values between -1 and 1."
    )
    fix = (
        "In CollectObservations, divide each by its largest size: a position by the area's, an angle by 180."
    )
    if not is_raw.any():
        fix = "Nothing to do: this trainer scales them itself."
    elif np.isin(columns[chosen], vectors).all():
        fix += " Or train with auto, or with normalize: true, which scale them."
    else:
        fix = "Divide them by their largest size in the game. No trainer scales images or buffer sensors."
    sensor = features.sensor_of(columns[chosen][0])
    own = np.isin(columns, features.newest(sensor))
    title, series = (
        f"The values of {features.name_sensor(sensor)}",
        {"size": np.abs(values[:, own]).max(axis=0)},
    )
    picture = bars(title, ("value", "largest size"), range(own.sum()), series, np.flatnonzero(chosen[own]))
    named = frozenset(columns[chosen].tolist())
    yield Symptom("observation-scale", level_of(is_raw.any()), problem, fix, picture, named)


def spikes(evidence: Evidence, sample: Sample) -> Iterator[Symptom]:
    """Report values that are seldom zero, and were hundreds of times their usual size for a moment."""
    columns = evidence.features.columns(evidence.features.plain_sensors)
    sizes = np.abs(sample.features[:, columns])
    if sizes.max(initial=0) <= _WILD_RATIO:
        return
    usual = np.median(sizes, axis=0)
    is_wild = (sizes > _WILD_RATIO * np.maximum(usual, 1)) & (usual > 0)
    if not (chosen := is_wild.any(axis=0) & (is_wild.mean(axis=0) < 0.1)).any():
        return
    row, slot = np.unravel_index((sizes * is_wild * chosen).argmax(), sizes.shape)
    problem = (
        f"{sentence(evidence.features.name(columns[chosen]))} leapt to "
        f"{number(float(sample.features[row, columns[slot]]))} for "
        f"{describe_agent(int(sample.agents[row]))}, from a usual size of {number(float(usual[slot]))}."
    )
    around = np.arange(max(row - 40, 0), min(row + 40, len(sizes)))
    around = around[sample.agents[around] == sample.agents[row]]
    series = {"value": sample.features[around, columns[slot]]}
    picture = lines("The value around its leap", ("decisions from the leap", "value"), around - row, series)
    yield Symptom("wild-values", "warning", problem, WILD_FIX, picture, frozenset(columns[chosen].tolist()))


def bad_frames(faults: Sequence[str], steps: Floats, counts: Floats) -> Symptom:
    """Report what a trainer's guard has said, and how many frames it had left out by each of some steps."""
    picture = lines("Frames left out so far", ("step", "frames"), [0, *steps], {"frames": [0, *counts]})
    return Symptom("wild-values", "warning", "A bad frame: " + " Also, ".join(faults), WILD_FIX, picture)
