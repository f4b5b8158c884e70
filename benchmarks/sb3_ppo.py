"""The PPO of Stable-Baselines3 on a mock, with a config's settings."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from typing import Any

import torch
from runs import Measured
from sb3_mock import MockVecEnv
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from sparring.networks.actor import ACTION_RANGE
from sparring.settings import BehaviorSettings


def train_sb3(game: str, agents: int, settings: BehaviorSettings, seed: int) -> Measured:
    """Its rate leaves out start-up, and it neither logs nor saves."""
    own, network = settings.hyperparameters, settings.network_settings
    mock = VecMonitor(MockVecEnv(game, agents, seed, ACTION_RANGE))
    model = PPO(
        "MlpPolicy",
        VecNormalize(mock, norm_reward=False, clip_obs=5) if network.normalize else mock,
        learning_rate=lambda left: own.learning_rate * left,
        n_steps=own.buffer_size // agents,
        batch_size=own.batch_size,
        n_epochs=own.num_epoch,
        gamma=settings.reward_signals["extrinsic"].gamma,
        gae_lambda=own.lambd,
        clip_range=lambda left: 0.1 + (own.epsilon - 0.1) * left,
        ent_coef=own.beta,
        policy_kwargs={
            "net_arch": [network.hidden_units] * network.num_layers,
            "activation_fn": torch.nn.SiLU,
        },
        device="cpu",
        seed=seed,
    )
    returns, period = defaultdict(list), settings.summary_freq

    def count(scope: dict[str, Any], _: object) -> bool:
        for agent in scope["dones"].nonzero()[0]:
            returns[-(-model.num_timesteps // period) * period].append(scope["infos"][agent]["episode"]["r"])
        return True

    started = time.perf_counter()
    model.learn(settings.max_steps, count)
    rate = model.num_timesteps / (time.perf_counter() - started)
    return Measured(rate, {step: statistics.fmean(each) for step, each in returns.items()}, None)
