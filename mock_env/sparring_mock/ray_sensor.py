"""Unity's Ray Perception Sensor 3D, for many agents on flat ground."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sparring_bridge import SparringError
from sparring_bridge.arrays import Array, Floats, Ints
from sparring_mock.colliders import Colliders
from sparring_mock.contract import FLAG, SHARE, Sensor

# A plain ray is cast as a sphere this small, so it cannot slip between two walls that meet.
_LEAST_RADIUS = 1e-7


def ray_angles(rays_per_direction: int, max_ray_degrees: float, alternating: bool = True) -> Floats:
    """Return each ray's degrees to the right of forward, in Unity's order."""
    steps = np.arange(rays_per_direction, -rays_per_direction - 1, -1)
    if alternating:
        steps = steps[np.argsort(np.abs(steps), kind="stable")]
    return steps * (max_ray_degrees / max(rays_per_direction, 1))


def ray_readings(hit_tags: Ints, distances: Floats, tag_count: int, ray_length: float) -> Floats:
    """Return [..., tag_count + 2]: a one-hot of the tag, 1 for a miss, and the hit fraction.

    `hit_tags` index the detectable tags, with -1 for any other tag.
    """
    # The row of -1 has its 1 in the last column, which the hit fraction overwrites.
    readings = _one_hots(tag_count + 2).take(np.where(distances > ray_length, tag_count, hit_tags), axis=0)
    readings[..., -1] = np.minimum(distances / ray_length, 1)
    return readings


@functools.cache
def _one_hots(size: int) -> Floats:
    return np.eye(size, dtype=np.float32)


@functools.lru_cache(maxsize=64)
def _tag_indices(tags: tuple[str, ...], detectable_tags: tuple[str, ...]) -> Ints:
    return np.array([detectable_tags.index(tag) if tag in detectable_tags else -1 for tag in tags])


class RaySensor:
    """A fan of level rays. The settings and their defaults are those of Unity's inspector."""

    def __init__(
        self,
        name: str = "RayPerceptionSensor",
        *,
        detectable_tags: Sequence[str] = (),
        rays_per_direction: int = 3,
        max_ray_degrees: float = 70,
        sphere_cast_radius: float = 0.5,
        ray_length: float = 20,
        stacked_raycasts: int = 1,
        alternating_ray_order: bool = True,
    ) -> None:
        if isinstance(detectable_tags, str):
            raise SparringError(f"detectable_tags of '{name}' must be a list, as in ['{detectable_tags}'].")
        for setting, value, low, high in (
            ("rays_per_direction", rays_per_direction, 0, 50),
            ("max_ray_degrees", max_ray_degrees, 0, 180),
            ("sphere_cast_radius", sphere_cast_radius, 0, 10),
            ("ray_length", ray_length, 1, 1000),
            ("stacked_raycasts", stacked_raycasts, 1, 50),
        ):
            if not low <= value <= high:
                raise SparringError(f"{setting} of '{name}' is {value}. Unity allows {low} to {high}.")
        self.detectable_tags = tuple(detectable_tags)
        self.sphere_cast_radius, self.ray_length = sphere_cast_radius, ray_length
        self.angles = ray_angles(rays_per_direction, max_ray_degrees, alternating_ray_order)
        """[rays], in degrees to the right of forward."""
        self.sensor = Sensor(
            name,
            (len(self.angles) * (len(detectable_tags) + 2),),
            stack=stacked_raycasts,
            bounds=(*[FLAG] * (len(detectable_tags) + 1), SHARE),
            setup=(
                f"A Ray Perception Sensor 3D named {name}: set Detectable Tags to "
                f"{', '.join(detectable_tags) or 'none'}, Rays Per Direction to {rays_per_direction}, "
                f"Max Ray Degrees to {max_ray_degrees:g}, Sphere Cast Radius to {sphere_cast_radius:g}, "
                f"Ray Length to {ray_length:g} and Stacked Raycasts to {stacked_raycasts}."
                + ("" if alternating_ray_order else " Untick Alternating Ray Order.")
            ),
        )
        """Its entry in a `Contract`."""
        # Points are complex, x + iz, so that one product turns them. This one turns a ray onto the x axis.
        self._onto_ray = np.exp(1j * np.radians(self.angles - 90))[:, None]

    def cast(self, positions: ArrayLike, yaws: ArrayLike, colliders: Colliders) -> Floats:
        """Return what `observe` gives for this sensor, [agents, rays × (tags + 2)].

        `positions` [agents, 2] are (x, z). `yaws` [agents] are Unity's y rotation: degrees clockwise from +z.
        """
        return self.read(self.distances(positions, yaws, colliders), colliders.tags)

    def distances(self, positions: ArrayLike, yaws: ArrayLike, colliders: Colliders) -> Floats:
        """Return [agents, rays, shapes]: how far the sphere's centre travels to each shape, or infinity.

        As in Unity, a cast does not hit a shape that it overlaps at its start.
        """
        origins, turns, table = np.ascontiguousarray(positions, np.float64), np.radians(yaws), colliders.table
        if turns.ndim != 1 or origins.shape != (len(turns), 2) or len(table) not in (1, len(turns)):
            raise SparringError(
                f"'{self.sensor.name}' needs positions [agents, 2], yaws [agents] and colliders of 1 or "
                f"as many agents. It got {origins.shape}, {turns.shape} and {len(table)}."
            )
        onto_ray = self._onto_ray * np.exp(1j * turns)  # [rays, agents]
        radii = table[..., 6] + max(self.sphere_cast_radius, _LEAST_RADIUS)
        extents = np.hypot(table[..., 4], table[..., 5]) + radii
        offsets = _complex(table[..., :2]) - origins.view(np.complex128)  # [agents, shapes]

        # Most rays pass far from most shapes, so only those that cross the circle around a shape go on.
        in_range = (np.abs(offsets) < extents + self.ray_length).ravel().nonzero()[0]
        agents = in_range // table.shape[1]
        shapes = in_range - agents * table.shape[1]
        rows = in_range if len(table) > 1 else shapes
        centres = onto_ray.take(agents, axis=1) * offsets.take(in_range)  # [rays, shapes in range]
        crosses = np.maximum(np.abs(centres.imag), -centres.real) <= extents.take(rows)
        crossing = crosses.ravel().nonzero()[0]
        rays, near = np.divmod(crossing, len(in_range))
        agents, rows = agents.take(near), rows.take(near)

        distances = np.full((len(turns), len(self.angles), table.shape[1]), np.inf)
        distances[agents, rays, shapes.take(near)] = _enter_boxes(
            centres.take(crossing),
            onto_ray[rays, agents],
            table.reshape(-1, 7).take(rows, axis=0),
            radii.take(rows),
            self.ray_length,
        )
        return distances

    def read(self, distances: Floats, tags: tuple[str, ...]) -> Floats:
        """Return the observations for `distances` [agents, rays, shapes] to shapes with these tags."""
        count, rays, shapes = distances.shape
        if not shapes:
            return self.read(np.full((count, rays, 1), np.inf), ("",))
        rows = distances.reshape(-1, shapes)
        first = rows.argmin(axis=1)
        hit_tags, nearest = _tag_indices(tags, self.detectable_tags)[first], rows[np.arange(len(rows)), first]
        readings = ray_readings(hit_tags, nearest, len(self.detectable_tags), self.ray_length)
        return readings.reshape(count, *self.sensor.frame_shape)


def _complex(points: Floats) -> Array:
    return points.view(np.complex128)[..., 0]


def _enter_boxes(centres: Array, onto_ray: Array, rows: Floats, radii: Floats, ray_length: float) -> Floats:
    """Return where each ray enters its rounded box, whose centre is given with the ray as the x axis.

    Find where it would enter if the corners were square. The nearest point of the inner box is the centre of
    the one circle that it can meet first.
    """
    onto_box = onto_ray * _complex(rows[:, 2:4])
    way = onto_box.conj()  # in the box's frame, as is all below
    centres = centres * way
    half_x, half_z = rows[:, 4], rows[:, 5]
    with np.errstate(divide="ignore", invalid="ignore"):  # a ray along a side, and a miss, give NaN
        entry = np.fmax(
            (centres.real - np.copysign(half_x + radii, way.real)) / way.real,
            (centres.imag - np.copysign(half_z + radii, way.imag)) / way.imag,
        )
        point = entry * way - centres
        point.real = np.minimum(np.maximum(point.real, -half_x), half_x)
        point.imag = np.minimum(np.maximum(point.imag, -half_z), half_z)
        circles = (point + centres) * onto_box
        distances = circles.real - np.sqrt(radii * radii - circles.imag * circles.imag)
        return np.where((distances > 0) & (distances <= ray_length), distances, np.inf)
