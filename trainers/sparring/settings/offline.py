"""The settings of `trainer_type: offline`."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from pydantic import model_validator

from sparring.settings.document import fault
from sparring.settings.hyperparameters import Hyperparameters
from sparring.settings.values import Amount, Size, Words, one_of, one_or_each, real, text, whole

_OWN_KEYS = {
    "network": ("batch_size", "learning_rate", "num_epoch"),
    "neighbours": ("neighbours", "max_examples"),
    "categorical_bayes": (),
    "gaussian_bayes": (),
    "tree": ("max_depth", "max_leaves", "min_leaf"),
}
_Columns = Annotated[list[str], one_or_each(text())]


class OfflineSettings(Hyperparameters):
    """Fitting recorded decisions."""

    title = "the hyperparameters of offline"
    network_defaults: ClassVar[dict[str, Any]] = {"normalize": True}
    unused_keys = (
        *("gamma", "strength", "max_steps", "time_horizon", "summary_freq"),
        *("checkpoint_interval", "keep_checkpoints", "even_checkpoints"),
    )

    data: Words
    choices: _Columns | None = None
    values: _Columns | None = None
    held_out: Annotated[float, real(0, 0.9)] = 0.2
    model: Annotated[str, one_of(*_OWN_KEYS)] = "network"
    batch_size: Size = 128
    learning_rate: Amount = 2e-3
    num_epoch: Size | None = None
    neighbours: Annotated[int, whole(1, 64)] = 5
    max_examples: Annotated[int, whole(1, 1_000_000)] = 10_000
    max_depth: Size | None = None
    max_leaves: Annotated[int, whole(2, 4096)] = 256
    min_leaf: Size = 1

    def has_no_use_for(self, key: str) -> bool:
        """Layer sizes and encoders apply only to `model: network`."""
        shape = "hidden_units", "num_layers", "vis_encode_type", "encoder"
        return super().has_no_use_for(key) or (self.model != "network" and key in shape)

    @property
    def takes_device(self) -> bool:
        """Only the network runs on torch."""
        return self.model == "network"

    @property
    def takes_memory(self) -> bool:
        """Whether it can have an LSTM."""
        return self.model == "network"

    @model_validator(mode="wrap")
    @classmethod
    def _relate(cls, value: Any, read: Any) -> Any:
        own: OfflineSettings = read(value)
        for model, keys in _OWN_KEYS.items():
            for key in keys:
                if model != own.model and getattr(own, key) != cls.model_fields[key].default:
                    raise fault(
                        value, f"{key} is for model: {model}, and the model is {own.model}. Remove it."
                    )
        return own
