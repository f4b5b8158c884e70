"""The side channels of `mlagents_envs`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from sparring_bridge.errors import SparringError
from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel
from sparring_bridge.side_channel.built_in import Aggregation, EngineChannel, ParametersChannel, StatsChannel
from sparring_bridge.side_channel.samplers import Constant, Gaussian, MultiRange, Uniform

StatsAggregationMethod = Aggregation
_PROPERTIES_ID = UUID("60ccf7d0-4f7e-11ea-b238-784f4387d1f7")


class EngineConfig(NamedTuple):
    """Unity's display and clock. None leaves a setting as it is."""

    width: int | None
    height: int | None
    quality_level: int | None
    time_scale: float | None
    target_frame_rate: int | None
    capture_frame_rate: int | None

    @staticmethod
    def default_config() -> EngineConfig:
        """Return the defaults of `mlagents_envs`."""
        return EngineConfig(80, 80, 1, 20.0, -1, 60)


class EngineConfigurationChannel(EngineChannel):
    """Sets Unity's display and clock."""

    def set_configuration_parameters(
        self,
        width: int | None = None,
        height: int | None = None,
        quality_level: int | None = None,
        time_scale: float | None = None,
        target_frame_rate: int | None = None,
        capture_frame_rate: int | None = None,
    ) -> None:
        """Queue the engine settings that are not None."""
        if (width is None) != (height is None):
            raise SparringError("Give both width and height, or neither.")
        self.queue_settings(
            (width, height), (quality_level,), (time_scale,), (target_frame_rate,), (capture_frame_rate,)
        )

    def set_configuration(self, config: EngineConfig) -> None:
        """Queue a whole config."""
        self.set_configuration_parameters(*config)


class EnvironmentParametersChannel(ParametersChannel):
    """Sets environment parameters."""

    def set_float_parameter(self, key: str, value: float) -> None:
        """Set a constant."""
        self.set(key, Constant(value))

    def set_uniform_sampler_parameters(self, key: str, min_value: float, max_value: float, seed: int) -> None:
        """Let the game draw between two bounds."""
        self.set(key, Uniform(min_value, max_value, seed))

    def set_gaussian_sampler_parameters(self, key: str, mean: float, st_dev: float, seed: int) -> None:
        """Let the game draw from a normal distribution."""
        self.set(key, Gaussian(mean, st_dev, seed))

    def set_multirangeuniform_sampler_parameters(
        self, key: str, intervals: Sequence[tuple[float, float]], seed: int
    ) -> None:
        """Let the game draw from several intervals."""
        self.set(key, MultiRange(tuple(intervals), seed))


class StatsSideChannel(StatsChannel):
    """Collects what the game gives its `StatsRecorder`."""

    def get_and_reset_stats(self) -> dict[str, list[tuple[float, Aggregation]]]:
        """Return the values since the last call, by name."""
        stats = defaultdict(list)
        for name, value, aggregation in self.take():
            stats[name].append((value, aggregation))
        return stats


class FloatPropertiesChannel(SideChannel):
    """Named floats that both ends can set."""

    def __init__(self, channel_id: UUID | None = None) -> None:
        super().__init__(channel_id or _PROPERTIES_ID)
        self._properties: dict[str, float] = {}

    def on_message_received(self, message: IncomingMessage) -> None:
        """Take the game's value."""
        key = message.read_string()
        self._properties[key] = message.read_float32()

    def set_property(self, key: str, value: float) -> None:
        """Set one at both ends."""
        self._properties[key], message = value, OutgoingMessage()
        message.write_string(key)
        message.write_float32(value)
        self.queue_message_to_send(message)

    def get_property(self, key: str) -> float | None:
        """Return one, if either end has set it."""
        return self._properties.get(key)

    def list_properties(self) -> list[str]:
        """Return their names."""
        return list(self._properties)

    def get_property_dict_copy(self) -> dict[str, float]:
        """Return all."""
        return dict(self._properties)


class RawBytesChannel(SideChannel):
    """Bytes, both ways."""

    def __init__(self, channel_id: UUID) -> None:
        super().__init__(channel_id)
        self._received: list[bytes] = []

    def on_message_received(self, message: IncomingMessage) -> None:
        """Keep a message."""
        self._received.append(message.get_raw_bytes())

    def get_and_clear_received_messages(self) -> list[bytes]:
        """Return the messages since the last call."""
        received, self._received = self._received, []
        return received

    def send_raw_data(self, data: bytes) -> None:
        """Queue a message."""
        self.message_queue.append(bytes(data))
