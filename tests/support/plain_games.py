"""One agent's game, in plain Python, written from the rules. The batched mocks must match these.

Chance comes in through functions, so that a test can hand over what a batched game drew. `reset` returns an
observation, and `step` an observation, a reward, and whether the episode ended.
"""

import math
from collections import deque

import numpy as np


class PlainCartPole:
    def __init__(self, draw_state):
        self._draw_state = draw_state

    def reset(self):
        self.state, self.time = tuple(self._draw_state()), 0
        return np.array(self.state, np.float32)

    def step(self, action):
        x, speed, tilt, spin = self.state
        sin, cos = math.sin(tilt), math.cos(tilt)
        push = ((10.0 if action else -10.0) + 0.05 * spin**2 * sin) / 1.1
        swing = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        acceleration = push - 0.05 * swing * cos / 1.1
        x, tilt = x + 0.02 * speed, tilt + 0.02 * spin
        self.state = x, speed + 0.02 * acceleration, tilt, spin + 0.02 * swing
        self.time += 1
        ended = abs(x) > 2.4 or abs(tilt) > math.radians(12) or self.time == 500
        return np.array(self.state, np.float32), 1.0, ended


class PlainSnake:
    def __init__(self, draw_food, width=64, height=48, rich=False):
        """`draw_food` gets the set of cells that the body covers."""
        self._draw_food, self.width, self.height, self._rich = draw_food, width, height, rich

    def reset(self):
        self.body = deque((self.width // 2 - behind, self.height // 2) for behind in range(3))
        self.covered, self.heading, self.time = set(self.body), (1, 0), 0
        self.food = self._draw_food(self.covered)
        return self._observe()

    def _headings(self):
        dx, dy = self.heading
        return (dx, dy), (-dy, dx), (dy, -dx)

    def _kills(self, x, y):
        return not (0 <= x < self.width and 0 <= y < self.height) or (x, y) in self.covered

    def step(self, action):
        dx, dy = self.heading = self._headings()[action]
        head = self.body[0][0] + dx, self.body[0][1] + dy
        self.time += 1
        if self._kills(*head) or self.time > 100 * (len(self.body) + 1):
            return self._observe(), -10.0, True
        self.body.appendleft(head)
        self.covered.add(head)
        if head != self.food:
            self.covered.remove(self.body.pop())
            return self._observe(), 0.0, False
        self.food = self._draw_food(self.covered)
        return self._observe(), 10.0, len(self.body) == self.width * self.height

    def _observe(self):
        (x, y), (food_x, food_y), (dx, dy) = self.body[0], self.food, self.heading
        inputs = [self._kills(x + across, y + down) for across, down in self._headings()]
        inputs += [dx < 0, dx > 0, dy < 0, dy > 0, food_x < x, food_x > x, food_y < y, food_y > y]
        if self._rich:
            enough = max(1, min(2 * len(self.body), self.width * self.height - len(self.body)))
            inputs += [
                min(1, self._room((x + across, y + down)) / enough) for across, down in self._headings()
            ]
        return np.array(inputs, np.float32)

    def _room(self, start):
        found, frontier = set(), [start]
        while frontier:
            x, y = cell = frontier.pop()
            if cell not in found and not self._kills(x, y):
                found.add(cell)
                frontier += [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
        return len(found)


def plain_pattern(patterns, index):
    """One of a mock's `Patterns`, as (width, end_x, [(x, y, w, h, is_blue)])."""
    width, end_x, *columns, present = (column[index].tolist() for column in patterns)
    return (
        width,
        end_x,
        [block for block, is_there in zip(zip(*columns, strict=True), present, strict=True) if is_there],
    )


class PlainGravityRun:
    """As in the original, the runner stays at one x and the blocks scroll by.

    A subclass gives `draw_pattern`, as `plain_pattern` does, and `draw_wait`, in physics steps.
    """

    X, RADIUS, STEP = -5.46, 0.4063, 0.02

    def __init__(self, period=5, colours=True, hard=False):
        self._period, self._colours, self._hard = period, colours, hard
        self.is_blue, self.to_swap, self.invincible = False, self.draw_wait(), self._grace

    @property
    def _grace(self):
        return 0.09 if self._hard else 0.35

    @property
    def speed(self):
        return min(18, 10 + 0.1 * (self.time // 50 + 1))

    def reset(self):
        self.y, self.velocity, self.way, self.cooldown, self.time = -1.1, 0.0, -1, 0.0, 0
        self.blocks, self.touching = [], set()  # a block is [left, right, bottom, top, is_blue, serial]
        self._serial = 0
        self._place(21.3)
        return self._observe()

    def _place(self, left_edge):
        width, end_x, blocks = self.draw_pattern()
        centre = left_edge + width / 2
        self._end = centre + end_x
        for x, y, w, h, is_blue in blocks:
            self._serial += 1
            self.blocks.append(
                [centre + x - w / 2, centre + x + w / 2, y - h / 2, y + h / 2, is_blue, self._serial]
            )

    def step(self, action):
        if action and self.cooldown <= 0:
            self.way, self.cooldown = -self.way, 0.25
            self.velocity += self.way * (20 + 2.4 * (self.speed - 10))
        reward, is_dead = 0.0, False
        for _ in range(self._period):
            reward += 0 if is_dead else self.STEP
            is_dead |= self._physics_step()
        return self._observe(), reward, is_dead or self.time >= 15_000

    def _physics_step(self):
        self.velocity += self.way * 19.62 * self.STEP
        self.y += self.velocity * self.STEP
        if not -2.2824 <= self.y <= 2.2624:
            self.y, self.velocity = min(max(self.y, -2.2824), 2.2624), 0.0
        shift = self.speed * self.STEP
        self.time += 1
        self._end -= shift
        for block in self.blocks:
            block[0] -= shift
            block[1] -= shift
        if self._end <= 12.9645:
            self.blocks = [block for block in self.blocks if block[1] > -10]
            self._place(21.3 - (12.9645 - self._end))  # as at the very moment that it got there

        self.cooldown -= self.STEP
        self.invincible -= self.STEP
        self.to_swap -= self._colours
        if self.to_swap == 0:
            self.is_blue, self.to_swap, self.invincible = not self.is_blue, self.draw_wait(), self._grace

        before, self.touching, dies = self.touching, set(), False
        for left, right, bottom, top, is_blue, serial in self.blocks:
            if left < self.X + self.RADIUS and right > self.X - self.RADIUS:
                across = max(left - self.X, self.X - right, 0)
                along = max(bottom - self.y - self.RADIUS, self.y - self.RADIUS - top, 0)
                if math.hypot(across, along) < self.RADIUS:
                    self.touching.add(serial)
                    dies |= serial not in before and is_blue != self.is_blue and self.invincible <= 0
        return dies

    def _ray(self, height):
        hits = sorted(
            (max(0, left - self.X) / 20, is_blue != self.is_blue)
            for left, right, bottom, top, is_blue, _ in self.blocks
            if bottom <= height <= top and right >= self.X and left <= self.X + 20
        )
        return [*hits, (1, 0), (1, 0)]

    def _observe(self):
        own, other = (self._ray(height) for height in (-2.65, 2.62)[:: -self.way])
        overhead = any(
            left <= x <= right and (top >= self.y if self.way < 0 else bottom <= self.y)
            for left, right, bottom, top, _, _ in self.blocks
            for x in (self.X - self.RADIUS, self.X + self.RADIUS)
        )
        timer = [min(1, self.to_swap * self.STEP * self.speed / 20)] if self._hard else []
        return np.array([*own[0], *other[0], *own[1], *other[1], overhead, *timer], np.float32)
