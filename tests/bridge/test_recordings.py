import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring_bridge import SparringError
from sparring_bridge.arousal.features import Feature
from sparring_bridge.motion import ReadOptions, read_recording
from sparring_bridge.motion.labelled import read_clips
from sparring_bridge.motion.skeleton import CMU_UNIT
from tests.support.data import real
from tests.support.mangling import bounded, mangled
from tests.support.players import as_csv, seconds, shaking, write_clips

CSV = as_csv(shaking(seconds(0.05, 100)))
BVH = """\
HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 4 Xposition Yposition Zposition Yrotation
  JOINT Head
  {
    OFFSET 0 1.5 0
    CHANNELS 2 Zrotation Xrotation
    JOINT LeftHand
    {
      OFFSET 0 2 0
      CHANNELS 0
      End Site
      {
        OFFSET 1 0 0
      }
    }
  }
  JOINT RightHand
  {
    OFFSET 9 9 9
    CHANNELS 3 Xposition Yposition Zposition
  }
}
MOTION
Frames: 2
Frame Time: 0.01
0 0 0 0 0 0 -1 0 0
1 2 3 90 90 90 -1 0 0
"""
ASF = """\
:units
  length 0.0254
:root
  order TX TY TZ RX RY RZ
  axis XYZ
:bonedata
begin
  name spine
  direction 0 1 0
  length 1.5
  axis 0 90 0 XYZ
  dof rx
end
begin
  name head
end
begin
  name lwrist
end
begin
  name rwrist
end
:hierarchy
begin
  root spine rwrist
  spine head lwrist
end
"""
AMC = ":DEGREES\n1\nroot 0 0 0 0 0 0\nspine 0\n3\nroot 1 2 3 0 0 0\nspine 90\n"
SAMPLES = {"r.csv": CSV, "r.bvh": BVH, "r.amc": AMC, "r.asf": ASF}


def read(folder, name, change=lambda text: text, **options):
    for each, text in SAMPLES.items():
        (folder / each).write_bytes((change(text) if each == name else text).encode())
    return read_recording(folder / name.replace("asf", "amc"), ReadOptions(**options))


def table(recording):
    return np.column_stack(
        [recording.times, recording.head, recording.rotation, recording.left, recording.right]
    )


@pytest.mark.parametrize("name", ["01_01.bvh", "01_01.amc"])
def test_real_captures_match_their_expected_files(name):
    expected = np.loadtxt(real(f"arousal/formats/{name}.csv"), delimiter=",", skiprows=1)
    np.testing.assert_allclose(table(read_recording(real(f"arousal/formats/{name}"))), expected, atol=3e-5)


def test_a_wrong_frame_rate_is_overridden_and_the_speeds_then_match_the_same_trials_clip():
    capture = read_recording(real("arousal/formats/18_01.bvh"), ReadOptions(fps=120)).speeds(Feature.HEAD)
    clip = read_recording(real("arousal/clips/18_01.csv")).speeds(Feature.HEAD)
    # Both begin with other poses, so they are lined up by their ends. Their skeletons differ.
    assert np.corrcoef(capture[-110:].ravel(), clip[-110:].ravel())[0, 1] > 0.7
    assert capture.mean() == pytest.approx(clip.mean(), rel=0.15)


def test_mixed_channel_orders_agree_with_another_reader():
    pybvh, path = pytest.importorskip("pybvh"), real("arousal/formats/131_01.bvh")
    theirs, ours = pybvh.read_bvh_file(path), read_recording(path)
    for name, found in (("Head", ours.head), ("LeftWrist", ours.left), ("RightWrist", ours.right)):
        expected = theirs.joint_positions()[:, theirs.joint_names.index(name)]
        np.testing.assert_allclose(found, expected * [-CMU_UNIT, CMU_UNIT, CMU_UNIT], atol=1e-6)


def test_a_bvh_worked_by_hand(tmp_path):
    # Up (0, 2, 0) turns about x to +z, stays there about z, and the root turns it to +x. Unity mirrors x.
    found = read(tmp_path, "r.bvh")
    expected = [[-1, 3.5, 3], [-3, 3.5, 3], [-1, 2, 4]]
    np.testing.assert_allclose(np.array([found.head[1], found.left[1], found.right[1]]) / CMU_UNIT, expected)


def test_an_amc_worked_by_hand(tmp_path):
    # The spine's own x axis is the world's -z, about which up turns to +x. Unity mirrors x.
    found = read(tmp_path, "r.amc")
    np.testing.assert_allclose(found.head, [[0, 1.5, 0], [-2.5, 2, 3]], atol=1e-12)
    assert found.times.tolist() == [0, 2 / 120]


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\n\n").upper(),
        lambda text: text.replace(",", ";").replace(".", ",").rstrip(),
        lambda text: "# Recorded on Monday\n" + text.replace(",", "\t").replace(" ", "\t"),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, name, change):
    np.testing.assert_array_equal(table(read(tmp_path, name, change)), table(read(tmp_path, name)))


@pytest.mark.parametrize(
    ("head", "left", "right"),
    [
        ("mixamorig:Head", "mixamorig:LeftHand", "mixamorig:RightHand"),
        ("Bip01 Head", "Bip01 L Hand", "Bip01 R Hand"),
        ("head", "hand.L", "hand.R"),
        ("head", "lHand", "r_wrist"),
    ],
)
def test_common_joint_names_are_recognised(tmp_path, head, left, right):
    renamed = read(
        tmp_path,
        "r.bvh",
        lambda t: t.replace("Head", head).replace("LeftHand", left).replace("RightHand", right),
    )
    np.testing.assert_array_equal(table(renamed), table(read(tmp_path, "r.bvh")))


def test_other_joint_names_are_an_option(tmp_path):
    renamed = read(
        tmp_path, "r.bvh", lambda t: t.replace("Head", "Kopf"), joints=("kopf", "LeftHand", "RightHand")
    )
    np.testing.assert_array_equal(table(renamed), table(read(tmp_path, "r.bvh")))


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("r.csv", CSV[-25:], CSV[-25:-22], "line 7: .* cut off"),
        ("r.csv", "left_y", "lft_y", "line 1: the header lacks left_y"),
        ("r.csv", "\n0.030000", "\n0.001", "line 5: time runs backwards"),
        ("r.csv", ",1.600000,", ",,", "has no values in head_y"),
        ("r.csv", "\n0.030000", "\nsoon", "line 5: time is 'soon'"),
        ("r.csv", "\n0.0", "\n", "Give time in seconds"),
        ("r.bvh", "90 -1 0 0", "9", "line 30: frame 2 has 6 numbers, not 9. The file is cut off"),
        ("r.bvh", "Frames: 2", "Frames: 5", "line 30: the file ends after 2 frames"),
        ("r.bvh", "LeftHand", "Paw", "lines 2 to 20: .* no known left wrist.* Hips, Head, Paw"),
        ("r.bvh", "Time: 0.01", "Time: -0.01", "line 28: Frame Time is -0.01"),
        ("r.bvh", "}\nMOTION", "MOTION", "line 25: the joint Hips is never closed"),
        ("r.amc", "spine 90\n", "", "line 6: frame 3 lacks the bone spine"),
        ("r.amc", "\n3\n", "\n0\n", "line 5: time runs backwards"),
        ("r.amc", "spine 0", "tail 0", "line 4: 'tail'"),
        ("r.asf", "lwrist", "paw", "no known left wrist"),
        ("r.asf", "root spine", "head spine", "line 14: the hierarchy does not join head to root"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, name, old, new, complaint):
    with pytest.raises(SparringError) as error:
        read(tmp_path, name, lambda text: text.replace(old, new))
    assert re.search(f"{name}.*{complaint}", str(error.value)), error.value


@pytest.mark.parametrize("name", ["r.bvh", "r.asf"])
def test_a_file_cut_at_any_byte_is_refused(tmp_path, name):
    for size in range(len(SAMPLES[name]) - 1):
        with pytest.raises(SparringError, match=rf"{name}, line \d+"):
            read(tmp_path, name, lambda text, size=size: text[:size])


@given(st.sampled_from(list(SAMPLES)), st.data())
def test_a_damaged_file_is_read_or_named(tmp_path_factory, name, data):
    words = re.split(r"([\s,]+)", SAMPLES[name])
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(
            st.sampled_from([*words[:60], "", "1e999", "\0"])
        )
    try:
        assert np.isfinite(
            read(tmp_path_factory.mktemp("damaged"), name, lambda _: "".join(words)).times
        ).all()
    except SparringError as error:
        assert re.search(r"r\.(csv|bvh|amc|asf)", str(error))


@pytest.mark.parametrize("name", SAMPLES)
@given(data=st.data())
def test_mangled_bytes_cost_little(tmp_path_factory, name, data):
    folder = tmp_path_factory.mktemp("mangled")
    read(folder, name)
    (folder / name).write_bytes(data.draw(mangled(SAMPLES[name].encode())))
    with bounded():
        assert np.isfinite(read_recording(folder / name.replace("asf", "amc")).times).all()


def test_empty_cells_are_lost_tracking_and_rotation_is_needed_only_by_the_original_feature(tmp_path):
    path = tmp_path / "r.csv"
    header = "Time,Head X,Head Y,Head Z,left.x,left.y,left.z,right_x,right_y,right_z"
    path.write_text(f"{header}\n0,0,2,0,1,1,1,1,1,0\n0.02,0,2,0,1,1,1,,NaN,\n", "utf-8")
    recording = read_recording(path)
    assert np.isnan(recording.right[1]).all() and recording.speeds(Feature.TRACKING).tolist() == [[0, 0]]
    with pytest.raises(SparringError, match="no head rotation"):
        recording.speeds(Feature.HEAD)


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        ("clip,arousal\nc0,0\nc9,0", "line 3: there is no recording 'c9'"),
        ("clip,arousal\nc0,7", "line 2: arousal is 7. Rate each clip from -1"),
        ("clip,arousal\nc0,0\nC0.csv,1", "line 3: c0.csv has a label on line 2 too"),
        ("clip,mood\nc0,0", "Add a column named arousal"),
        ("clip,arousal\n../labels,0", "there is no recording"),
        ("clip,arousal", "lists no clip"),
    ],
)
def test_a_fault_in_the_labels_is_named(tmp_path, labels, complaint):
    (write_clips(tmp_path, 2) / "labels.csv").write_text(labels, "utf-8")
    with pytest.raises(SparringError, match=complaint):
        read_clips(tmp_path, Feature.TRACKING)
