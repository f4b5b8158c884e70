"""From arrays to the messages that a given Unity package would send."""

from __future__ import annotations

import io

import numpy as np
from PIL import Image

from sparring_bridge import SensorKind, Steps
from sparring_bridge.arrays import Floats
from sparring_bridge.core.versions import UnityPackage
from sparring_bridge.errors import SparringError
from sparring_bridge.wire import messages
from sparring_bridge.wire.encoding import dimension_properties
from sparring_bridge.wire.messages import Message
from sparring_mock.contract import Contract, Sensor


def _png(planes: Floats) -> bytes:
    """Encode up to three planes [planes, H, W] as RGB. A grayscale camera still sends color."""
    pixels = np.zeros((*planes.shape[1:], 3), np.uint8)
    pixels[..., : len(planes)] = np.rint(planes.clip(0, 1) * 255).transpose(1, 2, 0)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return file.getvalue()


class _SensorEncoder:
    def __init__(self, sensor: Sensor, package: UnityPackage, capabilities: Message) -> None:
        self._sensor, self._package = sensor, package
        self._is_image = sensor.kind is SensorKind.IMAGE
        self._png = sensor.png
        channels = sensor.frame_shape[0]
        if sensor.spec.shape[0] > 3 or sensor.stack > 1:
            self._png &= package.version >= (1, 5, 0)
            self._png &= capabilities.concatenated_png and capabilities.channel_mapping

        template = self.template = messages.Observation(shape=sensor.spec.shape)
        properties = dimension_properties(sensor.spec)
        if self._is_image and not package.labels_channels_first:
            template.shape[:] = [*sensor.spec.shape[1:], sensor.spec.shape[0]]
            properties.reverse()
        if package.version >= (1, 9, 0):
            template.dimension_properties.extend(properties)
            template.observation_type = messages.GOAL if sensor.is_goal else 0
            template.name = sensor.spec.name
        if self._png:
            template.compression = messages.PNG
        if self._png and sensor.stack > 1:
            one_frame = [0, 0, 0] if channels == 1 else [*range(channels), *[-1] * (-channels % 3)]
            for frame in range(sensor.stack):
                template.channel_mapping.extend(c if c < 0 else c + frame * channels for c in one_frame)

    def add(self, entries: list[Message], values: Floats) -> None:
        """Add each entry's observation, from [entries, *shape]."""
        if self._is_image and not self._png and not self._package.writes_channels_first:
            values = values.transpose(0, 2, 3, 1)
        for entry, row in zip(entries, values.astype("<f4", copy=False), strict=True):
            observation = entry.observations.add()
            observation.CopyFrom(self.template)
            if self._png:
                observation.pngs = self._compress(row)
            else:
                observation.floats.data = row.tobytes()

    def _compress(self, image: Floats) -> bytes:
        files = []
        *older, _ = frames = np.split(image, self._sensor.stack)
        # Before 4.1.0, a frame from before the episode began is one black file, whatever its channels.
        unfilled = next((index for index, frame in enumerate(older) if frame.any()), len(older))
        for index, frame in enumerate(frames):
            if len(frame) == 1:
                frame = frame.repeat(3, axis=0)
            if index < unfilled and self._package.version < (4, 1, 0):
                frame = frame[:3]
            files += [_png(frame[first : first + 3]) for first in range(0, len(frame), 3)]
        return b"".join(files)


class BehaviorEncoder:
    """Writes one behavior's parameters and entries."""

    def __init__(self, contract: Contract, package: UnityPackage, capabilities: Message) -> None:
        """`capabilities` are the trainer's. What the package would throw on is an error here."""
        self._actions, self._package = contract.actions, package
        self._hybrid = package.has_action_spec and capabilities.hybrid_actions
        has_buffers = package.version >= (1, 9, 0) and capabilities.variable_length_observations
        if contract.actions.continuous and contract.actions.branches and not self._hybrid:
            missing = "continuous and discrete actions together"
        elif not has_buffers and any(sensor.kind is SensorKind.ENTITIES for sensor in contract.sensors):
            missing = "a variable-length observation"
        else:
            self._sensors = [_SensorEncoder(sensor, package, capabilities) for sensor in contract.sensors]
            return
        raise SparringError(
            f"Behavior '{contract.behavior}' has {missing}, which package {package} and this trainer "
            "cannot exchange. Pose as a later package with --package."
        )

    def describe(self, brain: Message, key: str) -> None:
        """Fill in the behavior's parameters."""
        brain.key, brain.is_training = key, True
        continuous, branches = self._actions.continuous, self._actions.branches
        if self._package.has_action_spec:
            brain.action_spec.continuous, brain.action_spec.branch_count = continuous, len(branches)
            brain.action_spec.branches.extend(branches)
        if not self._hybrid:
            brain.legacy_space_type = messages.LEGACY_CONTINUOUS if continuous else 0
            brain.legacy_action_sizes.extend([continuous] if continuous else branches)

    def add_entries(self, target: Message, steps: Steps) -> None:
        """Append every entry to a repeated field."""
        entries = [target.add() for _ in range(steps.size)]
        for entry, agent, reward in zip(entries, steps.ids.tolist(), steps.rewards.tolist(), strict=True):
            entry.id, entry.reward = agent, reward
        for row in steps.done.nonzero()[0].tolist():
            entries[row].done, entries[row].interrupted = True, bool(steps.interrupted[row])
        if steps.allowed.size:
            forbidden = ~steps.allowed
            for row in np.flatnonzero(forbidden.any(axis=1)).tolist():  # the others send an empty mask
                entries[row].forbidden = forbidden[row].tobytes()
        if self._package.version >= (1, 9, 0):
            for row in steps.group_ids.nonzero()[0].tolist():
                entries[row].group_id = int(steps.group_ids[row])
                entries[row].group_reward = float(steps.group_rewards[row])
        for sensor, values in zip(self._sensors, steps.observations, strict=True):
            sensor.add(entries, values)
