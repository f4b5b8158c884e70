"""The settings of one behavior, with the defaults of ML-Agents 1.1."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

from pydantic import (
    Field,
    SerializeAsAny,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_serializer,
    model_validator,
)

from sparring.settings.document import Table, fault, find, fold, place_of, placed
from sparring.settings.hyperparameters import NO_MAX_STEPS, Hyperparameters, PpoSettings
from sparring.settings.registry import ENCODERS
from sparring.settings.section import Section, notice, require_block
from sparring.settings.trainer_types import TRAINER_TYPES, settings_type
from sparring.settings.values import (
    Amount,
    Count,
    Flag,
    Real,
    Share,
    Size,
    Words,
    one_of,
    read_choice,
    read_number,
    whole,
)

MAX_HIDDEN_UNITS = 8192
MAX_LAYERS = 64
SMALLEST_SIDES = {"simple": 20, "nature_cnn": 36, "resnet": 15, "match3": 5, "fully_connected": 1, "auto": 1}
"""Each `vis_encode_type`, and the fewest pixels that it needs on a side."""
_SIMPLE_STRIDE = 8  # of its two convolutions together


class MemorySettings(Section):
    """An LSTM."""

    title, tolerant = "memory", True

    sequence_length: Size = 64
    memory_size: Size = 128

    @field_validator("memory_size", mode="before")
    @classmethod
    def _require_even(cls, value: Any) -> Any:
        if float(read_number(value, "memory_size")) % 2:
            raise fault(value, f"memory_size is {value}. Make it even: it holds two halves.")
        return value


class NetworkSettings(Section):
    """The shape of a network."""

    title, tolerant = "network_settings", True
    entity_padding: ClassVar[float] = 0.01
    """A row of a buffer sensor is padding unless its squares add up to more. This is ML-Agents' figure."""

    normalize: Flag = False
    hidden_units: Annotated[int, whole(1, MAX_HIDDEN_UNITS)] = 128
    num_layers: Annotated[int, whole(0, MAX_LAYERS)] = 2
    vis_encode_type: Annotated[str, one_of(*SMALLEST_SIDES)] = "simple"
    memory: MemorySettings | None = None
    goal_conditioning_type: Annotated[str, one_of("hyper", "none")] = "hyper"
    deterministic: Flag = False
    encoder: str = "default"

    @field_validator("encoder", mode="before")
    @classmethod
    def _require_known(cls, value: Any) -> str:
        return read_choice(value, "encoder", ENCODERS.names())

    @model_serializer(mode="wrap")
    def _as_ml_agents_writes(self, write: Any) -> dict[str, Any]:
        return {key: value for key, value in write(self).items() if (key, value) != ("encoder", "default")}

    def image_encoder(self, shape: tuple[int, ...]) -> tuple[str, int]:
        """Return the encoder for an image [C, H, W], and how many zeros to put around the image.

        `simple` never looks at the last rows and columns unless a side is 20, 28, 36 and so on. So `auto`
        adds the narrowest border that leaves only zeros unseen.
        """
        sides, least = shape[1:], SMALLEST_SIDES["simple"]
        if self.vis_encode_type != "auto":
            return self.vis_encode_type, 0
        if min(sides) < least:
            return "fully_connected", 0
        return "simple", next(
            border
            for border in range(_SIMPLE_STRIDE)
            if all((side + 2 * border - least) % _SIMPLE_STRIDE <= border for side in sides)
        )


class AutoNetworkSettings(NetworkSettings):
    """A network under `auto`, which overlooks no part of a sensor."""

    entity_padding = 0.0

    vis_encode_type: Annotated[str, one_of(*SMALLEST_SIDES)] = "auto"


class RewardSignal(Section):
    """The game's own reward, and the base of the others."""

    title = "a reward signal"

    gamma: Share = 0.99
    strength: Real = 1
    network_settings: NetworkSettings = Field(default_factory=NetworkSettings)


class AutoRewardSignal(RewardSignal):
    """The game's own reward under `auto`, which chooses a gamma that is null."""

    gamma: Share | None = None  # type: ignore[assignment]


class CuriositySignal(RewardSignal):
    """A reward for surprise."""

    learning_rate: Amount = 3e-4
    encoding_size: Size | None = None

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """`encoding_size` is an older name for the width of the signal's network."""
        if (size := given.get("encoding_size")) is None:
            return
        if "network_settings" in given:
            notice(info, size, "encoding_size has no effect beside network_settings.")
        else:
            notice(info, size, "encoding_size is an old name. It is read as network_settings: hidden_units.")
            given["network_settings"] = {"hidden_units": size}


class RndSignal(CuriositySignal):
    """A reward for novelty."""

    learning_rate: Amount = 1e-4


class GailSignal(CuriositySignal):
    """A reward for resembling a demonstration."""

    title = "gail"

    use_actions: Flag = False
    use_vail: Flag = False
    demo_path: Words


REWARD_SIGNALS: dict[str, type[RewardSignal]] = {
    "extrinsic": RewardSignal,
    "gail": GailSignal,
    "curiosity": CuriositySignal,
    "rnd": RndSignal,
}


class SelfPlaySettings(Section):
    """Playing against earlier selves."""

    title, tolerant = "self_play", True

    save_steps: Size = 20000
    team_change: Size = 100000
    swap_steps: Size = 2000
    window: Size = 10
    play_against_latest_model_ratio: Share = 0.5
    initial_elo: Real = 1200

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Teams change after five saved opponents."""
        if "save_steps" in given:
            given.setdefault("team_change", 5 * int(read_number(given["save_steps"], "save_steps")))


class CloningSettings(Section):
    """Imitating a demonstration directly."""

    title, tolerant = "behavioral_cloning", True

    demo_path: Words
    steps: Count = 0
    strength: Amount = 1
    samples_per_update: Count = 0
    num_epoch: Size | None = None
    batch_size: Size | None = None


def _auto_network(block: dict[str, Any], info: ValidationInfo) -> NetworkSettings:
    return AutoNetworkSettings.model_validate(block.get("network_settings", {}), context=info.context)


class BehaviorSettings(Section):
    """How one behavior is trained."""

    title = "a behavior"

    trainer_type: str = "ppo"
    hyperparameters: SerializeAsAny[Hyperparameters] = Field(default_factory=PpoSettings)
    checkpoint_interval: Size = 500_000
    network_settings: NetworkSettings = Field(default_factory=NetworkSettings)
    reward_signals: dict[str, SerializeAsAny[RewardSignal]] = Field(
        default_factory=lambda: {"extrinsic": RewardSignal()}
    )
    init_path: Words | None = None
    keep_checkpoints: Annotated[int, whole(-1)] = 5  # below 1 keeps them all
    even_checkpoints: Flag = False
    max_steps: Size = 500_000
    time_horizon: Size = 64
    summary_freq: Size = 50_000
    threaded: Flag = False
    self_play: SelfPlaySettings | None = None
    behavioral_cloning: CloningSettings | None = None

    @property
    def has_max_steps(self) -> bool:
        """False if it trains until its return has stopped rising."""
        return self.max_steps < NO_MAX_STEPS

    @field_serializer("max_steps")
    def _write_no_limit_as_null(self, max_steps: int) -> int | None:
        return max_steps if self.has_max_steps else None

    @classmethod
    def expand(cls, value: Any, info: ValidationInfo) -> Any:
        """Drop the key with which releases of 2020 chose between TensorFlow and torch, and auto's null."""
        if not isinstance(value, dict):
            return value
        block, is_auto = (
            placed(Table(value), place_of(value)),
            fold(str(find(value, ["trainer_type"]))) == "auto",
        )
        for key, part in value.items():
            if fold(key) == "framework":
                notice(info, key, "framework has no effect: Sparring always uses torch.")
                del block[key]
            elif fold(key) == "max_steps" and part is None and is_auto:
                del block[key]
        return block

    @classmethod
    def complete(cls, given: Table, info: ValidationInfo) -> None:
        """Read the blocks whose keys depend on a name."""
        trainer_type = read_choice(given.get("trainer_type", "ppo"), "trainer_type", TRAINER_TYPES.names())
        if "trainer_type" in given:
            given["trainer_type"] = trainer_type
        hyperparameters = given.get("hyperparameters", {})
        given["hyperparameters"] = settings_type(trainer_type).model_validate(
            hyperparameters, context=info.context
        )
        given.update(
            {
                key: value
                for key, value in settings_type(trainer_type).behavior_defaults.items()
                if key not in given
            }
        )
        if defaults := settings_type(trainer_type).network_defaults:
            network = given["network_settings"] = require_block(
                given.get("network_settings"), "network_settings"
            )
            network.update({key: defaults[key] for key in defaults.keys() - set(map(fold, network))})
        kinds = REWARD_SIGNALS
        if trainer_type == "auto":
            kinds = kinds | {"extrinsic": AutoRewardSignal}
            given.setdefault("reward_signals", {"extrinsic": {}})
            given["network_settings"] = _auto_network(given, info)
        if "reward_signals" in given:
            signals = {}
            for key, block in require_block(given["reward_signals"], "reward_signals").items():
                name = read_choice(key, "a key of reward_signals", tuple(REWARD_SIGNALS))
                signal = kinds[name].model_validate(block or {}, context=info.context)
                if trainer_type == "auto" and name != "extrinsic":
                    own = _auto_network(signal.model_dump(exclude_unset=True), info)
                    signal = signal.model_copy(update={"network_settings": own})
                signals[name] = signal
            if not signals:
                raise fault(given["reward_signals"], "reward_signals is empty. Add extrinsic, or remove it.")
            given["reward_signals"] = signals

    @model_validator(mode="wrap")
    @classmethod
    def _relate(cls, value: Any, read: Any) -> Any:
        settings: BehaviorSettings = read(value)
        memory, batch_size = (
            settings.network_settings.memory,
            getattr(settings.hyperparameters, "batch_size", 0),
        )
        if memory and batch_size and memory.sequence_length > batch_size:
            raise fault(
                value,
                f"sequence_length is {memory.sequence_length}. It may be at most batch_size, {batch_size}.",
            )
        own = settings.hyperparameters
        needs_max_steps = {
            "even_checkpoints": settings.even_checkpoints,
            "A linear learning_rate_schedule": getattr(own, "learning_rate_schedule", "") == "linear",
        }
        for name, is_asked in needs_max_steps.items():
            if is_asked and not settings.has_max_steps:
                raise fault(value, f"{name} needs to know how long the run is. Add max_steps.")
        if settings.even_checkpoints:
            if settings.keep_checkpoints < 1:
                raise fault(value, "even_checkpoints needs a keep_checkpoints of at least 1.")
            interval = max(1, settings.max_steps // settings.keep_checkpoints)
            return settings.model_copy(update={"checkpoint_interval": interval})
        return settings
