"""Each way in which a scene departs from a contract, and where in Unity to mend it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from operator import attrgetter

import numpy as np

from sparring_bridge import SensorSpec
from sparring_bridge.arrays import Floats
from sparring_bridge.core.findings import Finding, Level
from sparring_bridge.core.survey import SceneStats, Spread, name_slots
from sparring_mock.checking.baseline_stats import BaselineStats
from sparring_mock.contract import Contract, Sensor

_STACKED = re.compile(r"StackingSensor_size(\d+)_(.*)", re.DOTALL)
_VECTOR = re.compile(r"VectorSensor_size\d+")
_SLACK = 1e-3
_NARROW = 4  # times less varied than in the mock's dullest agent
_Fault = tuple[str, str]


def _difference(level: Level, behavior: str, problem: str, fix: str) -> Finding:
    return Finding("contract", level, problem, fix, behavior=behavior)


def _unstacked(name: str) -> tuple[str, int]:
    """Return a sensor's own name, alike for a CollectObservations vector of any size, and its frames."""
    stacked = _STACKED.fullmatch(name)
    own, frames = (stacked[2], int(stacked[1])) if stacked else (name, 1)
    return "" if _VECTOR.fullmatch(own) else own, frames


def _setup(sensor: Sensor) -> str:
    if sensor.setup:
        return sensor.setup
    if _VECTOR.fullmatch(sensor.name):
        return f"Behavior Parameters > Vector Observation: set Space Size to {sensor.frame_shape[0]}."
    return f"The sensor component named {sensor.name}: give it a shape of {list(sensor.frame_shape)}."


def _pair_sensors(contract: Contract, found: tuple[SensorSpec, ...]) -> dict[int, int]:
    """Return the scene's index by the contract's: by name, and failing that by shape."""
    if not any(sensor.name for sensor in found):  # packages before 1.9
        return {index: index for index in range(min(len(found), len(contract.sensors)))}
    pairs: dict[int, int] = {}
    for trait in attrgetter("name"), lambda sensor: _unstacked(sensor.name)[0], attrgetter("shape"):
        for index, sensor in enumerate(contract.spec.sensors):
            likes = [
                i for i, each in enumerate(found) if i not in pairs.values() and trait(each) == trait(sensor)
            ]
            if likes:
                pairs.setdefault(index, likes[0])
    return dict(sorted(pairs.items()))


def _sensor_faults(
    contract: Contract, found: tuple[SensorSpec, ...], pairs: Mapping[int, int]
) -> Iterator[_Fault]:
    for index, sensor in enumerate(contract.sensors):
        if index not in pairs:
            yield f"the sensor {sensor.spec} is missing.", _setup(sensor)
            continue
        seen = found[pairs[index]]
        name, frames = _unstacked(seen.name)
        is_vector = _VECTOR.fullmatch(sensor.name)
        if seen.name and name not in (_unstacked(sensor.name)[0], *sensor.other_names):
            fix = (
                _setup(sensor)
                if is_vector or not name
                else f"That component: set Sensor Name to {sensor.name}."
            )
            yield f"the sensor '{seen.name}' stands for '{sensor.name}'.", sensor.rename or fix
        if seen.name and frames != sensor.stack:
            place = (
                "Behavior Parameters > Vector Observation: set Stacked Vectors"
                if is_vector
                else f"The sensor component named {sensor.name}: set its stacks"
            )
            yield (
                f"the sensor '{seen.name}' stacks {frames} frames, not {sensor.stack}.",
                f"{place} to {sensor.stack}.",
            )
        shape = (seen.shape[0] * sensor.stack // frames, *seen.shape[1:]) if seen.name else seen.shape
        if (shape, seen.kind) != (sensor.spec.shape, sensor.kind):
            yield f"sensor {pairs[index]} is {seen}, and should be {sensor.spec}.", _setup(sensor)
        if seen.name and seen.is_goal != sensor.is_goal:
            kind = "Goal Signal" if sensor.is_goal else "Default"
            yield f"the sensor {seen} has the wrong type.", f"That component: set Observation Type to {kind}."
    for index in sorted(set(range(len(found))) - set(pairs.values())):
        is_vector = _VECTOR.search(found[index].name)
        fix = (
            "Behavior Parameters > Vector Observation: set Space Size to 0."
            if is_vector
            else "Remove that component, from the agent or its children."
        )
        yield f"sensor {index}, {found[index]}, is not in the contract.", fix
    if list(pairs.values()) != sorted(pairs.values()):
        order = ", ".join(sensor.spec.name for sensor in contract.sensors)
        problem = f"the sensors come in the order {', '.join(sensor.name for sensor in found)}."
        yield (
            problem,
            f"Unity sorts them by Sensor Name, after stacking. Name them so that they are: {order}.",
        )


def _bound_faults(sensor: Sensor, spread: Spread) -> Iterator[_Fault]:
    if not sensor.bounds:
        return
    kinds = np.resize([sensor.bounds.index(each) for each in sensor.bounds], len(spread.low))
    for kind in np.unique(kinds):
        low, high, is_whole = sensor.bounds[kind]
        outside = (kinds == kind) & ((spread.low < low - _SLACK) | (spread.high > high + _SLACK))
        if span := spread.span(outside):
            problem = f"{name_slots(outside)} of '{sensor.name}' ran from {span[0]:.4g} to {span[1]:.4g}"
            yield f"{problem}, outside [{low:.4g}, {high:.4g}].", _value_fix(sensor)
        if is_whole and (odd := (kinds == kind) & spread.fractional & ~outside).any():
            yield (
                f"{name_slots(odd)} of '{sensor.name}' should be whole, and held fractions.",
                _value_fix(sensor),
            )


def _value_fix(sensor: Sensor) -> str:
    return sensor.setup or "The agent's script: check the order and the scale of what it observes."


def _action_faults(contract: Contract, seen: SceneStats) -> Iterator[_Fault]:
    found, wanted, place = seen.spec.actions, contract.actions, "Behavior Parameters > Actions: set"
    if found.continuous != wanted.continuous:
        problem = f"it has {found.continuous} continuous actions, not {wanted.continuous}."
        yield problem, f"{place} Continuous Actions to {wanted.continuous}."
    if found.branches != wanted.branches:
        sizes = "".join(f", Branch {index} Size to {size}" for index, size in enumerate(wanted.branches))
        problem = f"its discrete branches are {list(found.branches)}, not {list(wanted.branches)}."
        yield problem, f"{place} Discrete Branches to {len(wanted.branches)}{sizes}."


def _episode_faults(contract: Contract, seen: SceneStats, baseline: BaselineStats | None) -> Iterator[_Fault]:
    """The wire shows neither Max Step nor the decision period, but the one divided by the other."""
    period = f"Decision Requester: set Decision Period to {contract.decision_period}."
    fix, limit = (
        f"The agent's script: set Max Step to {contract.max_step}. {period}",
        contract.max_step / contract.decision_period,
    )
    wanted = f"It should be cut after {limit:g}" if limit else "It should have no time limit"
    if early := [length for length, cut in seen.lengths if cut and (not limit or abs(length - limit) > 1)]:
        yield f"a time limit cut an episode after {early[0]} decisions. {wanted}.", fix
    elif limit and seen.longest > limit + 1:
        yield f"an episode went on for {seen.longest} decisions. {wanted}.", fix
    elif baseline and baseline.ends_episodes and not seen.episodes:
        yield "no episode ended, where the mock's all do.", "The agent's script: call EndEpisode."

    low, high = seen.rewards.span() or (0, 0)
    rewards = f"The agent's script: check each AddReward and SetReward. {period}"
    if baseline and baseline.is_rewarded and not seen.is_rewarded:
        yield "it got no reward, where the mock's agents all do.", "The agent's script: call AddReward."
    elif contract.rewards and (low < contract.rewards.low - _SLACK or high > contract.rewards.high + _SLACK):
        bounds = f"[{contract.rewards.low:g}, {contract.rewards.high:g}]"
        yield f"a decision's rewards ran from {low:.4g} to {high:.4g}, outside {bounds}.", rewards
    elif baseline and baseline.top_reward and high < baseline.top_reward * 0.99:
        yield (
            f"a decision earned at most {high:.4g}, where in the mock it earns {baseline.top_reward:.4g}.",
            rewards,
        )


def _dull_values(behavior: str, sensor: Sensor, spread: Spread, least: Floats) -> Iterator[Finding]:
    width = spread.high - spread.low
    if (constant := (width == 0) & (least > 0)).any():
        problem = f"{name_slots(constant)} of '{sensor.name}' never changed, and always do in the mock."
        yield _difference("error", behavior, problem, _value_fix(sensor))
    if (narrow := (width > 0) & (width * _NARROW < least)).any():
        problem = f"{name_slots(narrow)} of '{sensor.name}' varied far less than in the mock."
        yield _difference("warning", behavior, problem, _value_fix(sensor))


def behavior_differences(
    contract: Contract, seen: SceneStats, baseline: BaselineStats | None = None
) -> list[Finding]:
    """Compare one behavior. Values are compared only in the sensors that have the right shape."""
    pairs, dull = _pair_sensors(contract, seen.spec.sensors), []
    faults = [*_sensor_faults(contract, seen.spec.sensors, pairs), *_action_faults(contract, seen)]
    for index, found in pairs.items():
        sensor, spread = contract.sensors[index], seen.sensors[found]
        if seen.spec.sensors[found].shape == sensor.spec.shape:
            faults += _bound_faults(sensor, spread)
            dull += list(_dull_values(seen.name, sensor, spread, baseline.spreads[index])) if baseline else []
    faults += _episode_faults(contract, seen, baseline)
    return [*(_difference("error", seen.name, *each) for each in faults), *dull]


def scene_differences(
    contracts: Mapping[str, Contract],
    scene_stats: Mapping[str, SceneStats],
    baseline: BaselineStats | None = None,
) -> list[Finding]:
    """Compare a whole scene. For a missing behavior, the likeliest of another name is taken."""
    findings, strangers = [], {name: seen for name, seen in scene_stats.items() if name not in contracts}
    for name, contract in contracts.items():
        seen = scene_stats.get(name)
        if seen is None and not strangers:
            fix = (
                "Give its agent a Decision Requester, and set Behavior Parameters > Behavior Type to Default."
            )
            findings.append(
                _difference("error", name, "no agent of this behavior asked for a decision.", fix)
            )
            continue
        if seen is None:
            seen = strangers.pop(
                min(strangers, key=lambda each: len(behavior_differences(contract, strangers[each])))
            )
            fix = f"Behavior Parameters: set Behavior Name to {name}."
            findings.append(_difference("error", seen.name, f"the behavior should be named '{name}'.", fix))
        findings += behavior_differences(contract, seen, baseline)
    fix = "Give it settings in the config, or set Behavior Parameters > Behavior Type to Heuristic Only."
    return findings + [
        _difference("warning", name, "the game has no such behavior.", fix) for name in strangers
    ]
