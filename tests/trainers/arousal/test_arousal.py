import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from sparring.arousal.cross_validation import cross_validate
from sparring.arousal.fitting import clip_windows, fit_constant, fit_pace_model
from sparring_bridge import HandEmpathyAgent
from sparring_bridge.arousal.features import Feature
from sparring_bridge.arousal.model import ArousalModel
from sparring_bridge.motion.labelled import Clip, read_clips
from tests.support.commands import sets, sparring
from tests.support.data import ROOT, real
from tests.support.players import as_csv, readings, seconds, shaking, write_clips


def steady_clip(name, speed, label, take=None):
    return Clip(name, label, take or name, np.full((60, 2), speed, np.float32))


def test_the_two_configs_are_the_twelve_lessons_and_differ_only_in_the_reward():
    sparse, frequent = (
        sparring("config", name, "--mock=arousal", "--json").json for name in ("sparse", "frequent")
    )
    rewards = [
        each["environment_parameters"].pop("frequent_reward")["curriculum"][0] for each in (sparse, frequent)
    ]
    assert [each["value"]["sampler_parameters"]["value"] for each in rewards] == [0, 1] and sparse == frequent
    lessons = sparse["environment_parameters"]["threshold"]["curriculum"]
    thresholds = [0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.825, 0.85, 0.9, 0.91, 0.93, 0.95]
    assert [lesson["value"]["sampler_parameters"]["value"] for lesson in lessons] == thresholds
    assert {lesson["completion_criteria"]["threshold"] for lesson in lessons[:-1]} == {0.95}


@pytest.mark.slow
def test_ppo_climbs_the_lessons_and_its_model_drops_into_a_game():
    hurried = sets(max_steps=5e5, learning_rate=1.5e-3, beta=1e-3)
    result = sparring("learn", "--mock=arousal", "--seed=1", "--json", *hurried).json
    model = result["behaviors"]["HandEmpathy"]["model"]
    assert result["lessons"]["threshold"] + 1 >= 4
    unseen = sparring("eval", model, "--mock=arousal", "--seed=2", "--episodes=2000", "--json").json
    assert unseen["mean_return"] > 0.95  # at lesson 4's threshold
    assert "RandomNormalLike" not in {node.op_type for node in onnx.load(model).graph.node}
    calm, wild = (readings(shaking(seconds(2), 2, size), model=model)[-1] for size in (0.015, 0.12))
    assert wild > calm + 0.8


@pytest.mark.parametrize(("rule", "lesson"), [("one-guess", 1), ("any-of-200", 2)])
def test_a_learner_that_cannot_learn_stays_in_lesson_1_unless_the_rule_is_the_original(rule, lesson):
    clips = write_clips(Path("clips"), 3)
    (clips / "labels.csv").write_text("clip,arousal\nc0,-0.4\nc1,0\nc2,0.4", "utf-8")
    flags = f"--option=rule={rule}", f"--option=data={clips}", *sets(learning_rate=0, max_steps=6e4)
    reached = (
        sparring("learn", "sparse", "--mock=arousal", "--seed=1", "--json", *flags).json["lessons"][
            "threshold"
        ]
        + 1
    )
    assert min(reached, 2) == lesson


def test_a_model_records_its_feature_and_the_agent_follows_it():
    sparring("learn", "--mock=arousal", "--option=feature=head", *sets(max_steps=9000))
    assert (
        sparring("arousal", "fit", write_clips(Path("clips")), "-o", "fit.onnx", "--feature=head").code == 0
    )
    for model in ("results/ppo/HandEmpathy.onnx", "fit.onnx"):
        assert HandEmpathyAgent(model=model).model.feature is Feature.HEAD
    still, looking = (
        readings(shaking(seconds(2), size=0, turn_rate=r), model="fit.onnx")[-1] for r in (0, 120)
    )
    assert looking > still + 0.5
    assert "trained on the sensor 'HandSpeeds_head'" in sparring("eval", "fit.onnx", "--mock=arousal").err


@pytest.mark.parametrize("model_format", ["standard", "legacy"])
def test_a_model_that_records_nothing_is_taken_too(model_format):
    sparring("arousal", "fit", write_clips(Path("clips")), "-o", "m.onnx", "--model-format", model_format)
    model = onnx.load("m.onnx")
    del model.metadata_props[:]
    onnx.save(model, "bare.onnx")
    frames = shaking(seconds(2), 1.5, 0.06)  # as a clip whose label would be 0
    assert (
        readings(frames, model="bare.onnx")[-1]
        == readings(frames, model="m.onnx")[-1]
        == pytest.approx(0, abs=0.1)
    )
    bare = ArousalModel("bare.onnx", "head")
    assert bare.feature is Feature.HEAD and bare.range.calm < -0.5 < 0.5 < bare.range.panic


def test_the_fit_finds_a_line_and_discounts_a_wrong_label():
    speeds = np.geomspace(0.01, 0.3, 20)
    labels = 0.6 * np.log(speeds + 0.02) + 1.4
    clips = [steady_clip(f"c{i}", *pair) for i, pair in enumerate(zip(speeds, labels, strict=True))]
    model = fit_pace_model([*clips, steady_clip("wrong", 0.3, -1)], Feature.TRACKING)
    np.testing.assert_allclose([model.predict(clip_windows(clip))[0] for clip in clips], labels, atol=0.1)


def test_cross_validation_never_splits_a_take_and_its_figures_are_worked_by_hand():
    clips = [
        steady_clip(f"c{i}", 0.01 * 2**i, label, f"t{i // 2}") for i, label in enumerate([-1, -1, 0, 0, 1, 1])
    ]
    seen = []

    def fit(training):
        seen.append(sorted(clip.take for clip in training))
        return fit_constant(training)

    result = cross_validate(clips, fit, folds=3, shuffles=1)
    assert sorted(seen) == [[a, a, b, b] for a, b in (("t0", "t1"), ("t0", "t2"), ("t1", "t2"))]
    assert [clip["prediction"] for clip in result["clips"]] == [0.5, 0.5, 0, 0, -0.5, -0.5]
    assert (result["clip_mae"], result["clip_spearman"]) == pytest.approx((1, -1))
    assert (
        result["baselines"]["constant"]["clip_mae"] == 1
        and result["baselines"]["linear"]["clip_spearman"] > 0.8
    )


@pytest.mark.slow
def test_on_the_cmu_clips_the_recipe_meets_its_bars_and_the_linear_baseline_is_the_known_one():
    result = sparring("arousal", "evaluate", real("arousal"), "--json").json
    assert (len(result["clips"]), result["takes"], len(result["by_shuffle"]["clip_mae"])) == (103, 52, 5)
    assert result["clip_spearman"] >= 0.5 and result["clip_mae"] <= 0.35
    clips = read_clips(real("arousal"), Feature.TRACKING)
    linear = cross_validate(clips, fit_constant, shuffles=20, seed=1)["baselines"]["linear"]
    assert (linear["clip_spearman"], linear["clip_mae"]) == pytest.approx((0.52, 0.345), abs=0.01)


def test_one_command_rebuilds_the_shipped_model():
    assert sparring("arousal", "fit", real("arousal"), "-o", "m.onnx").code == 0
    observations = np.concatenate(
        [clip_windows(clip) for clip in read_clips(real("arousal"), Feature.TRACKING)]
    )
    rebuilt, shipped = ArousalModel("m.onnx"), ArousalModel()
    np.testing.assert_allclose(rebuilt.predict(observations), shipped.predict(observations), atol=1e-3)
    assert rebuilt.range == pytest.approx(shipped.range, abs=2e-3)


def test_ppo_is_cross_validated_on_recordings():
    flags = "--method=ppo", "--folds=2", "--shuffles=1", "--steps=50000", "--json"
    result = sparring("arousal", "evaluate", write_clips(Path("clips"), 16), *flags).json
    assert result["clip_spearman"] > 0.8 and not Path("results").exists()


def test_predict_gives_what_a_live_agent_reads_as_csv_json_and_a_picture():
    frames = shaking(5 + seconds(2), hertz=2)
    Path("$play_$.csv").write_text(as_csv(frames), "utf-8")
    printed = sparring("arousal", "predict", "$play_$.csv", "--plot=p.png").out
    table = np.genfromtxt(io.StringIO(printed), delimiter=",", names=True)
    np.testing.assert_allclose(table["arousal"], readings(frames), atol=1e-3)
    np.testing.assert_allclose(table["time"], 5 + 0.02 * np.arange(1, 101))
    for name in ("out.csv", "out.json"):
        sparring("arousal", "predict", "$play_$.csv", "-o", name)
    result = sparring("arousal", "predict", "$play_$.csv", "--json").json
    assert (
        Path("out.csv").read_text("utf-8") == printed and json.loads(Path("out.json").read_bytes()) == result
    )
    assert result["level"] == table["level"].tolist() and np.ptp(np.asarray(Image.open("p.png"))) > 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("predict clips/c0.csv -o clips/c0.csv", "would overwrite the recording"),
        ("predict clips/c0.csv --fps=60", "has its own times"),
        ("predict clips/c0.csv --plot=p.bmp", "must end in .png"),
        ("predict clips/c0.fbx", "There is no file"),
        ("fit clips -o m.onnx", "hardly rise with the hands' speed"),
        ("fit nowhere -o m.onnx", "There is no folder"),
        ("evaluate clips", "5 folds cannot be made of 2 takes"),
        ("evaluate clips --steps=5", "is for --method ppo"),
    ],
)
def test_a_mistake_is_one_message(arguments, complaint):
    write_clips(Path("clips"), 4, falling=True)
    assert complaint in sparring("arousal", *arguments.split()).refusal


def test_the_example_plays_a_recording_through_three_phases():
    Path("r.csv").write_text(as_csv(shaking(seconds(3, 60), hertz=4, size=0.1)), "utf-8")
    said = subprocess.check_output([sys.executable, ROOT / "examples/zombie_game.py", "r.csv"], text=True)
    assert "negative, negative, negative" in said and Image.open("zombie_game.png").size == (900, 540)
