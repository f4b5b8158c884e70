"""Play a recording through three phases of the zombie game, and plot arousal and difficulty.

python examples/zombie_game.py [RECORDING] [-o zombie_game.png]

A recording is looped. Without one, a generated player grows frightened and calms down again.
"""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sparring_bridge import GameResponse, HandEmpathyAgent, SparringError
from sparring_bridge.arousal.agent import Inference
from sparring_bridge.arousal.features import STEP
from sparring_bridge.arousal.response import PHASE_SECONDS, Event
from sparring_bridge.motion import Recording, read_recording
from sparring_mock.games.arousal.people import generate_takes

PHASES = 3


class ZombieGame(HandEmpathyAgent):
    """Keeps a log where a real game would drive its lights and sounds."""

    def __init__(self) -> None:
        super().__init__(filter_beta=0.01)
        self.response = GameResponse(self.range, seed=0)
        self.history: list[tuple[float, float, float]] = []
        self.spawns: list[float] = []
        self.verdicts: list[tuple[float, str | None]] = []

    def on_new_prediction(self, inference: Inference) -> None:
        """Advance the game by 0.02 s. This player switches the flashlight on as soon as they can."""
        now = STEP * len(self.history)
        self.response.switch_on_flashlight()
        events = self.response.update(inference.x)
        self.history.append((inference.x, self.response.flashlight_angle, self.response.heartbeat_pitch))
        if Event.SPAWN in events:
            self.spawns.append(now)
        if Event.PHASE_OVER in events:
            self.verdicts.append((now, self.response.verdict))


def generated_frames() -> Iterator[tuple[Any, ...]]:
    """Yield a new activity every 4 s."""
    arousal = np.interp(np.arange(54), [0, 10, 24, 32, 42, 54], [-0.6, -0.3, 0.85, 0.85, 0.2, -0.1])
    takes = generate_takes(np.random.default_rng(0), len(arousal), 200, arousal)
    poses = (
        takes.head.reshape(-1, 3),
        takes.rotation.reshape(-1, 4),
        *takes.hands.reshape(-1, 2, 3).swapaxes(0, 1),
    )
    return Recording("generated", STEP * np.arange(len(poses[0])), *poses).frames()


def looped_frames(recording: Recording) -> Iterator[tuple[Any, ...]]:
    """Yield the recording again and again. To the agent, a clock that starts again is a new scene."""
    if len(recording.speeds(HandEmpathyAgent().model.feature)) == 0:
        raise SparringError(f"{recording.source} has no tracked movement.")
    return itertools.chain.from_iterable(recording.frames() for _ in itertools.count())


def plot(game: ZombieGame, path: str) -> None:
    """Draw the log."""
    figure = Figure(figsize=(10, 6), layout="constrained")
    top, middle, bottom = figure.subplots(3, sharex=True, height_ratios=(3, 2, 2))
    time, (arousal, angle, pitch) = STEP * np.arange(len(game.history)), np.transpose(game.history)
    top.plot(time, arousal, color="C3")
    top.set(ylabel="arousal", ylim=(-1.05, 1.05), xlim=(0, time[-1]))
    for height, name in zip(game.range, ("calm", "panic"), strict=True):
        top.axhline(height, color="0.5", linestyle=":")
        top.annotate(name, (1.005, height), xycoords=("axes fraction", "data"), color="0.4", va="center")
    middle.plot(time, angle, color="C1")
    middle.set_ylabel("beam, degrees", color="C1")
    middle.set_ylim(0, 43)
    heart = middle.twinx()
    heart.plot(time, pitch, color="C4")
    heart.set_ylabel("heartbeat pitch", color="C4")
    bottom.step(
        [0, *game.spawns, time[-1]], [*range(len(game.spawns) + 1), len(game.spawns)], "C2", where="post"
    )
    bottom.set(ylabel="zombies spawned", xlabel="seconds")
    for number, (end, verdict) in enumerate(game.verdicts, 1):
        top.text(end - PHASE_SECONDS / 2, 1.1, f"phase {number}: {verdict}", ha="center")
        for axes in (top, middle, bottom):
            axes.axvspan(end - PHASE_SECONDS, end, color="0.93", zorder=0)
    figure.savefig(path, dpi=90)


def main() -> None:
    """Play and plot."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recording", nargs="?", help="a .csv, .bvh or .amc")
    parser.add_argument("-o", "--output", default="zombie_game.png")
    args = parser.parse_args()
    game = ZombieGame()
    for frame in looped_frames(read_recording(args.recording)) if args.recording else generated_frames():
        game.update(*frame)
        if game.response.phases_played == PHASES:
            break
    plot(game, args.output)
    verdicts = ", ".join(str(verdict) for _, verdict in game.verdicts)
    print(f"{len(game.spawns)} zombies; verdicts: {verdicts}. See {args.output}.")


if __name__ == "__main__":
    try:
        main()
    except SparringError as error:
        sys.exit(f"Error: {error}")
