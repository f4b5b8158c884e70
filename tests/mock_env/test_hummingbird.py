import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring_bridge import Actions
from sparring_bridge.formats.tables import TableError
from sparring_mock import make_game
from sparring_mock.games.hummingbird.generate import generate_island
from sparring_mock.games.hummingbird.island import read_island
from tests.support.commands import sparring
from tests.support.data import real

BIRD = np.array([0])
UNTAGGED, BOUNDARY, NECTAR = [1, 0, 0], [0, 1, 0], [0, 0, 0]


def write_layout(folder, plants="-5,1.1,-5", obstacles=""):
    (folder / "plants.csv").write_text(f"x,y,z\n{plants}\n", "utf-8")
    (folder / "obstacles.csv").write_text(f"x,y,z,radius\n{obstacles}\n", "utf-8")
    return folder


def bird_at(folder, position, pitch=0, yaw=0, **layout):
    game = make_game("hummingbird", {"islands": 1, "layout": write_layout(folder, **layout)})
    game.start()
    game.position[0], game.pitch[0], game.yaw[0] = position, pitch, yaw
    return game


def facing_flower(folder, distance):
    game = bird_at(folder, (0, 3, 0))
    centre, axis = game.garden.centres[0, 0], game.garden.axes[0, 0]
    game.position[0], game.target[0] = centre + distance * axis, 0
    game.pitch[0], game.yaw[0] = np.degrees(np.arcsin(axis[1])), np.degrees(np.arctan2(-axis[0], -axis[2]))
    return game, axis


def act(game, *action):
    return float(game.advance(Actions(np.float32([action]), np.zeros((1, 0), np.int64)))[0][0])


def test_the_contract_is_the_courses():
    spec = make_game("hummingbird", {"islands": 1}).contract.spec
    names = "RayDown", "RaysForward", "RayUp", "VectorSensor_size10"
    assert [(sensor.name, sensor.size) for sensor in spec.sensors] == list(
        zip(names, (4, 28, 4, 10), strict=True)
    )


def test_rays_measure_the_ground_the_ceiling_and_a_wall(tmp_path):
    down, fan, up, _ = bird_at(tmp_path, (0, 2, 0), yaw=90).observe(BIRD)
    np.testing.assert_allclose(down[0], [*UNTAGGED, (2 - 0.005 - 1.1) / 20], atol=1e-6)
    np.testing.assert_allclose(up[0], [*BOUNDARY, (6.734 - 2.005) / 20], atol=1e-6)
    np.testing.assert_allclose(fan[0, :4], [*BOUNDARY, 8.64 / 20], atol=1e-6)
    np.testing.assert_allclose(fan[0, 4:8], [*BOUNDARY, 8.64 / np.cos(np.radians(20)) / 20], atol=1e-6)


@pytest.mark.parametrize(("ray", "angle"), list(enumerate([0, 20, -20, 40, -40, 60, -60])))
def test_the_fan_alternates_and_begins_on_the_right(tmp_path, ray, angle):
    x, z = 3 * np.sin(np.radians(angle)), 0.02 + 3 * np.cos(np.radians(angle))
    fan = bird_at(tmp_path, (0, 3, 0), obstacles=f"{x},3.005,{z},0.25").observe(BIRD)[1].reshape(7, 4)
    np.testing.assert_allclose(fan[ray], [*UNTAGGED, 2.75 / 20], atol=1e-6)
    assert fan[:, 0].sum() == 1


def test_a_ray_sees_a_stem_and_nectar_has_no_tag_and_vanishes_when_drunk(tmp_path):
    game, _ = facing_flower(tmp_path, 0.2)
    np.testing.assert_allclose(game.observe(BIRD)[1][0, :4], [*NECTAR, (0.2 - 0.02 - 0.0243) / 20], atol=1e-6)
    game.garden.sips_left[:] = 0
    assert game.observe(BIRD)[1][0, :3].tolist() != NECTAR
    game.garden.stems[:] = 0, 1, 0
    game.position[0], game.pitch[0], game.yaw[0] = (-5, 1.3, -6), 0, 0
    np.testing.assert_allclose(game.observe(BIRD)[1][0, :4], [*UNTAGGED, (1 - 0.02 - 0.01) / 20], atol=1e-6)


@given(seed=st.integers(0, 2**32 - 1))
def test_rays_agree_with_marching_along_them(crowded_game, seed):
    """Marching knows none of the shortcuts by which the caster skips things."""
    game, rng = crowded_game, np.random.default_rng(seed)
    garden, island = game.garden, game.garden.island
    game.position[0] = island.plants[rng.integers(120)] + rng.uniform((-0.3, 0.3, -0.3), (0.3, 0.8, 0.3))
    game.pitch[0], game.yaw[0] = pitch, yaw = rng.uniform(-30, 60), rng.uniform(0, 360)
    p, y = np.radians([pitch, yaw])
    forward = np.array([np.sin(y) * np.cos(p), -np.sin(p), np.cos(y) * np.cos(p)])
    up = np.cross(forward, [np.cos(y), 0, -np.sin(y)])
    origin, length = game.position[0] + 0.005 * up + 0.02 * forward, 20 * game.observe(BIRD)[1][0, 3]
    points = origin + np.linspace(0, length - 1e-4, 1500)[:, None, None] * forward
    in_rock = np.linalg.norm(points - island.obstacles, axis=2) < island.obstacle_radii
    from_root = points - island.plants
    height = (from_root * garden.stems[0]).sum(axis=2).clip(0, 0.54)
    in_stem = np.linalg.norm(from_root - height[..., None] * garden.stems[0], axis=2) < 0.01
    assert not (in_rock & ~in_rock[0]).any() and not (in_stem & ~in_stem[0]).any() and points[-1, 0, 1] > 1.1
    discs = garden.centres[0] + 0.0243 * garden.axes[0]
    along = ((discs - origin) * garden.axes[0]).sum(axis=1) / (garden.axes[0] @ forward)
    pierced = np.linalg.norm(origin + along[:, None] * forward - discs, axis=1) < 0.036
    assert not (pierced & (along > 0) & (along < length - 1e-4)).any()


@pytest.fixture(scope="module")
def crowded_game():
    game = make_game("hummingbird", {"islands": 1})
    game.start()
    return game


def test_yaw_turns_right_and_pitch_turns_the_nose_down(tmp_path):
    game = bird_at(tmp_path, (0, 3, 0))
    act(game, 0, 0, 0, 0, 1)
    assert game.yaw[0] == pytest.approx(2 * (0.04 + 0.08 + 0.12 + 0.16 + 0.2))
    half = np.radians(game.yaw[0]) / 2
    np.testing.assert_allclose(game.observe(BIRD)[3][0, :4], [0, np.sin(half), 0, np.cos(half)], atol=1e-6)
    for _ in range(20):
        act(game, 0, 0, 0, 1, 0)
    assert game.pitch[0] == 80
    assert game.observe(BIRD)[1][0, :3].tolist() == UNTAGGED  # the grass


def test_yaw_is_wrapped_before_each_turn_which_flips_the_quaternion(tmp_path):
    game = bird_at(tmp_path, (0, 3, 0))
    act(game, 0, 0, 0, 0, -1)
    assert game.yaw[0] == pytest.approx(360 - 1.2) and game.observe(BIRD)[3][0, 3] < -0.99


def test_force_is_in_world_axes_and_drag_limits_the_speed(tmp_path):
    game = bird_at(tmp_path, (-6, 3, 0), yaw=135)
    act(game, 1, 0, 0, 0, 0)
    speeds = 0.96 * (1 - 0.96 ** np.arange(1, 6))
    np.testing.assert_allclose(game.position[0], [-6 + 0.02 * speeds.sum(), 3, 0])
    for _ in range(60):
        act(game, 1, 0, 0, 0, 0)
    np.testing.assert_allclose(game.velocity[0], [0.96, 0, 0], atol=1e-4)


def test_a_wall_costs_half_a_point_once_and_the_grass_nothing(tmp_path):
    game = bird_at(tmp_path, (8.4, 3, 0))
    assert sum(act(game, 1, 0, 0, 0, 0) for _ in range(30)) == -0.5
    assert game.position[0, 0] == pytest.approx(8.66 - 0.04)
    game = bird_at(tmp_path, (0, 1.3, 0))
    assert sum(act(game, 0, -1, 0, 0, 0) for _ in range(30)) == 0
    assert game.position[0, 1] == pytest.approx(1.1 + 0.08)


def test_a_bird_that_leans_into_a_flower_drains_it_in_101_sips_and_gets_a_new_target(tmp_path):
    game, axis = facing_flower(tmp_path, 0.1)
    np.testing.assert_allclose(game.observe(BIRD)[3][0, 4:], [*-axis, 1, 1, 0.06 / 20], atol=1e-6)
    earned = 0
    for _ in range(60):
        earned += act(game, *-0.3 * axis, 0, 0) if game.target[0] == 0 else 0
    assert earned == pytest.approx(101 * 0.03) and game.garden.sips_left[0, 0] == 0 and game.target[0] != 0


def test_an_episode_is_interrupted_after_1000_decisions():
    game = make_game("hummingbird", {"islands": 1})
    game.start()
    ends = [(time, steps) for time in range(1, 1002) for steps in game.step({}).values() if steps.done.any()]
    assert [(time, steps.interrupted.tolist()) for time, steps in ends] == [(1000, [True, False])]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_generated_island_has_the_real_ones_statistics(seed):
    def statistics(island):
        flat = island.plants[:, ::2]
        gaps = np.linalg.norm(flat[:, None] - flat, axis=2) + 99 * np.eye(len(flat))
        spread = np.median(np.linalg.norm(flat, axis=1)), np.median(island.plants[:, 1])
        return (
            *spread,
            np.median(gaps.min(axis=1)),
            (gaps < 1).sum(axis=1).mean(),
            island.obstacle_radii.mean(),
        )

    made, actual = generate_island(seed), read_island(real("hummingbird"))
    assert (len(made.plants), len(made.obstacles)) == (len(actual.plants), len(actual.obstacles))
    np.testing.assert_allclose(statistics(made), statistics(actual), rtol=0.25)


@pytest.mark.parametrize(
    ("layout", "complaint"),
    [
        ({"plants": ""}, "lists no plants"),
        ({"plants": "500,1,0"}, "line 2: x is 500"),
        ({"obstacles": "0,1,0,-1"}, "radius"),
    ],
)
def test_a_wrong_layout_is_named(tmp_path, layout, complaint):
    with pytest.raises(TableError, match=complaint):
        read_island(write_layout(tmp_path, **layout))


def mean_return(model, *flags):
    return sparring("eval", model, "--mock=hummingbird", "--episodes=64", "--seed=1", "--json", *flags).json[
        "mean_return"
    ]


@pytest.mark.parametrize(
    "model", ["unity-split-input.onnx", pytest.param("unity-flat-input.onnx", marks=pytest.mark.slow)]
)
def test_birds_trained_in_real_unity_feed(model):
    model = real(f"hummingbird/{model}")
    assert 40 <= mean_return(model, f"--option=layout={model.parent}") <= 50


@pytest.mark.slow
@pytest.mark.parametrize("model", ["unity-flat-input.onnx", "unity-split-input.onnx"])
def test_they_feed_on_generated_islands_too(model):
    assert mean_return(real(f"hummingbird/{model}")) >= 35


def test_chance_does_not_feed():
    assert mean_return("random") < 1
