"""A tracker's faults neither hide panic nor pass for it."""

import numpy as np
import pytest

from sparring_bridge.arousal.model import ArousalModel
from tests.support.players import readings, seconds, shaking

SETTLED = 75  # predictions, by which the jitter has been measured and has left the window


def levels(frames):
    span = ArousalModel().range
    return np.array([span.level(reading) for reading in readings(frames)[SETTLED:]])


def jittery(frames, metres, parts=(3, 4)):
    rng = np.random.default_rng(0)
    return [
        [each + rng.normal(0, metres, 3) if index in parts else each for index, each in enumerate(frame)]
        for frame in frames
    ]


@pytest.mark.parametrize("lost", [3, 4])
@pytest.mark.parametrize(("hertz", "size", "least"), [(4, 0.12, 1), (2, 0.05, 0.3)])
def test_the_hand_that_is_seen_stands_for_both(lost, hertz, size, least):
    frames = shaking(seconds(5), hertz, size)
    both = levels(frames)
    for frame in frames[150:]:
        frame[lost] = None
    assert both.min() >= least and np.abs(levels(frames) - both).max() < 0.03


@pytest.mark.parametrize("rate", [60, 90, 120])
@pytest.mark.parametrize(("metres", "parts"), [(0.003, (3, 4)), (0.003, (1, 3, 4)), (0.005, (3, 4))])
def test_jitter_on_still_hands_is_calm(rate, metres, parts):
    assert levels(jittery(shaking(seconds(4, rate), size=0), metres, parts)).max() < 0.05


@pytest.mark.parametrize(("hertz", "size"), [(1, 0.03), (2, 0.05), (4, 0.12)])
def test_movement_still_shows_through_jitter(hertz, size):
    frames = shaking(seconds(4), hertz, size)
    assert levels(jittery(frames, 0.003)).mean() == pytest.approx(levels(frames).mean(), abs=0.15)
