"""Each trainer type's own settings, by its name in a config."""

from __future__ import annotations

import sparring.settings.hyperparameters as own
from sparring.settings.offline import OfflineSettings

HYPERPARAMETERS: dict[str, type[own.Hyperparameters]] = {
    "ppo": own.PpoSettings,
    "sac": own.SacSettings,
    "poca": own.PocaSettings,
    "dqn": own.DqnSettings,
    "q_table": own.QTableSettings,
    "genetic": own.GeneticSettings,
    "taught": own.TaughtSettings,
    "offline": OfflineSettings,
}
