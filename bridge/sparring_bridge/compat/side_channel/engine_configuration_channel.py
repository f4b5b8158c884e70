"""Setting Unity's display and clock."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from sparring_bridge.compat.exception import UnityCommunicationException, UnitySideChannelException
from sparring_bridge.side_channel import IncomingMessage
from sparring_bridge.side_channel.built_in import EngineChannel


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

    class ConfigurationType(IntEnum):
        """The number with which each setting's message begins."""

        SCREEN_RESOLUTION = 0
        QUALITY_LEVEL = 1
        TIME_SCALE = 2
        TARGET_FRAME_RATE = 3
        CAPTURE_FRAME_RATE = 4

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
            raise UnitySideChannelException("Give both width and height, or neither.")
        self.queue_settings(
            (width, height), (quality_level,), (time_scale,), (target_frame_rate,), (capture_frame_rate,)
        )

    def set_configuration(self, config: EngineConfig) -> None:
        """Queue a whole config."""
        self.set_configuration_parameters(*config)

    def on_message_received(self, message: IncomingMessage) -> None:
        """Refuse it: this channel only sends."""
        raise UnityCommunicationException("Unity sent a message on the engine's channel, which only sends.")
