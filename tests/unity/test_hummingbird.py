"""The C# bird against the mock's: its logic to 1e-4, and then the whole scene."""

import numpy as np
import pytest

from sparring.environments.factory import ContractChecker
from sparring.evaluation.evaluator import Evaluation
from sparring.evaluation.policies import open_evaluation_policy
from sparring_bridge import Actions
from sparring_bridge.core.survey import survey
from sparring_bridge.formats.onnx_model import OnnxPolicy, load_model
from sparring_mock import make_game
from sparring_mock.games.hummingbird import game as mock_module
from sparring_mock.games.hummingbird.contacts import Solids
from sparring_mock.games.hummingbird.game import CONTRACT
from tests.support.data import real
from tests.unity.scene import Scene

UNITY_BIRD = "hummingbird/unity-split-input.onnx"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_observations_steering_and_rewards_agree_over_a_trained_birds_episode(seed, project, monkeypatch):
    class OpenAir(Solids):
        """Solid things are the engine's to stop a bird at. Here both sides are only told of the boundary."""

        def push_out(self, position, velocity, sphere_offsets):
            return np.array([at_boundary])

    monkeypatch.setattr(mock_module, "Solids", OpenAir)
    game = make_game("hummingbird", {"islands": 1}, seed)
    policy = OnnxPolicy(load_model(real(UNITY_BIRD)), CONTRACT.spec, seed=seed)
    ((key, steps),) = game.start().items()
    flowers = np.hstack([game.garden.centres[0], game.garden.axes[0]])
    rewards = []
    with project.talk("Fly", flowers=flowers, pose=[*game.position[0], *game.pitch, *game.yaw]) as (
        answer,
        found,
    ):
        for decision in range(999):
            np.testing.assert_allclose(found["observation"], steps.observations[3][0], atol=1e-4, rtol=0)
            np.testing.assert_allclose(
                found["state"], [*game.position[0], *game.velocity[0]], atol=1e-4, rtol=0
            )
            assert found["reward"] == pytest.approx(steps.rewards[0], abs=1e-4)
            rewards.append(found["reward"])
            # Contact with a cup multiplies any rounding, so each decision starts from one state.
            game.position[0], game.velocity[0] = np.split(np.array(found["state"]), 2)
            at_boundary, actions = decision % 100 in (50, 51), policy.act(steps)
            if decision > 850:  # to the limit of the pitch, and the yaw around and around
                actions.continuous[0, 3:] = (-1) ** seed
            steps = game.step({key: actions})[key]
            found = answer({"action": actions.continuous[0], "boundary": at_boundary})
    assert (game.garden.sips_left == 0).sum() >= 3 and sum(reward < -0.3 for reward in rewards) == 10


def test_half_of_the_birds_begin_facing_a_flower_and_the_rest_anywhere_clear(project):
    axis = np.array([0.6, 0.64, -0.48])
    poses = np.array(project.ask("Spawn", axis=axis, count=4000))
    at_flower = poses[:, 1] > 8
    offsets, free = poses[at_flower, :3] - (0, 9, 0), poses[~at_flower]
    np.testing.assert_allclose(poses[at_flower, 5:], np.tile(-axis, (len(offsets), 1)), atol=1e-6)
    assert at_flower.mean() == pytest.approx(0.5, abs=0.03) and free[:, 0].max() <= 5
    measures = offsets @ axis, free[:, 1], np.hypot(free[:, 0], free[:, 2]), free[:, 3], free[:, 4]
    spans = [(0.1, 0.2), (1.2, 2.5), (2, 7), (-60, 60), (-180, 180)]
    np.testing.assert_allclose([(each.min(), each.max()) for each in measures], spans, rtol=0.02)


def test_the_training_scene_keeps_the_contract(project):
    with Scene(project, "Hummingbird/Training Scene") as scene:
        scene_stats = survey(scene, 60)
    assert ContractChecker("hummingbird", {}).differences(scene_stats) == [] and scene.log == []
    settings = [scene.settings[key] for key in ("period", "maxStep", "repeats")]
    assert (
        settings == [CONTRACT.decision_period, CONTRACT.max_step, True]
        and scene_stats["Hummingbird"].agents == 8
    )


def test_the_scenes_rays_see_what_the_mocks_do_from_the_same_place(project):
    game, rng = make_game("hummingbird", {"islands": 1}), np.random.default_rng(0)
    game.start()
    found, expected, pushes = [], [], rng.uniform(-1, 1, (30, 1, 5))
    with Scene(project, "Hummingbird/Scene To Play", probe=True) as scene:
        for part in "stems", "centres", "axes":
            getattr(game.garden, part)[0] = scene.message["probe"][part]
        for decision in range(300):
            ((key, steps),) = scene.receive().steps.items()
            probe = scene.message["probe"]
            game.position[0], game.pitch[0], game.yaw[0] = probe["position"], probe["Pitch"], probe["Yaw"]
            found.append(np.concatenate(steps.observations[:3], axis=1))
            expected.append(np.concatenate(game.observe(np.arange(1))[:3], axis=1))
            scene.send({key: Actions(pushes[decision // 10], np.zeros((1, 0)))})
    found, expected = np.reshape(found, (-1, 9, 4)), np.reshape(expected, (-1, 9, 4))
    agrees = (np.abs(found - expected) < 1e-3).all(axis=2)  # the petals are a millimetre thick here
    assert agrees.mean(axis=0).min() > 0.97 and 0.1 < expected[..., 1].mean() < 0.9


def test_a_bird_from_real_unity_feeds_in_the_scene_as_it_does_in_the_mock(project):
    with Scene(project, "Hummingbird/Scene To Play") as scene:
        result = Evaluation(open_evaluation_policy(str(real(UNITY_BIRD)), None, 1), 8, 1).run(scene)
    assert result["mean_length"] == 1000 and 35 < result["mean_return"] < 52 and scene.log == []


def test_flying_into_the_ceiling_costs_a_half_once(project):
    with Scene(project, "Hummingbird/Scene To Play", probe=True) as scene:
        rewards = []
        for _ in range(90):
            ((key, steps),) = scene.receive().steps.items()
            rewards.append(steps.rewards[0])
            scene.send({key: Actions(np.array([[0, 1, 0, 0, 0]]), np.zeros((1, 0)))})
        assert [each for each in rewards if each < 0] == [-0.5] and 6.6 < scene.message["probe"]["position"][
            1
        ] < 6.8


@pytest.mark.parametrize(
    ("key", "change"),
    [("E", "Up"), ("W", "Ahead"), ("D", "Right"), ("RightArrow", "Yaw"), ("DownArrow", "Pitch")],
)
def test_each_key_moves_the_bird_its_way(key, change, project):
    with Scene(project, "Hummingbird/Scene To Play", keyboard=True, probe=True) as scene:
        first = scene.message["probe"]
        last = [scene.answer({"keys": [key]}) for _ in range(15)][-1]["probe"]
    right, up, ahead = mock_module.rotation(np.array(first["Pitch"]), np.array(first["Yaw"])) @ np.subtract(
        last["position"], first["position"]
    )
    changes = {
        "Right": 100 * right,
        "Up": 100 * up,
        "Ahead": 100 * ahead,
        "Pitch": last["Pitch"] - first["Pitch"],
    }
    changes["Yaw"] = (last["Yaw"] - first["Yaw"] + 180) % 360 - 180
    assert changes.pop(change) > 2 and max(map(abs, changes.values())) < 0.1
