"""`blind-sensor`: rays, a camera or a buffer sensor that show nothing of the scene."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from sparring.diagnosis.checks.constant_values import PATIENCE
from sparring.diagnosis.evidence.stream import Evidence
from sparring.diagnosis.pictures import bars
from sparring.diagnosis.wording import level_of, listed, sentence
from sparring.metrics.verdict import number
from sparring_bridge import SensorKind
from sparring_bridge.arrays import Bools, Floats
from sparring_bridge.core.findings import Finding, Picture

_CODE = "blind-sensor"
_SOON, _TAG_PATIENCE, _BRIEF_TAG_PATIENCE = 8000, 75_000, 10_000  # decisions
_SOME_LOST, _MANY_LOST, _LEAST_LOST = 0.02, 0.1, 20  # shares of a buffer sensor's entries; a count
_NEAR, _TOUCHING = 0.15, 0.03  # shares of Ray Length


def _ray_ranges(evidence: Evidence, index: int) -> tuple[Floats, Floats]:
    """Return the lows and highs [rays, tags + 2] of the newest frame."""
    width, size = len(evidence.features.newest(index)), evidence.features.ray_sizes[index]
    low, high = evidence.ranges.newest(index, width)
    return low.reshape(-1, size), high.reshape(-1, size)


def _reach_picture(name: str, low: Floats, high: Floats, marked: Bools) -> Picture:
    series = {"nearest hit": low[:, -1], "furthest hit, or 1 for a miss": high[:, -1]}
    axes = "ray", "share of Ray Length"
    return bars(
        f"How far each ray of {name} has reached", axes, range(len(low)), series, np.flatnonzero(marked)
    )


def _blind_rays(evidence: Evidence, index: int) -> Finding | None:
    (low, high), name = _ray_ranges(evidence, index), evidence.features.name_sensor(index)
    nearest, furthest, is_fan = low[:, -1], high[:, -1], len(low) > 1
    hits_one_thing = (high[:, -2] == 0) & (low[:, :-2] == high[:, :-2]).all(axis=1)
    is_near = (furthest < _TOUCHING) | ((furthest < _NEAR) & (nearest > furthest / 4))
    is_blocked = hits_one_thing & (is_near | (furthest - nearest < 1e-3))
    if is_blocked.any() and evidence.has_waited(_SOON):
        rays = np.flatnonzero(is_blocked).tolist()
        which = "Every ray" if is_blocked.all() else f"Ray {listed(rays)} (of {len(low)}, from 0)"
        problem = (
            f"{which} of {name} always hits the same thing, within {furthest[is_blocked].max():.1%} of its "
            f"length, in {evidence.decisions:,} decisions."
        )
        fix = (
            "That is most likely the agent's own collider, or a child's. Put the agent on a layer of its "
            "own, and untick that layer in the sensor's Ray Layer Mask. If it is the floor, raise Start and "
            "End Vertical Offset, or lower Sphere Cast Radius. If it is a wall, Ray Length is far too long."
        )
        # One ray may be meant to measure the height above the ground.
        is_sure = is_blocked.mean() > 0.5 or is_near[is_blocked].any() if is_fan else furthest[0] < _TOUCHING
        return Finding(_CODE, level_of(is_sure), problem, fix, _reach_picture(name, low, high, is_blocked))
    if (misses := low[:, -2] == 1).all() and evidence.has_waited(PATIENCE):
        problem = f"No ray of {name} has hit anything, in {evidence.decisions:,} decisions."
        fix = (
            "Check that its Ray Layer Mask has the objects' layers, that they have colliders of the same "
            "kind (2D or 3D), and that Ray Length and the rays' height reach them. Select the agent during "
            "Play to see the rays. It may also be that nothing has come near yet."
        )
        is_sure = is_fan or len(evidence.features.ray_sizes) == 1
        return Finding(_CODE, level_of(is_sure), problem, fix, _reach_picture(name, low, high, misses))
    return None


def _unseen_tags(evidence: Evidence, index: int) -> Finding | None:
    features, is_brief = evidence.features, evidence.setup.is_brief
    size = features.ray_sizes[index]
    # Sensors at several heights or angles share one list of tags, and each is meant to see only some.
    alike = [each for each, own in features.ray_sizes.items() if own == size]
    is_seen = np.max([_ray_ranges(evidence, each)[1].max(axis=0)[:-2] for each in alike], axis=0) > 0
    if (
        index != alike[0]
        or is_seen.all()
        or evidence.sample is None
        or not evidence.has_waited(_TAG_PATIENCE)
    ):
        return None
    rays = evidence.sample.features[:, features.columns(alike)].reshape(-1, size)
    shares = rays[:, :-1].mean(axis=0, dtype=np.float64)
    untagged, tags = max(0.0, 1 - shares.sum()), np.flatnonzero(~is_seen).tolist()
    name = listed([features.name_sensor(each) for each in alike])
    problem = (
        f"No ray of {name} has seen tag {listed(tags)} (Element {tags[0]} of Detectable Tags), in "
        f"{evidence.decisions:,} decisions."
    )
    problem += f" {untagged:.0%} of rays hit something that has none of the tags." * bool(untagged >= 0.01)
    fix = (
        "Check the tag's spelling, that it is on the very object that has the collider, and that Ray Layer "
        "Mask has that object's layer. It may also be that the agent has not yet come near one."
    )
    labels = [*(f"tag {each}" for each in range(size - 2)), "nothing", "no tag"]
    picture = bars("What the rays hit", ("", "share of rays"), labels, {"rays": [*shares, untagged]}, tags)
    is_sure = evidence.decisions >= (_BRIEF_TAG_PATIENCE if is_brief and untagged >= 0.01 else _TAG_PATIENCE)
    return Finding(_CODE, level_of(is_sure), problem, fix, picture)


def _blank_sensor(evidence: Evidence, index: int) -> Finding | None:
    ranges, name = evidence.ranges, sentence(evidence.features.name_sensor(index))
    sensor, low, high = evidence.spec.sensors[index], ranges.lows[index], ranges.highs[index]
    is_image, since = sensor.kind is SensorKind.IMAGE, f"in {evidence.decisions:,} decisions"
    is_flat = is_image and not ranges.has_contrast[index] and sensor.size > sensor.shape[0]
    # An empty grid is all zeros until something comes near, while a camera with no graphics is grey.
    if ranges.has_changed(index) or not evidence.has_waited(_SOON if is_flat and high.any() else PATIENCE):
        return None
    if is_flat:
        problem = f"{name} has sent only one flat image, of brightness {number(float(high.mean()))}, {since}."
        fix = (
            "A camera renders nothing under --no-graphics, or in a server build: leave that out. Otherwise "
            "check its Camera and Culling Mask, or a Grid Sensor's Detectable Tags and Collider Mask."
        )
    elif is_image:
        problem = f"{name} has sent the very same image {since}."
        fix = (
            "Check that its Camera or Render Texture is the one that is drawn to, and that it faces the "
            "action."
        )
    else:
        problem = f"{name} has {'never changed' if high.any() else 'been empty'} {since}."
        fix = "For a Buffer Sensor, call AppendObservation for each entity, in every CollectObservations."
    parts = len(low) if low.ndim > 1 else 1
    series = {"lowest": low.reshape(parts, -1).min(axis=1), "highest": high.reshape(parts, -1).max(axis=1)}
    axes = "channel" if is_image else "row", "value"
    picture = bars(
        f"All that {name.lower()[:1] + name[1:]} has held", axes, range(parts), series, range(parts)
    )
    return Finding(_CODE, "warning", problem, fix, picture)


def _lost_entities(evidence: Evidence, index: int) -> Finding | None:
    """ML-Agents takes a buffer sensor's row for padding if it is small, though Unity pads only with zeros."""
    sample, limit = evidence.sample, evidence.setup.network.entity_padding
    if sample is None or not limit:
        return None
    rows = sample.features[:, evidence.features.newest(index)].reshape(
        -1, evidence.spec.sensors[index].shape[1]
    )
    squares = np.einsum("ij,ij->i", rows, rows)
    present, lost = np.count_nonzero(squares), np.count_nonzero((squares > 0) & (squares <= limit))
    if lost < max(_LEAST_LOST, _SOME_LOST * present):
        return None
    problem = (
        f"{lost / present:.0%} of the entries of {evidence.features.name_sensor(index)} are so near 0 that "
        f"the rule of ML-Agents takes them for empty rows: their squares add up to {limit:g} or less."
    )
    fix = "Add a constant 1 to each entry in AppendObservation, or make its values larger. "
    fix += evidence.setup.unless_auto
    series = {"entries": np.array([present - lost, lost])}
    picture = bars("What the network gets to see", ("", "entries"), ["seen", "taken for empty"], series, [1])
    return Finding(_CODE, level_of(lost >= _MANY_LOST * present), problem, fix, picture)


def blind_sensors(evidence: Evidence) -> Iterator[Finding]:
    """Look at each sensor that is not a plain vector, and report the surest cases together."""
    features = evidence.features
    found = [_blind_rays(evidence, index) for index in features.ray_sizes]
    if not any(each and each.level == "warning" for each in found):
        found += [_unseen_tags(evidence, index) for index in features.ray_sizes]
    for kind in SensorKind.IMAGE, SensorKind.ENTITIES, SensorKind.OTHER:
        found += [_blank_sensor(evidence, index) for index in features.sensors_of(kind)]
    found += [_lost_entities(evidence, index) for index in features.sensors_of(SensorKind.ENTITIES)]
    findings = [each for each in found if each]
    if findings := [each for each in findings if each.level == "warning"] or findings:
        problem, fix = " ".join(f.problem for f in findings), " ".join(dict.fromkeys(f.fix for f in findings))
        yield dataclasses.replace(findings[0], problem=problem, fix=fix)
