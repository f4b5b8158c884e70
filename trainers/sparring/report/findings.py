"""A run's `diagnosis.json`, and the picture of each finding."""

from __future__ import annotations

import numpy as np
import pydantic

from sparring.checkpoints.folder import RunFolder
from sparring.diagnosis.symptom import Picture
from sparring.report.chart import DASHED, Chart, Series, brief, draw, draw_bars
from sparring_bridge.core.survey import Level

_LARGEST = 1e38


class Finding(pydantic.BaseModel):
    """One thing that the diagnosis has found."""

    code: str
    level: Level
    behavior: str
    problem: str
    fix: str
    step: int = 0
    picture: Picture | None = None


class Diagnosis(pydantic.BaseModel):
    """The findings that stand, and each behavior's return under random play."""

    findings: list[Finding] = []
    random_returns: dict[str, pydantic.FiniteFloat] = {}


def read_diagnosis(run: RunFolder) -> Diagnosis:
    """Return a run's diagnosis. That of an older run, or of `mlagents-learn`, is empty."""
    path = run.diagnosis
    return Diagnosis.model_validate_json(path.read_text("utf-8-sig")) if path.is_file() else Diagnosis()


def draw_picture(picture: Picture) -> Chart | None:
    """Return a finding's chart, if it has a number to show."""
    size, series = len(picture.x), {}
    for name, own in picture.series.items():
        values = np.array([*own, *[None] * size][:size], np.float64)  # None becomes NaN
        if (is_known := np.abs(values) < _LARGEST).any():
            series[name] = np.where(is_known, values, np.nan)
    if not series:
        return None
    marked = sorted({index for index in picture.marked if 0 <= index < size})
    looks = list(range(len(series)))
    if picture.kind == "bars" or not all(isinstance(x, float) and abs(x) < _LARGEST for x in picture.x):
        labels = [brief(x) if isinstance(x, float) else x or "" for x in picture.x]
        chart = draw_bars(picture.title, picture.x_label, labels, series, marked)
    else:
        xs = np.array(picture.x, np.float64)
        looks = [look + DASHED * bool(look) for look in looks]  # one line may lie right on another
        lines = [
            Series(look, xs[~np.isnan(ys)], ys[~np.isnan(ys)], name)
            for look, (name, ys) in zip(looks, series.items(), strict=True)
        ]
        edges = np.concatenate([xs[:1], (xs[1:] + xs[:-1]) / 2, xs[-1:]])
        chart = draw(picture.title, picture.x_label, lines, marked=[(edges[i], edges[i + 1]) for i in marked])
    legend = list(zip(looks, series, strict=True)) if len(series) > 1 else []
    return chart._replace(y_title=picture.y_label, legend=legend)
