"""Trainer configs, with the keys and the meaning that ML-Agents gives them."""

from sparring.settings.behavior import BehaviorSettings, NetworkSettings
from sparring.settings.document import SettingsError
from sparring.settings.hyperparameters import PpoSettings
from sparring.settings.loading import load_settings
from sparring.settings.run import RunSettings

__all__ = [
    "BehaviorSettings",
    "NetworkSettings",
    "PpoSettings",
    "RunSettings",
    "SettingsError",
    "load_settings",
]
