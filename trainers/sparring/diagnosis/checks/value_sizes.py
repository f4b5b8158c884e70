"""`observation-scale` and `wild-values`: observations that are always large, or suddenly so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from sparring.diagnosis.evidence.ranges import WILD_RATIO
from sparring.diagnosis.evidence.sample import Sample
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of, sentence
from sparring.metrics.verdict import number
from sparring_bridge import SensorKind
from sparring_bridge.core.findings import Finding

_LARGE = 45.0  # Unity's Pyramids example observes speeds of up to 42, and is learned with no scaling
_WILD_FIX = (
    "Look in the game for a division by zero, or a physics body that flew off or fell through the floor. End "
    "the episode when the agent leaves its area."
)


def observation_scale(evidence: Evidence, sample: Sample) -> Iterator[Finding]:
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
        fix += " Or set normalize: true." + f" {evidence.setup.unless_auto}" * evidence.setup.is_brief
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
    yield Finding("observation-scale", level_of(is_raw.any()), problem, fix, picture, named)


def spikes(evidence: Evidence) -> Iterator[Finding]:
    """Report values that were hundreds of times their usual size, if only once in a whole run."""
    features = evidence.features
    for index in features.plain_sensors:
        columns = features.newest(index)
        (low, high), usual = (
            evidence.ranges.newest(index, len(columns)),
            evidence.ranges.usual[index][-len(columns) :],
        )
        peaks = np.where(high > -low, high, low)
        ratios = np.abs(peaks) / np.maximum(usual, 1) * (usual > 0)
        if (is_wild := ratios > WILD_RATIO).any():
            peak, size = float(peaks[ratios.argmax()]), float(usual[ratios.argmax()])
            name = sentence(features.name(columns[is_wild]))
            problem = f"{name} leapt to {number(peak)}, from a usual size of {number(size)}."
            picture = bars(name, ("", "size"), ["usual", "largest"], {"size": [size, abs(peak)]}, [1])
            yield Finding(
                "wild-values", "warning", problem, _WILD_FIX, picture, frozenset(columns[is_wild].tolist())
            )


def bad_frames(faults: Sequence[str]) -> Finding:
    """Report what a trainer's guard has said."""
    return Finding("wild-values", "warning", "A bad frame: " + " Also, ".join(faults), _WILD_FIX)
