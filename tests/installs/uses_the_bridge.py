"""A program of someone who has only the bridge. It runs outside the checkout, and prints what it saw."""

import importlib.util
import json
import math
import subprocess
import sys
from pathlib import Path

import sparring_bridge
from sparring_bridge import HandEmpathyAgent, UnityEnvironment
from sparring_bridge.motion import read_recording
from sparring_bridge.unity import Editor


def arousal(size):
    agent = HandEmpathyAgent(lambda inference: None)
    for frame in range(180):
        time = frame / 90
        sway = size * math.sin(4 * math.pi * time)
        agent.update(time, (0, 1.6, 0), (0, 0, 0, 1), (sway - 0.25, 1.2, 0.3), (0.25 - sway, 1.2, 0.3))
    return agent.arousal


def episodes(env):
    """Play at random, and count the episodes that end."""
    env.reset()
    ((name, spec),) = env.behavior_specs.items()
    ended = 0
    for _ in range(100):
        deciding, done = env.get_steps(name)
        ended += len(done)
        env.set_actions(name, spec.action_spec.random_action(len(deciding)))
        env.step()
    env.close()
    return ended


def play_as_the_editor():
    with Editor(0) as probe:
        port = probe.port
    with subprocess.Popen([*PLAYER, f"--mlagents-port={port}"], stdout=subprocess.DEVNULL):
        return episodes(UnityEnvironment(base_port=port))


def play_as_a_build():
    subprocess.run([*PLAYER, "--write-build=build"], stdout=subprocess.DEVNULL, check=True)
    return episodes(UnityEnvironment("build", base_port=0))


PLAYER = sys.executable, "-m", "sparring_mock", "cartpole"

if __name__ == "__main__":
    seen = {
        "file": sparring_bridge.__file__,
        "found": [name for name in ("torch", "scipy", "sparring") if importlib.util.find_spec(name)],
        "arousal": [arousal(0.005), arousal(0.12)],
        "frames": len(read_recording(Path("take.bvh")).times),
        "episodes": [play_as_the_editor(), play_as_a_build()],
    }
    print(json.dumps(seen))
