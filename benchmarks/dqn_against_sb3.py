"""Sparring's DQN beside that of Stable-Baselines3, in steps per second.

Both play the same cartpole mock, with the same network, batch and steps for each update, on one thread.
"""

from __future__ import annotations

import statistics
import tempfile
import time

import torch
from runs import in_process
from sb3_mock import MockVecEnv
from stable_baselines3 import DQN

SEEDS = 1, 2, 3
BATCH, WIDTH, WARM_UP, HORIZON = 128, 64, 1000, 16
CASES = (1, 4, 20_000), (32, 4, 30_000), (32, 16, 100_000)  # agents, steps for each update, steps


def theirs(agents: int, ratio: int, steps: int, seed: int) -> float:
    """It has no double Q, which spares it a forward pass."""
    model = DQN(
        "MlpPolicy",
        MockVecEnv("cartpole", agents, seed),
        learning_rate=1e-3,
        buffer_size=100_000,
        learning_starts=WARM_UP,
        batch_size=BATCH,
        train_freq=HORIZON,
        gradient_steps=agents * HORIZON // ratio,
        target_update_interval=1000,
        exploration_fraction=0.3,
        exploration_final_eps=0.02,
        policy_kwargs={"net_arch": [WIDTH, WIDTH], "activation_fn": torch.nn.SiLU},
        device="cpu",
        seed=seed,
    )
    start = time.perf_counter()
    model.learn(steps)
    return model.num_timesteps / (time.perf_counter() - start)


def ours(agents: int, ratio: int, steps: int, seed: int) -> float:
    """The rate that `learn` reports, with its logging and saves."""
    settings = {"batch_size": BATCH, "hidden_units": WIDTH, "num_layers": 2, "time_horizon": HORIZON}
    settings |= {"steps_per_update": ratio, "buffer_init_steps": WARM_UP, "max_steps": steps, "n_step": 1}
    settings |= {"normalize": "false", "buffer_size": 100_000, "exploration_final_eps": 0.02}
    with tempfile.TemporaryDirectory() as folder:
        return in_process("cartpole", None, folder, seed, {"agents": agents}, settings)["steps_per_second"]


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| Agents | Steps for each update | Sparring | Stable-Baselines3 | Ratio |\n|---|---|---|---|---|")
    for case in CASES:
        rates = [(ours(*case, seed), theirs(*case, seed)) for seed in SEEDS]
        mine, other = map(statistics.median, zip(*rates, strict=True))
        ratios = ", ".join(f"{a / b:.1f}" for a, b in rates)
        print(
            f"| {case[0]} | {case[1]} | {mine:,.0f} | {other:,.0f} | {mine / other:.1f}x ({ratios}) |",
            flush=True,
        )
