"""The one registry of trainer types. Each is a `Learner`, whose `settings_type` reads its hyperparameters."""

from __future__ import annotations

import sparring.settings.hyperparameters as own
from sparring.settings.offline import OfflineSettings
from sparring.settings.registry import Registry

# The settings stand beside each built-in learner's name, so that a config can be read without loading torch.
_BUILT_IN: dict[str, tuple[str, type[own.Hyperparameters]]] = {
    "ppo": ("sparring.algorithms.on_policy.ppo:PPO", own.PpoSettings),
    "auto": ("sparring.algorithms.auto.learner:Auto", own.AutoSettings),
    "sac": ("sparring.algorithms.off_policy.sac:SAC", own.SacSettings),
    "poca": ("sparring.algorithms.on_policy.poca:POCA", own.PocaSettings),
    "dqn": ("sparring.algorithms.off_policy.dqn:DQN", own.DqnSettings),
    "q_table": ("sparring.algorithms.q_table:QTable", own.QTableSettings),
    "genetic": ("sparring.algorithms.genetic.learner:Genetic", own.GeneticSettings),
    "taught": ("sparring.algorithms.off_policy.dagger:DAgger", own.TaughtSettings),
    "offline": ("", OfflineSettings),  # it plays no game, so has no learner
}
TRAINER_TYPES = Registry(
    "sparring.trainer_types", {name: learner for name, (learner, _) in _BUILT_IN.items()}
)
BUILT_IN_TYPES = tuple(_BUILT_IN)


def settings_type(trainer_type: str) -> type[own.Hyperparameters]:
    """Return the class of a trainer type's `hyperparameters`."""
    return (
        _BUILT_IN[trainer_type][1]
        if trainer_type in _BUILT_IN
        else TRAINER_TYPES.load(trainer_type).settings_type
    )
