"""The game's end of the built-in side channels."""

from __future__ import annotations

import dataclasses

import numpy as np

from sparring_bridge.errors import ProtocolError
from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel
from sparring_bridge.side_channel.built_in import (
    ENGINE_ID,
    PARAMETERS_ID,
    STATS_ID,
    Aggregation,
    EngineConfig,
)
from sparring_bridge.side_channel.samplers import Constant, Gaussian, MultiRange, Sampler, Uniform, seeded_rng


class EnvironmentParameters(SideChannel):
    """What a scene reads from `Academy.Instance.EnvironmentParameters`."""

    def __init__(self) -> None:
        super().__init__(PARAMETERS_ID)
        self.accepts_samplers = True
        self._values: dict[str, tuple[Sampler, np.random.Generator]] = {}

    def get(self, name: str, default: float) -> float:
        """Read a parameter. A sampler draws anew on every read."""
        if name not in self._values:
            return default
        sampler, rng = self._values[name]
        return sampler.draw(rng)

    def on_message_received(self, message: IncomingMessage) -> None:
        """Set one parameter, and restart its random sequence."""
        name, kind = message.read_string(), message.read_int32()
        if kind == 0:
            sampler: Sampler = Constant(message.read_float32())
        elif self.accepts_samplers:
            sampler = _read_sampler(message)
        else:
            return  # packages before 1.2 keep the previous value
        self._values[name] = sampler, seeded_rng(sampler)


def _read_sampler(message: IncomingMessage) -> Sampler:
    seed, kind = message.read_int32(), message.read_int32()
    if kind == 0:
        return Uniform(message.read_float32(), message.read_float32(), seed)
    if kind == 1:
        return Gaussian(message.read_float32(), message.read_float32(), seed)
    bounds = message.read_float32_list()
    if kind != 2 or not bounds or len(bounds) % 2:
        raise ProtocolError(f"a sampler of kind {kind} with {len(bounds)} bounds is not one that Unity knows")
    return MultiRange(tuple(zip(bounds[::2], bounds[1::2], strict=True)), seed)


class StatsRecorder(SideChannel):
    """What a scene writes to `Academy.Instance.StatsRecorder`."""

    def __init__(self) -> None:
        super().__init__(STATS_ID)

    def add(self, name: str, value: float, aggregation: Aggregation = Aggregation.AVERAGE) -> None:
        """Send one value with the next exchange."""
        message = OutgoingMessage()
        message.write_string(name)
        message.write_float32(value)
        message.write_int32(aggregation)
        self.queue_message_to_send(message)


class EngineSettings(SideChannel):
    """Records what the trainer asks of the engine. A mock has no display or clock to apply it to."""

    def __init__(self) -> None:
        super().__init__(ENGINE_ID)
        self.config = EngineConfig(time_scale=1, capture_frame_rate=0)

    def on_message_received(self, message: IncomingMessage) -> None:
        """Record one setting."""
        kind = message.read_int32()
        if kind == 2:
            self.config = dataclasses.replace(self.config, time_scale=message.read_float32())
            return
        names = {
            0: ["width", "height"],
            1: ["quality_level"],
            3: ["target_frame_rate"],
            4: ["capture_frame_rate"],
        }
        self.config = dataclasses.replace(
            self.config, **{n: message.read_int32() for n in names.get(kind, [])}
        )
