"""Against mlagents 1.1.0 itself. Run these with a Python that has it: `pytest tests/conformance`."""

import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers import cli_utils
from mlagents.trainers.buffer import AgentBuffer, BufferKey, RewardSignalUtil
from mlagents.trainers.policy.torch_policy import TorchPolicy
from mlagents.trainers.ppo.optimizer_torch import TorchPPOOptimizer
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.torch_entities.networks import SimpleActor
from mlagents.trainers.trainer.trainer_utils import get_gae
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs import base_env
from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.exception import UnityTimeOutException
from mlagents_envs.side_channel import OutgoingMessage
from mlagents_envs.side_channel import SideChannel as OfficialChannel
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

import sparring_bridge
from benchmarks import official_trainer  # importing it rebinds the official server to loopback
from sparring import train
from sparring.algorithms.on_policy.ppo import PPO, Schedule
from sparring.algorithms.on_policy.rollout_buffer import Minibatch, compute_gae
from sparring.environments.factory import find_config
from sparring.policies.base import Resources
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorSpec
from sparring_bridge.side_channel.samplers import Uniform
from sparring_bridge.unity import Editor, LinkOptions
from sparring_mock.games.probes.sensors import ECHO_ID
from sparring_mock.player.launcher import write_build
from tests.support.commands import sets, sparring
from tests.support.wire import Play, free_port, make_steps, next_steps


def connect(game, package, side_channels=(), timeout=30, **options):
    port = free_port()
    play = Play(port, game, package, wait=30, **options)
    return UnityEnvironment(
        base_port=port, seed=5, side_channels=list(side_channels), timeout_wait=timeout
    ), play


def official_rows(steps, done):
    columns = steps.agent_id, steps.reward, steps.group_id, steps.group_reward
    last = [steps.interrupted] if done else [~np.hstack(steps.action_mask)] if steps.action_mask else []
    return [*columns, *last], steps.obs


@pytest.mark.parametrize(
    ("game", "package", "options"),
    [
        ("sensors", "4.1.0", {}),
        (
            "sensors",
            "3.0.0",
            {"stacked_grid": False},
        ),  # the official code cannot read a stack short of planes
        ("crowd", "2.0.1", {"late": 5}),
        ("hummingbird", "3.0.0", {"islands": 2}),
    ],
)
def test_the_official_environment_sees_the_same_arrays_as_our_bridge(game, package, options):
    parameters, engine, stats = (
        EnvironmentParametersChannel(),
        EngineConfigurationChannel(),
        StatsSideChannel(),
    )
    parameters.set_uniform_sampler_parameters("level", 1, 2, 9)
    engine.set_configuration_parameters(width=3, height=4, time_scale=7)
    official, play = connect(game, package, [parameters, engine, stats], **options)
    rng = np.random.default_rng(0)
    with Editor(0, LinkOptions(seed=5)) as ours:
        ours.set_parameter("level", Uniform(1, 2, 9))
        Play(ours.port, game, package, **options)
        try:
            official.reset()
            listening = [c.laddr.ip for c in psutil.Process().net_connections("tcp") if c.status == "LISTEN"]
            assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
            for _ in range(30):
                tick, actions = next_steps(ours), {}
                levels = [value for value, _ in stats.get_and_reset_stats().get("level", [])]
                assert levels == [stat.value for stat in tick.stats]
                for key, steps in tick.steps.items():
                    spec = ours.specs[key.name]
                    for done, theirs in enumerate(official.get_steps(str(key))):
                        require_same(steps.take(steps.done == done), theirs, done, spec, package)
                    count = steps.decision_count
                    continuous = rng.uniform(-1, 1, (count, spec.actions.continuous)).astype(np.float32)
                    actions[key] = Actions(
                        continuous, rng.integers(0, 2, (count, len(spec.actions.branches)))
                    )
                    if count:
                        official.set_actions(str(key), base_env.ActionTuple(*actions[key]))
                ours.send(actions)
                official.step()
        finally:
            official.close()
    assert not play.player.faults and (
        play.player.engine.config.width,
        play.player.engine.config.time_scale,
    ) == (3, 7)


def require_same(mine, theirs, done, spec, package):
    assert mine.size == len(theirs)
    if not mine.size:
        return
    columns, observations = official_rows(theirs, done)
    expected = (
        mine.ids,
        mine.rewards,
        mine.group_ids,
        mine.group_rewards,
        mine.interrupted if done else mine.allowed,
    )
    for found, wanted in zip(columns, expected, strict=False):
        np.testing.assert_array_equal(found, wanted)
    for sensor, found, wanted in zip(spec.sensors, observations, mine.observations, strict=True):
        if sensor.name == "GridSensor" and package == "3.0.0":  # the official code believes the label
            wanted = wanted.transpose(0, 2, 3, 1).reshape(wanted.shape)
        np.testing.assert_allclose(found, wanted, atol=1e-6, err_msg=sensor.name)


def test_package_1_0_8_drops_the_official_trainer_as_it_does_in_unity():
    official, play = connect("reach", "1.0.8", timeout=3)
    with pytest.raises(UnityTimeOutException):
        official.reset()
    threading.Thread(target=official.close, daemon=True).start()
    assert "refuses a trainer of version 1.1.0" in str(play.error)


def test_mlagents_learn_trains_on_the_mock_player_and_we_play_its_model(tmp_path):
    config, options = tmp_path / "c.yaml", ["--option=masks=true"]
    config.write_text(sparring("config", "--mock=match", *sets(max_steps=20_000)).out, "utf-8")
    flags = f"--env={write_build(tmp_path, 'match', options)}", f"--base-port={free_port()}", "--seed=1"
    subprocess.run(
        [sys.executable, Path(official_trainer.__file__), config, *flags], cwd=tmp_path, check=True
    )
    model = tmp_path / "results/ppo/Match.onnx"
    assert (
        sparring("eval", model, "--mock=match", *options, "--deterministic", "--json").json["mean_return"]
        > 0.75
    )


def test_learn_has_every_flag_of_mlagents_learn():
    ours = sparring("learn", "--help").out.replace(",", " ").split()
    assert {flag for action in cli_utils.parser._actions for flag in action.option_strings} - {*ours} == {
        "--torch",  # taken, but not worth a line of help
        "--tensorflow",
    }


def test_advantages_are_the_official_ones():
    rewards, values = np.random.default_rng(0).normal(size=(2, 50))
    ours = compute_gae(rewards, values, np.array([0.7]), np.array([50]), 0.9, 0.8)
    np.testing.assert_allclose(ours, get_gae(rewards, values, 0.7, 0.9, 0.8))


def official_weights(policy, optimizer):
    """By our names."""
    actor, critic = policy.actor, optimizer.critic
    gaussian = actor.action_model._continuous_distribution
    (branch,) = actor.action_model._discrete_distribution.branches
    layers = {
        "actor.mean": gaussian.mu,
        "actor.logits": branch,
        "critic.value_heads": critic.value_heads.value_heads["extrinsic"],
    }
    for name, network in (("actor", actor), ("critic", critic)):
        linear = [each for each in network.network_body.modules() if isinstance(each, torch.nn.Linear)]
        layers |= {f"{name}.body.mlp.layers.{2 * index}": layer for index, layer in enumerate(linear)}
    weights = {
        f"{name}.{part}": getattr(layer, part)
        for name, layer in layers.items()
        for part in ("weight", "bias")
    }
    return {**weights, "actor.log_std": gaussian.log_sigma[0]}


def test_from_the_same_weights_and_batch_updates_are_the_official_ones():
    config = {
        "trainer_type": "ppo",
        "max_steps": 1000,
        "hyperparameters": {"learning_rate": 0.01, "beta": 0.1},
    }
    register_trainer_plugins()
    settings = RunOptions.from_dict({"behaviors": {"B": config}}).behaviors["B"]
    sensor = base_env.ObservationSpec(
        (5,), (base_env.DimensionProperty.NONE,), base_env.ObservationType.DEFAULT, "x"
    )
    torch.manual_seed(0)
    spec = base_env.BehaviorSpec([sensor], base_env.ActionSpec(2, (3,)))
    policy = TorchPolicy(
        0, spec, settings.network_settings, SimpleActor, {"conditional_sigma": False, "tanh_squash": False}
    )
    optimizer = TorchPPOOptimizer(policy, settings)
    policy.set_step(400)

    rng, our_settings = np.random.default_rng(0), BehaviorSettings.model_validate(config)
    ours = PPO(
        BehaviorSpec((SensorSpec("x", (5,)),), ActionSpec(2, (3,))),
        our_settings,
        Resources(rng, torch.device("cpu")),
    )
    networks = torch.nn.ModuleDict({"actor": ours.policy.actor, "critic": ours.critic})
    for name, theirs in official_weights(policy, optimizer).items():  # both start from the same distributions
        spread = networks.state_dict()[name].square().mean().sqrt().item()
        assert spread == pytest.approx(theirs.square().mean().sqrt().item(), rel=0.2), name
    networks.load_state_dict(official_weights(policy, optimizer))
    steps = make_steps(range(64), rng.normal(size=(64, 5)), choices=3)
    steps.allowed[::2, 1] = False
    record, targets = ours.policy.act(steps).outputs, rng.normal(size=(2, 64)).astype(np.float32)
    columns = {
        ObsUtil.get_name_at(0): steps.observations[0],
        BufferKey.ACTION_MASK: steps.allowed.astype(np.float32),
        BufferKey.CONTINUOUS_ACTION: record["continuous"],
        BufferKey.DISCRETE_ACTION: record["discrete"],
        BufferKey.CONTINUOUS_LOG_PROBS: record["log_probs"][:, :2],
        BufferKey.DISCRETE_LOG_PROBS: record["log_probs"][:, 2:],
        BufferKey.MASKS: np.ones(64),
        BufferKey.ADVANTAGES: targets[0],
        RewardSignalUtil.returns_key("extrinsic"): targets[1],
    }
    assert RewardSignalUtil.value_estimates_key("extrinsic") in columns  # which is why it never clips values
    buffer = AgentBuffer()
    for key, values in columns.items():
        buffer[key].extend(values)
    batch = Minibatch(
        *map(torch.from_numpy, [steps.observations[0], steps.allowed, *record.values(), *targets[..., None]])
    )
    for _ in range(5):
        stats = optimizer.update(buffer, 64)
        rates = Schedule.at(our_settings.hyperparameters, 0.4)
        actor_loss = ours.actor_step([batch], rates)["Losses/Policy Loss"]
        critic_loss = ours.critic_step([batch], rates)["Losses/Value Loss"]
        expected = stats["Losses/Policy Loss"], stats["Losses/Value Loss"]
        assert (abs(actor_loss.item()), critic_loss.item()) == pytest.approx(expected, rel=1e-3)
    for name, expected in official_weights(policy, optimizer).items():
        assert (networks.state_dict()[name] - expected).abs().mean() < 1e-4, name


class Echo(OfficialChannel):
    def __init__(self):
        super().__init__(ECHO_ID)
        self.heard = []

    def on_message_received(self, msg):
        self.heard.append(bytes(msg.get_raw_bytes()))


def test_one_script_sees_the_same_through_either_library():
    def script(kind):
        port, echo, stats, level = free_port(), Echo(), StatsSideChannel(), EnvironmentParametersChannel()
        play = Play(port, "sensors", "4.0.1", wait=30, stacked_grid=False)
        env, seen = kind(base_port=port, seed=5, side_channels=[echo, stats, level]), []
        level.set_float_parameter("level", 3)
        env.reset()
        ((name, spec),) = env.behavior_specs.items()
        for _ in range(7):
            (message := OutgoingMessage()).write_string("hello")
            echo.queue_message_to_send(message)
            env.set_action_for_agent(
                name,
                1,
                base_env.ActionTuple(
                    *(
                        np.ones((1, n))
                        for n in (spec.action_spec.continuous_size, spec.action_spec.discrete_size)
                    )
                ),
            )
            env.step()
            asking, ending = env.get_steps(name)
            seen.append(
                [[each.obs, each.reward, list(each)] for each in (asking, ending)]
                + [asking.action_mask, ending.interrupted]
            )
        env.close()
        play.join()
        shapes = [(s.shape, s.name, list(map(int, s.dimension_property))) for s in spec.observation_specs]
        return [name, shapes, echo.heard, stats.get_and_reset_stats()["level"]], seen

    (ours, our_steps), (theirs, their_steps) = (
        script(sparring_bridge.UnityEnvironment),
        script(UnityEnvironment),
    )
    assert ours == theirs and len(ours[2]) == 7

    def flat(part):
        return [x for each in part for x in flat(each)] if isinstance(part, list) else np.ravel(part).tolist()

    assert flat(our_steps) == pytest.approx(flat(their_steps), abs=1e-6)


def test_we_train_on_a_real_base_env(tmp_path):
    official, _ = connect("match", "3.0.0", masks=True)
    result = train(find_config("match", None), env=official, max_steps=20_000, seed=1, results_dir=tmp_path)
    official.close()
    assert result["behaviors"]["Match"]["mean_return"] > 0.6
