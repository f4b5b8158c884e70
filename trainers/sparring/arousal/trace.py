"""What an agent would have read from a recording, and its picture."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sparring.files import write_whole
from sparring_bridge import HandEmpathyAgent, SparringError
from sparring_bridge.arousal.model import ArousalRange
from sparring_bridge.arousal.stream import LONGEST_FRAME
from sparring_bridge.motion import Recording

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
COLUMNS = ("time", "prediction", "arousal", "level")


def trace_recording(
    recording: Recording, model: Path | None, filter_beta: float, feature: str | None
) -> tuple[dict[str, list[float]], ArousalRange]:
    """Return `COLUMNS` at 50 Hz, wherever a hand was tracked, and the model's range."""
    columns: dict[str, list[float]] = {name: [] for name in COLUMNS}

    def keep(_inference: object) -> None:
        if agent.is_tracking:
            row = agent.prediction_time, agent.prediction, agent.arousal, agent.panic_level
            for name, value in zip(COLUMNS, row, strict=True):
                columns[name].append(round(value, 5))

    agent = HandEmpathyAgent(keep, model=model, filter_beta=filter_beta, feature=feature)
    recording.require_feature(agent.model.feature)
    for frame in recording.frames():
        agent.update(*frame)
    if not columns["time"]:
        raise SparringError(f"{recording.source} has no 0.02 s in which the head and a hand are tracked.")
    return columns, agent.range


def plot_trace(columns: Mapping[str, Sequence[float]], span: ArousalRange, title: str, path: Path) -> None:
    """Draw the arousal between the model's calm and panic."""
    from matplotlib.figure import Figure  # slow to load, and seldom wanted

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes, times = figure.subplots(), columns["time"]
    gaps = np.flatnonzero(np.diff(times) > LONGEST_FRAME) + 1  # a NaN there breaks the line
    for name, color in (("prediction", "0.7"), ("arousal", "C3")):
        axes.plot(
            np.insert(times, gaps, np.nan), np.insert(columns[name], gaps, np.nan), color=color, label=name
        )
    axes.axhspan(*span, color="C0", alpha=0.08, label="from calm to panic")
    axes.axvspan(
        times[0], min(times[0] + 1, times[-1]), color="0.5", alpha=0.12, label="window still filling"
    )
    axes.set(xlabel="seconds", ylabel="arousal", ylim=(-1.05, 1.05))
    axes.margins(x=0)
    axes.set_title(title, parse_math=False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=110)
    write_whole(path, picture.getvalue())
