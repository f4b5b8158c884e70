"""Each trainer type's own settings. Those of ML-Agents' types have its defaults."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from pydantic import ValidationInfo, model_serializer, model_validator

from sparring.settings.document import Table, fault
from sparring.settings.section import Section
from sparring.settings.values import (
    Amount,
    Count,
    Flag,
    Real,
    Schedule,
    Share,
    Size,
    Words,
    one_of,
    one_or_each,
    real,
    whole,
)

MAX_POPULATION = 100_000
MAX_BINS = 256
NO_MAX_STEPS = 10**15
"""Stands for a `max_steps` of null: the behavior trains until its return has stopped rising."""
_Rate = Annotated[float, real(1e-3)]
_Shift = Annotated[float, real(0, 100)]


class Hyperparameters(Section):
    """Base of each trainer type's own settings."""

    title = "hyperparameters"

    network_defaults: ClassVar[dict[str, Any]] = {}
    behavior_defaults: ClassVar[dict[str, Any]] = {}
    """Its own defaults for the keys directly below a behavior."""
    shape_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that the shapes of saved arrays depend on."""
    unused_keys: ClassVar[tuple[str, ...]] = ()
    """Settings of a behavior that mean nothing to this trainer type."""
    uses_torch: ClassVar[bool] = True
    is_extensible: ClassVar[bool] = False
    """Whether it takes learned reward signals, cloning, self-play and `threaded`."""
    is_stochastic: ClassVar[bool] = False
    """Whether its policy, and so its model, samples actions."""
    tanh_squash: ClassVar[bool] = False
    """Whether its continuous actions pass through tanh."""
    layer_norm: ClassVar[bool] = False
    """Whether its actor's hidden layers have a LayerNorm."""

    def has_no_use_for(self, key: str) -> bool:
        """Whether a setting of the behavior means nothing to it."""
        return key in self.unused_keys

    @property
    def takes_memory(self) -> bool:
        """Whether it can have an LSTM."""
        return self.is_extensible


class BatchSettings(Hyperparameters):
    """Of the trainer types that follow a gradient."""

    replays: ClassVar[bool] = False
    """Whether the buffer is a store to draw from, and not an amount to gather before each update."""

    batch_size: Size = 1024
    buffer_size: Size = 10240
    learning_rate: Amount = 3e-4
    max_grad_norm: Annotated[float, real(1e-6)] | None = None

    @model_serializer(mode="wrap")
    def _as_ml_agents_reads(self, write: Any) -> dict[str, Any]:
        """`mlagents-learn` refuses `max_grad_norm`, so a run's configuration has it only where it is set."""
        return {key: value for key, value in write(self).items() if key != "max_grad_norm" or value}


class PocaSettings(BatchSettings):
    """MA-POCA."""

    title, is_extensible, is_stochastic = "the hyperparameters of poca", True, True

    beta: Amount = 5e-3
    epsilon: Amount = 0.2
    lambd: Share = 0.95
    num_epoch: Size = 3
    learning_rate_schedule: Schedule = "linear"
    beta_schedule: Schedule = "linear"
    epsilon_schedule: Schedule = "linear"

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """The other two schedules follow the learning rate's."""
        if "learning_rate_schedule" in given:
            given.setdefault("beta_schedule", given["learning_rate_schedule"])
            given.setdefault("epsilon_schedule", given["learning_rate_schedule"])


class PpoSettings(PocaSettings):
    """PPO."""

    title = "the hyperparameters of ppo"
    shape_keys = ("shared_critic",)

    shared_critic: Flag = False


class ReplaySettings(BatchSettings):
    """Of the trainer types that take one gradient step for every few steps played."""

    replays = True

    batch_size: Size = 128
    buffer_size: Size = 100_000
    learning_rate: Amount = 1e-3
    learning_rate_schedule: Schedule = "linear"
    buffer_init_steps: Count = 1000
    steps_per_update: _Rate = 8


class SacSettings(ReplaySettings):
    """SAC."""

    title, is_extensible, is_stochastic, tanh_squash = "the hyperparameters of sac", True, True, True

    buffer_size: Size = 50000
    learning_rate: Amount = 3e-4
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: Count = 0
    tau: Share = 0.005
    steps_per_update: _Rate = 1
    save_replay_buffer: Flag = False
    init_entcoef: Amount = 1
    reward_signal_steps_per_update: _Rate = 1

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Reward signals update as often as the policy."""
        if "steps_per_update" in given:
            given.setdefault("reward_signal_steps_per_update", given["steps_per_update"])


class AutoSettings(ReplaySettings):
    """The trainer type that needs no settings. It chooses those that are null."""

    title, is_extensible, is_stochastic = "the hyperparameters of auto", True, True
    tanh_squash = layer_norm = True
    unused_keys = "samples_per_update", "num_epoch"  # of cloning, which is a part of its actor's loss
    network_defaults: ClassVar[dict[str, Any]] = {"normalize": True, "goal_conditioning_type": "none"}
    behavior_defaults: ClassVar[dict[str, Any]] = {
        "max_steps": NO_MAX_STEPS,
        "time_horizon": 16,
        "summary_freq": 10_000,
    }

    batch_size: Size | None = None  # type: ignore[assignment]
    buffer_size: Size | None = None  # type: ignore[assignment]
    learning_rate: Amount | None = None  # type: ignore[assignment]
    learning_rate_schedule: Schedule = "constant"
    steps_per_update: _Rate | None = None  # type: ignore[assignment]
    n_step: Annotated[int, whole(1, 1000)] | None = None
    tau: Share = 0.08
    add_memory: Flag = True
    save_replay_buffer: Flag = True


class QLearningSettings(Hyperparameters):
    """What both kinds of Q-learning have: the chance of a random action, and the rewards in a target."""

    exploration_initial_eps: Share = 1
    exploration_final_eps: Share = 0.02
    exploration_fraction: Share = 0.3
    n_step: Annotated[int, whole(1, 1000)] = 3


class DqnSettings(QLearningSettings, ReplaySettings):
    """Deep Q-learning."""

    title = "the hyperparameters of dqn"

    double_q: Flag = True
    target_update_interval: Size = 1000
    tau: Share = 1


class QTableSettings(QLearningSettings):
    """Tabular Q-learning."""

    title, uses_torch = "the hyperparameters of q_table", False
    shape_keys = "bins", "low", "high"
    unused_keys = "normalize", "hidden_units", "num_layers"

    n_step: Annotated[int, whole(1, 1000)] = 1
    learning_rate: Share = 0.1
    learning_rate_schedule: Schedule = "linear"
    bins: Annotated[list[int], one_or_each(whole(1, MAX_BINS))] | None = None
    low: Annotated[list[float], one_or_each(real())] | None = None
    high: Annotated[list[float], one_or_each(real())] | None = None

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Bins span -1 to 1, where Unity advises observations to lie."""
        for key, default in ("low", -1), ("high", 1):
            if given.get("bins") is None and given.get(key) is not None:
                raise fault(given[key], f"{key} is the edge of the bins. Add bins, or remove it.")
            if given.get("bins") is not None and given.get(key) is None:
                given[key] = default


class TaughtSettings(ReplaySettings):
    """Learning a teacher's answers."""

    title = "the hyperparameters of taught"
    unused_keys = "gamma", "strength"

    teacher: Words = "heuristic"


class GeneticSettings(Hyperparameters):
    """Neuroevolution."""

    title, uses_torch = "the hyperparameters of genetic", False
    network_defaults: ClassVar[dict[str, Any]] = {"hidden_units": 14, "num_layers": 1}
    shape_keys = ("activation",)
    unused_keys = "gamma", "strength", "time_horizon"

    activation: Annotated[str, one_of("sigmoid", "tanh", "relu")] = "tanh"
    initial_range: _Shift = 0.3
    population_size: Annotated[int, whole(3, MAX_POPULATION)] = 64
    elites: Annotated[int, whole(2)] = 5
    crossover: Annotated[str, one_of("single_point", "multi_point", "uniform", "none")] = "single_point"
    crossover_cut: Size | None = None
    crossover_points: Size | None = None
    mutation_rate: Share = 0.8
    mutation_offset: _Shift = 0.2
    restart_below: Real | None = None
    restart_spread: Amount | None = None
    episodes_per_member: Annotated[int, whole(1, 1000)] = 1
    max_episode_length: Size = 20_000
    shared_course: Words | None = None
    contenders: Size = 3
    champion_episodes: Annotated[int, whole(1, 10_000)] = 16
    champion_interval: Size = 5

    @model_validator(mode="wrap")
    @classmethod
    def _relate(cls, value: Any, read: Any) -> Any:
        own: GeneticSettings = read(value)
        size = own.population_size
        faults = {
            f"elites is {own.elites}. Keep it below population_size, {size}.": own.elites >= size,
            f"contenders is {own.contenders}. It may be at most population_size, {size}.": own.contenders
            > size,
            "crossover_cut is for single_point. Set it to null.": (
                own.crossover_cut and own.crossover != "single_point"
            ),
            "crossover_points is for multi_point. Set it to null.": (
                own.crossover_points and own.crossover != "multi_point"
            ),
            "restart_below and restart_spread go together. Give both, or neither.": (
                (own.restart_below is None) != (own.restart_spread is None)
            ),
        }
        for message, is_so in faults.items():
            if is_so:
                raise fault(value, message)
        return own
