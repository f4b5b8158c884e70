"""The decoder against bytes that real Unity wrote."""

import json

import numpy as np
import pytest

from sparring_bridge import ActionSpec, SensorKind
from sparring_bridge.errors import ProtocolError
from sparring_bridge.formats.demos import read_demo
from tests.support.data import real, real_names

SCRAMBLED_BY_THE_OFFICIAL_LOADER = "masks-grid-package-3.0.demo"


@pytest.mark.parametrize("name", real_names("demos/*.demo"))
def test_real_recordings_decode_to_the_expected_figures(name):
    path = real(name)
    expected = json.loads(path.with_name(f"{path.stem}.expected.json").read_text("utf-8"))
    demo = read_demo(path)
    records, counts, spec = demo.records, expected["records"], expected["spec"]
    assert demo.behavior.name == expected["header"]["brain_name"].partition("?")[0]
    assert demo.spec.actions == ActionSpec(spec["continuous_size"], tuple(spec["discrete_branches"]))
    assert [(s.name, sorted(s.shape)) for s in demo.spec.sensors] == [
        (o["name"], sorted(o["shape"])) for o in spec["observations"]
    ]
    assert (records.size, records.done.sum()) == (counts["step_count"], counts["episode_count"])
    assert records.interrupted.sum() == counts["interrupted_count"]
    assert (~records.allowed).sum() == counts["masked_action_count"]
    assert records.rewards.sum(dtype=float) == pytest.approx(counts["reward_sum"], rel=1e-5)
    for png in counts.get("png", []):
        assert np.rint(records.observations[png["observation"]] * 255).sum(dtype=float) == png["rgb_byte_sum"]

    buffer = expected["buffer"]
    if buffer["verdict"] != "accepted":
        return
    for index, (sensor, values) in enumerate(zip(demo.spec.sensors, records.observations, strict=True)):
        if path.name == SCRAMBLED_BY_THE_OFFICIAL_LOADER and sensor.kind is SensorKind.IMAGE:
            assert values[40].sum(axis=(1, 2)).tolist() == [0, 1, 0, 273]
            values = values.transpose(0, 2, 3, 1)
        flat = values[:-1].reshape(records.size - 1, -1).astype(float)
        weighted = (flat * np.arange(1, flat.shape[1] + 1)).sum()
        assert weighted == pytest.approx(buffer["observation_position_weighted_sums"][index], rel=1e-5)
    for kind, actions in demo.actions._asdict().items():
        assert actions[:-1].sum(dtype=float) == pytest.approx(buffer[f"{kind}_action_sum"] or 0, rel=1e-5)


def test_an_observation_is_paired_with_the_action_of_the_next_record():
    demo = read_demo(real("demos/rays-hybrid-package-2.0.demo"))
    steps, actions = demo.pairs()
    first_records = np.r_[True, demo.records.done[:-1]]
    assert not demo.actions.continuous[first_records].any()  # nothing led to these
    assert not steps.done.any()
    np.testing.assert_array_equal(actions.continuous, demo.actions.continuous[~first_records])
    np.testing.assert_array_equal(
        steps.observations[0], demo.records.observations[0][:-1][~first_records[1:]]
    )


def test_the_oldest_recordings_hold_each_answer_in_its_own_record():
    """In 3DBall the first action tilts the platform, whose tilt is the first observation."""
    demo = read_demo(real("demos/continuous-3dball.demo"))
    steps, actions = demo.pairs()
    tilting = np.diff(steps.observations[0][:, 0])
    assert not steps.done.any()
    assert np.corrcoef(tilting, actions.continuous[:-1, 0])[0, 1] > 0.9
    assert np.corrcoef(tilting[1:], actions.continuous[:-2, 0])[0, 1] < 0.5


@pytest.mark.parametrize("name", ["ExpertPushBlock.demo", "ExpertHallway.demo"])
def test_later_ones_from_before_teams_do_not(name):
    """Choices 3 and 4 turn the agent, which changes what its rays see far more than a move does."""
    demo = read_demo(real(f"unity-examples/{name}"))
    rows, rays = demo.answered_rows(), demo.records.observations[0]
    change, turns = np.abs(rays[rows + 1] - rays[rows]).sum(axis=1), np.isin(demo.pairs()[1].discrete, (3, 4))
    before = np.isin(demo.actions.discrete[rows], (3, 4))
    assert np.corrcoef(change, turns[:, 0])[0, 1] > np.corrcoef(change, before[:, 0])[0, 1]


@pytest.mark.parametrize("size", [0, 10, 40, 5000])
def test_a_cut_recording_is_refused_by_name(tmp_path, size):
    path = tmp_path / "cut.demo"
    path.write_bytes(real("demos/continuous-3dball.demo").read_bytes()[:size])
    with pytest.raises(ProtocolError, match=r"cut\.demo is not a whole \.demo file"):
        read_demo(path)
