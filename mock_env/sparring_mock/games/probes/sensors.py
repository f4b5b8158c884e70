"""`sensors`: every kind of observation, with values that a test can foresee. There is nothing to win."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal
from uuid import UUID

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, SensorKind
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_bridge.side_channel import IncomingMessage, OutgoingMessage, SideChannel
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import Contract, Sensor
from sparring_mock.game import GameOptions

ECHO_ID = UUID("0b5e3f0c-6a51-4d0e-9c57-3f1d2a7e8b41")
_IMAGE = SensorKind.IMAGE
_SENSORS = (
    Sensor("BufferSensor", (4, 3), SensorKind.ENTITIES),
    Sensor("CameraSensor", (3, 4, 6), _IMAGE, png=True),
    Sensor("GoalSensor", (2,), is_goal=True),
    Sensor("GraySensor", (1, 4, 6), _IMAGE, png=True),
    Sensor("GridSensor", (3, 2, 4), _IMAGE),
    Sensor("RayPerceptionSensor", (12,)),
    Sensor("GraySensor", (1, 4, 6), _IMAGE, stack=2, png=True),
    Sensor("GridSensor", (4, 2, 4), _IMAGE, stack=2, png=True),
    Sensor("VectorSensor_size2", (2,), stack=3),
)
_ACTIONS = {"continuous": ActionSpec(2), "discrete": ActionSpec(0, (3, 2)), "hybrid": ActionSpec(2, (3, 2))}


class _Echo(SideChannel):
    def on_message_received(self, message: IncomingMessage) -> None:
        reply = OutgoingMessage()
        reply.set_raw_bytes(message.get_raw_bytes())
        self.queue_message_to_send(reply)


class Sensors(BatchedGame):
    """Element i of each frame is (i + 3 x id + 7 x step of the episode + 1) mod 256, over 255.

    The reward is 1 plus the sum of the last actions, so that a test sees what arrived. Agent 0 ends its
    episode at its 3rd step; the others are interrupted at their 5th. The stat `level` repeats the
    parameter `level` on each step, and the side channel `ECHO_ID` sends back what it gets.
    """

    class Options(GameOptions):
        """Options of `sensors`."""

        agents: int = Field(3, ge=1, le=1000)
        actions: Literal["continuous", "discrete", "hybrid"] = "hybrid"
        buffer: bool = Field(True, description="include the variable-length sensor")
        stacked_grid: bool = Field(True, description="include the stack that is sent short of planes")

    def __init__(self, options: Options, seed: int) -> None:
        left_out = [_SENSORS[0]] * (not options.buffer) + [_SENSORS[7]] * (not options.stacked_grid)
        sensors = tuple(sensor for sensor in _SENSORS if sensor not in left_out)
        contract = Contract("Sensors", sensors, _ACTIONS[options.actions], max_step=5)
        super().__init__(options, seed, contract, options.agents)
        self._time = np.zeros(self.agents, np.int64)
        self.side_channels.append(_Echo(ECHO_ID))

    def begin(self, agents: Ints) -> None:
        """Start the count again."""
        self._time[agents] = 0

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Count one step."""
        self._time += 1
        self.stats.add("level", self.parameters.get("level", -1))
        ends = (np.arange(self.agents) == 0) & (self._time == 3)
        return 1 + actions.continuous.sum(axis=1) + actions.discrete.sum(axis=1), ends

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """The pattern, with all but the first (step mod 4) + 1 entities zeroed."""
        frames = []
        for sensor in self.contract.sensors:
            start = 3 * agents + 7 * self._time[agents] + 1
            frame = (np.arange(np.prod(sensor.frame_shape)) + start[:, None]) % 256 / 255
            frame = frame.reshape(len(agents), *sensor.frame_shape)
            if sensor.kind is SensorKind.ENTITIES:
                frame[np.arange(4) > self._time[agents, None] % 4] = 0
            frames.append(frame)
        return frames

    def allowed(self, agents: Ints) -> Bools:
        """Odd agents may not take choice 1 of the first branch."""
        allowed = super().allowed(agents)
        allowed[agents % 2 == 1, 1:2] = False
        return allowed
