"""VR players whose movement is a formula, so that it can be sampled at any rate."""

import numpy as np
from scipy.spatial.transform import Rotation

from sparring_bridge import HandEmpathyAgent

HEAD = np.array([0.3, 1.6, -0.2])
HANDS = np.array([[-0.25, -0.4, 0.3], [0.25, -0.4, 0.3]])  # from the head
HEADER = (
    "time,head_x,head_y,head_z,head_qx,head_qy,head_qz,head_qw,left_x,left_y,left_z,right_x,right_y,right_z"
)


def shaking(times, hertz=1.0, size=0.03, turn_rate=0.0):
    """Return frames as lists of time, head, rotation, left and right."""
    frames = []
    for time in times:
        sway = size * np.array([np.sin(2 * np.pi * hertz * time), 0.5 * np.cos(2 * np.pi * hertz * time), 0])
        half_turn = np.radians(turn_rate * time) / 2
        rotation = np.array([0, np.sin(half_turn), 0, np.cos(half_turn)])
        frames.append([float(time), HEAD, rotation, HEAD + HANDS[0] + sway, HEAD + HANDS[1] - sway])
    return frames


def seconds(count, rate=90):
    return np.arange(round(count * rate) + 1) / rate


def moved(frame, degrees=0.0, shift=(0, 0, 0)):
    """Turn a frame about its head, and shift it, as a snap turn or recentring does."""
    time, head, rotation, *hands = frame
    turn = Rotation.from_euler("y", degrees, degrees=True)
    turned = (head + turn.apply(hand - head) + shift for hand in hands)
    return [time, head + shift, (turn * Rotation.from_quat(rotation)).as_quat(), *turned]


def readings(frames, **options):
    heard = []
    agent = HandEmpathyAgent(heard.append, **options)
    for frame in frames:
        agent.update(*frame)
    return np.array([inference.x for inference in heard])


def as_csv(frames):
    return (
        "\n".join([HEADER, *(",".join(f"{value:.6f}" for value in np.hstack(frame)) for frame in frames)])
        + "\n"
    )


def write_clips(folder, count=12, falling=False):
    """Write clips whose pace rises with their label, two to a take."""
    folder.mkdir(exist_ok=True)
    rows = ["clip,arousal,take"]
    for index, label in enumerate(np.linspace(-0.8, 0.8, count)):
        frames = shaking(seconds(2, 60), hertz=1.5, size=0.06 * 3.0**label)
        (folder / f"c{index}.csv").write_text(as_csv(frames), "utf-8")
        rows.append(f"c{index},{-label if falling else label:.3f},t{index // 2}")
    (folder / "labels.csv").write_text("\n".join(rows) + "\n", "utf-8")
    return folder
