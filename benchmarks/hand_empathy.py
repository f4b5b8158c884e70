"""The cost of `HandEmpathyAgent.update`, as a share of a 90 Hz frame, and its memory over an hour of play."""

from __future__ import annotations

import time

import numpy as np
import psutil

from sparring_bridge import GameResponse, HandEmpathyAgent

RATE, MINUTES = 90, 60


def main() -> None:
    """Play an hour of shaking, with a controller lost now and then."""
    agent = HandEmpathyAgent(lambda inference: response.update(inference.x))
    response, process = GameResponse(agent.range), psutil.Process()
    costs, sizes = np.ones((MINUTES, 60 * RATE)), []
    for minute in range(MINUTES):
        response.switch_on_flashlight()
        for frame in range(60 * RATE):
            now = 60 * minute + frame / RATE
            sway = 0.05 * float(np.sin(9 * now))
            left = None if frame % 1000 < 20 else (sway - 0.25, 1.2, 0.3)
            started = time.perf_counter()
            agent.update(now, (0, 1.6, 0), (0, 0, 0, 1), left, (0.25, 1.2 + sway, 0.3))
            costs[minute, frame] = time.perf_counter() - started
        sizes.append(process.memory_info().rss / 2**20)
    for name, cost in (("mean", costs.mean()), ("99th percentile", np.percentile(costs, 99))):
        print(f"update, {name}: {cost * 1e6:.0f} us = {cost * RATE:.2%} of a frame (bar: 2%)")
    print(
        f"memory: {sizes[0]:.1f} MiB after a minute, {sizes[-1]:.1f} at the end = {sizes[-1] / sizes[0]:.3f}x"
    )


if __name__ == "__main__":
    main()
