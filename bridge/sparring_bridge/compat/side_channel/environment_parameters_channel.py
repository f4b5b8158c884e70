"""Setting environment parameters."""

from __future__ import annotations

from collections.abc import Sequence

from sparring_bridge.compat.exception import UnityCommunicationException
from sparring_bridge.side_channel import IncomingMessage
from sparring_bridge.side_channel.built_in import ParametersChannel
from sparring_bridge.side_channel.samplers import Constant, Gaussian, MultiRange, Uniform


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

    def on_message_received(self, message: IncomingMessage) -> None:
        """Refuse it: this channel only sends."""
        raise UnityCommunicationException(
            "Unity sent a message on the parameters' channel, which only sends."
        )
