import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from sparring_bridge import HandEmpathyAgent, SparringError
from sparring_bridge.arousal.features import Feature, directions, windows
from sparring_bridge.arousal.model import ArousalModel
from sparring_bridge.arousal.stream import HandSpeeds
from sparring_bridge.motion import read_recording
from tests.support.data import real, real_names
from tests.support.players import HEAD, moved, readings, seconds, shaking

SETTLED = 60  # predictions, by which the window is full and the filter has caught up


def test_a_hand_that_circles_the_head_at_3_radians_a_second_reads_as_a_fifth():
    stream, head = HandSpeeds(), (0, 1, 0)
    for time in seconds(1.5, 72):
        stream.push(time, head, None, (0.4 * np.cos(3 * time), 1, 0.4 * np.sin(3 * time)), (0, 1, 0.2 + time))
    np.testing.assert_allclose(stream.window, [[3 / 15, 0]] * 50, atol=2e-4)  # pushing away does not count


def test_the_original_feature_gives_the_games_own_figures():
    found = read_recording(real("arousal/clips/18_01.csv")).speeds(Feature.HEAD)[:2]
    np.testing.assert_allclose(found, [[0.0398, 0.0623], [0.0382, 0.0634]], atol=1e-4)


def test_the_heads_axes_are_those_of_its_inverse_rotation():
    rotations, hands = Rotation.random(5, 0), np.random.default_rng(0).normal(size=(5, 2, 3))
    expected = np.stack([rotations.inv().apply(hands[:, side]) for side in range(2)], axis=1)
    found = directions(Feature.HEAD, np.zeros((5, 3)), 2 * rotations.as_quat(), hands)
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected, axis=2, keepdims=True))


def test_an_observation_is_left_then_right_and_oldest_first():
    found = windows(np.arange(120.0).reshape(60, 2), stride=5)
    assert found[:, [0, 1, 2, 99]].tolist() == [[0, 1, 2, 99], [10, 11, 12, 109], [20, 21, 22, 119]]


def test_a_subclass_and_a_callback_get_the_filtered_prediction_50_times_a_second():
    class Game(HandEmpathyAgent):
        def on_new_prediction(self, inference):
            overheard.append((inference, self.prediction))

    overheard, called, expected = [], [], 0
    game = Game(called.append, filter_beta=0.1)
    returned = [game.update(*frame) for frame in shaking(seconds(2), hertz=3)]
    assert len(called) == 100 and called == [inference for inference, _ in overheard]
    for inference, prediction in overheard:
        expected += 0.1 * (prediction - expected)
        assert inference == pytest.approx((expected, expected, 0))
    assert returned[-1] == called[-1].x


def test_still_hands_are_calm_even_while_the_head_turns():
    rest, looking = (readings(shaking(seconds(3), size=0, turn_rate=rate))[SETTLED:] for rate in (0, 120))
    assert np.abs(looking - rest).max() < 1e-6 and rest.max() <= ArousalModel().range.calm
    rng = np.random.default_rng(0)
    jittery = [
        [*f[:3], *(hand + rng.normal(0, 1e-4, 3) for hand in f[3:])] for f in shaking(seconds(3), size=0)
    ]
    assert np.abs(readings(jittery)[SETTLED:] - rest).max() < 0.1


@pytest.mark.parametrize("rate", [60, 90])
@pytest.mark.parametrize("size", [0.005, 0.03, 0.15])
def test_faster_shaking_never_reads_as_calmer(rate, size):
    levels = [
        readings(shaking(seconds(2.5, rate), hertz, size))[SETTLED:].mean() for hertz in (0.5, *range(1, 13))
    ]
    assert np.diff(levels).min() > -1e-6 and levels[-1] > levels[0] + 0.3


@given(st.integers(0, 2**32 - 1), st.floats(1, 10))
def test_scaling_any_movement_up_never_lowers_the_prediction(model, seed, factor):
    rng = np.random.default_rng(seed)
    observations = rng.exponential(rng.uniform(0.001, 0.3, (20, 1)), (20, 100))
    assert (model.predict(factor * observations) >= model.predict(observations) - 1e-5).all()


@pytest.fixture(scope="module")
def model():
    return ArousalModel()


@pytest.mark.parametrize("clip", real_names("arousal/clips/*.csv"))
def test_real_motion_reads_alike_at_any_frame_rate_and_with_uneven_frames(clip):
    recording, rng = read_recording(real(clip)), np.random.default_rng(0)
    motion = CubicSpline(recording.times, np.stack([recording.head, recording.left, recording.right], axis=1))
    length = recording.times[-1] - 0.02
    clocks = [seconds(length, rate) for rate in (60, 72, 90, 120)]
    clocks.append(np.cumsum([0, *rng.uniform(0.004, 0.022, 3000)]))
    results = []
    for times in (clock[clock <= length] for clock in clocks):
        poses = zip(times, motion(times), strict=True)
        results.append(readings((time, head, None, left, right) for time, (head, left, right) in poses))
    shared = min(map(len, results))
    assert np.ptp([result[:shared] for result in results], axis=0).max() < 0.05


def lose(part, value, start=200, stop=230):
    return lambda frames: [
        [value if index in part and start <= row < stop else each for index, each in enumerate(frame)]
        for row, frame in enumerate(frames)
    ]


def freeze(frames):
    return [
        [*f[:3], frames[200][3] + 0.2 * (row >= 230), f[4]] if 200 <= row < 232 else f
        for row, f in enumerate(frames)
    ]


UPSETS = {
    "a hand is None": lose([3], None),
    "both hands are NaN": lose([3, 4], [np.nan] * 3),
    "a hand is zeros": lose([4], (0, 0, 0)),
    "a hand is infinite": lose([4], (np.inf, 0, 0)),
    "the head is zeros": lose([1], (0, 0, 0)),
    "all is None": lose([1, 2, 3, 4], None),
    "a hand never returns": lose([3], None, stop=9999),
    "a hand flickers": lambda frames: [
        [*f[:3], None, f[4]] if i > 200 and i % 7 == 0 else f for i, f in enumerate(frames)
    ],
    "a hand freezes, and jumps": freeze,
    "one wild frame": lose([3], (5, 5, 5), stop=201),
    "a pause": lambda frames: frames[:200] + [moved([f[0] + 30, *f[1:]], 50) for f in frames[200:]],
    "a stopped clock": lambda frames: (
        frames[:200] + [moved(frames[199], n) for n in range(90)] + frames[200:]
    ),
    "a new clock": lambda frames: frames[:200] + [[f[0] - 2, *f[1:]] for f in frames[200:]],
    "recentring": lambda frames: frames[:200] + [moved(f, 170, (2, -0.3, 1)) for f in frames[200:]],
    "snap turns": lambda frames: [moved(f, 30 * (max(0, i - 180) // 15)) for i, f in enumerate(frames)],
    "small snap turns": lambda frames: [moved(f, 15 * (max(0, i - 180) // 20)) for i, f in enumerate(frames)],
}


@pytest.mark.parametrize("upset", UPSETS)
@pytest.mark.parametrize("size", [0, 0.02])
def test_nothing_but_movement_reads_as_panic(upset, size):
    frames = shaking(seconds(5), size=size)
    calm, upset_readings = readings(frames)[SETTLED:], readings(UPSETS[upset](frames))[SETTLED:]
    assert upset_readings.max() < calm.max() + 0.05 and abs(len(upset_readings) - len(calm)) <= 2


def test_the_reading_holds_while_nothing_is_tracked_and_real_panic_still_shows_after():
    frames = shaking(seconds(2)) + [[2 + t, None, None, None, None] for t in seconds(2)[1:]]
    found = readings(frames + shaking(4 + seconds(2)[1:], hertz=4, size=0.12))
    assert np.ptp(found[100:200]) == 0 and found[-1] > ArousalModel().range.panic


def test_a_head_that_stays_at_the_origin_is_not_taken_for_lost():
    frames = shaking(seconds(2), hertz=2)
    centred = [
        [time, (0, 0, 0), rotation, left - HEAD, right - HEAD] for time, _, rotation, left, right in frames
    ]
    np.testing.assert_allclose(readings(centred), readings(frames), atol=1e-5)


def test_calibration_makes_a_restless_players_own_calm_the_zero():
    agent, restless = HandEmpathyAgent(), shaking(seconds(8), hertz=2.5, size=0.07)
    for frame in restless[:200]:
        agent.update(*frame)
    assert agent.panic_level > 0.4
    agent.calibrate(3)
    states = [(agent.update(*frame), agent.is_calibrating)[1] for frame in restless[200:]]
    assert sum(states) == pytest.approx(3 * 90, abs=2) and agent.panic_level < 0.1
    for frame in shaking(8 + seconds(2)[1:], hertz=5, size=0.15):
        agent.update(*frame)
    assert agent.panic_level == 1


POSE = st.none() | st.lists(st.floats(allow_nan=True, allow_infinity=True), min_size=3, max_size=3)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.sampled_from([0, 1e-9, 0.011, 0.2, 5, -1]), POSE, POSE, POSE), max_size=30))
def test_any_poses_at_any_times_give_readings_in_range(frames):
    times = np.cumsum([frame[0] for frame in frames])
    found = readings(
        (time, head, None, left, right) for time, (_, head, left, right) in zip(times, frames, strict=True)
    )
    assert (np.abs(found) <= 1).all() and len(found) <= 10 * len(frames)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: HandEmpathyAgent(filter_beta=0), "filter_beta is 0"),
        (lambda: HandEmpathyAgent("model.onnx"), "model=PATH"),
        (lambda: HandEmpathyAgent(feature="head"), "trained on the feature 'tracking'"),
        (lambda: HandEmpathyAgent(model=real("hummingbird/unity-split-input.onnx")), "does not fit"),
        (
            lambda: HandEmpathyAgent().update(0, (0, 1, 0), (0, 0, 0), None, None),
            "head_rotation is .* x, y, z, w",
        ),
        (lambda: HandEmpathyAgent().update(np.nan, None, None, None, None), "time is nan"),
    ],
)
def test_a_mistake_is_named(mistake, complaint):
    with pytest.raises(SparringError, match=complaint):
        mistake()


def test_a_clock_in_milliseconds_is_pointed_out(caplog):
    assert len(readings([1000 * f[0], *f[1:]] for f in shaking(seconds(2)))) == 0
    assert caplog.text.count("in seconds") == 1


def test_it_needs_neither_torch_nor_the_trainer():
    program = "import sys, sparring_bridge as s; s.HandEmpathyAgent();"
    program += "print({'torch', 'scipy', 'sparring'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
