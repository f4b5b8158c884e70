import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring_bridge import GameResponse
from sparring_bridge.arousal.response import Event, Stage

RANGE = -0.5, 0.5


def at(arousal):
    response = GameResponse(RANGE)
    response.update(arousal)
    return response


def play(response, arousal, seconds):
    """Return the seconds at which each event came."""
    found = {event: [] for event in Event}
    for step in range(1, 50 * seconds + 1):
        for event in response.update(arousal):
            found[event].append(step / 50)
    return found


def test_the_rules_worked_by_hand():
    half = at(0)
    assert (half.flashlight_angle, half.flashlight_intensity, half.heartbeat_pitch) == pytest.approx(
        (27, 1.075, 1.175)
    )
    assert [at(arousal).companion_is_scared for arousal in (-0.21, -0.19)] == [False, True]
    assert (at(-1).flashlight_angle, at(-1).heartbeat_pitch, at(1).heartbeat_pitch) == (40, 0.85, 1.5)


@given(st.floats(-9, 9), st.floats(-9, 9))
def test_the_beam_never_narrows_as_the_player_calms_and_never_closes(a, b):
    calmer, wilder = at(min(a, b)), at(max(a, b))
    assert calmer.flashlight_angle >= wilder.flashlight_angle > 5
    assert calmer.flashlight_intensity >= wilder.flashlight_intensity > 0.5


def test_a_phase_waits_for_the_flashlight_lasts_a_minute_and_ends_in_a_summary():
    response = GameResponse(RANGE, seed=0)
    assert not play(response, 0, 40)[Event.SPAWN] and response.stage is Stage.WAITING
    response.switch_on_flashlight()
    events = play(response, 0.1, 80)
    assert (events[Event.PHASE_OVER], events[Event.SUMMARY_OVER]) == ([60], [70])
    assert response.trace == [0.1] * 300 and response.stage is Stage.WAITING


def test_spawns_quicken_within_a_phase_and_over_three_and_the_wait_carries_over():
    response, phases = GameResponse(RANGE, seed=0), []
    for arousal in (-1, 1, 0, 0):
        response.switch_on_flashlight()
        phases.append(play(response, arousal, 70)[Event.SPAWN])
    for spawns, scale in zip(phases, (30, 20, 10, 30), strict=True):
        np.testing.assert_allclose(
            np.diff(spawns), 1 + scale * np.exp(-0.05 * np.array(spawns[:-1])), atol=0.011
        )
    last = phases[0][-1]
    assert phases[0][0] == 30 and phases[1][0] == pytest.approx(
        last + 1 + 30 * math.exp(-0.05 * last) - 60, abs=0.011
    )


@pytest.mark.parametrize(
    ("halves", "verdict"), [((-1, 0.6), "positive"), ((0, 0.3), "neutral"), ((0.1, 0.3), "negative")]
)
def test_the_verdict_is_on_the_phases_mean_arousal(halves, verdict):
    response = GameResponse(RANGE)
    response.switch_on_flashlight()
    for arousal in halves:
        play(response, arousal, 30)
    assert response.verdict == verdict


def test_the_companion_remarks_on_one_prediction_in_a_thousand():
    assert len(play(GameResponse(RANGE, seed=1), 0, 2000)[Event.REMARK]) == pytest.approx(100, abs=30)
