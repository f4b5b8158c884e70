"""A .demo does not say how its uncompressed images lie, and packages before and after 4.0.1 differ."""

from pathlib import Path

import numpy as np
import pytest

from sparring.rollout.demonstrations import read_demonstrations
from sparring.run.teaching import find_demos
from sparring.settings import BehaviorSettings, SettingsError
from sparring_bridge import Actions, ActionSpec, BehaviorKey, BehaviorSpec, SensorKind, SensorSpec, Steps
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.formats.demos import demo_bytes, read_demo
from tests.support.data import real

SPEC = BehaviorSpec((SensorSpec("Camera", (3, 12, 16), SensorKind.IMAGE),), ActionSpec(1))
NOISE = np.random.default_rng(0).random((6, 3, 12, 16), np.float32)
GRAY_NOISE = NOISE[:, [0, 0, 0]]


def squares(colour):
    images = np.full((6, 3, 12, 16), 0.1, np.float32)
    for index, image in enumerate(images):
        image[:, index : index + 5, 4:11] = np.reshape(colour, (3, 1, 1))
    return images


def record(name, images, order):
    """Write a file as Unity's recorder does, whose name for it tells nothing."""
    floats = images if order == "chw" else images.transpose(0, 2, 3, 1).reshape(images.shape)
    steps, answers = Steps.asking(np.zeros(6, np.int64), [floats], 0), Actions.zeros(6, SPEC.actions)
    data = demo_bytes(BehaviorKey("B", 0), SPEC, steps, answers)
    Path(name).write_bytes(data.replace(b"Sparring (CHW)", b"My first demos"))


def learned_from(path, package):
    settings = BehaviorSettings.model_validate({"behavioral_cloning": {"demo_path": path}})
    [demos] = find_demos(SPEC, settings, UnityPackage(package), None).values()
    return demos.features.reshape(-1, 3, 12, 16)


@pytest.mark.parametrize("package", [(4, 0, 0), (4, 0, 1)])
@pytest.mark.parametrize("order", ["hwc", "chw"])
@pytest.mark.parametrize("colour", [(1, 0, 0.5), (1, 1, 1)])
def test_pictures_show_their_own_order_whichever_package_is_connected(colour, order, package):
    record("a.demo", squares(colour), order)
    np.testing.assert_array_equal(learned_from("a.demo", package), squares(colour)[:-1])


@pytest.mark.parametrize("order", ["hwc", "chw"])
@pytest.mark.parametrize("images", [NOISE, GRAY_NOISE], ids=["colour", "gray"])
def test_images_without_shapes_are_read_rightly_or_asked_about(images, order):
    record("a.demo", images, order)
    demo = read_demo(Path("a.demo"))
    assert demo.guesses_image_order or np.array_equal(demo.records.observations[0], images)


def test_where_the_images_do_not_tell_the_name_must():
    record("a.demo", NOISE, "hwc")
    with pytest.raises(SettingsError, match=r"Rename it a\.hwc\.demo if .* or a\.chw\.demo"):
        learned_from("a.demo", (4, 0, 1))
    with pytest.raises(SettingsError, match="Rename it"):
        read_demonstrations("a.demo")  # with no game
    np.testing.assert_array_equal(learned_from("a.demo", (3, 0, 0)), NOISE[:-1])

    Path("both").mkdir()
    record("both/a.HWC.demo", NOISE, "hwc")
    record("both/b.chw.demo", NOISE, "chw")
    np.testing.assert_array_equal(learned_from("both", (4, 0, 1)), np.concatenate([NOISE[:-1]] * 2))


def test_a_real_grid_of_package_3_shows_its_order():
    path = real("demos/masks-grid-package-3.0.demo")
    demo, known = read_demo(path), read_demo(path, channels_first=False)
    assert not demo.guesses_image_order
    np.testing.assert_equal(demo.records.observations, known.records.observations)
