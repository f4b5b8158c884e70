"""Describing a sensor as the latest packages do."""

from __future__ import annotations

from sparring_bridge.core.specs import SensorKind, SensorSpec
from sparring_bridge.wire import messages

CHANNELS_FIRST = [messages.NO_PROPERTY, messages.TRANSLATION, messages.TRANSLATION]


def dimension_properties(sensor: SensorSpec) -> list[int]:
    """Return the sensor's dimension property for each axis."""
    special = {
        SensorKind.IMAGE: CHANNELS_FIRST,
        SensorKind.ENTITIES: [messages.VARIABLE_SIZE, messages.NO_PROPERTY],
    }
    return list(special.get(sensor.kind, [messages.NO_PROPERTY] * len(sensor.shape)))
