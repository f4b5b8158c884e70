"""The ray sensor, against geometry worked by hand."""

import math

import numpy as np
import pytest

from sparring_bridge import SparringError
from sparring_mock import Colliders, RaySensor
from tests.support.data import ROOT

ORIGIN, MISS = [(0, 0)], None


def metres(colliders, radius=0, yaw=0, position=(0, 0)):
    """How far one ray of length 20 goes."""
    sensor = RaySensor(rays_per_direction=0, sphere_cast_radius=radius)
    ((missed, fraction),) = sensor.cast([position], [yaw], colliders)
    assert fraction == 1 or not missed
    return MISS if missed else pytest.approx(20 * fraction, abs=1e-5)


def test_rays_alternate_from_the_middle_and_start_on_the_right():
    assert RaySensor(max_ray_degrees=90).angles.tolist() == [0, 30, -30, 60, -60, 90, -90]
    in_a_row = RaySensor(max_ray_degrees=90, alternating_ray_order=False)
    assert in_a_row.angles.tolist() == [90, 60, 30, 0, -30, -60, -90]


def test_each_ray_gives_its_tag_a_miss_flag_and_a_fraction():
    sensor = RaySensor(
        detectable_tags=["coin", "wall"], rays_per_direction=2, max_ray_degrees=90, ray_length=10
    )
    scene = (
        Colliders.walls("wall", [(-1, 5)], [(1, 5)])
        + Colliders.circles("coin", [(4, 0), (0, 8)], 1)  # the second is behind the wall
        + Colliders.boxes("crate", [(-3, 0)], (2, 2))
    )
    (seen,) = sensor.cast(ORIGIN, [0], scene)
    ahead, nothing, right, left = [0, 1, 0, 0.45], [0, 0, 1, 1], [1, 0, 0, 0.25], [0, 0, 0, 0.15]
    assert seen.tolist() == pytest.approx([*ahead, *nothing, *nothing, *right, *left])
    assert seen.dtype == np.float32 and seen.shape == sensor.sensor.frame_shape


@pytest.mark.parametrize(
    ("colliders", "radius", "expected"),
    [
        (Colliders.circles("a", [(3, 10)], 5), 0, 6),  # a 3-4-5 triangle
        (Colliders.circles("a", [(3, 10)], 2), 0, MISS),
        (Colliders.circles("a", [(3, 10)], 2), 3, 6),
        (Colliders.circles("a", [(0, -5)], 1), 0, MISS),
        (Colliders.circles("a", [(0, 20.9)], 1), 0, 19.9),
        (Colliders.circles("a", [(0, 21.1)], 1), 0, MISS),
        (Colliders.boxes("a", [(0, 10)], (2, 6)), 0, 7),
        (Colliders.boxes("a", [(0, 10)], (2, 6), yaw=90), 0.5, 8.5),
        (Colliders.boxes("a", [(0, 10)], 2, yaw=45), 0, 10 - math.sqrt(2)),
        (Colliders.boxes("a", [(1, 10)], (0, 6), yaw=45), 0, 9),  # clockwise, so its near end is on the left
        (Colliders.boxes("a", [(1.3, 10)], 2), 0.5, 8.6),  # the sphere meets a corner
        (Colliders.boxes("a", [(1.6, 10)], 2), 0.5, MISS),
        (Colliders.walls("a", [(-2, 3)], [(2, 7)]), 0, 5),
        (Colliders.walls("a", [(2, 7)], [(-2, 3)]), 1, 5 - math.sqrt(2)),
        (Colliders.walls("a", [(0.6, 4)], [(0.6, 9)]), 1, 3.2),  # along a wall, to its end
        (Colliders.walls("a", [(0.6, 4)], [(0.6, 9)]), 0, MISS),
        (Colliders.walls("a", [(-1, 6), (0, 5)], [(0, 5), (1, 6)]), 0, 5),  # where two meet
        (Colliders.circles("a", np.zeros((0, 2)), 1), 0, MISS),
    ],
)
def test_distances_by_hand(colliders, radius, expected):
    assert metres(colliders, radius) == expected


def test_a_cast_passes_through_what_it_overlaps_at_its_start():
    scene = Colliders.boxes("a", [(0, 1.4)], 2) + Colliders.circles("b", [(0, 9)], 1)
    assert (metres(scene, radius=0), metres(scene, radius=0.5), metres(scene, position=(0, 1))) == (
        0.4,
        7.5,
        7,
    )


def test_yaw_turns_clockwise_from_z():
    scene = Colliders.circles("a", [(6, 1), (-3, 1)], 1)
    assert [metres(scene, yaw=yaw, position=(1, 1)) for yaw in (0, 90, -90)] == [MISS, 4, 3]


def test_agents_share_some_colliders_and_have_their_own():
    sensor = RaySensor(detectable_tags=["own"], rays_per_direction=0, sphere_cast_radius=0, ray_length=10)
    own = Colliders.circles("own", [[(0, 4)], [(0, 9)], [(0, 4)]], [[1], [1], [2]])
    seen = sensor.cast(3 * ORIGIN, [0, 0, 0], Colliders.walls("shared", [(-1, 5)], [(1, 5)]) + own)
    np.testing.assert_allclose(seen, [[1, 0, 0.3], [0, 0, 0.5], [1, 0, 0.2]], atol=1e-6)


def test_it_agrees_with_moving_a_sphere_in_small_steps():
    rng, sensor = np.random.default_rng(0), RaySensor(max_ray_degrees=150, ray_length=8)
    centres, sizes, turns = (
        rng.uniform(-4, 4, (200, 2)),
        rng.uniform(0, 4, (200, 2)),
        rng.uniform(0, 360, 200),
    )
    yaws, travel = rng.uniform(0, 360, 200), np.linspace(0, 8, 801)
    boxes = Colliders.boxes("a", centres[:, None], sizes[:, None], turns[:, None])
    found = sensor.distances(np.zeros((200, 2)), yaws, boxes)[..., 0]
    for agent in range(200):
        angles = np.radians(yaws[agent] + sensor.angles)[:, None]
        x, z = travel * np.sin(angles) - centres[agent, 0], travel * np.cos(angles) - centres[agent, 1]
        cos, sin = np.cos(np.radians(turns[agent])), np.sin(np.radians(turns[agent]))
        outside = np.abs([x * cos - z * sin, x * sin + z * cos]) - sizes[agent, :, None, None] / 2
        touches = np.hypot(*np.maximum(outside, 0)) <= 0.5
        expected = np.where(touches.any(axis=1) & ~touches[:, 0], travel[touches.argmax(axis=1)], np.inf)
        np.testing.assert_allclose(found[agent], expected, atol=0.011)
    assert np.isfinite(found).sum() > 150


def test_its_contract_has_unitys_name_and_says_how_to_set_it_up():
    sensor = RaySensor("Eyes", detectable_tags=["a", "b", "c"], stacked_raycasts=3).sensor
    assert (sensor.spec.name, sensor.spec.shape) == ("StackingSensor_size3_Eyes", (105,))
    assert "Detectable Tags to a, b, c, Rays Per Direction to 3, Max Ray Degrees to 70" in sensor.setup


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: RaySensor(ray_length=0), "ray_length .* 1 to 1000"),
        (lambda: RaySensor(detectable_tags="wall"), "must be a list"),
        (lambda: Colliders.circles("a", (1, 2), 1), r"\[shapes, 2\]"),
        (
            lambda: Colliders.circles("a", 2 * [ORIGIN], 1) + Colliders.circles("a", 3 * [ORIGIN], 1),
            "Cannot join",
        ),
        (lambda: RaySensor().cast([(0, 0, 0)], [0], Colliders.circles("a", ORIGIN, 1)), "needs positions"),
        (lambda: RaySensor().cast(ORIGIN, [0], Colliders.circles("a", 2 * [ORIGIN], 1)), "as many agents"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(SparringError, match=words):
        mistake()


def test_the_guides_example_holds():
    guide = (ROOT / "docs/own-game.md").read_text("utf-8")
    names = {}
    exec(guide.split("## Rays")[1].split("```python")[1].split("```")[0], names)
    assert names["seen"][1, -4:] == pytest.approx([1, 0, 0, 0.25])
