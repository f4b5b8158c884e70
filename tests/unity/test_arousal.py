"""The C# reader, agents and recorder, against the Python ones."""

from pathlib import Path

import numpy as np
import pytest

from sparring.environments.factory import ContractChecker
from sparring_bridge import Actions, GameResponse, HandEmpathyAgent
from sparring_bridge.arousal.features import Feature, windows
from sparring_bridge.arousal.model import ArousalModel
from sparring_bridge.arousal.stream import HandSpeeds
from sparring_bridge.core.survey import survey
from sparring_bridge.motion import read_recording
from sparring_bridge.side_channel.samplers import Constant
from sparring_mock.games.arousal.game import closeness
from tests.support.commands import sparring
from tests.support.data import real, real_names
from tests.unity.csharp import Variant
from tests.unity.scene import Scene

MODEL = ArousalModel()
CLIP = "arousal/clips/18_10.csv"
TRAINING = "Hand Empathy/Training Scene"


def frames_of(name, rate=90, seconds=8):
    """A real clip as rows of time, head, rotation, left and right, at a headset's rate."""
    clip = read_recording(real(name))
    times = np.arange(1, int(rate * min(clip.times[-1] - clip.times[0], seconds))) / rate
    columns = np.column_stack([clip.head, clip.rotation, clip.left, clip.right]).T
    return np.column_stack([times, *(np.interp(times, clip.times - clip.times[0], each) for each in columns)])


def arguments(row):
    return row[0], row[1:4], row[4:8], row[8:11], row[11:14]


def upset(frames):
    """Everything that a headset does to a stream of poses."""
    frames, rng = frames.copy(), np.random.default_rng(0)
    frames[:, 0] += rng.uniform(-0.004, 0.004, len(frames))
    frames[60:100, 8:11], frames[130:150, 11:14], frames[170:180, 1:4] = np.nan, 0, 0
    frames[190:200, 8:14], frames[215, 8], frames[230, 11], frames[240, 4:8] = np.nan, 5, 1e12, np.nan
    frames[260:, 4:8] = frames[260:, [6, 7, 4, 5]] * [1, 1, -1, -1]  # a snap turn
    frames[290:, 0] += 2  # a pause
    frames[320:, 0] -= 5  # a clock that restarts
    frames[341, 0] = frames[340, 0]
    return np.delete(frames, range(360, 364), axis=0)


def compare_readers(project, frames, feature):
    stream, expected = HandSpeeds(feature), []
    agent = HandEmpathyAgent(lambda _: expected.append((agent.arousal, agent.is_tracking)), filter_beta=0.05)
    agent._speeds = HandSpeeds(feature)  # the shipped model, whichever feature feeds it
    agent.calibrate(0.1)
    seen = []
    for row in frames:
        seen += [window.ravel() for _, window in stream.push(*arguments(row)) if window is not None]
        agent.update(*arguments(row))

    given = {
        "feature": feature.value,
        "beta": 0.05,
        "calibrate": 0.1,
        "panic": MODEL.range.panic,
        "frames": frames,
    }
    with project.talk("ReadArousal", **given) as (answer, question):
        found = []
        while "window" in question:
            found.append(question["window"])
            question = answer(MODEL.predict(found[-1:]).item())
    np.testing.assert_allclose(found, seen, atol=1e-4, rtol=0)
    np.testing.assert_allclose(question["readings"], expected, atol=1e-4, rtol=0)
    assert (
        question["range"] == pytest.approx(list(agent.range), abs=1e-4) and np.ptp(expected, axis=0)[0] > 0.01
    )
    return np.array(expected)


@pytest.mark.parametrize("name", real_names("arousal/clips/*.csv")[::9])
@pytest.mark.parametrize("feature", Feature)
def test_features_filter_and_calibration_agree_on_real_clips_at_90_hz(name, feature, project):
    compare_readers(project, frames_of(name), feature)


@pytest.mark.parametrize("feature", Feature)
def test_they_agree_through_lost_tracking_jumps_and_pauses(feature, project):
    assert 0 < np.count_nonzero(compare_readers(project, upset(frames_of(CLIP)), feature)[:, 1] == 0) < 50


def test_they_agree_on_a_tracker_that_jitters(project):
    frames = frames_of(CLIP)
    frames[:, 8:14] += np.random.default_rng(0).normal(0, 0.003, (len(frames), 6))
    compare_readers(project, upset(frames), Feature.TRACKING)


def wear_headset(project, folder, frames, fixed_step=0.02):
    with project.talk("WearHeadset", folder, frames=frames, fixedStep=fixed_step) as (answer, message):
        settings, log = [], []
        while "entries" in message:
            settings, log = settings + message["settings"], log + message["log"]
            asking = [entry["Observations"][0] for entry in message["entries"] if not entry["Done"]]
            message = answer(
                {"actions": [[[each], []] for each in MODEL.predict(asking).tolist()] if asking else []}
            )
    return message, settings[0], log


def python_inferences(frames):
    heard = []
    agent = HandEmpathyAgent(heard.append, filter_beta=0.2)
    for frame in frames:
        agent.update(*frame)
    return np.array(heard)


@pytest.mark.parametrize("variant", [Variant("2.0.1", 2021, "old"), Variant("4.0.0", 6000, "new")], ids=str)
def test_a_ported_subclass_the_sample_and_the_recorder_in_a_walking_turning_rig(
    variant, project_for, tmp_path
):
    frames = frames_of(CLIP)
    frames[100:130, 8:11], frames[200:220, 8:14] = np.nan, 0
    result, settings, log = wear_headset(project_for(variant), tmp_path, frames)
    assert (settings["model"], settings["type"]) == ("Sparring/HandEmpathy", "InferenceOnly")
    assert settings["sensors"] == [[Feature.TRACKING.sensor_name, 100]] and settings["continuous"] == 1
    assert result["Calls"] == ["AgentReset", "Done", "InitializeAgent", "LateUpdate", "Start"]
    assert [line.split()[1] for line in log] == ["Recording"]

    heard, expected = np.array(result["inferences"]), python_inferences(map(arguments, frames))
    assert len(expected) - 3 <= len(heard) <= len(expected)
    np.testing.assert_allclose(heard, expected[: len(heard)], atol=1e-4, rtol=0)

    recorded = python_inferences(read_recording(Path(result["recording"])).frames())
    np.testing.assert_allclose(recorded, expected, atol=1e-4, rtol=0)
    assert sparring("arousal", "predict", result["recording"]).code == 0

    response, (arousal, *effects) = GameResponse(MODEL.range), result["sample"]
    response.update(arousal)
    assert result["range"] == pytest.approx(list(MODEL.range)) and 0 < response.level < 1
    wanted = response.flashlight_angle, response.flashlight_intensity, response.heartbeat_pitch
    assert effects == pytest.approx(wanted, abs=1e-4)


def test_outside_play_each_agent_already_has_the_sensor_and_the_action_of_its_model(project):
    """Otherwise the inspector of Behavior Parameters warns that the model does not fit."""
    found = [
        ([size for _, size in each["sensors"]], each["continuous"], each["branches"])
        for each in project.ask("Inspect")
    ]
    assert found == [([100], 1, [])] * 3


@pytest.mark.parametrize("fixed_step", [1 / 90, 1 / 30])
def test_another_fixed_step_or_a_long_frame_loses_no_reading_and_builds_no_lag(fixed_step, project, tmp_path):
    frames = np.delete(frames_of(CLIP), range(200, 218), axis=0)
    heard = np.array(wear_headset(project, tmp_path, frames, fixed_step)[0]["inferences"])
    expected = python_inferences(map(arguments, frames))
    assert len(expected) - 5 <= len(heard) <= len(expected)
    assert np.abs(heard - expected[: len(heard)]).max() < 0.05


@pytest.mark.parametrize("frequent", [False, True])
def test_guesses_are_scored_as_in_the_mock(frequent, project):
    guesses, labels = np.random.default_rng(0).uniform(-1, 1, (2, 250)) * [[1.3], [1]]
    result = project.ask(
        "ScoreGuesses", guesses=np.column_stack([guesses, labels]), threshold=0.5, frequent=frequent
    )
    scores = closeness(np.abs(guesses.clip(-1, 1) - labels))
    assert result["rewards"] == pytest.approx(np.where(scores >= 0.5, 1, scores * frequent), abs=1e-4)
    assert result["accuracies"] == pytest.approx((scores >= 0.5)[:200].reshape(2, 100).mean(axis=1))


def clip_at_50_hz(name):
    frames = frames_of(name, rate=50)
    frames[:, 0] -= frames[0, 0]
    return frames


def test_the_training_scene_keeps_the_contract_and_pays_for_the_label_of_what_it_shows(project):
    clips = {-0.5: clip_at_50_hz(CLIP), 0.75: clip_at_50_hz("arousal/clips/18_05.csv")}
    seconds = {}
    for label, frames in clips.items():
        stream = HandSpeeds()
        speeds = [w[-1] for row in frames for _, w in stream.push(*arguments(row)) if w is not None]
        seconds[label] = windows(np.array(speeds))

    with Scene(project, TRAINING, clips=list(clips.items())) as scene:
        assert ContractChecker("arousal", {}).differences(survey(scene, 40)) == [] and scene.log == []
        scene.set_parameter("threshold", Constant(0.95))
        stats, rewards = [], []
        for _ in range(170):
            tick = scene.receive()
            ((key, steps),) = tick.steps.items()
            shown = steps.decisions().observations[0][:, None]
            errors = np.array([np.abs(shown - each).max(axis=2).min(axis=1) for each in seconds.values()])
            assert errors.min(axis=0).max() < 1e-4 and len(set(errors.argmin(axis=0))) == 2
            scene.send(
                {key: Actions(np.float32(list(clips))[errors.argmin(axis=0), None], np.zeros((32, 0)))}
            )
            stats, rewards = stats + tick.stats, [*rewards, steps.rewards[steps.done]]
    assert (np.array(rewards[1:]) == 1).all()
    assert [stat.value for stat in stats if stat.name == "Arousal/Accuracy"][-32:] == [1] * 32


@pytest.mark.parametrize(
    ("frames", "words"),
    [(None, "add some Clips"), (slice(30), "under a second"), ([0] * 99, "does not move")],
)
def test_a_scene_with_unusable_clips_says_why_and_sends_nothing(frames, words, project):
    clips = []
    if frames is not None:
        clips = [(0, clip_at_50_hz(CLIP)[frames])]
        clips[0][1][:, 0] = np.arange(len(clips[0][1])) / 50
    with project.talk("PlayScene", menu=TRAINING, clips=clips) as (_, message):
        (error,) = message["log"]
        assert words in error and message["entries"] == []
