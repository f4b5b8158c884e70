"""The runner: its contract, flips, colour and senses."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from sparring_bridge import Actions, ActionSpec, BehaviorSpec
from sparring_bridge.arrays import Bools, Floats, Ints
from sparring_mock.batched import BatchedGame
from sparring_mock.contract import FLAG, SHARE, Bounds, Contract, Sensor
from sparring_mock.game import MAX_AGENTS, GameOptions, Heuristic
from sparring_mock.games.gravity_run.patterns import Patterns, generate_patterns, read_patterns
from sparring_mock.games.gravity_run.track import COURSE_PATTERNS, Track
from sparring_mock.loading import GameError

PHYSICS_STEP = 0.02
MAX_STEP = 15_000
RADIUS = 0.4063  # the runner is a capsule, twice as tall as wide
RAY_LENGTH = 20.0
_START_Y, _FLOOR_Y, _CEILING_Y = -1.1, -2.2824, 2.2624
_GRAVITY = 19.62
_COOLDOWN = 13  # physics steps: the first whole number past 0.25 s

SPEEDS = np.minimum(10 + 0.1 * (np.arange(MAX_STEP + 1) // 50 + 1), 18)
"""By physics step."""
DISTANCES = np.cumsum(np.append(0, PHYSICS_STEP * SPEEDS[:-1]))
"""How far the world has scrolled, by physics step."""

_NUMBERED_COURSES, _DRAWN_COURSES = 4096, 32_768


class Level(NamedTuple):
    """How colours swap."""

    waits: tuple[float, float]  # seconds
    invincible_steps: int
    shows_timer: bool


LEVELS = {"normal": Level((5, 10), 18, shows_timer=False), "hard": Level((1.5, 4), 5, shows_timer=True)}


def contract_for(level: str = "normal", decision_period: int = 5) -> Contract:
    """Action 1 flips, at the decision itself: the Decision Requester takes no actions in between."""
    size = 9 + LEVELS[level].shows_timer
    sensors = (Sensor(f"VectorSensor_size{size}", (size,), bounds=(*(SHARE, FLAG) * 4, FLAG, SHARE)[:size]),)
    rewards = Bounds(0, PHYSICS_STEP * decision_period)
    return Contract("GravityRun", sensors, ActionSpec(branches=(2,)), decision_period, MAX_STEP, rewards)


def flip_before_a_block(
    observations: Sequence[Floats], allowed: Bools, rng: np.random.Generator | None
) -> Actions:
    """Flip when the next block kills, is near, and nothing is overhead."""
    (inputs,) = observations
    flips = (inputs[:, 1] == 1) & (inputs[:, 0] < 0.25) & (inputs[:, 8] == 0)
    return Actions(inputs[:, :0], flips[:, None].astype(np.int64))


class GravityRun(BatchedGame):
    """Each runner earns the seconds that it survives, on a course of its own.

    While the environment parameter `course` is a whole number from 1, episodes begin on that course, with
    its blocks and its swaps, whatever the seed.
    """

    class Options(GameOptions):
        """Options of `gravity-run`."""

        agents: int = Field(256, ge=1, le=MAX_AGENTS)
        patterns: Path | None = Field(None, description="a patterns.csv, in place of generated patterns")
        colours: bool = Field(True, description="without them nothing swaps, and every block kills")
        level: Literal["normal", "hard"] = "normal"
        decision_period: int = Field(5, ge=1, le=5, description="physics steps from one decision to the next")

    painter = "sparring_mock.games.gravity_run.picture:GravityRunPainter"

    def __init__(self, options: Options, seed: int) -> None:
        super().__init__(options, seed, contract_for(options.level, options.decision_period), options.agents)
        if options.level == "hard" and not options.colours:
            raise GameError("The hard level is about the swap of colours. Leave out colours=false.")
        self.level = LEVELS[options.level]
        self.patterns, self.waits = self._draw_courses()
        self.track = Track(self.patterns)

        self.course, self.time, self.cooldown, self.fatal_steps = np.zeros((4, self.agents), np.int64)
        self.y, self.velocity, self.origin = np.zeros((3, self.agents))
        self.on_ceiling, self.is_blue = np.zeros((2, self.agents), np.bool_)
        self.blocks = np.zeros((2, self.agents), np.int64)  # on each side, the first not yet left behind
        self.heights = np.zeros((options.decision_period + 1, self.agents))  # through the last decision
        # Colour and timer outlast an episode. Times are in physics steps.
        self.wait_index = self.rng.integers(_NUMBERED_COURSES, len(self.waits), size=self.agents)
        self.to_swap, self.since_swap = self.waits[self.wait_index], np.zeros(self.agents, np.int64)

        self._substeps = np.arange(options.decision_period + 1)[:, None]
        self._falls = _GRAVITY * PHYSICS_STEP**2 * self._substeps * (self._substeps + 1) / 2

    @classmethod
    def heuristic(cls, spec: BehaviorSpec) -> Heuristic | None:
        """Three conditions, which master the normal level and not the hard one."""
        fits = any(not spec.changes_since(contract_for(level).spec) for level in LEVELS)
        return flip_before_a_block if fits else None

    def _draw_courses(self) -> tuple[Patterns, Ints]:
        """Return the patterns in order, and the waits between swaps. The numbered courses come first."""
        given = read_patterns(self.options.patterns.expanduser()) if self.options.patterns else None
        parts, waits = [], []
        for rng, courses in (np.random.default_rng(2**32), _NUMBERED_COURSES), (self.rng, _DRAWN_COURSES):
            count = courses + COURSE_PATTERNS
            stock = given or generate_patterns(rng, count)
            if not self.options.colours:
                stock = stock.without_colours()
            parts.append(stock.take(rng.integers(len(stock.width), size=count)))
            waits.append(np.ceil(rng.uniform(*self.level.waits, count) / PHYSICS_STEP).astype(np.int64))
        return Patterns._make(map(np.concatenate, zip(*parts, strict=True))), np.concatenate(waits)

    def begin(self, agents: Ints) -> None:
        """Drop the runners at the start of a course."""
        if (number := round(self.parameters.get("course", 0))) > 0:
            courses = np.full(len(agents), number % _NUMBERED_COURSES)
            self.wait_index[agents], self.to_swap[agents] = courses, self.waits[courses]
            self.is_blue[agents], self.since_swap[agents] = False, 0
        else:
            courses = (
                _NUMBERED_COURSES + COURSE_PATTERNS + self.rng.integers(_DRAWN_COURSES, size=len(agents))
            )
        self.course[agents], self.origin[agents] = courses, self.track.starts[courses]
        self.blocks[:, agents] = self.track.first_blocks[:, courses]
        self.y[agents], self.on_ceiling[agents] = _START_Y, False
        self.time[agents] = self.cooldown[agents] = self.velocity[agents] = 0

    def advance(self, actions: Actions) -> tuple[Floats, Bools]:
        """Flip, and run all of a decision's physics steps at once."""
        period = self.contract.decision_period
        flips = (actions.discrete[:, 0] == 1) & (self.cooldown <= 0)
        self.on_ceiling ^= flips
        self.cooldown = np.where(flips, _COOLDOWN, self.cooldown) - period
        way = self.on_ceiling * 2.0 - 1
        self.velocity += flips * way * (20 + 2.4 * (SPEEDS[self.time] - 10))

        free = self.y + (PHYSICS_STEP * self._substeps) * self.velocity + self._falls * way
        self.heights = np.minimum(np.maximum(free, _FLOOR_Y), _CEILING_Y)
        self.y = self.heights[-1].copy()
        self.velocity += way * (_GRAVITY * PHYSICS_STEP * period)
        self.velocity *= self.y == free[-1]

        x = self.origin + DISTANCES[self.time + period]
        self.fatal_steps = self._find_deaths(x)
        self.time += period
        self.blocks = self.track.first_reaching(self.blocks, x - RADIUS)
        if self.options.colours:
            self._run_timer(period)
        return PHYSICS_STEP * np.minimum(self.fatal_steps, period), self.fatal_steps <= period

    def _find_deaths(self, last_x: Floats) -> Ints:
        """Return the physics step of this decision, from 1, on which each runner dies; or a later one."""
        track, substeps = self.track, self._substeps
        fatal = np.full(self.agents, len(substeps))
        blocks, runners = self.blocks.ravel(), np.concatenate([self._ids, self._ids])
        while len(near := (track.left.take(blocks) < last_x.take(runners) + RADIUS).nonzero()[0]):
            blocks, runners = blocks[near], runners[near]
            x, y = self.origin[runners] + DISTANCES[self.time[runners] + substeps], self.heights[:, runners]
            across = np.maximum(np.maximum(track.left[blocks] - x, x - track.right[blocks]), 0)
            along = np.maximum(np.maximum(track.bottom[blocks] - y, y - track.top[blocks]) - RADIUS, 0)
            touches = across * across + along * along < RADIUS**2  # [period + 1, pairs]

            steps, pairs = (touches[1:] > touches[:-1]).nonzero()
            steps, hit = steps + 1, runners[pairs]
            has_swapped = (steps >= self.to_swap[hit]) & self.options.colours
            since_swap = steps + np.where(has_swapped, -self.to_swap[hit], self.since_swap[hit])
            kills = track.is_blue[blocks[pairs]] != (self.is_blue[hit] ^ has_swapped)
            if self.options.colours:
                kills &= since_swap >= self.level.invincible_steps
            np.minimum.at(fatal, hit[kills], steps[kills])
            blocks = blocks + 1
        return fatal

    def _run_timer(self, steps: int) -> None:
        self.to_swap -= steps
        self.since_swap += steps
        due = (self.to_swap <= 0).nonzero()[0]
        self.is_blue[due] ^= True
        self.since_swap[due] = -self.to_swap[due]
        self.wait_index[due] = (self.wait_index[due] + 1) % len(self.waits)
        self.to_swap[due] += self.waits[self.wait_index[due]]

    def observe(self, agents: Ints) -> Sequence[Floats]:
        """Distance and danger of the two nearest blocks on each side, own side first; then what is overhead.

        The hard level adds the swap timer, as the distance that will scroll by before it runs out.
        """
        track, rows = self.track, self.rows(agents)
        time, on_ceiling = self.time[rows], self.on_ceiling[rows]
        x, y = self.origin[rows] + DISTANCES.take(time), self.y[rows]
        floor, ceiling = self.blocks[:, rows]
        swap = (ceiling - floor) * on_ceiling
        behind = np.array([floor + swap, ceiling - swap])  # own side first
        nearest = track.first_reaching(behind, x)
        seen = np.concatenate([nearest, nearest + 1])  # [4, agents]
        distances = (track.left.take(seen) - x) * (1 / RAY_LENGTH)

        inputs = np.zeros((9 + self.level.shows_timer, len(agents)), np.float32)
        inputs[0:8:2] = distances.clip(0, 1)
        inputs[1:8:2] = (track.is_blue.take(seen) != self.is_blue[rows]) & (distances <= 1)
        for blocks, ray_x in (behind, x - RADIUS), (track.first_reaching(nearest, x + RADIUS), x + RADIUS):
            (pairs,) = (track.left.take(blocks) <= ray_x).ravel().nonzero()
            crossed, runners = blocks.take(pairs), pairs % len(agents)
            height = y[runners]
            is_met = np.where(
                on_ceiling[runners], track.bottom[crossed] <= height, track.top[crossed] >= height
            )
            inputs[8, runners[is_met]] = 1
        if self.level.shows_timer:
            inputs[9] = np.minimum(self.to_swap[rows] * SPEEDS[time] * (PHYSICS_STEP / RAY_LENGTH), 1)
        return [inputs.T]
