"""The trainer's end of the side channels that the Unity package has built in."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from sparring_bridge.errors import ProtocolError
from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel
from sparring_bridge.side_channel.samplers import Constant, Gaussian, Sampler, Uniform, seeded_rng

ENGINE_ID = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS_ID = UUID("534c891e-810f-11ea-a9d0-822485860400")
_TIME_SCALE = 2
STATS_ID = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")


@dataclass(frozen=True)
class EngineConfig:
    """Unity's display and clock, with the defaults of `mlagents-learn`."""

    width: int = 84
    height: int = 84
    quality_level: int = 5
    time_scale: float = 20
    target_frame_rate: int = -1
    capture_frame_rate: int = 60


class EngineChannel(SideChannel):
    """Sets Unity's display and clock."""

    def __init__(self) -> None:
        super().__init__(ENGINE_ID)

    def configure(self, config: EngineConfig) -> None:
        """Queue every setting, in place of any that were never sent."""
        self.message_queue.clear()
        rates = (config.target_frame_rate,), (config.capture_frame_rate,)
        self.queue_settings(
            (config.width, config.height), (config.quality_level,), (config.time_scale,), *rates
        )

    def queue_settings(self, *settings: tuple[Any, ...]) -> None:
        """Queue the size, the quality, the time scale and the two frame rates, unless None."""
        for kind, values in enumerate(settings):
            if None not in values:
                message = OutgoingMessage()
                message.write_int32(kind)
                for value in values:
                    (message.write_float32 if kind == _TIME_SCALE else message.write_int32)(value)
                self.queue_message_to_send(message)


class ParametersChannel(SideChannel):
    """Sets environment parameters, and remembers them for a game that reconnects."""

    def __init__(self) -> None:
        super().__init__(PARAMETERS_ID)
        self._samplers: dict[str, Sampler] = {}
        self._game_samples = True
        self._rngs: dict[str, np.random.Generator] = {}  # for the parameters that are drawn on this side

    def set(self, name: str, sampler: Sampler) -> None:
        """Queue one parameter."""
        self._samplers[name] = sampler
        self._rngs.pop(name, None)
        if not self._game_samples and not isinstance(sampler, Constant):
            self._rngs[name] = seeded_rng(sampler)
            sampler = Constant(sampler.draw(self._rngs[name]))
        self._queue(name, sampler)

    def restart(self, game_samples: bool) -> None:
        """Queue every parameter for a new connection. Packages before 1.2 cannot sample, so we do."""
        self._game_samples = game_samples
        self.message_queue.clear()
        for name, sampler in self._samplers.items():
            self.set(name, sampler)

    @property
    def draws_here(self) -> bool:
        """Whether `redraw` has anything to do."""
        return bool(self._rngs)

    def redraw(self) -> None:
        """Queue a fresh value of each parameter that is drawn on this side."""
        for name, rng in self._rngs.items():
            self._queue(name, Constant(self._samplers[name].draw(rng)))

    def _queue(self, name: str, sampler: Sampler) -> None:
        message = OutgoingMessage()
        message.write_string(name)
        if isinstance(sampler, Constant):
            message.write_int32(0)
            message.write_float32(sampler.value)
        else:
            message.write_int32(1)
            message.write_int32(sampler.seed)
            if isinstance(sampler, Uniform):
                message.write_int32(0)
                message.write_float32(sampler.min_value)
                message.write_float32(sampler.max_value)
            elif isinstance(sampler, Gaussian):
                message.write_int32(1)
                message.write_float32(sampler.mean)
                message.write_float32(sampler.st_dev)
            else:
                message.write_int32(2)
                message.write_float32_list([bound for interval in sampler.intervals for bound in interval])
        self.queue_message_to_send(message)


class Aggregation(IntEnum):
    """How a stat's values within one summary period become one number."""

    AVERAGE = 0
    MOST_RECENT = 1
    SUM = 2
    HISTOGRAM = 3


class Stat(NamedTuple):
    """One value from the game's `StatsRecorder`."""

    name: str
    value: float
    aggregation: Aggregation = Aggregation.AVERAGE


class StatsChannel(SideChannel):
    """Collects the game's stats."""

    def __init__(self) -> None:
        super().__init__(STATS_ID)
        self._stats: list[Stat] = []

    def on_message_received(self, message: IncomingMessage) -> None:
        """Keep one stat."""
        name, value, aggregation = message.read_string(), message.read_float32(), message.read_int32()
        if not 0 <= aggregation < len(Aggregation):
            raise ProtocolError(f"the stat {name!r} has the unknown aggregation {aggregation}")
        self._stats.append(Stat(name, value, Aggregation(aggregation)))

    def take(self) -> list[Stat]:
        """Return the stats that arrived since the last call."""
        stats, self._stats = self._stats, []
        return stats
