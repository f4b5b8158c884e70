"""The networks of mlagents 1.1.0, read from its checkpoints, compute the same in ours."""

from pathlib import Path

import numpy as np
import pytest
import torch
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.buffer import AgentBuffer, BufferKey, RewardSignalUtil
from mlagents.trainers.demo_loader import demo_to_buffer
from mlagents.trainers.poca.optimizer_torch import TorchPOCAOptimizer
from mlagents.trainers.policy.torch_policy import TorchPolicy
from mlagents.trainers.ppo.optimizer_torch import TorchPPOOptimizer
from mlagents.trainers.sac.optimizer_torch import TorchSACOptimizer
from mlagents.trainers.settings import RunOptions
from mlagents.trainers.torch_entities.agent_action import AgentAction
from mlagents.trainers.torch_entities.networks import SharedActorCritic, SimpleActor
from mlagents.trainers.trajectory import ObsUtil
from mlagents_envs import base_env

from sparring.checkpoints.official import read_official
from sparring.checkpoints.restoring import load_learner
from sparring.networks.group_critic import GroupmateInputs
from sparring.networks.lstm import RecurrentState
from sparring.reward_signals.base import Transitions
from sparring.rollout.features import join_actions
from sparring.rollout.replay_buffer import ReplaySample
from sparring.settings import BehaviorSettings
from sparring_bridge import Actions, ActionSpec, BehaviorSpec, SensorKind, SensorSpec
from sparring_bridge.formats.demos import read_demo
from tests.support.commands import sparring
from tests.support.learners import learner_for, stored

VECTOR = SensorSpec("v", (3,))
SENSORS = (
    SensorSpec("t", (4, 3), SensorKind.ENTITIES),
    SensorSpec("g", (2,), is_goal=True),
    SensorSpec("i", (2, 36, 40), SensorKind.IMAGE),
    VECTOR,
)
PROPERTIES = {SensorKind.VECTOR: (1,), SensorKind.ENTITIES: (4, 1), SensorKind.IMAGE: (1, 2, 2)}
HYBRID, ROWS = ActionSpec(2, (3, 2)), 8
MEMORY = {"memory": {"memory_size": 6, "sequence_length": 4}}


class Pair:
    """Their policy and optimizer, and our learner made from their checkpoint."""

    def __init__(self, folder, sensors=SENSORS, actions=HYBRID, network=(), **config):
        register_trainer_plugins()
        torch.manual_seed(0)
        network = {"hidden_units": 8, "normalize": True, **dict(network)}
        config = {"trainer_type": "ppo", "hyperparameters": {}, "network_settings": network, **config}
        settings = RunOptions.from_dict({"behaviors": {"B": config}}).behaviors["B"]
        specs = [
            base_env.ObservationSpec(
                each.shape,
                tuple(map(base_env.DimensionProperty, PROPERTIES[each.kind])),
                base_env.ObservationType(int(each.is_goal)),
                each.name,
            )
            for each in sensors
        ]
        options = dict.fromkeys(("conditional_sigma", "tanh_squash"), config["trainer_type"] == "sac")
        is_shared = config["hyperparameters"].get("shared_critic")
        options |= {"stream_names": ["extrinsic"]} if is_shared else {}
        spec = base_env.BehaviorSpec(specs, base_env.ActionSpec(actions.continuous, actions.branches))
        self.policy = TorchPolicy(
            0, spec, settings.network_settings, SharedActorCritic if is_shared else SimpleActor, options
        )
        optimizers = {"ppo": TorchPPOOptimizer, "sac": TorchSACOptimizer, "poca": TorchPOCAOptimizer}
        self.optimizer = optimizers[config["trainer_type"]](self.policy, settings)

        rng = np.random.default_rng(0)
        self.seen, self.next = (
            [rng.normal(1, 1, (ROWS, *s.shape)).astype("f") for s in sensors] for _ in range(2)
        )
        for values in (each for each in self.seen if each.ndim == 3):
            values[:, 2] = 0
        self.tensors = list(map(torch.from_numpy, self.seen))
        self.actions = Actions.random(np.ones((ROWS, actions.choices), bool), actions, rng)
        self.rewards, self.ended = rng.normal(size=ROWS).astype("f"), np.arange(ROWS) % 3 == 0
        self.buffer = AgentBuffer()
        for key, values in {
            **{ObsUtil.get_name_at(i): each for i, each in enumerate(self.seen)},
            **{ObsUtil.get_name_at_next(i): each for i, each in enumerate(self.next)},
            BufferKey.CONTINUOUS_ACTION: self.actions.continuous,
            BufferKey.DISCRETE_ACTION: self.actions.discrete,
            BufferKey.ACTION_MASK: np.ones((ROWS, actions.choices)),
            BufferKey.MASKS: np.ones(ROWS),
            BufferKey.DONE: self.ended,
            RewardSignalUtil.rewards_key("extrinsic"): self.rewards,
        }.items():
            if values.size:
                self.buffer[key].extend(values)
        self.policy.actor.update_normalization(self.buffer)
        if not is_shared:
            self.optimizer.critic.update_normalization(self.buffer)

        modules = {**self.policy.get_modules(), **self.optimizer.get_modules()}
        torch.save({name: module.state_dict() for name, module in modules.items()}, folder / "checkpoint.pt")
        spec, own = BehaviorSpec(sensors, actions), BehaviorSettings.model_validate(config)
        self.ours = learner_for(spec, **config)
        load_learner(self.ours, read_official(folder / "checkpoint.pt").checkpoint("B", spec, own))
        own, following = stored(spec, self.seen), stored(spec, self.next)
        self.features = self.ours.policy.features(own)
        self.transitions = Transitions(own, join_actions(self.actions, actions), following, self.ended)


def assert_close(ours, theirs):
    torch.testing.assert_close(ours.flatten(), torch.as_tensor(theirs).flatten(), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("encoder", ["simple", "nature_cnn", "resnet", "match3", "fully_connected"])
@pytest.mark.parametrize("is_shared", [False, True])
def test_actor_and_critic_with_every_sensor_and_memory(tmp_path, encoder, is_shared):
    pair = Pair(
        tmp_path, network={"vis_encode_type": encoder, **MEMORY}, hyperparameters={"shared_critic": is_shared}
    )
    memory, actor = torch.randn(2, 6), pair.ours.policy.actor
    state, taken = (
        RecurrentState(torch.ones(2, 4, dtype=torch.bool), memory),
        AgentAction.from_buffer(pair.buffer),
    )
    theirs = pair.policy.actor.get_stats(pair.tensors, taken, torch.ones(ROWS, 5), memory[None], 4)
    ours = actor(pair.features, torch.ones(ROWS, 5, dtype=torch.bool), state)
    assert_close(ours.log_probs(*map(torch.from_numpy, pair.actions)), theirs["log_probs"].flatten())
    values, _ = pair.optimizer.critic.critic_pass(pair.tensors, memory[None], 4)
    assert_close(pair.ours.critic(pair.features, state), values["extrinsic"])


def test_pocas_value_and_baseline(tmp_path):
    pair = Pair(tmp_path, trainer_type="poca")
    is_there = np.arange(ROWS) % 2 == 0
    mate = [torch.from_numpy(each).clone() for each in pair.next]
    for values in mate:
        values[~is_there] = np.nan
    columns = (
        pair.ours.policy.features(pair.transitions.next_observations),
        pair.transitions.actions,
        is_there,
    )
    others = GroupmateInputs(*(torch.as_tensor(each).float()[:, None] for each in columns))
    pair.ours.critic.max_agents.fill_(2)
    value, baseline = pair.ours.critic(pair.ours.critic.encode(pair.features, others), others.present)
    critic, acted = pair.optimizer.critic, AgentAction.from_buffer(pair.buffer)
    assert_close(value, critic.critic_pass([pair.tensors, mate])[0]["extrinsic"])
    assert_close(baseline, critic.baseline(pair.tensors, ([mate], [acted]))[0]["extrinsic"])


def sac_batch(pair, actions, monkeypatch):
    """Their buffer as our minibatch. They draw our noise."""
    steps, masks = pair.transitions, np.ones((ROWS, actions.choices), bool)
    columns = {"actions": steps.actions, "terminated": steps.terminated, "rewards": pair.rewards}
    sample = ReplaySample(steps.observations, steps.next_observations, columns | {"action_masks": masks})
    batch = {name: torch.from_numpy(values) for name, values in pair.ours.to_batch(sample).items()}
    monkeypatch.setattr(torch, "randn_like", lambda _: batch["noise"])
    return batch


@pytest.mark.parametrize("actions", [ActionSpec(2), ActionSpec(0, (3, 2))], ids=str)
def test_five_updates_of_sac(tmp_path, monkeypatch, actions):
    own = {"learning_rate": 0.01, "tau": 0.3, "init_entcoef": 0.4}
    pair = Pair(tmp_path, (VECTOR,), actions, trainer_type="sac", hyperparameters=own)
    batch = sac_batch(pair, actions, monkeypatch)
    for _ in range(5):
        theirs, ours = pair.optimizer.update(pair.buffer, ROWS), pair.ours.gradient_step(batch, 0.01)
        for tag in (f"Losses/{name} Loss" for name in ("Policy", "Value", "Q1", "Q2")):
            assert ours[tag].item() == pytest.approx(theirs[tag], rel=2e-3, abs=1e-4), tag


@pytest.mark.parametrize("actions", [ActionSpec(2), ActionSpec(0, (3, 2))], ids=str)
def test_sacs_entropy_coefficient_over_many_updates(tmp_path, monkeypatch, actions):
    """Adam hides a wrong factor in a gradient until that factor has changed a good deal."""
    pair = Pair(tmp_path, (VECTOR,), actions, trainer_type="sac", hyperparameters={"learning_rate": 0.01})
    batch = sac_batch(pair, actions, monkeypatch)
    for _ in range(150):
        pair.optimizer.update(pair.buffer, ROWS)
        pair.ours.gradient_step(batch, 0.01)
    theirs = getattr(pair.optimizer._log_ent_coef, "continuous" if actions.continuous else "discrete")
    assert theirs.max() < -0.5
    assert pair.ours.critics.log_alpha.tolist() == pytest.approx(theirs.tolist(), abs=0.03)


def test_reward_signals_pay_the_same(tmp_path):
    demo = str(tmp_path / "a.demo")
    sparring(
        "record", "random", "--mock=tests.support.games:Cast", "--option=keys=B:0", "--episodes=4", "-o", demo
    )
    signals = {"curiosity": {}, "rnd": {}, "gail": {"demo_path": demo, "use_actions": True, "use_vail": True}}
    pair = Pair(tmp_path, (VECTOR,), ActionSpec(1, (2,)), reward_signals=signals)
    curiosity, theirs = pair.ours.reward_signals.providers["curiosity"], pair.optimizer.reward_signals
    for name in "rnd", "gail":
        assert_close(
            pair.ours.reward_signals.providers[name].rewards(pair.transitions),
            theirs[name].evaluate(pair.buffer),
        )
    for _ in range(3):
        expected = theirs["curiosity"].update(pair.buffer)
        assert {
            tag: value.item() for tag, value in curiosity.update(pair.transitions).items()
        } == pytest.approx(expected, rel=1e-3)
    assert_close(curiosity.rewards(pair.transitions), theirs["curiosity"].evaluate(pair.buffer))


def test_the_official_loader_reads_what_we_record(tmp_path):
    path = Path(tmp_path, "a.demo")
    assert sparring("record", "random", "--mock=sensors", "--episodes=4", "-o", path).code == 0
    (spec, buffer), ours = demo_to_buffer(str(path), 1), read_demo(path)
    assert [each.shape for each in spec.observation_specs] == [each.shape for each in ours.spec.sensors]
    for index, values in enumerate(ours.records.observations):
        np.testing.assert_array_equal(np.array(buffer[ObsUtil.get_name_at(index)]), values[:-1])
    np.testing.assert_array_equal(np.array(buffer[BufferKey.CONTINUOUS_ACTION]), ours.actions.continuous[:-1])
