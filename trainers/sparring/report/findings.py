"""Drawing the picture of a finding."""

from __future__ import annotations

import numpy as np

from sparring.report.chart import DASHED, Chart, Series, brief, draw, draw_bars
from sparring_bridge.core.findings import Picture

_LARGEST = 1e38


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
