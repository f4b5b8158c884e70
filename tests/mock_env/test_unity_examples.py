"""The mocks of Unity's examples, held to Unity's own models, recordings and configs."""

import numpy as np
import pytest

from sparring_bridge import Actions, BehaviorKey
from sparring_bridge.formats.demos import read_demo
from sparring_bridge.formats.onnx_model import OnnxPolicy, load_model
from sparring_bridge.side_channel.samplers import Constant
from sparring_mock import GameEnvironment, make_game
from sparring_mock.games.unity_examples.arena import Arena, Body
from sparring_mock.games.unity_examples.soccer import BALL
from sparring_mock.registry import find_game
from tests.support.commands import sets, sparring
from tests.support.data import real
from tests.support.playing import choices
from tests.support.unity_examples import BEHAVIORS, RECORDINGS, evaluate, replay_errors

FORWARD = 1
BLUE, PURPLE = BehaviorKey("SoccerTwos", 0), BehaviorKey("SoccerTwos", 1)


def unitys(name):
    return real(f"unity-examples/{name}")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def started(name, **parameters):
    environment = GameEnvironment(make_game(name, {find_game(name).area_option: 1}))
    for key, value in parameters.items():
        environment.set_parameter(key, Constant(value))
    environment.receive(0)
    return environment.game


def walk(game, decisions, action=FORWARD):
    """Return the entries of the last decision, or of the first that ends an episode."""
    for _ in range(decisions):
        (steps,) = game.step({BehaviorKey(game.contract.behavior): choices([action])}).values()
        if steps.done.any():
            break
    return steps


def put(game, position, yaw):
    game.arena.place(np.arange(1), 0, position)
    game.yaw[:] = yaw


# One PushBlock episode in 20 leaves the block in a corner, so its mean needs more episodes to be sure.
@pytest.mark.parametrize(
    ("game", "episodes", "bar", "random_bar"),
    [
        ("basic", 128, 0.9, 0.25),
        slow("3dball", 128, 90, 10),
        slow("3dball-hard", 128, 80, 10),
        slow("push-block", 512, 4.3, 3),
        slow("hallway", 128, 0.6, 0),
        slow("pyramids", 128, 1.4, 0),
    ],
)
def test_unitys_model_scores_and_random_play_does_not(game, episodes, bar, random_bar):
    agents = 128 if game.startswith("3dball") else 32
    assert evaluate(unitys(f"{BEHAVIORS[game]}.onnx"), game, episodes, agents)["mean_return"] >= bar
    count = 256 if game == "basic" else 48
    assert evaluate("random", game, count, count)["mean_return"] < random_bar


@pytest.mark.slow
def test_unitys_soccer_model_scores_nine_of_ten_goals_against_random_play():
    goals = evaluate(unitys("SoccerTwos.onnx"), "soccer-twos", 512)["stats"]
    assert goals["Goals/For"] >= 256 * 0.9
    assert goals["Goals/For"] >= 9 * goals.get("Goals/Against", 0)


@pytest.mark.slow
def test_unitys_soccer_model_also_wins_for_purple():
    game, rng, results = make_game("soccer-twos", {"fields": 16}), np.random.default_rng(0), []
    spec, entries = game.contracts["SoccerTwos"].spec, game.start()
    model = OnnxPolicy(load_model(unitys("SoccerTwos.onnx")), spec)
    for _ in range(200):
        blue = Actions.random(entries[BLUE].decisions().allowed, spec.actions, rng)
        entries = game.step({BLUE: blue, PURPLE: model.act(entries[PURPLE])})
        results += entries[PURPLE].group_rewards[entries[PURPLE].done].tolist()
    assert len(results) > 40 and np.mean(np.greater(results, 0)) > 0.7


@pytest.mark.parametrize("game", [game for game in RECORDINGS if game != "basic"])
def test_the_recorded_actions_turn_and_move_the_mock_as_they_did_unity(game):
    # The median, since a recorded agent now and then meets something that the replay lacks.
    for errors in replay_errors(game, read_demo(unitys(RECORDINGS[game]))):
        assert len(errors) >= 9 and np.median(errors) < 0.15


def test_basic_repeats_its_recording_exactly():
    demo, game = read_demo(unitys(RECORDINGS["basic"])), started("basic")
    for row in range(1, 71):
        steps = walk(game, 1, demo.actions.discrete[row - 1, 0])
        assert np.array_equal(steps.observations[0][-1], demo.records.observations[0][row])
        assert steps.done[0] == demo.records.done[row]
        assert steps.rewards[0] == pytest.approx(demo.records.rewards[row])


def newest_values(game, observations):
    """Return [entries or rays, values] for each sensor: the newest frame, with all rays pooled."""
    if (
        game.contract.behavior == "3DBallHard"
    ):  # its recording has one sensor, with the tilt before the position
        if len(observations) == 1:
            return [observations[0][:, -3:], observations[0][:, -5:-3]]
        return [observations[0][:, -3:], observations[1][:, -2:]]
    return [
        values[:, -sensor.frame_shape[0] :].reshape(
            -1, len(sensor.bounds) if sensor.setup else sensor.frame_shape[0]
        )
        for sensor, values in zip(game.contract.sensors, observations, strict=True)
    ]


@pytest.mark.parametrize("name", ["basic", *map(slow, list(RECORDINGS)[1:])])
def test_under_unitys_model_the_observations_cover_the_recordings_ranges(name):
    game, seen = make_game(name, {"agents": 32}), []
    ((key, steps),) = game.start().items()
    model = OnnxPolicy(load_model(unitys(f"{key.name}.onnx")), game.contract.spec)
    for _ in range(250):
        seen.append(newest_values(game, steps.observations))
        steps = game.step({key: model.act(steps)})[key]
    recorded = newest_values(game, read_demo(unitys(RECORDINGS[name])).records.observations)
    for mock, unity in zip(map(np.concatenate, zip(*seen, strict=True)), recorded, strict=True):
        slack = 0.15 * np.ptp(unity, axis=0) + 1e-6
        # Nearly all of each lies within the other's range. Extremes depend on who played, and for how long.
        for inner, outer, share in (unity, mock, 1), (mock, unity, 25):
            low, high = np.percentile(inner, [share, 100 - share], axis=0)
            assert (low >= outer.min(axis=0) - slack).all() and (high <= outer.max(axis=0) + slack).all()


@pytest.mark.parametrize(
    ("game", "sizes", "actions", "period", "limit"),
    [
        ("basic", [20], "discrete branches [3]", 1, 0),
        ("3dball", [8], "2 continuous", 5, 5000),
        ("3dball-hard", [27, 18], "2 continuous", 5, 5000),
        ("push-block", [105, 105], "discrete branches [7]", 5, 5000),
        ("hallway", [105, 3], "discrete branches [5]", 6, 3000),
        ("pyramids", [56, 56, 56, 4], "discrete branches [5]", 5, 5000),
        ("soccer-twos", [264, 72], "discrete branches [3, 3, 3]", 5, 5000),
    ],
)
def test_the_contract_is_the_scenes(game, sizes, actions, period, limit):
    contract = make_game(game).contracts[BEHAVIORS[game]]
    assert [sensor.size for sensor in contract.spec.sensors] == sizes and str(contract.actions) == actions
    assert (contract.decision_period, contract.max_step) == (period, limit)


@pytest.mark.slow
@pytest.mark.parametrize("game", BEHAVIORS)
def test_unitys_config_runs_as_it_is(game, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    behavior = BEHAVIORS[game]
    outcome = sparring("learn", unitys(f"{behavior}.yaml"), f"--mock={game}", "--json", *sets(max_steps=2500))
    assert outcome.json["behaviors"][behavior]["steps"] >= 2500


def test_the_balls_scale_and_gravity_act():
    for parameters, speed, height in ({}, 0.981, 3), ({"scale": 2, "gravity": 4}, 0.4, 3.5):
        game = started("3dball", **parameters)
        game.rotation[:] = 0, 0, 0, 1
        game.step({})
        assert game.velocity[0] == pytest.approx([0, -speed, 0])
        for _ in range(10):
            game.step({})
        assert game.position[0, 1] == pytest.approx(height, abs=0.01)


def test_a_lost_ball_costs_one():
    game = started("3dball")
    game.position[:] = 2.9, 3, 0
    game.velocity[:] = 3, 0, 0
    (steps,) = game.step({}).values()
    assert steps.done[0] and not steps.interrupted[0] and steps.rewards[0] == -1


def test_the_blocks_parameters_act():
    def slide(speed, **parameters):
        game = started("push-block", **parameters)
        put(game, -10, 0)
        game.arena.place(np.arange(1), 1, 0)
        game.arena.velocity[0, 1] = speed
        walk(game, 1, 0)
        return game.arena.velocity[0, 1].real

    assert slide(5) == pytest.approx(5 * 0.99**5) and slide(5, block_drag=5) == pytest.approx(5 * 0.9**5)
    assert slide(5, block_drag=0, dynamic_friction=0.5, gravity=10) == pytest.approx(5 - 5 * 0.2)
    assert slide(0.4, static_friction=1) == 0 < slide(0.4)
    game = started("push-block", block_scale=5)
    put(game, game.arena.position[0, 1] - 4, 90)
    assert game.observe(np.arange(1))[1][0, :5] == pytest.approx([1, 0, 0, 0, (4 - 2.5 - 0.5) / 12])


def test_a_block_scores_at_the_goal_and_stops_the_agent_at_a_wall():
    game = started("push-block")
    put(game, 3, 90)
    game.arena.place(np.arange(1), 1, 6)
    assert not walk(game, 20).done.any()
    assert game.arena.position[0, :2] == pytest.approx([10, 11.5], abs=0.05)
    put(game, 3j, 180)
    game.arena.place(np.arange(1), 1, 0)
    assert walk(game, 20).rewards[0] == pytest.approx(4.999)


@pytest.mark.parametrize(("is_right", "reward"), [(True, 1), (False, -0.1)])
def test_the_hallways_goals(is_right, reward):
    game = started("hallway")
    put(game, game.arena.position[0, 1:3][game.is_shown[0] == is_right][0] - 5j, 0)
    steps = walk(game, 10)
    assert steps.done[0] and steps.rewards[0] == pytest.approx(reward)


def test_the_gold_is_out_of_reach_until_the_switch_is_pressed_and_its_pyramid_falls():
    game = started("pyramids")
    arena, first = game.arena, np.arange(1)
    gold, switch, stones = 1, arena.tags.index("switchOff"), np.equal(arena.tags, "stone")
    arena.position[0, stones], arena.position[0, switch], game.site[0] = 45 + 45j, 0, 30j
    put(game, 10j, 0)
    assert [each[0, :6].any() for each in game.observe(first)[:3]] == [False] * 3
    put(game, -3j, 0)
    assert walk(game, 2).observations[3][0, 0] == 1
    put(game, 12j, 0)
    # The level ray meets the bricks, and the steepest one the gold on top.
    assert [each[0, :6].argmax() for each in game.observe(first)[:3]] == [0, 0, 2]
    put(game, 27j, 0)
    walk(game, 1)
    put(game, -10j, 0)
    assert not walk(game, 15, 0).done.any() and arena.height[0, gold] == 0
    put(game, arena.position[0, gold] - 1.4j, 0)
    assert walk(game, 1).rewards[0] == 2


def test_a_kick_pays_for_the_touch_and_a_goal_pays_both_groups():
    game = started("soccer-twos", ball_touch=0.5)
    arena, run = game.players.arena, Actions(np.zeros((2, 0)), np.array([[1, 0, 0], [0, 0, 0]]))
    arena.position[0, : BALL + 1], game.players.yaw[0, 0] = (10.5, -5, 5j, -5j, 12), 90
    entries, earned, decisions = game.step({BLUE: run}), 0, 1
    while not entries[BLUE].done.any():
        earned, decisions = earned + entries[BLUE].rewards[0], decisions + 1
        entries = game.step({BLUE: run})
    assert earned + entries[BLUE].rewards[0] == pytest.approx(0.1) and decisions <= 3
    assert entries[BLUE].group_rewards == pytest.approx([1 - decisions / 1000] * 2 + [0, 0])
    assert entries[PURPLE].group_rewards.tolist() == [-1, -1, 0, 0]
    assert set(entries[BLUE].group_ids) == {1} and set(entries[PURPLE].group_ids) == {2}


def test_bodies_share_momentum_and_a_turned_box_meets_a_wall_with_its_corner():
    bodies = Body("a", radius=1, mass=3), Body("b", at=2.05, radius=1, mass=1, bounce=1)
    arena = Arena(1, bodies)
    arena.gravity[:], arena.velocity[0, 0] = 0, 4
    assert arena.step()[0, 0, 1] and arena.velocity[0] == pytest.approx([2, 6])
    arena = Arena(1, (Body("box", 2 + 2j, yaw=45, mass=1), Body("wall", 2 + 20j, 2.3)))
    assert arena.step()[0, 0, 1] and arena.position[0, 0] == pytest.approx(1.3 - 2**0.5 - 0.01)


@pytest.mark.slow
def test_no_shot_or_player_leaves_the_field():
    game, rng = make_game("soccer-twos", {"fields": 16}).players, np.random.default_rng(0)
    ((key, steps),) = game.start().items()
    for _ in range(100):
        game.arena.velocity[:, BALL] = 70 * np.exp(2j * np.pi * rng.random(16))
        steps = game.step({key: Actions.random(steps.decisions().allowed, game.contract.actions, rng)})[key]
        positions = game.arena.position[:, : BALL + 1]
        assert abs(positions.real).max() < 17.4 and abs(positions.imag).max() < 7.5
