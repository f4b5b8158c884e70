"""The arena, the agent's rays and its moves. Lengths are in metres, and the goal lies toward +z."""

from __future__ import annotations

from sparring_mock.colliders import Colliders
from sparring_mock.ray_sensor import RaySensor

HALF_WIDTH = 12.5
GOAL_LINE = 8.5
BLOCK_SIZE = 2.0
# Half the agent's width, and a gap as in Unity's contacts. Without it, rays start inside what it touches.
AGENT_EXTENT = 0.51
TAGS = "block", "goal", "wall"
STACK = 3
NOTHING, FORWARD, BACK, TURN_RIGHT, TURN_LEFT, STRAFE_LEFT, STRAFE_RIGHT = range(7)

_CORNERS = [
    (-HALF_WIDTH, GOAL_LINE),
    (-HALF_WIDTH, -HALF_WIDTH),
    (HALF_WIDTH, -HALF_WIDTH),
    (HALF_WIDTH, GOAL_LINE),
]
ARENA = Colliders.walls("goal", _CORNERS[:1], _CORNERS[3:]) + Colliders.walls(
    "wall", _CORNERS[:3], _CORNERS[1:]
)

HIGH_RAYS, LOW_RAYS = (
    RaySensor(name, detectable_tags=TAGS, max_ray_degrees=90, ray_length=25, stacked_raycasts=STACK)
    for name in ("OffsetRayPerceptionSensor", "RayPerceptionSensor")
)
